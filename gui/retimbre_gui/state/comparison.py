"""Before and after a training run: one clip played by the instant style, and by the learned one."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.methods.registry import instant_method, method_of
from retimbre.styles.format import Header
from retimbre_bridge.client import Client
from retimbre_gui.playback.ab_loop import ABLoop, Span, patch_over
from retimbre_gui.playback.sound import Sound, demo_file
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.state.prefetches import region_settings
from retimbre_gui.state.runs import load_and_delete
from retimbre_gui.state.worker import Worker

_LONGEST_S = 12
_AUDIBLE = 0.05  # of a clip's peak


@dataclass(frozen=True)
class Pair:
    """What to render. With no `clip`, it is the demo melody. `digest` tells when the clip's file has other audio."""

    style: Header
    clip: Path | None = None
    span: Span | None = None
    digest: str = ""


def excerpt_of(sound: Sound, region: Span | None) -> Span:
    """The start of the region, or else of the sound, past any silence."""
    start, end = region or (0, sound.seconds)
    if not region and end > _LONGEST_S and sound.outline is not None:
        loud = np.abs(sound.outline).max(0) > _AUDIBLE * sound.peak
        start = min(max(end * int(loud.argmax()) / len(loud) - 0.1, 0), end - _LONGEST_S)
    return start, min(end, start + _LONGEST_S)


class Comparison(QObject):
    """The renders of a `Pair`.

    Side A of `ab_loop` is the instant style, and side B the learned one, at the same loudness.
    """

    changed = pyqtSignal()

    def __init__(self, home: Path, folder: Path, connection: EngineConnection, worker: Worker) -> None:
        super().__init__()
        self._home, self._folder, self._connection, self._worker = home, folder, connection, worker
        self.pair: Pair | None = None
        self.ab_loop: ABLoop | None = None
        self.problem = ""
        self._jobs: list[str] = []
        self._abandoned = set[str]()
        connection.changed.connect(self._collect)
        connection.changed.connect(self._sweep)

    def want(self, pair: Pair | None) -> None:
        if pair == self.pair:
            return
        self._cancel(self._jobs)
        self.pair, self.ab_loop, self.problem, self._jobs = pair, None, "", []
        if pair:
            self._connection.ask(partial(self._submit, pair), partial(self._sent, pair), partial(self._failed, pair))
        self.changed.emit()

    def retry(self) -> None:
        pair, self.pair = self.pair, None
        self.want(pair)

    def _submit(self, pair: Pair, client: Client) -> list[str]:
        """The learned method is named, since a style that lost to the instant one would not use it."""
        assert pair.style.learned
        clip, settings = pair.clip or demo_file(self._home), region_settings(pair.span)
        return [
            client.stylize(clip, [pair.style.name], self._folder, {**settings, "method": method})
            for method in (instant_method().name, method_of(pair.style.learned.learner).name)
        ]

    def _cancel(self, jobs: list[str]) -> None:
        self._abandoned.update(jobs)
        for job in self._connection.jobs:
            if job.id in jobs and not job.ended:
                self._connection.cancel(job)
        self._sweep()

    def _sweep(self) -> None:
        """A render may finish before it hears that it was cancelled."""
        for job in self._connection.jobs:
            if job.ended and job.id in self._abandoned:
                self._abandoned.remove(job.id)
                if job.output:
                    self._worker.run(partial(Path(job.output).unlink, missing_ok=True))

    def _sent(self, pair: Pair, jobs: list[str]) -> None:
        if pair is self.pair:
            self._jobs = jobs
            self._collect()
        else:
            self._cancel(jobs)

    def _collect(self) -> None:
        pair, jobs = self.pair, [job for job in self._connection.jobs if job.id in self._jobs]
        if not pair or not jobs or not all(job.ended for job in jobs):
            return
        self._jobs, paths = [], [Path(job.output) for job in jobs if job.output]
        if len(paths) == len(jobs):
            self._worker.run(partial(self._load, *paths), partial(self._loaded, pair), partial(self._failed, pair))
        else:
            self._failed(pair, next((job.error for job in jobs if job.error), "It was cancelled."))

    def _load(self, instant: Path, learned: Path) -> ABLoop:
        ab_loop = ABLoop(load_and_delete(instant, self._home))
        ab_loop.patch, ab_loop.on_b = patch_over(ab_loop.sound, load_and_delete(learned, self._home), 0), True
        return ab_loop

    def _loaded(self, pair: Pair, ab_loop: ABLoop) -> None:
        if pair is self.pair:
            self.ab_loop = ab_loop
            self.changed.emit()

    def _failed(self, pair: Pair, cause: object) -> None:
        if pair is self.pair:
            self.problem = str(cause)
            self.changed.emit()
