"""The buttons for undo and redo, which say what they would change."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import pyqtSlot
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QWidget

from retimbre_gui.state.history import History
from retimbre_gui.widgets.basic import button, row, tip


class HistoryButtons(QWidget):
    """Undo and redo. Its `actions` hold the platform's shortcuts, and `keys` names them."""

    def __init__(self, history: History, say: Callable[[str], object]) -> None:
        """`say` is told of each step, which may lie in a view that is not shown."""

        def step(done: str, label: Callable[[], str], take: Callable[[], object]) -> None:
            say(f"{done}: {label()}")
            take()

        super().__init__()
        undo = _StepButton("Undo", partial(step, "Undone", history.undoText, history.undo))
        redo = _StepButton("Redo", partial(step, "Redone", history.redoText, history.redo))
        self.undo, self.redo = undo.button, redo.button
        self.keys = [(one.name, one.keys) for one in (undo, redo)]
        self.addActions([undo.action, redo.action])
        self.setLayout(row(undo, redo, gap=0))
        history.undoTextChanged.connect(undo.display)
        history.redoTextChanged.connect(redo.display)


class _StepButton(QWidget):
    def __init__(self, name: str, step: Callable[[], object]) -> None:
        super().__init__()
        self.name, self.action, self.button = name, QAction(self), button("", name, step, "flat", name.lower())
        self.action.setShortcuts(QKeySequence.StandardKey[name])
        self.action.triggered.connect(lambda: step())
        self.keys = self.action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        self.setLayout(row(self.button))
        self.display("")

    @pyqtSlot(str)
    def display(self, label: str) -> None:
        text = f"{self.name}: {label}" if label else self.name
        self.action.setText(text.replace("&", "&&"))
        self.button.setToolTip(tip(f"{text} ({self.keys})"))
        for part in (self.button, self.action):
            part.setEnabled(bool(label))
