"""Every style on the open clip, rendered ahead of the ear and kept in a bounded cache."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.errors import Cancelled
from retimbre.results import Result
from retimbre.score.note_list import NoteList
from retimbre_gui.audition.renderers import ORIGIN, OwnProcess, Renderer, ResidentEngine
from retimbre_gui.audition.tasks import Task, WarmUp
from retimbre_gui.playback.ab_loop import Patch, Span, patch_over
from retimbre_gui.playback.sound import Sound, fold
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefetches import Prefetch
from retimbre_gui.state.worker import Worker

CAPACITY_BYTES = 256 * 2**20
MOST_AHEAD = 48
_MOST_AHEAD_ON_ENGINE = 6  # Each is slow, and takes a place in the list of jobs that all clients share.
MOST_PROCESSES = 2  # Each holds its own analysis of the clip, and of its share of the styles.
_SMALL_BYTES = 2**16  # that any entry of the cache counts for, beside its audio
_FRAME_BYTES = 8  # of stereo floats


@dataclass(frozen=True, eq=False)
class Audition:
    """A render that is ready to hear, with what it had to say."""

    patch: Patch
    remarks: list[str]


Outcome = Audition | NoteList | BaseException


def room_for(clip: Sound, span: Span) -> int:
    """How many auditions of that part to have ready."""
    return max(min(CAPACITY_BYTES // _bytes_of(clip, span) - 1, MOST_AHEAD), 1)


def _bytes_of(clip: Sound, span: Span) -> int:
    return _SMALL_BYTES + _FRAME_BYTES * round((span[1] - span[0]) * clip.rate)


def _size_of(outcome: Outcome) -> int:
    """No more than the cache can hold: the audition that is being heard stays, whatever its size."""
    audio = outcome.patch.sound.samples.nbytes if isinstance(outcome, Audition) else 0
    return min(_SMALL_BYTES + audio, CAPACITY_BYTES - _SMALL_BYTES)


class _Slot:
    """A renderer, and the one task that it has in hand."""

    def __init__(self, renderer: Renderer, notices: Notices) -> None:
        self.renderer, self.worker, self.stop = renderer, Worker(notices), threading.Event()
        self.task: Task | None = None


class Auditions(QObject):
    """The cache of auditions, and the renderers that fill it.

    Give it a list of prefetches, the most urgent first. Work that has dropped off the list is cancelled.
    """

    changed = pyqtSignal()

    def __init__(self, home: Path, notices: Notices, connection: EngineConnection) -> None:
        super().__init__()
        cores = os.cpu_count() or 1
        count = min(cores, MOST_PROCESSES)
        self._own = [_Slot(OwnProcess(home, cores // count), notices) for _ in range(count)]
        self._engine, self._connection = _Slot(ResidentEngine(home), notices), connection
        self._cache = LRUCache[Task, Outcome](CAPACITY_BYTES, _size_of)
        self._prefetches: Sequence[Prefetch] = ()
        self._clip: Sound | None = None
        self._span: Span = (0, 0)
        self._engine_was_on = False
        connection.changed.connect(self._follow_engine)

    @property
    def busy(self) -> bool:
        return any(slot.task for slot in self._slots)

    def outcome(self, task: Task | None) -> Outcome | None:
        return self._cache.get(task) if task else None

    def warm_up(self, style: Path) -> None:
        for slot in self._own:
            if not slot.task:
                self._start(slot, WarmUp(style))

    def want(self, prefetches: Sequence[Prefetch], clip: Sound, span: Span) -> None:
        """The first is the one that is to be heard now."""
        if clip is not self._clip:
            self._cache.clear()
            for slot in self._slots:
                slot.stop.set()
        self._prefetches, self._clip, self._span = prefetches, clip, span
        self._dispatch()

    def retry(self) -> None:
        """Forget the failures. Their cause may have been mended."""
        for task in [task for task, outcome in self._cache.items() if isinstance(outcome, BaseException)]:
            del self._cache[task]

    def close(self) -> None:
        for slot in self._slots:
            slot.stop.set()
            slot.worker.close()
            slot.renderer.close()

    @property
    def _slots(self) -> list[_Slot]:
        return [*self._own, self._engine]

    def _follow_engine(self) -> None:
        was_on, self._engine_was_on = self._engine_was_on, self._connection.overview is not None
        if self._engine_was_on and not was_on:
            self.retry()
        self._dispatch()

    def _share_of(self, slot: _Slot) -> list[Task]:
        """Rendering ahead gives way to a render that someone waits for, which it can slow twentyfold.

        On the engine, even the first audition gives way to that, and all but the first to a training run too.
        """
        busy = {job.kind for job in self._connection.jobs if not job.ended and job.origin != ORIGIN}
        if slot is not self._engine:
            awaited = "stylize" in busy or any(self._engine.task == one.task for one in self._prefetches[:1])
            due = (one for at, one in enumerate(self._prefetches) if not (awaited and at and one.style))
            return [one.task for one in due if not one.needs_engine and self._own[one.index % len(self._own)] is slot]
        if not self._connection.overview or "stylize" in busy:
            return []
        considered = self._prefetches[: 1 if busy else None]
        return [one.task for one in considered if one.needs_engine][:_MOST_AHEAD_ON_ENGINE]

    def _dispatch(self) -> None:
        for slot in self._slots:
            missing = [task for task in self._share_of(slot) if task not in self._cache]
            if not slot.task:
                if missing:
                    self._start(slot, missing[0])
            elif self._prefetches and (
                slot.task not in missing or self._prefetches[0].task in {*missing} - {slot.task}
            ):
                slot.stop.set()

    def _start(self, slot: _Slot, task: Task) -> None:
        def work(clip: Sound | None, span: Span, stop: threading.Event) -> Outcome | None:
            made = slot.renderer.run(task, stop)
            if not isinstance(made, Result):
                return made
            return _audition_of(made, clip, span) if clip else None

        def done(clip: Sound | None, outcome: Outcome | None) -> None:
            slot.task = None
            if outcome is not None and not isinstance(outcome, Cancelled) and clip and clip is self._clip:
                self._keep(task, outcome)
            self._dispatch()

        slot.task, slot.stop = task, threading.Event()
        then = partial(done, self._clip)
        slot.worker.run(partial(work, self._clip, self._span, slot.stop), then, then)

    def _keep(self, task: Task, outcome: Outcome) -> None:
        wanted = [prefetch.task for prefetch in self._prefetches]
        if task in wanted:
            for other in reversed(wanted):  # so that what is evicted is not among them
                self._cache.get(other)
            self._cache[task] = outcome
            self.changed.emit()


def _audition_of(result: Result, clip: Sound, span: Span) -> Audition:
    """What rings on past the span is left out, as the loop never gets there."""
    assert result.audio is not None
    audio = result.audio.reshape(result.frames, -1)[: max(round((span[1] - span[0]) * clip.rate), 1)]
    samples = fold(audio)
    sound = Sound(clip.name, samples, result.rate, result.channels, float(np.abs(samples).max()), "")
    return Audition(patch_over(clip, sound, span[0]), result.notes)
