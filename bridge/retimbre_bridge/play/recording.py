"""Recording the input to a click, in the process that sounds the notes."""

import itertools
import math
import statistics
import threading
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.audio.growing import GrowingWav
from retimbre.audio.metadata import Metadata, Tempo
from retimbre.errors import RetimbreError
from retimbre_bridge.play.cues import click, lay_over

FOLDER = "recordings"
"""In the home. Nothing in it is ever replaced or removed."""
_WRITE_S = 0.05  # between two writes, which is the most that a crash can cost
_SYNC_S = 1.0  # the same for a power cut
_RUN_OUT_S = 0.005  # over which the last sample falls to the silence that fills the bar


class Record(NamedTuple):
    """Count in for so many bars, and record into `folder`. Without `clicks`, only the count-in is heard."""

    folder: Path
    name: str
    bpm: float
    beats_per_bar: int = 4
    count_in: int = 1
    clicks: bool = True
    fills_bar: bool = True
    """Whether silence fills its last bar, so that it loops in time."""


class StopRecording(NamedTuple):
    pass


class Tape(NamedTuple):
    """How a recording goes. `seconds` is negative during the count-in, and `path` is empty while it has no audio."""

    seconds: float
    path: str = ""
    is_over: bool = False
    problem: str = ""


class Recorder:
    """One recording under way. The file starts on the first beat after the count-in, as the player heard it.

    The audio thread calls `process`, which touches no file. A thread of its own writes.
    """

    def __init__(self, order: Record, rate: int) -> None:
        self._order, self._rate = order, rate
        self._beat = rate * 60 / order.bpm
        self._first_beat = order.count_in * order.beats_per_bar
        self._clicks = [click(rate, downbeat=not beat) for beat in range(order.beats_per_bar)]
        self._frames, self._start = 0, round(self._first_beat * self._beat)
        """Since the first click. `_start` is where the file's first frame is played."""
        self._delays: list[float] = []
        self._delay: int | None = None
        self._heard, self._stopped = deque[Samples](), threading.Event()
        self._path, self._problem = "", ""
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    @property
    def tape(self) -> Tape:
        is_over = not self._writer.is_alive()  # asked first, so that the rest is final if it is
        return Tape((self._frames - self._start) / self._rate, self._path, is_over, self._problem)

    def process(self, microphone: Samples, output: Samples, delay_s: float) -> None:
        """From (frames,) and (frames, channels), on which it lays the click. `delay_s` is the device's round trip."""
        if self._stopped.is_set():
            return
        first, self._frames = self._frames, self._frames + len(output)
        earliest = max(math.floor((first - len(self._clicks[0])) / self._beat), 0)
        for beat in range(earliest, math.ceil(self._frames / self._beat)):
            if self._order.clicks or beat < self._first_beat:
                lay_over(output, self._clicks[beat % len(self._clicks)], round(beat * self._beat) - first)
        if self._delay is None:  # A driver's figure jitters from block to block.
            self._delays.append(delay_s)
            if self._frames > self._start:
                self._delay = round(statistics.median(self._delays) * self._rate)
        if self._delay is not None and len(kept := microphone[max(self._start + self._delay - first, 0) :]):
            self._heard.append(kept)

    def stop(self) -> None:
        """Return once the file is finished."""
        self._stopped.set()
        self._writer.join()

    def _write(self) -> None:
        order, stamp = self._order, time.strftime("%Y-%m-%d-%H%M%S")
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        names = (f"{order.name}-{stamp}{ending}.wav" for ending in endings)
        metadata = Metadata(tempo=Tempo(order.bpm, meter=(order.beats_per_bar, 4)))
        try:
            file = GrowingWav(order.folder, names, self._rate, metadata)
            try:
                self._fill(file)
            finally:
                file.close()
        except RetimbreError as error:
            self._problem = str(error)
        finally:
            self._stopped.set()

    def _fill(self, file: GrowingWav) -> None:
        last, synced, is_stopped = 0.0, time.monotonic(), False
        while not is_stopped:
            is_stopped = self._stopped.wait(_WRITE_S)
            if blocks := [self._heard.popleft() for _ in range(len(self._heard))]:
                file.append(np.concatenate(blocks))
                self._path, last = str(file.path), float(blocks[-1][-1])
            if time.monotonic() - synced > _SYNC_S:
                synced = time.monotonic()
                file.sync()
        bar = self._beat * self._order.beats_per_bar if self._order.fills_bar else 1
        rest = np.arange(round(math.ceil(file.frames / bar) * bar) - file.frames, dtype=np.float32)
        file.append(np.asarray(last * np.maximum(1 - (rest + 1) / (_RUN_OUT_S * self._rate), 0), np.float32))
