"""Spectrograms of several clips on one time axis, as a picture."""

import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import spectrogram

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import Source, open_audio
from retimbre.files import write_whole

LOWEST_HZ, HIGHEST_HZ = 60, 20_000
_COLUMNS, _ROWS, _RANGE_DB = 4000, 360, 80
_TICKS_HZ = {100: "100", 300: "300", 1000: "1k", 3000: "3k", 10_000: "10k"}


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
    """A spectrogram to look at. A long file is averaged as it streams."""
    with open_audio(source) as stream:
        size = 2 ** round(np.log2(stream.rate * 0.045))
        hop = size // 8 if stream.seconds < 30 else size // 2
        pooled = max(1, round(stream.seconds * stream.rate / hop / _COLUMNS))
        bins = np.geomspace(LOWEST_HZ, HIGHEST_HZ, _ROWS) * size / stream.rate
        columns, frames, pending = [], 0, np.zeros((size // 2, stream.channels), np.float32)

        def take(block: Samples) -> Samples:
            span = pooled * hop
            count = (len(block) - size + hop) // span
            if count <= 0:
                return block
            used = block[: count * span + size - hop].T
            power = spectrogram(used, window="hann", nperseg=size, noverlap=size - hop, detrend=False)[2].sum(0)
            for column in power.reshape(len(power), count, pooled).mean(2).T:
                columns.append(np.interp(bins, np.arange(len(column)), column, right=0))
            return block[count * span :]

        for block in stream.blocks:
            frames += len(block)
            pending = take(np.concatenate([pending, block]))
        take(np.pad(pending, ((0, size // 2 + (pooled - 1) * hop), (0, 0))))
        return Overview((10 * np.log10(np.array(columns).T + 1e-20)).astype(np.float32), frames / stream.rate)


def plot(rows: Sequence[Mapping[str, Overview]], path: Path, *, replace: bool = False) -> None:
    """A panel for each title, with short rows set to the right. Titles are drawn as plain text."""
    from matplotlib.figure import Figure

    columns = max(map(len, rows))
    figure = Figure((6 + 4 * columns, 2.3 * len(rows) + 0.4), dpi=110, layout="constrained")
    grid = figure.subplots(len(rows), columns, sharex="col", squeeze=False)
    for places, row in zip(grid, rows, strict=True):
        for axes in places[: columns - len(row)]:
            axes.set_axis_off()
        for axes, (title, panel) in zip(places[columns - len(row) :], row.items(), strict=True):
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
