"""Spectrograms of several clips on one time axis, as a picture."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from scipy.signal import spectrogram

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import Source, open_audio
from retimbre.system.files import write_whole

LOWEST_HZ = 25
HIGHEST_HZ = 20_000
_COLUMNS = 4000  # about the most that a long file is pooled to
_ROWS = 400
_RANGE_DB = 80  # under the peak, that the colours cover
_HERTZ = np.geomspace(LOWEST_HZ, HIGHEST_HZ, _ROWS)
_WINDOW_S = 0.045  # which resolves a melody's partials and its rhythm
_BASS_RATE = 1400  # Hz, at which the long window is cheap
_CROSSFADE_HZ = (90, 220)  # from the long window to the short one
_TICKS_HZ = {30: "30", 100: "100", 300: "300", 1000: "1k", 3000: "3k", 10_000: "10k"}


@dataclass(frozen=True)
class Overview:
    """`decibels` is (rows, columns), with rows from LOWEST_HZ to HIGHEST_HZ on a log scale."""

    decibels: Samples
    seconds: float

    def between(self, start: float, end: float | None) -> "Overview":
        end = min(end or self.seconds, self.seconds)
        first, last = (int(time / self.seconds * self.decibels.shape[1]) for time in (start, end))
        return Overview(self.decibels[:, first : last + 1], end - start)


def overview(source: Source) -> Overview:
    """A spectrogram to look at. Its window is four times as long in the bass, where notes lie a few Hz apart."""
    with open_audio(source) as stream:
        decimator, bass, frames = soxr.ResampleStream(stream.rate, _BASS_RATE, stream.channels), [], 0

        def blocks() -> Iterator[Samples]:
            nonlocal frames
            for block in stream.blocks:
                frames += len(block)
                bass.append(decimator.resample_chunk(np.ascontiguousarray(block, np.float32)))
                yield block
            bass.append(decimator.resample_chunk(np.zeros((0, stream.channels), np.float32), last=True))

        times, decibels = _decibels(blocks(), stream.rate, stream.channels, stream.seconds, _WINDOW_S)
        bass_times, lows = _decibels(bass, _BASS_RATE, stream.channels, stream.seconds, 4 * _WINDOW_S)
    shares = np.interp(np.log(_HERTZ), np.log(_CROSSFADE_HZ), (1, 0))
    for row in np.flatnonzero(shares):
        decibels[row] += shares[row] * (np.interp(times, bass_times, lows[row]) - decibels[row])
    return Overview(decibels, frames / stream.rate)


def _decibels(
    blocks: Iterable[Samples], rate: int, channels: int, seconds: float, window_s: float
) -> tuple[Samples, Samples]:
    """Each column's time, and the (rows, columns) power spectrum. A long file is averaged as it streams."""
    size = 2 ** round(np.log2(rate * window_s))
    hop = size // 8 if seconds < 30 else size // 2
    pooled = max(1, round(seconds * rate / hop / _COLUMNS))
    bins, columns, pending = _HERTZ * size / rate, [], np.zeros((size // 2, channels), np.float32)

    def take(block: Samples) -> Samples:
        span = pooled * hop
        count = (len(block) - size + hop) // span
        if count <= 0:
            return block
        used = block[: count * span + size - hop].T
        power = spectrogram(used, 1, "hann", size, size - hop, detrend=False, scaling="spectrum")[2].sum(0)
        for column in power.reshape(len(power), count, pooled).mean(2).T:
            columns.append(np.interp(bins, np.arange(len(column)), column, right=0))
        return block[count * span :]

    for block in blocks:
        pending = take(np.concatenate([pending, block]))
    take(np.pad(pending, ((0, size // 2 + (pooled - 1) * hop), (0, 0))))
    times = (np.arange(len(columns)) * pooled + (pooled - 1) / 2) * hop / rate
    return times.astype(np.float32), (10 * np.log10(np.array(columns).T + 1e-20)).astype(np.float32)


def plot(rows: Sequence[Mapping[str, Overview]], path: Path, *, replace: bool = False) -> None:
    """A panel for each title, with short rows set to the right. Titles are drawn as plain text."""
    from matplotlib.figure import Figure

    columns = max(map(len, rows))
    figure = Figure((6 + 4 * columns, 2.3 * len(rows) + 0.4), dpi=110, layout="constrained")
    grid = figure.subplots(len(rows), columns, sharex="col", squeeze=False)
    for cells, row in zip(grid, rows, strict=True):
        for axes in cells[: columns - len(row)]:
            axes.set_axis_off()
        for axes, (title, panel) in zip(cells[columns - len(row) :], row.items(), strict=True):
            top, extent = max(float(panel.decibels.max()), -100), (0, panel.seconds, *np.log([LOWEST_HZ, HIGHEST_HZ]))
            axes.imshow(
                panel.decibels, "magma", origin="lower", aspect="auto", extent=extent, clim=(top - _RANGE_DB, top)
            )
            axes.set_title(title, loc="left", parse_math=False)
            axes.set_yticks(np.log(list(_TICKS_HZ)), list(_TICKS_HZ.values()))
            axes.set_ylabel("Hz")
    for axes in grid[-1]:
        axes.set(xlabel="seconds", xlim=(0, max(panel.seconds for row in rows for panel in row.values())))
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a title may have letters that the font lacks
        figure.savefig(picture, format="png")
    write_whole(path, picture.getvalue(), replace=replace)
