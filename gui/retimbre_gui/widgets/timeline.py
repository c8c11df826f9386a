"""Sounds on one time axis, with a region, a beat grid and a playhead."""

from dataclasses import dataclass

from PyQt6.QtCore import QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath, QPaintEvent, QPalette, QPixmap, QWheelEvent
from PyQt6.QtWidgets import QWIDGETSIZE_MAX, QSizePolicy, QWidget

from retimbre.score.note_list import NoteList
from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.playback.sound import Sound
from retimbre_gui.state.grid import Grid
from retimbre_gui.widgets.ruler import GRID_PIXELS, draw_grid, draw_ruler
from retimbre_gui.widgets.sound_painting import SHADE, draw_sound, wave_height
from retimbre_gui.widgets.theme import ACCENT, ON_ACCENT, SCREEN, colour

_RULER = 20  # pixels of its height
_GAP = 4  # pixels between lanes
_GRIP = 6  # pixels within which a region's end is picked up
_LEAST_HEIGHT = 110  # pixels
_SLIM = 72  # pixels
_LEAST_VIEW_S = 0.25
SHORTEST_S = 0.05
_HEADROOM = 1.5
_CENTRE = Qt.AlignmentFlag.AlignCenter


@dataclass(frozen=True)
class Lane:
    """One sound of a timeline. `hint` stands in for a missing sound, and a `lit` lane is the one that is heard."""

    title: str = ""
    sound: Sound | None = None
    start: float = 0.0
    hint: str = ""
    lit: bool = False
    heard: NoteList | None = None
    wave_share: float | None = None
    """Of its height, where the waveform matters more than usual."""


class Timeline(QWidget):
    """Lanes, one above the other.

    The first lane sets the length. Drag for a region, click to move the playhead, and scroll to zoom.
    """

    selected = pyqtSignal(object)
    sought = pyqtSignal(float)
    zoomed = pyqtSignal()
    played = pyqtSignal()
    """The playhead has moved."""

    def __init__(self, *, selectable: bool = True) -> None:
        super().__init__()
        self.lanes: tuple[Lane, ...] = (Lane(),)
        self.region: Span | None = None
        self.view: Span = (0.0, 1.0)
        self.grid: Grid | None = None
        self.snaps = False
        self._selectable, self.playhead = selectable, -1.0
        self._press: tuple[float, float] | None = None
        """Where the button went down, in pixels, and the time of the region's end that stays put."""
        self._dragged = False
        self._backdrop: tuple[object, QPixmap] = (None, QPixmap())
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.set_slim(False)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def seconds(self) -> float:
        return self.lanes[0].sound.seconds if self.lanes[0].sound else 0.0

    def display(self, *lanes: Lane, region: Span | None = None, grid: Grid | None = None) -> None:
        another = lanes[0].sound is not self.lanes[0].sound
        self.lanes, self.region, self.grid = lanes, region, grid
        if another:
            self.view = (0.0, self.seconds or 1.0)
            self.zoomed.emit()
        self.update()

    def set_slim(self, slim: bool) -> None:
        """A slim one has room only for the waveforms."""
        self.setMinimumHeight(_SLIM if slim else _LEAST_HEIGHT)
        self.setMaximumHeight(_SLIM if slim else QWIDGETSIZE_MAX)

    def show_from(self, start: float, length: float | None = None) -> None:
        """Scroll, and with a `length` zoom, as far as the clip allows."""
        if self.seconds:
            length = min(max(length or self.view[1] - self.view[0], _LEAST_VIEW_S), self.seconds)
            start = min(max(start, 0), self.seconds - length)
            self.view = (start, start + length)
            self.zoomed.emit()
            self.update()

    def zoom(self, factor: float, x: float) -> None:
        """Show that many times as much, with the same time at `x`."""
        length = min(max((self.view[1] - self.view[0]) * factor, _LEAST_VIEW_S), self.seconds)
        self.show_from(self.time_at(x) - length * x / self.width(), length)

    def set_playhead(self, seconds: float) -> None:
        if seconds != self.playhead:
            self.playhead = seconds
            self.played.emit()
            self.update()

    def x_of(self, seconds: float) -> float:
        return (seconds - self.view[0]) / (self.view[1] - self.view[0]) * self.width()

    def time_at(self, x: float) -> float:
        return min(max(self.view[0] + x / self.width() * (self.view[1] - self.view[0]), 0), self.seconds)

    def time_under(self, event: QMouseEvent) -> float:
        """On the nearest line of the grid, or the clip's end, unless snap is off or Alt is held."""
        time = self.time_at(event.position().x())
        if not self.grid or not self.snaps or event.modifiers() & Qt.KeyboardModifier.AltModifier:
            return time
        line = self.grid.snapped(time, GRID_PIXELS * (self.view[1] - self.view[0]) / self.width())
        return min(min(line, self.seconds), self.seconds, key=lambda one: abs(one - time))

    def _far_end(self, x: float) -> float | None:
        """If `x` is on one end of the region, the time of the other."""
        ends = zip(self.region, self.region[::-1], strict=True) if self.region else ()
        return next((far for near, far in ends if abs(self.x_of(near) - x) <= _GRIP), None)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and self.seconds and event.button() == Qt.MouseButton.LeftButton:
            x = event.position().x()
            far = self._far_end(x)
            self._press, self._dragged = (x, self.time_under(event) if far is None else far), False

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if not event or not self._selectable:
            return
        x = event.position().x()
        if not self._press:
            self.setCursor(Qt.CursorShape.ArrowCursor if self._far_end(x) is None else Qt.CursorShape.SizeHorCursor)
        elif self._dragged or abs(x - self._press[0]) > _GRIP / 2:
            self._dragged = True
            start, end = sorted((self._press[1], self.time_under(event)))
            if end - start >= SHORTEST_S and (start, end) != self.region:
                self.selected.emit((start, end))

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if event and self._press and not self._dragged:
            self.sought.emit(self.time_under(event))
        self._press = None

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self.selected.emit(None)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event:
            self.zoom(0.998 ** event.angleDelta().y(), event.position().x())
            self.show_from(self.view[0] - (self.view[1] - self.view[0]) * event.angleDelta().x() / 1000)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        ratio, ink = self.devicePixelRatioF(), colour(QPalette.ColorRole.PlaceholderText)
        lanes = [(lane.sound, lane.start, lane.hint, lane.heard) for lane in self.lanes]
        key = (self.size(), ratio, self.view, ink, self.grid, lanes)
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
                        painter.fillRect(outside, SHADE)
                for x in (left, right):
                    painter.fillRect(QRectF(x - 1, 0, 2, height), QColor(ACCENT))
                painter.fillRect(QRectF(left - 1, height, right - left + 2, 3), QColor(ACCENT))
            if self.seconds and self.playhead > 0:
                painter.fillRect(QRectF(self.x_of(self.playhead) - 0.75, 0, 1.5, height), QColor("white"))
            for index, lane in enumerate(self.lanes):
                if lane.title:
                    self._draw_title(painter, lane, self._box(index))

    def _box(self, index: int) -> QRectF:
        pitch = (self.height() - _RULER + _GAP) // len(self.lanes)
        return QRectF(0, index * pitch, self.width(), pitch - _GAP)

    def _draw_title(self, painter: QPainter, lane: Lane, box: QRectF) -> None:
        metrics = painter.fontMetrics()
        text = metrics.elidedText(lane.title, Qt.TextElideMode.ElideRight, self.width() - 70)
        top = min(box.top() + wave_height(box, lane.wave_share) + 2, box.bottom() - metrics.height() - 7)
        pill = QRectF(4, top, metrics.horizontalAdvance(text) + 14, metrics.height() + 4)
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
        first = self.lanes[0].sound  # a quiet one is drawn larger, and the others at its scale
        scale = min(_HEADROOM * first.peak, 1) if first and first.peak else 1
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
                    draw_sound(painter, lane.sound, lane.start, lane.heard, box, self.x_of, scale, lane.wave_share)
                    if self.grid:
                        draw_grid(painter, self.view, self.grid, box, self.x_of)
                else:
                    painter.drawText(box.adjusted(20, 0, -20, 0), _CENTRE | Qt.TextFlag.TextWordWrap, lane.hint)
                painter.setClipping(False)
            if self.seconds:
                painter.setFont(small)
                painter.setPen(ink)
                ruler = QRectF(0, self.height() - _RULER + 4, self.width(), _RULER - 4)
                draw_ruler(painter, self.view, self.grid, ruler, self.x_of)
        return pixmap
