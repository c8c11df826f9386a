"""The pitch of a solo line, by combs laid over its mel bands, after SWIPE' (Camacho and Harris, 2008)."""

import functools

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import band_centres, band_widths

_LOWEST_HZ = 55  # under a bass voice
_OCTAVES = 4.6  # up to 1330 Hz, over a soprano
_STEPS_PER_OCTAVE = 48
_TEETH = (1, 2, 3, 5, 7, 11, 13)  # with prime harmonics alone, lower octaves do not fit too
_FRAMES = 5  # over which each comb's fit is averaged: 50 ms
_NOISE_FIT = 0.08  # of a comb to noise, at the most
_NOTE_FIT = 0.15  # of a comb to a note, at the least


@functools.cache
def _combs() -> Tensor:
    harmonic = band_centres()[:, None] / (_LOWEST_HZ * 2 ** torch.arange(0, _OCTAVES, 1 / _STEPS_PER_OCTAVE))
    offsets = (harmonic[..., None] - torch.tensor(_TEETH)).abs()
    teeth = ((offsets < 0.25) / 2 + (offsets < 0.75) / 2).sum(2) * torch.cos(2 * torch.pi * harmonic)
    combs: Tensor = teeth * (band_widths() / band_centres()).sqrt()[:, None]
    return combs / combs.clamp(min=0).square().sum(0).sqrt()


def pitch_of(mel: Tensor) -> tuple[Tensor, Tensor]:
    """(frames, BANDS) of magnitude -> each frame's pitch in hertz, and how sure that is, from 0 for noise to 1."""
    fits = functional.normalize(mel.sqrt(), dim=1, eps=1e-30) @ _combs()
    fits = functional.avg_pool1d(fits.T, _FRAMES, 1, _FRAMES // 2).T
    best = fits[:, 1:-1].argmax(1, keepdim=True) + 1
    below, peak, above = fits.gather(1, best + torch.arange(-1, 2)).unbind(1)
    between = ((above - below) / (2 * (2 * peak - below - above)).clamp(min=1e-9)).clamp(-0.5, 0.5)
    hertz = _LOWEST_HZ * 2 ** ((best[:, 0] + between) / _STEPS_PER_OCTAVE)
    return hertz, ((peak - _NOISE_FIT) / (_NOTE_FIT - _NOISE_FIT)).clamp(0, 1)
