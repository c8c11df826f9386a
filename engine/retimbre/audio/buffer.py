"""Long signals on scratch disk, so that memory stays flat however long a clip is."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Self

import numpy as np
import soxr
from numpy.typing import NDArray

from retimbre.errors import writing_to
from retimbre.system.progress import Tick, no_progress

Samples = NDArray[np.float32]
BLOCK = 2**17
IN_MEMORY_BYTES = 2**24
_OVERVIEW_STRETCHES = 10  # enough to meet a song's verses and its choruses
_OVERVIEW_S = 3  # of each, which holds a short phrase
_OVERVIEW_WITHIN_S = 600  # or a short region of a long file would wait for all of it to be decoded


class DiskBuffer:
    """Rows of float32 with random access. Past its ends it reads as silence or, if it loops, as itself again.

    The file has no name, so not even a killed process leaves it behind. Several threads may read it at once.
    """

    def __init__(self, width: int, folder: Path, *, loop: bool = False) -> None:
        self.width, self.folder, self.loop = width, folder, loop
        self.margins = (np.zeros((0, width), np.float32),) * 2
        """Rows that lay just before it and just after it, if it was cut from a longer signal. `read` ignores them."""
        self.overview: DiskBuffer | None = None
        """That signal's `overview_of` stretches, end to end."""
        self._length, self._position = 0, threading.Lock()
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115

    def __len__(self) -> int:
        return self._length

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # rows still buffered for a full disk are no longer wanted
            self._file.close()

    def blank(self, width: int) -> "DiskBuffer":
        """An empty buffer in the same place, which loops if this one does."""
        return DiskBuffer(width, self.folder, loop=self.loop)

    def write(self, start: int, rows: NDArray[Any]) -> None:
        with writing_to(self.folder), self._position:
            self._file.seek(start * self.width * 4)
            self._file.write(np.ascontiguousarray(rows, np.float32).reshape(-1).data)
            self._file.flush()
        self._length = max(self._length, start + len(rows))

    def append(self, rows: NDArray[Any]) -> None:
        self.write(self._length, rows)

    def read(self, start: int, stop: int) -> Samples:
        rows = np.zeros((stop - start, self.width), np.float32)
        laps = range(start // self._length, -(-stop // self._length)) if self.loop and self._length else [0]
        for lap in laps:
            origin = lap * self._length
            first, last = max(start, origin), min(stop, origin + self._length)
            if first < last:
                with self._position:
                    self._file.seek((first - origin) * self.width * 4)
                    self._file.readinto(rows[first - start : last - start].data.cast("B"))
        return rows

    def blocks(self, size: int = BLOCK) -> Iterator[Samples]:
        for start, stop in spans(self._length, size):
            yield self.read(start, stop)

    def change(self, function: Callable[[Samples, int], NDArray[Any]], size: int = BLOCK) -> None:
        """Replace each block by what `function` makes of it and of the index of its first row."""
        for start, stop in spans(self._length, size):
            self.write(start, function(self.read(start, stop), start))

    def pad(self, length: int) -> None:
        """Lengthen it with silence, if it is shorter."""
        if length > self._length:
            self.write(length - 1, np.zeros((1, self.width)))


def overview_of(seconds: float) -> list[tuple[float, float]]:
    """The stretches of a clip that stand for all of it: a short one whole, and some from all through a long one."""
    if seconds <= _OVERVIEW_STRETCHES * _OVERVIEW_S:
        return [(0, seconds + 1)]
    starts = np.linspace(0, min(seconds, _OVERVIEW_WITHIN_S) - _OVERVIEW_S, _OVERVIEW_STRETCHES).tolist()
    return [(start, start + _OVERVIEW_S) for start in starts]


def peak_of(blocks: Iterable[Samples]) -> float:
    return max((float(max(block.max(initial=0), -block.min(initial=0))) for block in blocks), default=0.0)


def spans(length: int, size: int, tick: Tick = no_progress) -> Iterator[tuple[int, int]]:
    """Cut `length` into runs of at most `size`, and report each once it has been dealt with."""
    for start in range(0, length, size):
        stop = min(start + size, length)
        yield start, stop
        tick(stop / length)


def resample(source: DiskBuffer, target: DiskBuffer, ratio: float, length: int, tick: Tick = no_progress) -> None:
    """Fill `target` with `length` rows at `ratio` times the rate, with no delay.

    A loop is played twice and the second lap kept, so that the filter has the end in it when it meets the start.
    """
    stream = soxr.ResampleStream(1.0, ratio, source.width)
    skip = length if source.loop else 0
    needed = int((skip + length + 1024) / ratio) + 1024
    for start, stop in spans(needed, BLOCK, tick):
        rows = stream.resample_chunk(source.read(start, stop), last=stop == needed)
        target.append(rows[skip:][: length - len(target)])
        skip = max(0, skip - len(rows))
