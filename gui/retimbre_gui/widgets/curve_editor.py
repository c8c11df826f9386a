"""A lane under the timeline, on which a setting's curve is drawn."""

from bisect import bisect

from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF
from PyQt6.QtWidgets import QWidget

from retimbre.curves import Points
from retimbre.front_row import label_of
from retimbre.settings import curve_ranges
from retimbre_gui.widgets.theme import ACCENT, SCREEN
from retimbre_gui.widgets.timeline import Timeline

_EDGE = 8  # pixels above and below the curve
_GRIP = 8  # pixels within which a point is picked up
_HINT = "click to add a point, drag to move it, and right-click to remove it."


class CurveEditor(QWidget):
    """A breakpoint editor. `edited` carries the setting's name and its points, which may be none."""

    edited = pyqtSignal(str, tuple)

    def __init__(self, timeline: Timeline) -> None:
        super().__init__()
        self._timeline, self._name, self._level = timeline, "", 0.0
        self._points: list[tuple[float, float]] = []
        self._held: int | None = None
        self.setFixedHeight(84)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.setAccessibleName("Curve")
        timeline.zoomed.connect(self.update)

    def display(self, name: str, points: Points, level: float) -> None:
        """`level` is the setting's value while it has no points."""
        if self._held is None:
            self._name, self._points, self._level = name, list(points), level
            self.update()

    def position_of(self, time: float, value: float) -> QPointF:
        low, high = curve_ranges()[self._name]
        return QPointF(self._timeline.x_of(time), _EDGE + (high - value) / (high - low) * (self.height() - 2 * _EDGE))

    def _point_at(self, event: QMouseEvent) -> tuple[float, float]:
        """A setting in semitones moves in whole ones."""
        low, high = curve_ranges()[self._name]
        value = high - (event.position().y() - _EDGE) / (self.height() - 2 * _EDGE) * (high - low)
        return round(self._timeline.time_under(event), 3), round(
            min(max(value, low), high), 2 if high - low <= 10 else 0
        )

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if not event:
            return
        gaps = [(self.position_of(*point) - event.position()).manhattanLength() for point in self._points]
        near = gaps.index(min(gaps)) if gaps and min(gaps) <= _GRIP else None
        if event.button() == Qt.MouseButton.LeftButton:
            if near is None:
                point = self._point_at(event)
                self._points.insert(near := bisect(self._points, point[0], key=lambda one: one[0]), point)
            self._held = near
        elif near is not None and self._held is None:
            del self._points[near]
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if event and (index := self._held) is not None:
            (time, value), times = self._point_at(event), [0, *(one[0] for one in self._points), 1e9]
            self._points[index] = min(max(time, times[index]), times[index + 2]), value
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        self._held = None
        self.edited.emit(self._name, tuple(self._points))

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if not self._name:
            return
        dots = [self.position_of(*point) for point in self._points]
        ends = dots or [self.position_of(0, self._level)]
        line = [
            QPointF(min(ends[0].x(), 0), ends[0].y()),
            *dots,
            QPointF(max(ends[-1].x(), self.width()), ends[-1].y()),
        ]
        shown = "" if self._held is None else "  {1:g} at {0:.2f} s".format(*self._points[self._held])
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(SCREEN))
            painter.drawRoundedRect(QRectF(self.rect()), 5, 5)
            painter.setPen(QPen(QColor(ACCENT), 1.6, Qt.PenStyle.SolidLine if dots else Qt.PenStyle.DashLine))
            painter.drawPolyline(QPolygonF(line))
            for dot in dots:
                painter.drawEllipse(dot, 4, 4)
            painter.setPen(QColor(255, 255, 255, 190))
            box, flags = QRectF(self.rect()).adjusted(10, 0, -10, 0), Qt.AlignmentFlag
            clear = flags.AlignTop if line[0].y() > self.height() / 3 else flags.AlignBottom  # of the curve's start
            painter.drawText(box.adjusted(0, 6, 0, -6), clear, label_of(self._name) + (shown if dots else f": {_HINT}"))
            for value, side in zip(curve_ranges()[self._name], (flags.AlignBottom, flags.AlignTop), strict=True):
                painter.drawText(box.adjusted(0, _EDGE, 0, -_EDGE), flags.AlignRight | side, f"{value:g}")
