"""Taking out what generation adds: warble, a second source, and hiss. The clip shows what belongs."""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.mel import FRAMES
from retimbre.dsp.smoothing import smooth
from retimbre.methods.mel.profile import TINY, density, spectral_envelope, zones

_WARBLE_ZONES = 32  # in each of which the gain is steadied
_WARBLE_FRAMES = 15  # 0.15 s, which is a syllable
_WARBLE_RANGE = 3.0  # nepers of power by which a zone is moved, at the most: 13 dB
_LEEWAY = (5, 3)  # frames and bands by which a partial may miss the clip's
_VALLEY = 0.1  # of the spectral envelope. Nothing is pressed lower than this.
_HISS_HEADROOM = 4.0  # 6 dB, as a power, by which a pause may be louder than the clip's
_MARGIN = _WARBLE_FRAMES // 2 + _LEEWAY[0] // 2


def clean_up(styled: DiskBuffer, content: DiskBuffer, cleaned: DiskBuffer, *, amount: float, pitched: float) -> None:
    """Fill `cleaned`. Noise and stray partials belong to a noisy style, so they go as far as it is `pitched`."""
    for first, last in spans(len(styled), FRAMES):
        made, heard = (torch.from_numpy(buffer.read(first - _MARGIN, last + _MARGIN)) for buffer in (styled, content))
        peak = torch.maximum(made.max(), heard.max()).clamp(min=TINY)
        power, clip = density(made / peak), density(heard / peak)
        nepers = _against_warble(power, clip) + pitched * (_against_strays(power, clip) + _against_hiss(power, clip))
        cleaned.append((made * (amount * nepers / 2).exp())[_MARGIN:-_MARGIN].numpy())


def _smoothed(series: Tensor) -> Tensor:
    return smooth(series.T, _WARBLE_FRAMES).T


def _against_warble(power: Tensor, clip: Tensor) -> Tensor:
    """The gain from clip to result may move as fast as a syllable does, and no faster."""
    got, had = (
        zoned + 1e-5 * zoned.mean(1, keepdim=True) + TINY for zoned in (x @ zones(_WARBLE_ZONES) for x in (power, clip))
    )
    gain, frame_weights = got.log() - had.log(), had.sum(1, keepdim=True) ** 0.25
    return (_smoothed(gain * frame_weights) / _smoothed(frame_weights) - gain).clamp(
        -_WARBLE_RANGE, _WARBLE_RANGE
    ) @ zones(_WARBLE_ZONES).T


def _against_strays(power: Tensor, clip: Tensor) -> Tensor:
    """What stands out in the clip's valleys is another source: the example's own notes, or noise."""
    envelope = spectral_envelope(power)
    near = functional.max_pool2d((clip / spectral_envelope(clip))[None], _LEEWAY, 1, [size // 2 for size in _LEEWAY])[0]
    gain = (near.clamp(min=_VALLEY) * envelope / (power + TINY)).clamp(max=1)
    return gain.log()


def _against_hiss(power: Tensor, clip: Tensor) -> Tensor:
    """In a pause, the result falls as far as the clip does, less some headroom."""
    got, had = (_smoothed(x.sum(1, keepdim=True)) + TINY for x in (power, clip))
    return (_HISS_HEADROOM * had / got).clamp(1e-3, 1).log()
