"""Whether a recording has notes, by a spectral measure that shares nothing with the sampler's own hearing."""

import librosa
import numpy as np
from scipy.ndimage import median_filter

from retimbre.audio.decode import Clip
from retimbre_evaluation.material import Material, example_of
from retimbre_evaluation.measures import RATE, mono_of

_WINDOW = 2048  # samples: 128 ms
_HOP = 512  # samples
_STEADY_FRAMES = 7  # 224 ms
_NEIGHBOUR_BINS = 25  # 195 Hz
_PROMINENCE = 10  # in power, which is 10 dB
_LOWEST_HZ = 150  # under this lie a drum's boom and rumble; a bass note still has its harmonics above
_PITCHED_SHARE = 0.25  # of the power, in steady partials, from which a recording has notes


def tonal_share(clip: Clip) -> float:
    """The share of power in steady partials: where the median over time is well above the median over frequency."""
    power = np.abs(librosa.stft(mono_of(clip), n_fft=_WINDOW, hop_length=_HOP)) ** 2
    steady, around = median_filter(power, (1, _STEADY_FRAMES)), median_filter(power, (_NEIGHBOUR_BINS, 1))
    above = librosa.fft_frequencies(sr=RATE, n_fft=_WINDOW) >= _LOWEST_HZ
    return float((np.minimum(power, steady) * (steady > _PROMINENCE * around))[above].sum() / power[above].sum())


def tonal_shares(material: Material) -> dict[str, dict[str, float]]:
    return {
        "clips": {clip.name: round(tonal_share(clip), 3) for clip in material.clips},
        "styles": {style.name: round(tonal_share(example_of(style)), 3) for style in material.styles},
    }


def pitched_pairs(shares: dict[str, dict[str, float]]) -> set[tuple[str, str]]:
    """The names of each pitched clip with each pitched style."""
    clips, styles = (
        [name for name, share in shares[kind].items() if share >= _PITCHED_SHARE] for kind in ("clips", "styles")
    )
    return {(clip, style) for clip in clips for style in styles}
