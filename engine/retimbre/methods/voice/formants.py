"""A voice's formants, apart from its pitch: a line through the levels of its harmonics."""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import BANDS, TOP_HZ, band_centres, band_widths
from retimbre.dsp.pitch import pitch_of
from retimbre.methods.mel.profile import density, zones

POINTS = 48
_DEPTH = 1e-7  # of a frame's total


def formants_of(mel: Tensor) -> Tensor:
    """(frames, BANDS) of magnitude -> (POINTS, frames), in units of 20 dB around each frame's mean."""
    power = density(mel / mel.amax(1, keepdim=True).clamp(min=1e-30))
    pitch, centres = pitch_of(mel)[0][:, None], band_centres()
    below = functional.pad((power * band_widths()).double().cumsum(1), (1, 0))

    def level(harmonic: Tensor) -> Tensor:
        low, high = (below.gather(1, torch.bucketize((harmonic + side) * pitch, centres)) for side in (-0.5, 0.5))
        return ((high - low) / (below[:, -1:] + 1e-30) + _DEPTH).log10().float() / 2

    places = centres[torch.linspace(0, BANDS - 1, POINTS).long()] / pitch
    places = places.minimum((TOP_HZ / pitch - 0.5).floor()).clamp(min=1)
    levels = level(places.floor()).lerp(level(places.ceil()), places.frac())
    return (levels - levels.mean(1, keepdim=True)).T


def cepstra_of(formants: Tensor, count: int) -> Tensor:
    """(..., POINTS, frames) -> (..., count, frames): the orthonormal DCT, from the first coefficient after the mean."""
    angles = torch.arange(1, count + 1).outer(torch.arange(POINTS) + 0.5) * (torch.pi / POINTS)
    cepstra: Tensor = (2 / POINTS) ** 0.5 * angles.cos() @ formants
    return cepstra


def reshaped(mel: Tensor, change: Tensor) -> Tensor:
    """`mel` with `change` added to its formants, and each frame at the level that it had."""
    mel = mel / mel.max()
    changed = mel * 10 ** (change.T @ zones(POINTS).T)
    had, got = ((density(x) @ band_widths())[:, None] for x in (mel, changed))
    return changed * (had / (got + 1e-30)).sqrt()
