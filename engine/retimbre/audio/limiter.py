"""A look-ahead peak limiter, with one gain for all channels.

It works on a side chain with a row for each millisecond, so the loudness that a drive would give is known without
touching the audio.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, spans
from retimbre.audio.loudness import Meter, gate

Curve = NDArray[np.float64]
MOST_REDUCTION_DB = 6  # more than this is heard as pumping
_ATTACK_MS = 5  # by which the gain falls ahead of a peak, so that it does not click
_HOLD_MS = 20  # half a cycle of the lowest bass, whose waveform the gain must not follow
_RELEASE_MS = 150  # from silence back to unity
_MARGIN_MS = _RELEASE_MS + _HOLD_MS + 2 * _ATTACK_MS + 4
_SEARCH_STEPS = 7  # halvings of MOST_REDUCTION_DB, to 0.05 dB


class Limiter:
    """Give it each block of a signal in turn with `hear`, in blocks of `block` frames, and then `apply` it."""

    def __init__(self, side_chain: DiskBuffer, rate: int, channels: int) -> None:
        """`side_chain` is empty, two wide, and loops if the signal does. It gets each hop's peak and weighted RMS."""
        self._side_chain, self._hop = side_chain, round(rate / 1000)
        self.block = BLOCK // self._hop * self._hop
        self.meter, self.peak, self._frames = Meter(rate, channels), 0.0, 0

    def hear(self, block: Samples, magnitudes: Samples | None = None) -> None:
        """`magnitudes`, shaped as the block, are held under the ceiling in place of the block's own."""
        starts = np.arange(0, len(block), self._hop)
        peaks = np.maximum.reduceat(
            (np.abs(block) if magnitudes is None else magnitudes).ravel(), starts * block.shape[1]
        )
        self._side_chain.append(np.stack([peaks, np.sqrt(np.add.reduceat(self.meter.add(block), starts))], 1))
        self.peak, self._frames = max(self.peak, float(peaks.max())), self._frames + len(block)

    def drive_for(self, wanted: float, ceiling: float) -> tuple[float, float]:
        """The gain before the limiter that gives the loudness `wanted`, a power; and the dB by which it falls short."""
        low = self.meter.gain_to(wanted)
        if low * self.peak <= ceiling:
            return low, 0.0
        high = ceiling * 10 ** (MOST_REDUCTION_DB / 20) / self.peak
        if (most := self._loudness(high, ceiling)) < wanted:
            return high, 10 * math.log10(wanted / most)
        for _ in range(_SEARCH_STEPS):
            middle = math.sqrt(low * high)
            low, high = (middle, high) if self._loudness(middle, ceiling) < wanted else (low, middle)
        return math.sqrt(low * high), 0.0

    def apply(self, signal: DiskBuffer, drive: float, ceiling: float) -> None:
        """Multiply the signal that was heard by `drive`, less where a peak would pass `ceiling`."""
        signal.change(
            self._limiting(drive, ceiling)
            if drive * self.peak > ceiling
            else lambda block, _: block * np.float32(drive),
            self.block,
        )

    def _limiting(self, drive: float, ceiling: float) -> Callable[[Samples, int], Samples]:
        def limited(block: Samples, start: int) -> Samples:
            edges = np.append(np.arange(0, len(block), self._hop), len(block))
            gains = drive * self._gains(start // self._hop, len(edges), ceiling / drive)
            return block * np.interp(np.arange(len(block)), edges, gains).astype(np.float32)[:, None]

        return limited

    def _gains(self, first: int, count: int, threshold: float) -> Curve:
        """The gain at the starts of `count` hops. Each is low enough for the hop before it too."""
        peaks = self._side_chain.read(first - _MARGIN_MS, first + count + _MARGIN_MS)[:, 0].astype(np.float64)
        needed = threshold / np.maximum(peaks, threshold)
        held = needed.copy()
        for shift in range(-_ATTACK_MS, _HOLD_MS + 1):
            np.minimum(
                held[_HOLD_MS:-_ATTACK_MS],
                needed[_HOLD_MS - shift : len(needed) - _ATTACK_MS - shift],
                out=held[_HOLD_MS:-_ATTACK_MS],
            )
        ramp = np.arange(len(held)) / _RELEASE_MS
        released = np.minimum.accumulate(held - ramp) + ramp
        # An average over the look-ahead reaches each peak's gain by the time that the peak comes.
        window = np.hanning(_ATTACK_MS + 3)[1:-1]
        return np.convolve(released, window / window.sum())[_MARGIN_MS : _MARGIN_MS + count]

    def _loudness(self, drive: float, ceiling: float) -> float:
        tenths = []
        for first, last in spans(len(self._side_chain), 1000 * 100):
            levels = self._side_chain.read(first, last)[:, 1] * self._gains(first, last - first, ceiling / drive)
            tenths.append(np.add.reduceat(np.square(drive * levels), np.arange(0, last - first, 100)))
        return gate(np.concatenate(tenths), 100 * self._hop, self._frames)
