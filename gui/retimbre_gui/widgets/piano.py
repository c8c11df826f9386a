"""A keyboard on the screen, played by the mouse or the computer's keys."""

from collections.abc import Set

from PyQt6.QtCore import QEvent, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from retimbre_gui.widgets.theme import ACCENT

_KEYS = range(36, 97)
_LEFT_EDGES = (0, 0.62, 1, 1.78, 2, 3, 3.6, 4, 4.7, 5, 5.8, 6)  # of each key's left edge in an octave, in white keys
_WHITES = 36  # keys
_BLACK_WIDTH = 0.6  # of a white key's
_BLACK_LENGTH = 0.62  # of a white key's
_LETTERS = "AWSEDFTGYHUJKOLP"  # as in Live: two rows, from C
_OCTAVES = {"Z": -12, "X": 12}
_VELOCITIES = {"C": -20, "V": 20}
_PEDAL = " "


def _is_black(key: int) -> bool:
    return bool(_LEFT_EDGES[key % 12] % 1)


def _letter(event: QKeyEvent) -> str:
    """Empty if it is none of ours, or part of a shortcut."""
    letter = chr(event.key()) if event.key() < 128 else "?"
    is_plain = not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
    return letter if letter in (*_LETTERS, *_OCTAVES, *_VELOCITIES, _PEDAL) and is_plain else ""


class Piano(QWidget):
    """Five octaves of keys.

    `struck` carries a key and its velocity, which is 0 as it comes up. A click nearer the front is louder.
    """

    struck = pyqtSignal(int, int)
    pedalled = pyqtSignal(bool)
    adjusted = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.first, self.velocity = 60, 100
        """The key under A, and how hard the computer's keys strike."""
        self._down: dict[int | None, int] = {}
        """The key that each computer key holds, and under None the mouse's."""
        self._lit: Set[int] = set()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName("Keyboard")
        self.setMinimumHeight(120)
        self.setMaximumHeight(230)

    def light(self, keys: Set[int]) -> None:
        if keys != self._lit:
            self._lit = keys
            self.update()

    def box_of(self, key: int) -> QRectF:
        white = self.width() / _WHITES
        width, length = (_BLACK_WIDTH, _BLACK_LENGTH) if _is_black(key) else (1, 1)
        return QRectF(
            (7 * ((key - _KEYS[0]) // 12) + _LEFT_EDGES[key % 12]) * white, 0, width * white, length * self.height() - 1
        )

    def _hold(self, holder: int | None, key: int | None, velocity: int = 0) -> None:
        if key == self._down.get(holder):
            return
        if (earlier := self._down.pop(holder, None)) is not None:
            self.struck.emit(earlier, 0)
        if key is not None:
            self._down[holder] = key
            self.struck.emit(key, velocity)

    def _point(self, point: QPointF) -> None:
        key = max((key for key in _KEYS if self.box_of(key).contains(point)), key=_is_black, default=None)
        self._hold(None, key, round(40 + 87 * point.y() / self.box_of(key).height()) if key else 0)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event:
            self._point(event.position())

    mouseMoveEvent = mousePressEvent

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        self._hold(None, None)

    def event(self, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride and _letter(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if not event or event.isAutoRepeat() or not (letter := _letter(event)):
            return
        if letter == _PEDAL:
            self.pedalled.emit(True)
        elif letter in _LETTERS:
            self._hold(event.key(), self.first + _LETTERS.index(letter), self.velocity)
        else:
            self.first = min(max(self.first + _OCTAVES.get(letter, 0), 24), 96)
            self.velocity = min(max(self.velocity + _VELOCITIES.get(letter, 0), 20), 120)
            self.adjusted.emit()
            self.update()

    def keyReleaseEvent(self, event: QKeyEvent | None) -> None:
        if event and not event.isAutoRepeat():
            self._hold(event.key(), None)
            if event.key() == ord(_PEDAL):
                self.pedalled.emit(False)

    def focusOutEvent(self, event: QFocusEvent | None) -> None:
        """No key's release would come."""
        for holder in list(self._down):
            self._hold(holder, None)
        self.pedalled.emit(False)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for key in sorted(_KEYS, key=_is_black):
                box, is_black = self.box_of(key), _is_black(key)
                painter.setPen(QColor("#15161c"))
                painter.setBrush(QColor(ACCENT if key in self._lit else "#23252e" if is_black else "#f1f0ec"))
                painter.drawRoundedRect(box, 3, 3)
                letter = _LETTERS[key - self.first] if 0 <= key - self.first < len(_LETTERS) else ""
                name = "" if key % 12 else f"C{key // 12 - 1}"
                painter.setPen(QColor("#c9cbd4" if is_black and key not in self._lit else "#555866"))
                flags = Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignBottom
                painter.drawText(box.adjusted(0, 0, 0, -4), flags, letter if is_black else f"{letter}\n{name or ' '}")
