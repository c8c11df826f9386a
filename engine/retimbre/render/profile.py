"""A sound's profile: its tone, how that tone moves, and how far its partials stand out of the noise.

It is taken over a few broad zones, so that it holds the example's sound and not the example's notes.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retimbre.banded import Banded
from retimbre.spectrogram import BANDS, band_widths

ZONES = 14
TINY = 1e-30
_DEPTH = 1e-6  # of a frame's total, under which a zone counts as empty
_NEIGHBOURHOOD_BANDS = 20
_EMPHASIS = 0.15


@functools.cache
def zones() -> Tensor:
    """(BANDS, ZONES) triangles that add to 1 in every band."""
    weights: Tensor = 1 - (torch.linspace(0, ZONES - 1, BANDS)[:, None] - torch.arange(ZONES)).abs()
    return weights.clamp(min=0)


@functools.cache
def _neighbours() -> Banded:
    distances = (torch.arange(BANDS)[:, None] - torch.arange(BANDS)) / _NEIGHBOURHOOD_BANDS
    weights = torch.exp(-(distances**2) / 2) * (distances.abs() < 4)
    return Banded(weights / weights.sum(0))


def density(mel: Tensor) -> Tensor:
    """Power for each hertz, which does not grow with a band's width as the mel magnitude does."""
    return (mel / band_widths()).square()


def outline(power: Tensor) -> Tensor:
    """(frames, BANDS) of density, with the partials smoothed away."""
    return power @ _neighbours() + TINY


def relief(power: Tensor, outlined: Tensor) -> Tensor:
    """The log of each band over the outline: the partials, and the valleys between them."""
    return (power / outlined + 1e-4).log()


def colour(power: Tensor) -> tuple[Tensor, Tensor]:
    """Each frame's (ZONES,) dB under its own total, and its say in an average: loud frames have more, silence none."""
    zoned = power @ (zones() / zones().sum(0))
    total = zoned.sum(1, keepdim=True)
    return 10 * (zoned / (total + TINY) + _DEPTH).log10(), total[:, 0] ** _EMPHASIS


def tone_of(powers: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of `colour` over blocks of density."""
    moments = torch.zeros(ZONES + 1, ZONES + 1, dtype=torch.float64)
    for power in powers:
        decibels, say = colour(power)
        rows = torch.nn.functional.pad(decibels, (0, 1), value=1).double()
        moments += rows.T * say @ rows
    moments /= moments[-1, -1] + TINY
    mean = moments[-1, :-1]
    return mean.float(), (moments[:-1, :-1] - mean.outer(mean)).float()


def contrast_of(powers: Iterable[Tensor]) -> Tensor:
    """For each zone, how far the typical band lies under the outline: little for noise, much for a pure tone."""
    sums = torch.zeros(2, ZONES, dtype=torch.float64)
    for power in powers:
        outlined = outline(power)
        say = outlined.sqrt().sqrt()
        sums += torch.stack([(-relief(power, outlined) * say).sum(0), say.sum(0)]) @ zones()
    return (sums[0] / sums[1]).float()


@dataclass(frozen=True, eq=False)
class Profile:
    """One (ZONES + 2, ZONES) table, as a preset stores it. A weighted sum of tables is the profile of a blend."""

    table: Tensor

    @classmethod
    def of(cls, mels: Sequence[Tensor]) -> "Profile":
        tone, movement = tone_of(map(density, mels))
        return cls(torch.cat([tone[None], contrast_of(map(density, mels))[None], movement]))

    @property
    def tone(self) -> Tensor:
        return self.table[0]

    @property
    def contrast(self) -> Tensor:
        return self.table[1]

    @property
    def movement(self) -> Tensor:
        return self.table[2:]

    @property
    def pitched(self) -> float:
        """From 0 for noise, whose contrast is under 1, to 1 for notes, whose contrast is over 2."""
        return float((torch.softmax(self.tone / 10, 0) @ self.contrast - 1).clamp(0, 1))
