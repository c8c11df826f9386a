"""The resident engine as the window knows it. Only this module waits for it, and never on the window's thread."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre import __version__
from retimbre.errors import RetimbreError
from retimbre.system.progress import no_progress
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import MAX_REMEMBERED
from retimbre_bridge.reports import JobReport, Overview
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.worker import Worker

T = TypeVar("T")
ORIGIN = "Window"
_POLL_MS = 250
_GONE = ("engine_off", "engine_stopped")
_STATES = {"idle": "ready", "training": "learning"}


class EngineConnection(QObject):
    """The engine's last known state, and the way to ask it for more.

    `jobs` has every client's, the oldest first. It outlasts the engine, so that a run can be resumed.
    """

    changed = pyqtSignal()
    ended = pyqtSignal(JobReport)
    controlled = pyqtSignal(str, object)
    """MIDI moved a setting, or chose the `style`."""

    def __init__(self, home: Path, notices: Notices) -> None:
        super().__init__()
        self._client, self._notices, self._worker = Client(home, ORIGIN), notices, Worker(notices)
        self.overview: Overview | None = None
        self.jobs: list[JobReport] = []
        self._doing = ""
        self._worker.every(_POLL_MS, lambda: self.ask(no_progress))

    @property
    def state(self) -> str:
        return self._doing or (self.overview.state if self.overview else "off")

    @property
    def summary(self) -> str:
        return f"Engine {_STATES.get(self.state, self.state)}"

    def is_learning(self, name: str) -> bool:
        return any(job.is_learning(name) for job in self.jobs)

    def start(self) -> None:
        """Start the engine unless one runs."""

        def failed(error: BaseException) -> None:
            self._notices.warn(str(error), ("Try again", self.start))

        self._switch("starting", Client.start, failed)

    def stop(self) -> None:
        self._switch("stopping", Client.stop, self._notices.fail)

    def restart(self) -> None:
        self._switch("starting", lambda client: (client.stop(), client.start()), self._notices.fail)

    def submit(self, call: Callable[[Client], T], then: Callable[[T | None], object] = no_progress) -> None:
        """Like `ask`, but start the engine if need be. `then` gets None after a failure."""

        def failed(error: BaseException) -> None:
            self._fail(error)
            then(None)

        if self.state == "off":
            self.start()
        self.ask(call, then, failed)

    def ask(
        self,
        call: Callable[[Client], T],
        then: Callable[[T], object] = no_progress,
        failed: Callable[[BaseException], object] | None = None,
    ) -> None:
        """By the time `then` gets the answer, `overview` and `jobs` show what the call did."""

        def done(outcome: tuple[T, Overview | None]) -> None:
            self._show(outcome[1])
            then(outcome[0])

        self._worker.run(lambda: (call(self._client), self._look()), done, failed or self._fail)

    def cancel(self, job: JobReport) -> None:
        self.ask(lambda client: client.cancel(job.id))

    def close(self) -> None:
        self._worker.close(finish=True)

    def _switch(self, doing: str, call: Callable[[Client], object], failed: Callable[[BaseException], object]) -> None:
        def settle(outcome: object) -> None:
            self._doing = ""
            self.changed.emit()
            if isinstance(outcome, BaseException):
                failed(outcome)

        self._doing = doing
        self.changed.emit()
        self.ask(call, settle, settle)

    def _fail(self, error: BaseException) -> None:
        code = error.code if isinstance(error, RetimbreError) else ""
        if code in _GONE:
            self._notices.warn("The engine is off. Start it, and try again.", ("Start engine", self.start))
        else:
            self._notices.fail(error)

    def _look(self) -> Overview | None:
        try:
            return self._client.overview()
        except RetimbreError as error:
            if error.code in _GONE:
                return None
            raise

    def _show(self, now: Overview | None) -> None:
        before, self.overview = self.overview, now
        if now == before:
            return
        merged = {job.id: job for job in (*map(_cut_short, self.jobs), *(now.jobs if now else ()))}
        self.jobs = [
            job for at, job in enumerate(merged.values()) if len(merged) - at <= MAX_REMEMBERED or not job.ended
        ]
        self.changed.emit()
        if before and not now and not self._doing:
            self._notices.warn(_why_gone(before), ("Start engine", self.start))
        if now and not before and now.version != __version__:
            said = f"The engine is still version {now.version}, and this window is {__version__}."
            self._notices.warn(said, ("Restart engine", self.restart))
        if not before or not now:
            return
        over = {job.id for job in before.jobs if job.ended}
        for job in now.jobs:
            if job.ended and job.id not in over:
                self._end(job)
        for name, control in now.midi.controls.items():
            if control != before.midi.controls.get(name):
                self.controlled.emit(name, control.value)

    def _end(self, job: JobReport) -> None:
        if job.error_code and job.origin == ORIGIN and job.kind != "preview" and job.error_code not in _GONE:
            self._fail(RetimbreError(job.error_code, job.error or ""))
        self.ended.emit(job)


def _cut_short(job: JobReport) -> JobReport:
    """What has become of a job that the engine no longer reports."""
    return job if job.ended else replace(job, state="error", error_code="engine_stopped", error="The engine stopped.")


def _why_gone(last: Overview) -> str:
    if last.state == "loading":
        return "The engine stopped while it was loading. Its log, in the Engine view, says why."
    return "The engine has stopped. Your takes and styles are safe, and a run can be resumed."
