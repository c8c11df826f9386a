"""Giving back what a mono spectrogram cannot hold: the image, the highs, and the silence before an attack."""

import math

import numpy as np
import torch
from scipy.ndimage import convolve1d, maximum_filter1d
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer, Samples, spans
from retimbre.dsp.matrices import Matrix
from retimbre.dsp.mel import TOP_HZ
from retimbre.dsp.smoothing import smooth
from retimbre.methods.mel.spread import SMOOTHING_FRAMES, spread
from retimbre.system.progress import Tick

_CROSSOVER_HZ = 400  # the width of the crossfade to the clip's highs
_HIGHS_RANGE_DB = (-15, 6)
_HOLD_MS = 80  # for which the clip's peak keeps the gate open


def restore(
    mono: DiskBuffer,
    dry: DiskBuffer,
    wet: DiskBuffer,
    *,
    rate: int,
    image: Matrix,
    highs: float,
    follow: float,
    tick: Tick,
) -> None:
    """Fill `wet`. Blocks lie on one grid and have margins wider than any filter here, so they join exactly."""
    size = 2 ** round(math.log2(rate * 0.04))
    hop = size // 4
    margin = (SMOOTHING_FRAMES + 11) * hop
    window, hertz = torch.hann_window(size), torch.fft.rfftfreq(size, 1 / rate)

    def transform(samples: Samples) -> Tensor:
        return torch.stft(torch.from_numpy(samples).T, size, hop, window=window, return_complex=True)

    for start, stop in spans(len(dry), 256 * hop, tick):
        span = (start - margin, -(-stop // hop) * hop + margin)
        clip = dry.read(*span)
        spectra = transform(clip)
        placed = _with_highs(spread(transform(mono.read(*span))[0], spectra, hertz, image), spectra, hertz, highs)
        samples = torch.istft(placed, size, hop, window=window, length=len(clip)).T.numpy()
        gain = _pre_echo_gate(samples, clip, step=hop // 8, rate=rate, headroom_db=6 + 24 * (1 - follow) ** 2)
        wet.append((samples * gain[:, None])[margin : margin + stop - start])


def _with_highs(wet: Tensor, dry: Tensor, hertz: Tensor, amount: float) -> Tensor:
    """Cross over to the clip's own highs, turned up or down as the style turned the band just under them."""
    under = (hertz > 0.7 * TOP_HZ) & (hertz < TOP_HZ - _CROSSOVER_HZ)
    got, had = (smooth(x[:, under].abs().double().square().sum((0, 1)), SMOOTHING_FRAMES) for x in (wet, dry))
    low, high = (10 ** (decibels / 20) for decibels in _HIGHS_RANGE_DB)
    gain = amount * (got / had).nan_to_num(1).sqrt().clamp(low, high).float()
    angle = torch.pi / 2 * ((hertz[:, None] - TOP_HZ) / _CROSSOVER_HZ + 1).clamp(0, 1)
    return wet * angle.cos() + dry * (angle.sin() * gain)


def _pre_echo_gate(wet: Samples, dry: Samples, *, step: int, rate: int, headroom_db: float) -> Samples:
    """A gain that keeps the result within `headroom_db` of the clip's recent peak.

    The spectrogram's 100 ms window spreads an attack backwards in time. This takes that pre-echo out, and leaves
    silence silent, without touching a steady sound.
    """

    def steps(milliseconds: float) -> int:
        return 2 * round(milliseconds / 1000 * rate / step / 2) + 1

    def average(series: Samples, milliseconds: float) -> Samples:
        window = np.hanning(steps(milliseconds) + 2)[1:-1]
        return np.asarray(convolve1d(series, window / window.sum()))

    got, had = (np.square(x, dtype=np.float64).reshape(len(x) // step, -1).sum(1) for x in (wet, dry))
    hold = steps(_HOLD_MS)
    allowed = maximum_filter1d(average(had, 4), hold, origin=hold // 2 - 1) * 10 ** (headroom_db / 10)
    gain = average(np.sqrt(allowed / np.maximum(average(got, 20) + 1e-300, allowed)), 4)
    return np.interp(np.arange(len(wet)), (np.arange(len(gain)) + 0.5) * step, gain).astype(np.float32)
