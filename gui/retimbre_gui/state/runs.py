"""Training runs: starting and resuming them, and the losses and previews of the one that is being watched."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.folders import results_within
from retimbre.system.progress import no_progress
from retimbre_bridge.protocol import discard
from retimbre_bridge.reports import JobReport, Loss
from retimbre_gui.playback.sound import Sound, demo_file, load_sound
from retimbre_gui.state.engine_connection import ORIGIN, EngineConnection
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Plan, Prefs
from retimbre_gui.state.worker import Worker

_HISTORIES_KEPT = 6
_PREVIEWS = "scratch/previews"


@dataclass
class RunHistory:
    """What is known of one run.

    `previews` is by step. `seen` is the job as it was when its losses were last fetched.
    """

    losses: list[Loss] = field(default_factory=list)
    previews: dict[int, Sound] = field(default_factory=dict)
    previewed: int = -1
    seen: JobReport | None = None


def load_and_delete(path: Path, home: Path) -> Sound:
    """For a render that was made only to be heard."""
    sound = load_sound(path, home)
    path.unlink()
    return sound


def remove_previews(home: Path) -> None:
    """Those that an earlier window left. No preview is ever handed to a DAW."""
    for path in results_within(home, f"{_PREVIEWS}/*.wav"):
        discard(path)


class Runs(QObject):
    changed = pyqtSignal()

    def __init__(
        self, home: Path, prefs: Prefs, notices: Notices, connection: EngineConnection, worker: Worker
    ) -> None:
        super().__init__()
        self._home, self._prefs, self._notices = home, prefs, notices
        self._connection, self._worker = connection, worker
        self.folder = home / _PREVIEWS
        self.previewing = False
        self._histories: dict[str, RunHistory] = {}
        self._watched: str | None = None
        self._sending: set[str] = set()
        self._fetching = False
        self._preview: tuple[str | None, RunHistory, int] | None = None
        """The one under way: its job's id once that is known, its run's history, and the step."""
        connection.changed.connect(self._follow)
        connection.ended.connect(self._job_ended)
        worker.run(partial(remove_previews, home))

    @property
    def all(self) -> list[JobReport]:
        """The latest run for each style, the newest first."""
        latest = {job.style: job for job in self._connection.jobs if job.kind == "train"}
        return sorted(latest.values(), key=lambda job: -job.created)

    @property
    def watched(self) -> JobReport | None:
        """The run that was chosen, or else the one under way, or else the newest."""
        return min(self.all, key=lambda job: (job.id != self._watched, job.state != "running"), default=None)

    @property
    def history(self) -> RunHistory:
        return self._histories.setdefault(job.id, RunHistory()) if (job := self.watched) else RunHistory()

    def watch(self, job: str | None) -> None:
        self._watched = job
        self._follow()

    def preview(self, wanted: bool) -> None:
        """A preview holds the run up, so none is rendered unless it is on the screen."""
        self.previewing = wanted
        self._follow()

    def is_learning(self, name: str) -> bool:
        """Also while its request waits for an engine that is starting."""
        return name in self._sending or self._connection.is_learning(name)

    def start(self, name: str, plan: Plan, *, watch: bool = True) -> None:
        """Learn a style from its stored audio, unless that is under way. The engine resumes a run that was cut short.

        Without `watch`, whichever run is under way is watched.
        """

        def sent(job: str | None) -> None:
            self._sending.discard(name)
            self.watch(job if watch else None)

        if not self.is_learning(name):
            self._prefs.plans[name] = plan
            self._sending.add(name)
            self._connection.submit(lambda client: client.train(name, **plan.model_dump()), sent)
            self.changed.emit()

    def can_resume(self, job: JobReport) -> bool:
        return job.state in ("cancelled", "error") and job.origin == ORIGIN and job.style in self._prefs.plans

    def resume(self) -> None:
        if (job := self.watched) and self.can_resume(job):
            self.start(job.style, self._prefs.plans[job.style])

    def cancel(self) -> None:
        if job := self.watched:
            self._connection.cancel(job)

    def _follow(self) -> None:
        job, history = self.watched, self.history
        for old in list(self._histories)[:-_HISTORIES_KEPT]:  # each preview holds a file open
            if self._histories[old] is not history:
                del self._histories[old]

        def fetched(losses: list[Loss]) -> None:
            self._fetching, history.seen = False, job
            history.losses += losses
            self._follow()

        if not self._connection.overview:
            self._preview = None
        elif job and job != history.seen and not self._fetching:
            self._fetching, first = True, len(history.losses)
            self._connection.ask(lambda client: client.losses(job.id, first), fetched, lambda _: fetched([]))
        if self.previewing and job and job.state == "running" and not self._preview:
            step = max((loss.step for loss in history.losses if loss.probe_loss is not None), default=-1)
            if step > history.previewed:
                self._ask_for_preview(job, history, step)
        self.changed.emit()

    def _ask_for_preview(self, run: JobReport, history: RunHistory, step: int) -> None:
        def sent(job: str | None) -> None:
            self._preview = (job, history, step) if job else None
            for report in self._connection.jobs:
                if report.id == job and report.ended:
                    self._job_ended(report)

        self._preview, history.previewed = (None, history, step), step
        self._connection.ask(
            lambda client: client.preview(run.id, demo_file(self._home), self.folder), sent, lambda _: sent(None)
        )

    def _job_ended(self, job: JobReport) -> None:
        if self._preview and job.id == self._preview[0]:
            (_, history, step), self._preview = self._preview, None
            if job.output:
                self._worker.run(
                    partial(load_and_delete, Path(job.output), self._home),
                    partial(self._keep, history, step),
                    no_progress,
                )
        elif job.kind == "train" and job.state == "done":
            self._prefs.plans.pop(job.style, None)
            self._notices.say(" ".join([f"Learned “{job.output}”.", *job.notes]))

    def _keep(self, history: RunHistory, step: int, sound: Sound) -> None:
        history.previews[step] = sound
        self.changed.emit()
