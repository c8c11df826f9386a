"""Undo and redo, on one stack for the whole window."""

from collections.abc import Callable, Hashable

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QGuiApplication, QUndoCommand, QUndoStack

_MOST_STEPS = 500
_GESTURE_MS = 600  # the longest pause within one turn of a knob, or one run of a repeating key
Change = Callable[[], object]


class History(QUndoStack):
    """The undo stack.

    A step is a label, such as "Move notes", with a callable that undoes it and one that does it again. Steps that name
    the same `gesture` merge while they follow each other closely, or while the mouse button is held.
    """

    def __init__(self) -> None:
        super().__init__()
        self.setUndoLimit(_MOST_STEPS)
        self._gesture: Hashable = None
        self._pause = QTimer(self)
        self._pause.setInterval(_GESTURE_MS)
        self._pause.timeout.connect(self._end_gesture)

    def do(self, label: str, undo: Change, redo: Change, gesture: Hashable = None) -> None:
        """Make a change by calling `redo`, and record it."""
        redo()
        self.record(label, undo, redo, gesture)

    def record(self, label: str, undo: Change, redo: Change, gesture: Hashable = None) -> None:
        """Record a change that has been made already."""
        goes_on = gesture is not None and gesture == self._gesture and not self.canRedo()
        self.push(step := _Step(label, undo, redo, merges=goes_on))
        step.pushed, self._gesture = True, gesture
        self._pause.start()

    def _end_gesture(self) -> None:
        if QGuiApplication.mouseButtons() == Qt.MouseButton.NoButton:
            self._gesture = None
            self._pause.stop()


class _Step(QUndoCommand):
    def __init__(self, label: str, undo: Change, redo: Change, *, merges: bool) -> None:
        super().__init__(label)
        self._undo, self._redo, self._merges = undo, redo, merges
        self.pushed = False
        """Qt calls `redo` as it takes a step, by when the change has been made."""

    def id(self) -> int:
        """Qt offers to merge only steps with the same id."""
        return 0

    def mergeWith(self, other: QUndoCommand | None) -> bool:
        if isinstance(other, _Step) and other._merges:
            self._redo = other._redo
            return True
        return False

    def undo(self) -> None:
        self._undo()

    def redo(self) -> None:
        if self.pushed:
            self._redo()
