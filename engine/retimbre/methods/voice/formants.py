"""A voice's formants, apart from its pitch: a line through the levels of its harmonics."""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import BANDS, TOP_HZ, band_centres, band_widths
from retimbre.dsp.pitch import pitch_of
from retimbre.methods.mel.profile import density, zones

POINTS = 48  # on the mel scale. Presets depend on it.
_DEPTH = 1e-7  # of a frame's total
_HISS_HZ = 3500  # over which an "s" has its power
_HISS_SHARE = 0.5  # of the power above that, from which a sound is wholly an "s"
_RUMBLE_HZ = 1000  # An "s" has nothing of its own under this, and little in the octave above.


def formants_of(mel: Tensor) -> Tensor:
    """(frames, BANDS) of magnitude -> (POINTS, frames), in units of 20 dB around each frame's mean."""
    power = density(mel / mel.amax(1, keepdim=True).clamp(min=1e-30))
    pitch, centres = pitch_of(mel)[0][:, None], band_centres()
    below = functional.pad((power * band_widths()).double().cumsum(1), (1, 0))

    def level(harmonic: Tensor) -> Tensor:
        low, high = (below.gather(1, torch.bucketize((harmonic + side) * pitch, centres)) for side in (-0.5, 0.5))
        return ((high - low) / (below[:, -1:] + 1e-30) + _DEPTH).log10().float() / 2

    positions = centres[torch.linspace(0, BANDS - 1, POINTS).long()] / pitch
    positions = positions.minimum((TOP_HZ / pitch - 0.5).floor()).clamp(min=1)
    levels = level(positions.floor()).lerp(level(positions.ceil()), positions.frac())
    return (levels - levels.mean(1, keepdim=True)).T


def cepstra_of(formants: Tensor, count: int) -> Tensor:
    """(..., POINTS, frames) -> (..., count, frames): the orthonormal DCT, from the first coefficient after the mean."""
    angles = torch.arange(1, count + 1).outer(torch.arange(POINTS) + 0.5) * (torch.pi / POINTS)
    cepstra: Tensor = (2 / POINTS) ** 0.5 * angles.cos() @ formants
    return cepstra


def reshaped(mel: Tensor, change: Tensor) -> Tensor:
    """`mel` with `change` added to its formants, and each frame at the level that it had.

    Under an "s" lies only the room. A change that cuts the "s" would raise that, so there the lows are never raised.
    """
    mel, gains = mel / mel.max(), 10 ** (change.T @ zones(POINTS).T)
    had, got = ((density(x) @ band_widths())[:, None] for x in (mel, mel * gains))
    gains = gains * (had / (got + 1e-30)).sqrt()
    treble = (density(mel) @ (band_widths() * (band_centres() > _HISS_HZ)))[:, None] / (had + 1e-30)
    lows = (2 - band_centres() / _RUMBLE_HZ).clamp(0, 1)
    return mel * gains / gains.clamp(min=1) ** ((treble / _HISS_SHARE).clamp(max=1) * lows)
