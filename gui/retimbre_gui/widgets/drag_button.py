"""Dragging a file out of the window."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import QMimeData, QPoint, Qt, QUrl
from PyQt6.QtGui import QDrag, QMouseEvent
from PyQt6.QtWidgets import QApplication, QPushButton, QWidget

from retimbre_gui.widgets.basic import tip
from retimbre_gui.widgets.icons import icon


def drag_out(source: QWidget, file: Path) -> None:
    """It is never a move, since another project may point at the file."""
    data, drag = QMimeData(), QDrag(source)
    data.setUrls([QUrl.fromLocalFile(str(file))])
    drag.setMimeData(data)
    drag.exec(Qt.DropAction.CopyAction)


class DragButton(QPushButton):
    """A button from which a file is dragged. `make` has it written, and then calls what it is given with its path."""

    def __init__(self, text: str, hint: str, make: Callable[[Callable[[Path], object]], object]) -> None:
        super().__init__(icon("grip"), text)
        self._make = make
        self._pressed: QPoint | None = None
        self._wanted = False
        self.setObjectName("tool")
        self.setToolTip(tip(hint))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self._pressed = event.pos() if event and event.button() == Qt.MouseButton.LeftButton else None
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        moved = (event.pos() - self._pressed).manhattanLength() if event and self._pressed is not None else -1
        if moved >= QApplication.startDragDistance():
            self._pressed, self._wanted = None, True
            self.setDown(False)
            self._make(self._drag)

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        self._pressed, self._wanted = None, False
        super().mouseReleaseEvent(event)

    def _drag(self, file: Path) -> None:
        """Unless the button was let go while the file was being written."""
        if self._wanted:
            self._wanted = False
            drag_out(self, file)
