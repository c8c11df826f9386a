"""Spectrograms on one time axis, with a region and a playhead."""

import math
from dataclasses import dataclass

from PyQt6.QtCore import QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPalette, QPixmap, QWheelEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from retimbre_gui.formatting import clock
from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.playback.sound import Sound
from retimbre_gui.widgets.theme import ACCENT, ON_ACCENT, SCREEN, colour

_RULER, _GAP, _GRIP = 20, 4, 6
SHORTEST_S = 0.05
_TICKS_S = (0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
_TICKS_HZ = {100: "100 Hz", 1000: "1 kHz", 10_000: "10 kHz"}
_SHADE = QColor(5, 4, 9, 150)
_CENTRE = Qt.AlignmentFlag.AlignCenter


@dataclass(frozen=True)
class Lane:
    """`hint` stands in for a missing sound, and a `lit` lane is the one that is heard."""

    title: str = ""
    sound: Sound | None = None
    start: float = 0.0
    hint: str = ""
    lit: bool = False


class Timeline(QWidget):
    """The first lane sets the length. Drag for a region, click to move the playhead, and scroll to zoom."""

    selected = pyqtSignal(object)
    sought = pyqtSignal(float)
    zoomed = pyqtSignal()

    def __init__(self, *, selectable: bool = True) -> None:
        super().__init__()
        self.lanes: tuple[Lane, ...] = (Lane(),)
        self.region: Span | None = None
        self.view: Span = (0.0, 1.0)
        self._selectable, self._playhead = selectable, -1.0
        self._press: tuple[float, float] | None = None
        """Where the button went down, in pixels, and the time of the region's end that stays put."""
        self._dragged = False
        self._backdrop: tuple[object, QPixmap] = (None, QPixmap())
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumHeight(110)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def seconds(self) -> float:
        return self.lanes[0].sound.seconds if self.lanes[0].sound else 0.0

    def display(self, *lanes: Lane, region: Span | None = None) -> None:
        another = lanes[0].sound is not self.lanes[0].sound
        self.lanes, self.region = lanes, region
        if another:
            self.view = (0.0, self.seconds or 1.0)
        self.update()

    def set_playhead(self, seconds: float) -> None:
        if seconds != self._playhead:
            self._playhead = seconds
            self.update()

    def x_of(self, seconds: float) -> float:
        return (seconds - self.view[0]) / (self.view[1] - self.view[0]) * self.width()

    def time_at(self, x: float) -> float:
        return min(max(self.view[0] + x / self.width() * (self.view[1] - self.view[0]), 0), self.seconds)

    def _far_end(self, x: float) -> float | None:
        """If `x` is on one end of the region, the time of the other."""
        ends = zip(self.region, self.region[::-1], strict=True) if self.region else ()
        return next((far for near, far in ends if abs(self.x_of(near) - x) <= _GRIP), None)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and self.seconds and event.button() == Qt.MouseButton.LeftButton:
            x = event.position().x()
            far = self._far_end(x)
            self._press, self._dragged = (x, self.time_at(x) if far is None else far), False

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if not event or not self._selectable:
            return
        x = event.position().x()
        if not self._press:
            self.setCursor(Qt.CursorShape.ArrowCursor if self._far_end(x) is None else Qt.CursorShape.SizeHorCursor)
        elif self._dragged or abs(x - self._press[0]) > _GRIP / 2:
            self._dragged = True
            start, end = sorted((self._press[1], self.time_at(x)))
            if end - start >= SHORTEST_S:
                self.selected.emit((start, end))

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if self._press and not self._dragged:
            self.sought.emit(self.time_at(self._press[0]))
        self._press = None

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self.selected.emit(None)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if not event or not self.seconds:
            return
        x, turn, shown = event.position().x(), event.angleDelta(), self.view[1] - self.view[0]
        length = min(max(shown * 0.998 ** turn.y(), 0.25), self.seconds)
        start = self.time_at(x) - length * (x / self.width() + turn.x() / 1000)
        start = min(max(start, 0), self.seconds - length)
        self.view = (start, start + length)
        self.zoomed.emit()
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        ratio, ink = self.devicePixelRatioF(), colour(QPalette.ColorRole.PlaceholderText)
        key = (self.size(), ratio, self.view, ink, [(lane.sound, lane.start, lane.hint) for lane in self.lanes])
        if key != self._backdrop[0]:
            self._backdrop = (key, self._draw_backdrop(ratio, ink))
        height = self.height() - _RULER
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop[1])
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if self.region:
                left, right = (self.x_of(time) for time in self.region)
                for index in range(len(self.lanes)):
                    top, tall = self._box(index).top(), self._box(index).height()
                    for outside in (QRectF(0, top, max(left, 0), tall), QRectF(right, top, self.width(), tall)):
                        painter.fillRect(outside, _SHADE)
                for x in (left, right):
                    painter.fillRect(QRectF(x - 1, 0, 2, height), QColor(ACCENT))
                painter.fillRect(QRectF(left - 1, height, right - left + 2, 3), QColor(ACCENT))
            if self.seconds and self._playhead > 0:
                painter.fillRect(QRectF(self.x_of(self._playhead) - 0.75, 0, 1.5, height), QColor("white"))
            for index, lane in enumerate(self.lanes):
                if lane.title:
                    self._draw_title(painter, lane, self._box(index))

    def _box(self, index: int) -> QRectF:
        pitch = (self.height() - _RULER + _GAP) // len(self.lanes)
        return QRectF(0, index * pitch, self.width(), pitch - _GAP)

    def _draw_title(self, painter: QPainter, lane: Lane, box: QRectF) -> None:
        metrics = painter.fontMetrics()
        text = metrics.elidedText(lane.title, Qt.TextElideMode.ElideRight, self.width() // 2)
        pill = QRectF(8, box.top() + 8, metrics.horizontalAdvance(text) + 16, metrics.height() + 6)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(ACCENT) if lane.lit else QColor(40, 42, 52, 220))
        painter.drawRoundedRect(pill, 4, 4)
        painter.setPen(QColor(ON_ACCENT if lane.lit else "white"))
        painter.drawText(pill, _CENTRE, text)

    def _draw_backdrop(self, ratio: float, ink: QColor) -> QPixmap:
        pixmap = QPixmap(self.size() * ratio)
        pixmap.setDevicePixelRatio(ratio)
        pixmap.fill(Qt.GlobalColor.transparent)
        small = self.font()
        small.setPixelSize(10)
        with QPainter(pixmap) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            for index, lane in enumerate(self.lanes):
                box, outline = self._box(index), QPainterPath()
                outline.addRoundedRect(box, 5, 5)
                painter.fillPath(outline, QColor(SCREEN))
                painter.setClipPath(outline)
                painter.setPen(QColor(255, 255, 255, 190))
                painter.setFont(small if lane.sound else self.font())
                if lane.sound:
                    self._draw_sound(painter, lane.sound, lane.start, box)
                else:
                    painter.drawText(box.adjusted(20, 0, -20, 0), _CENTRE | Qt.TextFlag.TextWordWrap, lane.hint)
                painter.setClipping(False)
            if self.seconds:
                painter.setFont(small)
                painter.setPen(ink)
                self._draw_ruler(painter)
        return pixmap

    def _draw_sound(self, painter: QPainter, sound: Sound, start: float, box: QRectF) -> None:
        from retimbre.plot import HIGHEST_HZ, LOWEST_HZ

        left, right = self.x_of(start), self.x_of(start + sound.seconds)
        painter.drawImage(QRectF(left, box.top(), right - left, box.height()), sound.picture)
        for hertz, text in _TICKS_HZ.items():
            y = box.bottom() - box.height() * math.log(hertz / LOWEST_HZ, HIGHEST_HZ / LOWEST_HZ)
            tag = QRectF(box.width() - 42, y - 6, 42, 12)
            painter.fillRect(tag, _SHADE)
            painter.drawText(tag, _CENTRE, text)

    def _draw_ruler(self, painter: QPainter) -> None:
        start, end = self.view
        step = next((step for step in _TICKS_S if self.x_of(start + step) >= 60), _TICKS_S[-1])
        top = self.height() - _RULER + 4
        for number in range(math.ceil(start / step), math.floor(end / step) + 1):
            x = self.x_of(number * step)
            if x < self.width() - 40:
                painter.drawLine(QPointF(x + 0.5, top), QPointF(x + 0.5, top + 12))
                painter.drawText(QPointF(x + 5, top + 11), clock(number * step, (step < 1) + (step < 0.1)))
