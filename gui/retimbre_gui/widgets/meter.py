"""A stereo sample-peak meter."""

import math
import time
from collections.abc import Iterable

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPalette
from PyQt6.QtWidgets import QWidget

from retimbre_gui.widgets.basic import tip
from retimbre_gui.widgets.icons import RED
from retimbre_gui.widgets.theme import ACCENT, colour

_FLOOR_DB = -48
_FALL_DB_PER_S = 20 / 1.7  # as IEC 60268-18 has it
_HOLD_S = 3  # for which a peak's figure stays
_TEXT_WIDTH = 58  # pixels
_ZONES = ((-math.inf, -6, "#4fc48b"), (-6, 0, ACCENT))


class Meter(QWidget):
    """Two bars and a figure.

    `held` is the highest recent peak, in dBFS. One over full scale stays until the meter is clicked.
    """

    def __init__(self, subject: str = "what you hear", floor_db: float = _FLOOR_DB) -> None:
        super().__init__()
        self._floor_db = floor_db
        self.gate_db: float | None = None
        """Where a mark stands. A level under it is grey."""
        self.setToolTip(tip(f"The peak level of {subject}, in dBFS. Click to reset it"))
        self.setAccessibleName("Peak level")
        self.setMinimumSize(_TEXT_WIDTH + 40, 20)
        self.setMaximumWidth(280)
        self.clear()

    def clear(self) -> None:
        self.held, self._levels = -math.inf, [-math.inf, -math.inf]
        self._then = self._held_at = time.monotonic()
        self.update()

    def rest(self) -> None:
        """Playback has stopped. The figure stays, to be read."""
        self._levels = [-math.inf, -math.inf]
        self.update()

    def show_peaks(self, amplitudes: Iterable[float]) -> None:
        now, peaks = time.monotonic(), [20 * math.log10(peak) if peak > 0 else -math.inf for peak in amplitudes]
        fall, self._then = _FALL_DB_PER_S * (now - self._then), now
        self._levels = [max(peak, level - fall) for peak, level in zip(peaks, self._levels, strict=True)]
        if max(peaks) >= self.held or (self.held <= 0 and now - self._held_at > _HOLD_S):
            self.held, self._held_at = max(self._levels), now
        self.update()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self.clear()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        def x_of(decibels: float) -> float:
            return (1 - max(decibels, self._floor_db) / self._floor_db) * (self.width() - _TEXT_WIDTH)

        grey = colour(QPalette.ColorRole.PlaceholderText)
        with QPainter(self) as painter:
            for top, level in zip((self.height() // 2 - 5, self.height() // 2 + 1), self._levels, strict=True):
                painter.fillRect(QRectF(0, top, x_of(0), 4), colour(QPalette.ColorRole.Mid))
                for low, high, ink in _ZONES:
                    if level > low:
                        shown = grey if self.gate_db is not None and level < self.gate_db else QColor(ink)
                        painter.fillRect(QRectF(x_of(low), top, x_of(min(level, high)) - x_of(low), 4), shown)
            if self.gate_db is not None:
                painter.fillRect(QRectF(x_of(self.gate_db) - 1, self.height() // 2 - 8, 2, 16), grey)
            painter.setPen(QColor(RED) if self.held > 0 else grey)
            text = f"{self.held:+.1f} dB" if self.held > -100 else "-∞ dB"
            box = QRectF(x_of(0) + 6, 0, _TEXT_WIDTH - 6, self.height())
            painter.drawText(box, Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip, text)
