"""How much a render has of the three faults that clean-up is for. All are in dB, and lower is better."""

import librosa
import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter, maximum_filter1d

from retimbre.audio.decode import Clip
from retimbre_evaluation.measures import RATE, mono_of

_SIZE = 1024  # samples: 64 ms
_HOP = 160  # samples: 10 ms


def artifacts(output: Clip, clip: Clip) -> dict[str, float]:
    """Hiss is the level in the clip's quietest tenth. Strays are the share of power that lies between its partials.

    Warble is how far the gain from clip to output flutters, in 24 bands, while the clip sounds.
    """
    made, heard = (np.abs(librosa.stft(mono_of(x), n_fft=_SIZE, hop_length=_HOP)) ** 2 for x in (output, clip))
    frames = min(made.shape[1], heard.shape[1])
    made, heard = made[:, :frames], heard[:, :frames]
    level = heard.sum(0)
    near = maximum_filter1d(level, 21)
    pauses, sounding = near <= np.quantile(near, 0.1), level > 0.01 * level.max()
    between = maximum_filter(heard, 3) < 0.01 * maximum_filter1d(heard, 33, axis=0)
    bank = librosa.filters.mel(sr=RATE, n_fft=_SIZE, n_mels=24)
    got, had = (10 * np.log10(bank @ x + 1e-5 * (bank @ x).sum(0) + 1e-12) for x in (made, heard))
    flutter = got - had - gaussian_filter1d(got - had, 4)
    return {
        "hiss": _decibels(made[:, pauses].mean() / made.mean()),
        "warble": float(flutter[:, sounding].std()),
        "strays": _decibels(made[between].sum() / made.sum()),
    }


def _decibels(share: float) -> float:
    return float(10 * np.log10(share + 1e-9))
