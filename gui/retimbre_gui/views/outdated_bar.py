"""The line above the Library's styles while some were learned on other weights, with the button that mends them."""

from functools import partial

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QWidget

from retimbre_bridge.outdated import BACKBONE, Outdated, outdated_among
from retimbre_bridge.protocol import MAX_WAITING
from retimbre_bridge.wording import counted
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.prefs import Plan
from retimbre_gui.widgets.basic import Line, button, row

_MOST_QUEUED = MAX_WAITING // 2  # which leaves room for a DAW's renders


class OutdatedBar(QWidget):
    started = pyqtSignal()

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, self._worker, self._outdated = app_state, app_state.worker(), Outdated({}, [])
        self.text = Line()
        hint = "Each keeps its name, settings and corrections. You can use them meanwhile"
        self.learn = button("", hint, self._learn, "primary")
        self.setLayout(row((self.text, 1), self.learn))
        self.hide()
        app_state.library_model.changed.connect(self._look)
        app_state.runs.changed.connect(self._show)

    @property
    def _waiting(self) -> list[str]:
        """Those that have no run yet."""
        return [name for name in self._outdated.learners if not self._app_state.runs.is_learning(name)]

    def _look(self) -> None:
        def found(outdated: Outdated) -> None:
            self._outdated = outdated
            self._show()

        self._worker.run(partial(outdated_among, self._app_state.library_model.entries), found)

    def _learn(self) -> None:
        learners, names = self._outdated.learners, self._waiting[:_MOST_QUEUED]
        for name in names:
            self._app_state.runs.start(name, Plan(learner=learners[name], backbone=BACKBONE), watch=False)
        self.started.emit()
        self._app_state.notices.say(" ".join([f"Queued {counted(len(names), 'style')}.", *self._outdated.left_alone]))

    def _show(self) -> None:
        names, waiting = self._outdated.learners, self._waiting
        self.setVisible(bool(names))
        self.text.say(f"Learned with another version of the model: {', '.join(names)}")
        self.learn.setText(f"Learn {counted(len(waiting), 'style')} again" if waiting else "Learning…")
        self.learn.setEnabled(bool(waiting))
