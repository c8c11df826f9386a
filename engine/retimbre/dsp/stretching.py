"""Changing a signal's timing. `points` pair rows of the source with rows of the result, whose first is row 0."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from retimbre.audio.buffer import DiskBuffer, Samples
from retimbre.dsp.resampling import warped

Points = Sequence[tuple[int, int]]
_HOP_S = 0.02  # each crossfade lasts a period of the lowest bass
_SLACK_S = 0.01  # to either side, so that a period of 50 Hz can be matched; it bounds the error in timing
_FILTER_ROWS = 512  # read beyond a block's ends, for the resampler's filter to settle in


def stretched(source: DiskBuffer, points: Points, rate: int) -> Iterator[Samples]:
    """With the pitch kept, by waveform similarity overlap-add (WSOLA). Each point is met exactly."""
    slack, at = round(_SLACK_S * rate), points[0][0]
    exact = {row for _, row in points}
    for (_, start), (wanted, stop) in pairwise(_hops(points, rate)):
        rows = stop - start
        if stop in exact:
            following = wanted
        elif abs(at + rows - wanted) <= slack:
            following = at + rows
        else:
            following = wanted - slack + _best_match(source, at, wanted - rows - slack, rows, 2 * slack)
        fading, rising = source.read(at, at + rows), source.read(following - rows, following)
        share = np.sin(np.linspace(0, np.pi / 2, rows, endpoint=False, dtype=np.float32))[:, None] ** 2
        yield fading + share * (rising - fading)
        at = following


def respeeded(source: DiskBuffer, points: Points, rate: int) -> Iterator[Samples]:
    """As on tape, where the pitch follows the speed."""
    for (first, start), (last, stop) in pairwise(_hops(points, rate)):
        rows = source.read(first - _FILTER_ROWS, last + _FILTER_ROWS)
        yield warped(rows.T, np.array([0.0, last - first]) + _FILTER_ROWS, stop - start).T


def _hops(points: Points, rate: int) -> Iterator[tuple[int, int]]:
    """The points, with others between them about a hop apart."""
    yield points[0]
    for (first, start), (last, stop) in pairwise(points):
        count = int(np.ceil((stop - start) / (_HOP_S * rate)))
        for hop in range(1, count + 1):
            yield first + (last - first) * hop // count, start + (stop - start) * hop // count


def _best_match(source: DiskBuffer, pattern_at: int, first: int, rows: int, reach: int) -> int:
    """How far past `first`, up to `reach`, the source is most like itself at `pattern_at`, for so many rows."""
    pattern, field = source.read(pattern_at, pattern_at + rows), source.read(first, first + rows + reach)
    size = 1 << (len(field) - 1).bit_length()
    spectrum = (np.fft.rfft(field, size, 0) * np.fft.rfft(pattern, size, 0).conj()).sum(1)
    energy = np.concatenate([[0], np.square(field, dtype=np.float64).sum(1).cumsum()])
    likeness = np.fft.irfft(spectrum, size)[: reach + 1] / np.sqrt(energy[rows:] - energy[:-rows] + 1e-9)
    return int(likeness.argmax()) if pattern.any() else reach // 2
