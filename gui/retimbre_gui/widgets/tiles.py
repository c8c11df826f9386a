"""The Kit view's buttons, each with a small waveform: strokes, which are dragged, and pads, which take them."""

from collections.abc import Sequence

from PyQt6.QtCore import QByteArray, QMimeData, QPoint, QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import (
    QColor,
    QDrag,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDropEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPalette,
    QPen,
)
from PyQt6.QtWidgets import QAbstractButton, QApplication, QSizePolicy

from retimbre_gui.widgets.icons import GREY
from retimbre_gui.widgets.theme import ACCENT, colour

STROKE_TYPE = "application/x-retimbre-stroke"
_MARGIN = 7  # pixels
_LINE = 15  # pixels of a line of text


def draw_envelope(painter: QPainter, peaks: Sequence[float], box: QRectF, ink: QColor) -> None:
    """Peaks from 0 to 1, as bars about the box's middle."""
    width, half = box.width() / max(len(peaks), 1), box.height() / 2 - 0.5
    for index, peak in enumerate(peaks):
        top = box.center().y() - half * peak - 0.5
        painter.fillRect(QRectF(box.left() + index * width, top, width + 0.5, 2 * half * peak + 1), ink)


class Tile(QAbstractButton):
    """A button with a waveform. It sounds as it is `pressed`. A `lit` waveform has the accent's colour."""

    def __init__(self, least: QSize) -> None:
        super().__init__()
        self.corner = self.caption = ""
        self._peaks: Sequence[float] = ()
        self._lit = self._is_aimed_at = False
        self.setCheckable(True)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setMinimumSize(least)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def display(self, title: str, caption: str, peaks: Sequence[float], *, lit: bool, chosen: bool) -> None:
        self.caption, self._peaks, self._lit = caption, peaks, lit
        self.setText(title)
        self.setChecked(chosen)
        self.update()

    def nextCheckState(self) -> None:
        """The view says which one is chosen."""

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.click()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        role, flags, box = QPalette.ColorRole, Qt.AlignmentFlag, QRectF(self.rect()).adjusted(1, 1, -1, -1)
        is_marked, inner = self.isChecked() or self._is_aimed_at, box.adjusted(_MARGIN, 4, -_MARGIN, -4)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setOpacity(1 if self.isEnabled() else 0.45)
            painter.setPen(QPen(colour(role.Link if is_marked or self.hasFocus() else role.Mid), 2 if is_marked else 1))
            painter.setBrush(colour(role.Highlight if self.isDown() or self._is_aimed_at else role.Button))
            painter.drawRoundedRect(box, 6, 6)
            wave = inner.adjusted(0, _LINE + 2, 0, -_LINE - 2 if self.caption else 0)
            draw_envelope(painter, self._peaks, wave, QColor(ACCENT if self._lit else GREY))
            for text, ink, alignment in (
                (self.text(), role.Text, flags.AlignTop),
                (self.corner, role.PlaceholderText, flags.AlignTop | flags.AlignRight),
                (self.caption, role.PlaceholderText, flags.AlignBottom),
            ):
                painter.setPen(colour(ink))
                shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, round(inner.width()))
                painter.drawText(inner, alignment, shown)


class StrokeTile(Tile):
    def __init__(self, number: int) -> None:
        super().__init__(QSize(56, 46))
        self._number, self._pressed_at = number, QPoint()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self._pressed_at = event.pos() if event else QPoint()
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        moved = (event.pos() - self._pressed_at).manhattanLength() if event else 0
        if self.isDown() and moved >= QApplication.startDragDistance():
            self.setDown(False)
            data, drag = QMimeData(), QDrag(self)
            data.setData(STROKE_TYPE, QByteArray.number(self._number))
            drag.setMimeData(data)
            drag.setPixmap(self.grab())
            drag.setHotSpot(self._pressed_at)
            drag.exec(Qt.DropAction.CopyAction)


class PadTile(Tile):
    dropped = pyqtSignal(int)
    """The number of a stroke's tile."""

    def __init__(self) -> None:
        super().__init__(QSize(110, 72))
        self.setAcceptDrops(True)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        """Only from this window: another's strokes are of another style."""
        if event and isinstance(event.source(), StrokeTile):
            event.accept()
            self._aim(True)

    def dragLeaveEvent(self, event: QDragLeaveEvent | None) -> None:
        self._aim(False)

    def dropEvent(self, event: QDropEvent | None) -> None:
        self._aim(False)
        if event and (data := event.mimeData()):
            event.accept()
            self.dropped.emit(data.data(STROKE_TYPE).toInt()[0])

    def _aim(self, is_aimed_at: bool) -> None:
        self._is_aimed_at = is_aimed_at
        self.update()
