"""Playing one A/B loop at a time, through the speaker process."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

import numpy as np
import soxr
from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.buffer import Samples
from retimbre.errors import RetimbreError
from retimbre_bridge.play.outputs import start
from retimbre_gui.playback import speaker
from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.worker import Worker

_BLOCKS_AHEAD = 3


class Player(QObject):
    """The window's audio output.

    The device is held only while something plays, so a DAW can have it the rest of the time.
    """

    changed = pyqtSignal()
    listed = pyqtSignal()

    def __init__(self, prefs: Prefs, notices: Notices) -> None:
        super().__init__()
        self._prefs, self._notices = prefs, notices
        self._pump, self._lister = Worker(notices), Worker(notices)
        self._turn = 0
        """Counts up whenever the stream that is open has to end."""
        self.ab_loop: ABLoop | None = None
        self.outputs: list[str] = []
        self.problem = ""

    def play(self, ab_loop: ABLoop) -> None:
        was_playing, self.ab_loop = self.ab_loop, ab_loop
        if not was_playing:
            self._open()
        self.changed.emit()

    def stop(self) -> None:
        self.ab_loop = None
        self._turn += 1
        self.changed.emit()

    def toggle(self, ab_loop: ABLoop | None) -> None:
        if ab_loop is None or ab_loop is self.ab_loop:
            self.stop()
        else:
            self.play(ab_loop)

    def choose(self, output: str | None) -> None:
        self._prefs.output = output
        if self.ab_loop:
            self._open()

    def rescan(self) -> None:
        def look() -> list[str]:
            with _speaker() as (facts, *_):
                return list(facts["outputs"])

        def show(outputs: list[str], problem: str = "") -> None:
            self.outputs, self.problem = outputs, problem
            self.listed.emit()

        self._lister.run(look, show, lambda error: show([], str(error)))

    def close(self) -> None:
        self.stop()
        self._pump.close()
        self._lister.close()

    def _open(self) -> None:
        def failed(turn: int, error: BaseException) -> None:
            if turn == self._turn:
                self.stop()
                self._notices.fail(error)

        self._turn += 1
        self._pump.run(partial(self._stream, self._turn, self._prefs.output), failed=partial(failed, self._turn))

    def _stream(self, turn: int, output: str | None) -> None:
        if turn != self._turn:
            return
        with _speaker(output or "") as (facts, samples, answers):
            feed, ahead = None, 0
            while (ab_loop := self.ab_loop) and turn == self._turn:
                if not feed or feed.ab_loop is not ab_loop:
                    feed = Feed(ab_loop, facts["rate"], facts["channels"])
                samples.write(feed.read(speaker.BLOCK).tobytes())
                samples.flush()
                ahead += 1
                if ahead >= _BLOCKS_AHEAD and not answers.read(1):
                    raise BrokenPipeError


class Feed:
    """An A/B loop's samples, at a device's rate and for its channels."""

    def __init__(self, ab_loop: ABLoop, rate: float, channels: int) -> None:
        self.ab_loop, self._channels, self._ready = ab_loop, channels, np.zeros((0, 2), np.float32)
        self._resampler = soxr.ResampleStream(ab_loop.sound.rate, rate, 2)

    def read(self, frames: int) -> Samples:
        while len(self._ready) < frames:
            self._ready = np.concatenate([self._ready, self._resampler.resample_chunk(self.ab_loop.read(frames // 2))])
        block, self._ready = self._ready[:frames], self._ready[frames:]
        return block if self._channels == 2 else block.mean(1, keepdims=True)


@contextmanager
def _speaker(*arguments: str) -> Iterator[tuple[dict[str, Any], IO[bytes], IO[bytes]]]:
    """What the speaker process reports, and the pipes to it and from it."""
    process = start(speaker.__name__, *arguments)
    assert process.stdin and process.stdout
    try:
        facts = json.loads(process.stdout.readline())
        if "problem" in facts:
            raise RetimbreError("no_audio", facts["problem"])
        yield facts, process.stdin, process.stdout
    except (OSError, json.JSONDecodeError) as error:
        raise RetimbreError("no_audio", f"The audio output stopped. {speaker.CURE}") from error
    finally:
        with suppress(OSError):
            process.communicate()
