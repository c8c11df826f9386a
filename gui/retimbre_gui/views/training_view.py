"""The Training view: new runs on the left, and on the right those that are queued, under way or over."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtCore import pyqtSignal

from retimbre.styles.target import changes_kind
from retimbre_bridge.reports import JobReport
from retimbre_gui.cures import for_window
from retimbre_gui.formatting import progress_of
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.library_model import kind_of
from retimbre_gui.views.base import View
from retimbre_gui.views.examples_panel import ExamplesPanel
from retimbre_gui.views.run_panel import RunPanel
from retimbre_gui.widgets.basic import column, label, panel, split
from retimbre_gui.widgets.table import Table


class TrainingView(View):
    drop_hint = "Drop recordings, or a folder of them, to learn a style from"
    idle_hint = (
        "Every style works at once. Learning studies its recordings to bring it closer, and then lets you compare."
    )
    try_pressed = pyqtSignal(str)

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._runs = runs = app_state.runs
        self.new = ExamplesPanel(self)

        empty = "Runs wait their turn here, and go on when the window is closed."
        self.table = Table[JobReport]({"Style": 210, "From": 100, "Progress": 0}, empty, key=lambda job: job.id)
        self.run = RunPanel(app_state)
        queue = panel(label("Runs", "heading"), self.table)
        right = split("runs", {queue: 140, self.run: 470}, 1, vertical=True)
        self.setLayout(column(split("training", {self.new: 480, right: 770}, 1)))

        self.table.chosen.connect(lambda job: runs.watch(job and job.id))
        self.run.try_pressed.connect(self.try_pressed)
        self.new.saved.connect(self.try_pressed)
        runs.changed.connect(self._show)
        self._show()

    def take_files(self, paths: Sequence[Path]) -> None:
        self.new.add(paths)

    def play(self) -> None:
        """Stop, or else play the recording that is being trimmed, or else before and after."""
        if self.app_state.player.ab_loop:
            self.app_state.player.stop()
        else:
            (self.new.transport if self.new.transport.ab_loop else self.run.transport).toggle()

    def learn_stored(self, name: str) -> None:
        entry, plan = self.app_state.library_model.find(name), self.new.plan
        if self._runs.is_learning(name):
            return
        if entry and changes_kind(entry.header, plan.learner):
            self.app_state.notices.warn(
                f"“{name}” is another kind of style ({kind_of(entry)}) than the chosen learner makes. "
                "Choose another learner under Advanced, or replace it.",
                ("Replace it", partial(self._runs.start, name, plan.model_copy(update={"force": True}))),
            )
        else:
            self._runs.start(name, plan)

    def _show(self) -> None:
        runs = self._runs
        self.table.display(runs.all, lambda run: [run.style, run.origin, for_window(progress_of(run))], runs.watched)
