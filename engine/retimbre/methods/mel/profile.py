"""A sound's profile: its tone, and how far its partials stand out of the noise.

It is taken over a few broad zones, so that it holds the example's sound and not the example's notes.
"""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from retimbre.dsp.banded import Banded
from retimbre.dsp.mel import BANDS, band_widths
from retimbre.styles.format import ZONES, Preset

TINY = 1e-30  # -300 dB as a power, which float32 can still hold
_DEPTH = 1e-6  # of a frame's total, under which a zone counts as empty
_NEIGHBOURHOOD_BANDS = 20  # as a standard deviation: wider than the gap between two partials
_EMPHASIS = 0.15  # the power of its level by which a frame counts, so that soft notes count too


@functools.cache
def zones(count: int = ZONES) -> Tensor:
    """(BANDS, count) triangles that add to 1 in every band."""
    weights: Tensor = 1 - (torch.linspace(0, count - 1, BANDS)[:, None] - torch.arange(count)).abs()
    return weights.clamp(min=0)


@functools.cache
def _neighbours() -> Banded:
    distances = (torch.arange(BANDS)[:, None] - torch.arange(BANDS)) / _NEIGHBOURHOOD_BANDS
    weights = torch.exp(-(distances**2) / 2) * (distances.abs() < 4)
    return Banded(weights / weights.sum(0))


def density(mel: Tensor) -> Tensor:
    """Power for each hertz, which does not grow with a band's width as the mel magnitude does."""
    return (mel / band_widths()).square()


def spectral_envelope(power: Tensor) -> Tensor:
    """(frames, BANDS) of density, with the partials smoothed away."""
    return power @ _neighbours() + TINY


def fine_structure(power: Tensor, envelope: Tensor) -> Tensor:
    """The log of each band over the spectral envelope: the partials, and the valleys between them."""
    return (power / envelope + 1e-4).log()


def _zone_levels(power: Tensor) -> tuple[Tensor, Tensor]:
    """Each frame's (ZONES,) dB under its own total, and its weight in an average: more if loud, 0 if silent."""
    zoned = power @ (zones() / zones().sum(0))
    total = zoned.sum(1, keepdim=True)
    return 10 * (zoned / (total + TINY) + _DEPTH).log10(), total[:, 0] ** _EMPHASIS


def tone_of(powers: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """The mean and the covariance of `_zone_levels` over blocks of density."""
    moments = torch.zeros(ZONES + 1, ZONES + 1, dtype=torch.float64)
    for power in powers:
        decibels, frame_weights = _zone_levels(power)
        rows = torch.nn.functional.pad(decibels, (0, 1), value=1).double()
        moments += rows.T * frame_weights @ rows
    moments /= moments[-1, -1] + TINY
    mean = moments[-1, :-1]
    return mean.float(), (moments[:-1, :-1] - mean.outer(mean)).float()


def contrast_of(powers: Iterable[Tensor]) -> Tensor:
    """For each zone, how far the typical band lies under the envelope: little for noise, much for a pure tone."""
    sums = torch.zeros(2, ZONES, dtype=torch.float64)
    for power in powers:
        envelope = spectral_envelope(power)
        frame_weights = envelope.sqrt().sqrt()
        sums += torch.stack([(-fine_structure(power, envelope) * frame_weights).sum(0), frame_weights.sum(0)]) @ zones()
    return (sums[0] / sums[1]).float()


@dataclass(frozen=True, eq=False)
class Profile:
    """A (ZONES + 2, ZONES) table, as a preset stores it: the tone, the contrast, and the tone's covariance.

    Rendering does not read the covariance. The preset format requires it.
    """

    table: Tensor

    @classmethod
    def of(cls, mels: Sequence[Tensor]) -> "Profile":
        tone, covariance = tone_of(map(density, mels))
        return cls(torch.cat([tone[None], contrast_of(map(density, mels))[None], covariance]))

    @classmethod
    def stored_in(cls, preset: Preset) -> "Profile":
        return cls(torch.tensor(preset.profile))

    def stored_with(self, preset: Preset) -> Preset:
        return replace(preset, profile=self.table.numpy(), texture=None)

    @classmethod
    def blend(cls, profiles: Sequence["Profile"], weights: Sequence[float]) -> "Profile":
        return cls(torch.stack([one.table for one in profiles], -1) @ torch.tensor(weights))

    @property
    def tone(self) -> Tensor:
        return self.table[0]

    @property
    def contrast(self) -> Tensor:
        return self.table[1]

    @property
    def pitched(self) -> float:
        """From 0 for noise, whose contrast is under 1, to 1 for notes, whose contrast is over 2."""
        return float((torch.softmax(self.tone / 10, 0) @ self.contrast - 1).clamp(0, 1))
