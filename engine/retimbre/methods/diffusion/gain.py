"""Applying a model's spectrogram to the draft as a bounded gain, which keeps its phase, tuning, image and highs.

What the gain leaves wanting is made up by `additions`.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import grey_opening, maximum_filter1d, minimum_filter1d
from torch import Tensor
from torch.nn import functional

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, resample, spans
from retimbre.dsp.banded import Banded
from retimbre.dsp.framing import LEAD, fade_in
from retimbre.dsp.mel import BANDS, FRAMES, HOP, RATE, TOP_HZ, WINDOW, band_centres, band_widths
from retimbre.dsp.series import ramps
from retimbre.methods.diffusion.additions import Additions, gates_of, power_of
from retimbre.methods.diffusion.dynamics import level_gains
from retimbre.methods.mel.windows import WindowTransform, analyse, in_whole_hops, stylize_windows
from retimbre.system.devices import signal_device
from retimbre.system.progress import Progress, stage

CUT_DB, BOOST_DB = (1.2, 24.0), (0.2, 15.0)
"""The bounds on a bin's gain beside its frame's: for each dB that it lies under the strongest partial, and at most.

So the partials that carry the notes move little, and nothing that lay under them rises to mask them.
"""
_WINDOW_S = 0.04  # of the filter's own transform: short enough for an attack, and long enough to part most harmonics
_RUMBLE_HZ = 80  # Under this nothing is raised, or an example's rumble would come back. An octave up, all may be.
_NEIGHBOURS, _CLEAR_PEAK_DB, _PEAK_WEIGHT, _FUNDAMENTALS_HZ = 15, 8, 5, 700  # the first is in bins
_AIR_BANDS = 24  # the top ones, whose gain goes on above them
_GRAIN_S, _LOCAL_GRAINS, _REACH_GRAINS = 0.001, 12, 35
_GAP_DB = (9, 15)  # under its surroundings, where the draft starts to be left as it is, and where it wholly is
_ATTACK_FRAMES = 6  # of the mel spectrogram, from a gap to the body of the attack that ends it
_LEAD_FRAMES = 9  # of the filter's transform: half a mel window and a latent's width
_PARTIAL_BINS = 13  # A peak that is any narrower is a partial, and noise in its shape would make the note hoarse.
_WITHHELD = 2  # in power. A lack of less is a boost that the bounds held back, and no reason for a ring.
_REST = 1e-15  # a mel magnitude that is nothing, but for not being 0
_MARGIN_FRAMES = 20


@functools.cache
def _band_pooling(rate: int, size: int) -> Banded:
    """(BANDS, bins up to TOP_HZ and one for all above): the mel bands that each bin of the filter's transform hears."""
    centres, spacing = band_centres(), rate / size
    hertz = torch.arange(min(int(TOP_HZ / spacing) + 1, size // 2)) * spacing
    distances = (centres[:, None] - hertz) / torch.gradient(centres)[0].clamp(min=0.8 * spacing)[:, None]
    weights = torch.exp(-distances.square() / 2) * (distances.abs() < 4)
    return Banded(torch.cat([weights, (torch.arange(BANDS) >= BANDS - _AIR_BANDS)[:, None]], 1))


@functools.cache
def _bin_scales(rate: int, size: int) -> Tensor:
    """For noise, the power of each bin of the filter's transform over that of the mel bands that it hears."""
    white = math.pi / 4 * WINDOW * RATE / rate * band_widths().square()
    return size / (white @ _band_pooling(rate, size))


def _gaps(draft: Samples, rate: int) -> Samples:
    """For each sample, 1 in a silence or just ahead of an attack, into which a filter would smear the sound beside."""
    size = 2 ** round(math.log2(rate * _GRAIN_S))
    power = np.square(draft, dtype=np.float64).reshape(len(draft) // size, -1).mean(1) + 1e-30
    means = np.convolve(power, np.full(_LOCAL_GRAINS, 1 / _LOCAL_GRAINS))
    trailing, leading = means[: len(power)], means[_LOCAL_GRAINS - 1 :]
    around = maximum_filter1d(np.maximum(trailing, leading), 2 * _REACH_GRAINS + 1)
    shares = np.interp(10 * np.log10(around / np.minimum(trailing, leading)), _GAP_DB, (0, 1))
    shares = np.convolve(maximum_filter1d(np.where(around > 1e-29, shares, 1), 3), [0.25, 0.5, 0.25], "same")
    return np.interp(np.arange(len(draft)), (np.arange(len(power)) + 0.5) * size, shares).astype(np.float32)


def _raisable(hertz: Tensor) -> Tensor:
    """From 0 for rumble to 1."""
    return (hertz / _RUMBLE_HZ - 1).clamp(0, 1)


def _bounds(levels: Tensor, spacing_hz: float) -> tuple[Tensor, Tensor]:
    """How far each of (frames, bins) levels in dB may be cut, and raised. The last bin stands for all above it."""
    hertz = torch.arange(levels.shape[1]) * spacing_hz
    around = functional.avg_pool1d(levels, _NEIGHBOURS, 1, _NEIGHBOURS // 2, count_include_pad=False)
    # A note may lie under louder noise. It is then the partial that stands out most, where fundamentals are.
    salience = levels + _PEAK_WEIGHT * (levels - around).clamp(0, _CLEAR_PEAK_DB)
    salience -= 6 * (hertz / _FUNDAMENTALS_HZ).clamp(min=1).log2()
    depth, faintness = ((x[:, :-1].amax(1, keepdim=True) - x).clamp(min=0) for x in (levels, salience))
    cut = (CUT_DB[0] * depth.minimum(faintness)).clamp(max=CUT_DB[1])
    return cut, (BOOST_DB[0] * depth).clamp(max=BOOST_DB[1]) * _raisable(hertz)


@dataclass(frozen=True)
class GainRenderer:
    """It is given the draft, and `clip` is what that was played from.

    `amount` scales the gain in dB, and what is added. `level_amount` scales what changes a note's shape: the gain that
    all bands share, and the ring. `background` is how many times the model's noise floor is added in any case.
    """

    transform: WindowTransform
    device: torch.device
    amount: float = 1.0
    level_amount: float = 1.0
    background: float = 0.0
    clip: DiskBuffer | None = None

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        ratio, length = in_whole_hops(dry, rate)
        with dry.blank(dry.width) as slow, dry.blank(BANDS) as drafted, dry.blank(BANDS) as styled:
            resample(dry, slow, ratio, length, stage(progress, "stylizing", 0, 0.05))
            analyse(slow, drafted, signal_device(self.device), stage(progress, "stylizing", 0.05, 0.2))
            for start, stop in spans(len(drafted), FRAMES):  # so that a rest is not taken for padding, and may ring
                drafted.write(start, np.maximum(drafted.read(start, stop), _REST))
            stylize_windows(drafted, styled, self.transform, stage(progress, "stylizing", 0.2, 0.85))
            before, after = (bool(margin.any()) for margin in dry.margins)
            levels = self.amount * self.level_amount * level_gains(drafted, styled, (before, after))
            additions = Additions(
                dry, rate, self.amount, self.level_amount, self.background, gates_of(dry, self.clip, rate)
            )
            filtered = _Filter(dry, drafted, styled, 10 ** (levels / 20), rate, ratio / HOP, self.amount, additions)
            for start, stop in spans(len(dry), BLOCK, stage(progress, "finishing", 0.85, 1)):
                wet.append(filtered(start, stop))
            if dry.loop:  # it is no whole number of the filter's hops long, so the sides of the seam differ a little
                count = min(filtered.size, len(dry))
                overhang, rise = filtered(len(dry), len(dry) + count), fade_in(count).numpy()[:, None]
                wet.write(0, overhang + rise * (wet.read(0, count) - overhang))
        return []


@dataclass(frozen=True)
class _Filter:
    """A time-varying, zero-phase filter. `levels` has a gain for each mel frame, and `pace` is frames a sample."""

    draft: DiskBuffer
    drafted: DiskBuffer
    styled: DiskBuffer
    levels: NDArray[np.float64]
    rate: int
    pace: float
    amount: float
    additions: Additions

    @property
    def size(self) -> int:
        return int(2 ** round(math.log2(self.rate * _WINDOW_S)))

    def __call__(self, start: int, stop: int) -> Samples:
        """Blocks lie on one grid and have margins wider than any filter here, so they join exactly."""
        size, hop, window = self.size, self.size // 4, torch.hann_window(self.size)
        first, last = start // hop - _MARGIN_FRAMES, -(-stop // hop) + _MARGIN_FRAMES
        draft = self.draft.read(first * hop, last * hop)
        rows = np.round(np.arange(first, last + 1) * hop * self.pace + (LEAD - 1) / 2).astype(int)
        had, wanted = (
            torch.from_numpy(mel.read(rows[0], rows[-1] + 1)[rows - rows[0]]) for mel in (self.drafted, self.styled)
        )
        spectra, reverberation = (
            torch.stft(audio, size, hop, window=window, return_complex=True)
            for audio in (torch.from_numpy(draft).T, self.additions.reverberation(first * hop, last * hop))
        )
        peak, pooling = had.amax().clamp(min=1e-30), _band_pooling(self.rate, size)
        before, after = ((mel / peak).clamp(max=1e6).square() @ pooling for mel in (had, wanted))
        gains, power = self._gains(before, after).T, power_of(spectra)
        gains = gains * (power.sum(0) / (power * gains.square()).sum(0)).sqrt()  # each frame keeps its power
        coming = self.levels.take(rows + np.arange(_ATTACK_FRAMES)[:, None], mode="wrap" if self.draft.loop else "clip")
        given = (gains * torch.from_numpy(coming[0]).float()).square()
        lack = self._lack(before * given[: before.shape[1]].T, after) * peak**2
        samples, added = (
            torch.istft(one, size, hop, window=window, length=len(draft)).T.numpy()
            for one in (spectra * gains, self.additions.spectra(reverberation, power * given, lack.mT, first))
        )
        samples += (draft - samples) * (gaps := _gaps(draft, self.rate))[:, None]
        levels, least = (ramps(curve.astype(np.float32), hop) for curve in (coming[0], coming.min(0)))
        levels += (least - levels) * gaps  # what leads up to an attack is never raised by more than the attack is
        added *= self.additions.gate(first * hop, last * hop)[:, None]
        return np.asarray((samples * levels[:, None] + added)[start - first * hop : stop - first * hop])

    def _lack(self, given: Tensor, wanted: Tensor) -> Tensor:
        """(3, frames, bins), in the filter's own power: the whole lack, that of the noise floor, and that floor.

        The mel window hears an attack coming. So the lack is that of the softest of the last frames, and none leads it.
        """
        floor = torch.from_numpy(grey_opening(wanted, (1, _PARTIAL_BINS)))
        levels = wanted.sum(1, keepdim=True) + 1e-30
        softest = torch.from_numpy(minimum_filter1d(levels, _LEAD_FRAMES, 0, origin=_LEAD_FRAMES // 2))
        scales = (
            _bin_scales(self.rate, self.size) * _raisable(torch.arange(wanted.shape[1]) * self.rate / self.size) ** 2
        )
        return (
            torch.stack([wanted - _WITHHELD * given, floor - given, floor]).clamp(min=0) * scales * (softest / levels)
        )

    def _gains(self, before: Tensor, after: Tensor) -> Tensor:
        """From the power that each bin has and should have: (frames, bins) gains, apart from a frame's level."""
        floor = 1e-12 * before.amax(1, keepdim=True) + 1e-30
        before, after = before + floor, after + floor

        def total(power: Tensor) -> Tensor:
            return power[:, :-1].sum(1, keepdim=True)

        cut, boost = _bounds(10 * before.log10(), self.rate / self.size)
        decibels = 10 * (after / before * (total(before) / total(after))).log10()
        gains: Tensor = 10 ** (self.amount * decibels.clamp(-cut, boost) / 20)
        return torch.cat([gains[:, :-1], gains[:, -1:].expand(-1, self.size // 2 + 2 - gains.shape[1])], 1)
