"""All that a render had to say, in a box that takes only the room it needs."""

import math
from collections.abc import Sequence

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QResizeEvent, QTextCursor
from PyQt6.QtWidgets import QTextEdit

from retimbre_gui.cures import for_window

_TALLEST = 140


class Remarks(QTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[str] = ()
        self.setObjectName("remarks")
        self.setAccessibleName("Remarks on this sound")
        self.setReadOnly(True)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.hide()

    def display(self, lines: Sequence[str]) -> None:
        if lines != self.lines:
            known = len(self.lines) if lines[: len(self.lines)] == self.lines else 0  # a batch's only ever grow
            if not known:
                self.clear()
            cursor = QTextCursor(self.document())
            cursor.movePosition(QTextCursor.MoveOperation.End)
            cursor.insertText(("\n\n" if known else "") + "\n\n".join(map(for_window, lines[known:])))
            self.lines = lines
            self.setVisible(bool(lines))
            self._fit()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        if document := self.document():
            height, policy = math.ceil(document.size().height()) + 2 * self.frameWidth(), Qt.ScrollBarPolicy
            self.setVerticalScrollBarPolicy(
                policy.ScrollBarAlwaysOn if height > _TALLEST else policy.ScrollBarAlwaysOff
            )
            self.setFixedHeight(min(height, _TALLEST))
