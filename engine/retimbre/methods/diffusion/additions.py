"""What a model asks for and no gain can give: the ring of notes that have passed, and noise between the partials.

Both are made of the draft's own reverberation. So they have its tuning and its image, and never lead an attack.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import scipy.fft
import torch
from numpy.typing import NDArray
from scipy.ndimage import convolve1d, maximum_filter1d, minimum_filter1d
from torch import Tensor
from torch.nn import functional

from retimbre.audio.buffer import DiskBuffer, Samples
from retimbre.methods.diffusion.backbones.envelopes import LONGEST_RING_S
from retimbre.methods.sampler.offline import TAIL_FADE

MOST_RING_DB = -3.0
"""Beside the steady sound that feeds it."""
MOST_NOISE_DB = -6.0
"""Of all the noise, beside that reverberation."""
_NOISE_UNDER_DB = 18  # that each bin's noise stays under the strongest partial, so that it masks no note
_BUILD_UP_S = 0.03  # in which the reverberation sets in, so that it leaves an attack clear
_RESPONSE_DB = 50  # of the decay that the impulse response holds
_SMOOTHING = 5  # frames over which the ring's power is averaged, so that its gain does not undo its beating
_PHASE_FRAMES = 509  # after which the noise's phases come again
_SILENT = 3e-5  # of the clip's peak
_GRAIN = 256  # samples
_CLOSING_S = 0.06  # in which the additions fade before a silence
_ATTACK = 3  # times the peak of the last _AHEAD_S, that the next one's reaches
_AHEAD_S = 0.025  # a cycle of the lowest notes
_TINY = 1e-30


@lru_cache(4)
def _response(rate: int) -> Samples:
    """Noise that decays in LONGEST_RING_S, at a gain of 1."""
    seconds = np.arange(round(rate * LONGEST_RING_S * _RESPONSE_DB / 60)) / rate
    decay = 10 ** (-3 * seconds / LONGEST_RING_S) * np.minimum(seconds / _BUILD_UP_S, 1) ** 2
    response = np.random.default_rng(0).standard_normal(len(seconds)) * decay
    return np.asarray(response / np.linalg.norm(response), np.float32)


@lru_cache(4)
def _phases(bins: int) -> Tensor:
    """(bins, _PHASE_FRAMES). Overlap-add keeps a quarter of the power of random phases, so they have a size of 2."""
    angles = torch.rand(bins, _PHASE_FRAMES, generator=torch.Generator().manual_seed(0)) * 2 * math.pi
    return torch.polar(torch.tensor(2.0), angles)


def _peaks(audio: DiskBuffer) -> Samples:
    """Of each grain, beside the highest."""
    size, blocks = _GRAIN * audio.width, audio.blocks()
    peaks = np.concatenate([np.maximum.reduceat(np.abs(one).ravel(), range(0, one.size, size)) for one in blocks])
    return np.asarray(peaks / (peaks.max() + _TINY))


def _ahead_of_attacks(peaks: Samples, rate: int, loop: bool) -> NDArray[np.bool_]:
    reach = max(round(_AHEAD_S * rate / _GRAIN), 1)
    passed = maximum_filter1d(peaks, reach, origin=(reach - 1) // 2, mode="wrap" if loop else "nearest")
    return np.asarray(passed.take(np.arange(len(peaks)) + reach, mode="wrap" if loop else "clip") > _ATTACK * passed)


def gates_of(draft: DiskBuffer, clip: DiskBuffer | None, rate: int) -> Samples:
    """How much may be added in each grain.

    It is nothing where the draft and its clip are silent, just ahead of the clip's attacks, and as a tail ends.
    """
    if clip is None:
        return np.ones(1, np.float32)
    drafted = _peaks(draft)
    heard = _peaks(clip) if len(clip) else drafted  # MIDI has an empty one
    given = np.pad(heard, (0, len(drafted) - len(heard)), "edge")
    is_open = (np.maximum(drafted, given) > _SILENT) & ~_ahead_of_attacks(given, rate, draft.loop)
    size = 2 * round(_CLOSING_S * rate / _GRAIN / 2) + 1
    closing, smooth = (partial(one, mode="wrap" if draft.loop else "nearest") for one in (minimum_filter1d, convolve1d))
    gates = smooth(closing(is_open.astype(np.float32), size + 2), np.full(size, 1 / size))
    if fade := TAIL_FADE * (len(drafted) - len(heard)):
        gates *= np.minimum(np.arange(len(gates))[::-1] / fade, 1)
    return np.asarray(gates, np.float32)


def power_of(spectra: Tensor) -> Tensor:
    """(channels, bins, frames) -> (bins, frames)."""
    return (spectra.real.square() + spectra.imag.square()).sum(0) + _TINY


@dataclass(frozen=True)
class Additions:
    """`amount` scales their amplitude, and `lingering` that of what outlasts a note. `gates` is from `gates_of`."""

    draft: DiskBuffer
    rate: int
    amount: float
    lingering: float
    background: float
    gates: Samples

    def reverberation(self, start: int, stop: int) -> Tensor:
        """(channels, samples). Every channel has the same response, which keeps each part in its place."""
        response = _response(self.rate)
        draft = self.draft.read(start - len(response), stop).T
        size = scipy.fft.next_fast_len(draft.shape[1], True)
        whole = scipy.fft.irfft(scipy.fft.rfft(draft, size) * scipy.fft.rfft(response, size), size)
        return torch.from_numpy(whole[:, len(response) : draft.shape[1]])

    def spectra(self, reverberation: Tensor, had: Tensor, lacks: Tensor, first_frame: int) -> Tensor:
        """What makes up a lack of power, as far as it may. `had` is the power that the gain gave.

        All are (bins, frames). `lacks` are the whole one, the noise floor's and that floor, with one bin for the top.
        """
        lack, floor_lack, floor = lacks
        top, instant = len(lack) - 1, power_of(reverberation)
        padded = functional.pad(instant[: top + 1], (_SMOOTHING // 2,) * 2, "replicate")
        power, had = functional.avg_pool1d(padded, _SMOOTHING, 1), had[: top + 1]
        ring = lack.minimum((10 ** (MOST_RING_DB / 10) * power - had).clamp(min=0))
        noise = (floor_lack.minimum(10 ** (-_NOISE_UNDER_DB / 10) * power.amax(0) - had) - ring).clamp(min=0)
        noise *= (10 ** (MOST_NOISE_DB / 10) * power.sum(0) / (noise.sum(0) + _TINY)).clamp(max=1)
        noise += self.background * floor
        outlasting = (1 - had.sum(0) / power.sum(0)).clamp(min=0)  # the share of the reverberation
        ring, noise = ring * self.lingering**2, noise * (1 - outlasting * (1 - self.lingering**2))
        ring_gains, noise_gains = ring / power, noise / instant[: top + 1]
        air, above = slice(top - top // 8, top), (len(instant) - top, -1)
        ring_gains, noise_gains = (
            torch.cat([gains[:top], (added[air].sum(0) / power[air].sum(0)).expand(above)]).sqrt()
            for gains, added in ((ring_gains, ring), (noise_gains, noise))
        )
        phases = _phases(len(instant))[:, (first_frame + torch.arange(instant.shape[1])) % _PHASE_FRAMES]
        return reverberation * self.amount * (ring_gains + noise_gains * phases)

    def gate(self, start: int, stop: int) -> Samples:
        positions = np.arange(start, stop)
        grains = (positions % len(self.draft) if self.draft.loop else positions) / _GRAIN - 0.5
        return np.interp(grains, np.arange(len(self.gates)), self.gates).astype(np.float32)
