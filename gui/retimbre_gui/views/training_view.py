"""The Training view: new runs on the left, and on the right those that are queued, under way or over."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtCore import pyqtSignal

from retimbre.styles.target import changes_kind
from retimbre_bridge.reports import JobReport
from retimbre_gui.formatting import progress_of
from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.library_model import kind_of
from retimbre_gui.views.base import Transport, View
from retimbre_gui.views.examples_panel import ExamplesPanel
from retimbre_gui.widgets.basic import Bar, Choice, Line, button, column, label, panel, row, split
from retimbre_gui.widgets.loss_plot import LossPlot
from retimbre_gui.widgets.table import Table
from retimbre_gui.widgets.timeline import Lane, Timeline


class TrainingView(View):
    drop_hint = "Drop recordings, or a folder of them, to learn a style from"
    idle_hint = "Every style works at once. Learning it takes longer, and fits it to its own recordings."
    try_pressed = pyqtSignal(str)

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._runs = runs = app_state.runs
        self.new = ExamplesPanel(self)

        empty = "Runs wait their turn here, and go on when the window is closed."
        self.table = Table[JobReport]({"Style": 210, "From": 100, "Progress": 0}, empty, key=lambda job: job.id)
        self.title, self.status, self.bar, self.plot = Line("title"), label(kind="muted"), Bar(), LossPlot()
        self.cancel = button("Cancel", "Stop the run. It keeps its place", runs.cancel)
        self.resume = button("Resume", "Go on from where it stopped", runs.resume)
        self.try_ = button("Try it", "Use this style on your clip", self._try, "primary")
        self.timeline = Timeline(selectable=False)
        self.transport = Transport(app_state, self.timeline, "Hear the demo melody in the style as it was at that step")
        self.step = Choice("An earlier preview, to hear how it has changed", "Latest preview")
        self.step.setMinimumWidth(180)
        queue = panel(label("Runs", "heading"), self.table)
        watched = panel(
            row((self.title, 1), self.status, self.cancel, self.resume, self.try_),
            self.bar,
            (self.plot, 3),
            (self.timeline, 2),
            row(self.transport.button, self.step, None),
        )
        right = split("runs", {queue: 140, watched: 470}, 1, vertical=True)
        self.setLayout(column(split("training", {self.new: 520, right: 730}, 1)))

        self.table.chosen.connect(lambda job: runs.watch(job and job.id))
        self.step.activated.connect(self._show)
        runs.changed.connect(self._show)
        self._show()

    def take_files(self, paths: Sequence[Path]) -> None:
        self.new.add(paths)

    def play(self) -> None:
        """Stop, or else play the recording that is being trimmed, or else the preview."""
        if self.app_state.player.ab_loop:
            self.app_state.player.stop()
        else:
            (self.new.transport if self.new.transport.ab_loop else self.transport).toggle()

    def learn_stored(self, name: str) -> None:
        entry, plan = self.app_state.library_model.find(name), self.new.plan
        if self.app_state.connection.is_learning(name):
            return
        if entry and changes_kind(entry.header, plan.learner):
            self.app_state.notices.warn(
                f"“{name}” is another kind of style ({kind_of(entry)}) than the chosen learner makes. "
                "Choose another learner, or replace it.",
                ("Replace it", partial(self._runs.start, name, plan.model_copy(update={"force": True}))),
            )
        else:
            self._runs.start(name, plan)

    def _try(self) -> None:
        if job := self._runs.watched:
            self.try_pressed.emit(job.output or job.style)

    def _show(self) -> None:
        runs, job, history = self._runs, self._runs.watched, self._runs.history
        self.table.display(runs.all, lambda run: [run.style, run.origin, progress_of(run)], job)
        self.title.say(job.style if job else "No run yet")
        last = history.losses[-1] if history.losses else None
        self.status.setText(f"Step {last.step} of {last.iterations}" if last else "")
        self.bar.fill(job.fraction if job else 0)
        self.plot.display(history.losses)
        self.cancel.setVisible(bool(job and not job.ended))
        self.resume.setVisible(bool(job and runs.can_resume(job)))
        self.try_.setVisible(bool(job and job.state == "done"))

        previews = {f"Preview at step {step}": sound for step, sound in history.previews.items()}
        self.step.offer(list(previews), self.step.chosen if self.step.chosen in previews else None)
        self.step.setEnabled(bool(previews))
        title = self.step.chosen or next(reversed(previews), "")
        sound, ab_loop = previews.get(title), self.transport.ab_loop
        self.timeline.display(
            Lane(title, sound, hint="While a style learns, the demo melody is rendered with it here.")
        )
        if sound is not (ab_loop and ab_loop.sound):
            fresh = ABLoop(sound) if sound else None
            if fresh and ab_loop:
                fresh.seek(ab_loop.position)
            self.transport.load(fresh)
