"""Compact's codec: a spectrogram's upper and lower envelopes, on a coarse grid.

The partials are not coded. Decoding lays the envelopes over those of a spectrogram that it is given, so they stay as
sharp as they were there.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import BANDS, HOP, RATE

CELL = (8, 4)
"""The mel bands and the frames in one latent."""
ROWS, CHANNELS = BANDS // CELL[0], 2
UNIT_DB = 8.0
"""What a latent's 1 stands for: about the usual difference between a draft and the true performance."""
FEATURES = 9
"""For each row, from `describe`."""
LONGEST_RING_S = 2.0
"""The reverberation time of the longest ring that can be added."""
_FLOOR = 3e-3  # of the spectrogram's RMS magnitude, which is -50 dB
_PER_NEPER = 8.686 / UNIT_DB
_LEAST_CONTRAST = 0.4  # Where the two envelopes nearly meet, as in noise, no band counts as a peak or a valley.
_MOST = 9.0  # No spectrogram has a latent this large, and a wild estimate must not overflow.
_LEAST_LIFT = 2  # A greater gain lifts the floor, and so fills a silence. A lesser one is the model's error.
_LONG_LAG = 5  # columns
_COLUMN_S = CELL[1] * HOP / RATE
_RING_DB = -5  # of a ring, beside a steady sound that feeds it


def _rms(spectrograms: Tensor) -> Tensor:
    return (1 - spectrograms).square().square().square().mean((2, 3), keepdim=True).sqrt().clamp(min=1e-20)


def _magnitudes(spectrograms: Tensor) -> Tensor:
    """Against their RMS, and with the floor added."""
    return (1 - spectrograms).square().square() / _rms(spectrograms) + _FLOOR


def _upper(magnitudes: Tensor) -> Tensor:
    return functional.avg_pool2d(magnitudes.square(), CELL).log() * (_PER_NEPER / 2)


def _envelopes(magnitudes: Tensor, levels: Tensor) -> Tensor:
    return torch.cat([_upper(magnitudes), functional.avg_pool2d(levels, CELL)], 1)


def _spread(latents: Tensor) -> Tensor:
    return functional.interpolate(latents, scale_factor=CELL, mode="bilinear")


def encode(spectrograms: Tensor) -> Tensor:
    """(batch, 1, BANDS, frames) -> (batch, 2, ROWS, columns): each cell's level by RMS, and by geometric mean."""
    magnitudes = _magnitudes(spectrograms)
    return _envelopes(magnitudes, magnitudes.log() * _PER_NEPER)


def _reverberant(power: Tensor, step_s: float, seconds: float) -> Tensor:
    """The power of the reverberation of a power, along its last axis. It falls by 60 dB in so many seconds."""
    steps = torch.arange(power.shape[-1], device=power.device)
    kept = 10 ** (-6 * step_s / seconds)
    return power @ ((1 - kept) * kept ** (steps - steps[:, None]).abs()).triu()


def _with_ring(magnitudes: Tensor, upper: Tensor) -> Tensor:
    """Where the `upper` envelope falls more slowly than they do, the partials that sounded before ring on."""
    power = magnitudes.square()
    fallen = (_reverberant(power, HOP / RATE, LONGEST_RING_S) - power).clamp(min=0)
    had = functional.avg_pool2d(power, CELL)
    wanted = had * ((upper - _upper(magnitudes)) * (2 / _PER_NEPER)).exp()
    gain = _reverberant(wanted, _COLUMN_S, LONGEST_RING_S) / _reverberant(had, _COLUMN_S, LONGEST_RING_S)  # of late
    shares = (wanted / gain - had) / (functional.avg_pool2d(fallen, CELL) + _FLOOR**2)
    return (power + _spread(shares.clamp(0, 1)) * fallen).sqrt()


def decode(latents: Tensor, spectrograms: Tensor) -> Tensor:
    """`spectrograms` with their ring, the peaks moved to the upper envelope, and the valleys to the lower one."""
    latents, plain = latents.clamp(-_MOST, _MOST), _magnitudes(spectrograms)
    magnitudes = _with_ring(plain, latents[:, :1])
    levels = magnitudes.log() * _PER_NEPER
    own = _envelopes(magnitudes, levels)
    (upper, lower), (up, down) = _spread(own).chunk(2, 1), _spread(latents - own).chunk(2, 1)
    peakiness = ((levels - lower + _LEAST_CONTRAST / 2) / (upper - lower + _LEAST_CONTRAST)).clamp(-0.25, 1)
    gains = (down.lerp(up, peakiness) / _PER_NEPER).exp()
    added = (magnitudes - plain) * gains + _FLOOR * (gains - _LEAST_LIFT).clamp(min=0)
    return 1 - ((1 - spectrograms).square().square() * gains + added * _rms(spectrograms)).sqrt().sqrt()


def equalized(latents: Tensor, decibels: Tensor) -> Tensor:
    """About what `encode` would give after a fixed gain of (batch, 1, ROWS)."""
    magnitudes = ((latents / _PER_NEPER).exp() - _FLOOR).clamp(min=0) * 10 ** (decibels[..., None] / 20)
    rms = magnitudes[:, :1].square().mean((2, 3), keepdim=True).sqrt().clamp(min=1e-20)
    return (magnitudes / rms + _FLOOR).log() * _PER_NEPER


def loudness_of(latents: Tensor) -> Tensor:
    """(batch, 1, 1, columns): about the level of all rows together."""
    return (2 * latents[:, :1]).logsumexp(2, keepdim=True) / 2


def ring_of(latents: Tensor, seconds: float) -> Tensor:
    """The latents of their reverberation, which falls by 60 dB in so many seconds."""
    power = _reverberant((latents * (2 / _PER_NEPER)).exp(), _COLUMN_S, seconds)
    return power.log() * (_PER_NEPER / 2) + _RING_DB / UNIT_DB


def noise_in(description: Tensor) -> Tensor:
    """(batch, 1, ROWS, 1): the lower envelope of what `describe` described, against its `loudness_of`."""
    tone, contrast = (description[:, 0] - 1) * 2, (description[:, 1] + 1) / 2
    return (tone - contrast - math.log(ROWS) / 2)[:, None, :, None]


def raised_by(latents: Tensor, added: Tensor) -> Tensor:
    """How far they rise when the power of another sound's is added."""
    return functional.softplus(added - latents, 2 / _PER_NEPER)


def describe(latents: Tensor) -> Tensor:
    """(batch, FEATURES, ROWS): each row's tone, level, noise floor, and how far and how fast it rises and falls.

    A pause counts for little.
    """
    latents = latents.clamp(-_MOST, _MOST)
    power = (latents[:, 0] * (2 / _PER_NEPER)).exp()
    total = power.mean(1, keepdim=True)
    shares = total / (total + 0.003)
    shares = shares / shares.sum(2, keepdim=True).clamp(min=1e-9)

    def mean(series: Tensor) -> Tensor:
        return (series * shares).sum(2)

    def deviation(series: Tensor) -> Tensor:
        return (mean((series - mean(series)[..., None]).square()) + 1e-6).sqrt()

    upper, lower = latents.unbind(1)
    loudness = total.log() * (_PER_NEPER / 2)
    step, stride = (upper - torch.cat([upper[..., :lag], upper[..., :-lag]], 2) for lag in (1, _LONG_LAG))
    features = [
        mean(upper - loudness) / 2 + 1,
        mean(upper - lower) * 2 - 1,
        mean(power).clamp(min=1e-9).log() * (_PER_NEPER / 4) + 1,
        -mean((-2 * lower).exp()).clamp(min=1e-9).log() / 4 + 2,  # a soft minimum
        deviation(upper - loudness) - 1,
        deviation(upper) - 1,
        (mean(step.clamp(min=0).square()) + 1e-6).sqrt() * 3 - 1,
        mean(-step.clamp(max=0)) * 6 - 1,
        mean(stride.abs()) * 1.5 - 1,
    ]
    return torch.stack(features, 1)
