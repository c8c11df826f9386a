"""The library's grid: a card for each style, with a spectrogram of its example."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QEvent, QModelIndex, QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPainterPath, QPalette, QPen
from PyQt6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from retimbre.styles.library import Entry
from retimbre_gui.playback.sound import example_of, spectrogram_of
from retimbre_gui.state.worker import Worker
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.style_list import StyleModel, paint_star
from retimbre_gui.widgets.theme import ACCENT, ON_ACCENT, SCREEN, colour

_LEAST_WIDTH = 160  # pixels
_MOST_COLUMNS = 6
_CAPTION = 46  # pixels
_MARGIN = 5  # pixels
_STAR = 28  # pixels
_SPECTROGRAM_ASPECT = 0.45
_THUMBNAIL = QSize(320, 160)
_THUMBNAIL_S = 5  # of the example


def _thumbnail(path: Path) -> QImage | None:
    example = example_of(path, _THUMBNAIL_S)
    smooth = Qt.TransformationMode.SmoothTransformation
    return spectrogram_of(example).scaled(_THUMBNAIL, transformMode=smooth) if example else None


class Cards(QListView):
    """A grid of styles. Spectrograms are made one at a time, and only for cards that are being drawn."""

    chosen = pyqtSignal()
    play_pressed = pyqtSignal()
    star_pressed = pyqtSignal(str)

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self.playing: str | None = None
        self.spectrograms: dict[Path, tuple[Entry, QImage | None]] = {}
        self.worker, self._styles = worker, StyleModel()
        self.setModel(self._styles)
        self.setItemDelegate(_Card(self))
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Styles")

    @property
    def entries(self) -> list[Entry]:
        return self._styles.entries

    @property
    def current(self) -> Entry | None:
        index = self.currentIndex()
        return self.entries[index.row()] if index.isValid() else None

    def display(self, entries: list[Entry], name: str | None = None) -> None:
        """Select `name`, or else what was selected, or else what took its place."""
        before, row = self.current, max(self.currentIndex().row(), 0)
        wanted = name or (before and before.name)
        row = next((at for at, entry in enumerate(entries) if entry.name == wanted), min(row, len(entries) - 1))
        self._styles.put(entries)
        self.setAutoScroll(bool(name))
        self.setCurrentIndex(self._styles.index(row))
        self.setAutoScroll(True)
        if not entries:
            self.chosen.emit()

    def spectrogram(self, entry: Entry) -> QImage | None:
        drawn_for, spectrogram = self.spectrograms.get(entry.path, (None, None))
        if (drawn_for is None or drawn_for.header is not entry.header) and not self.worker.pending:
            keep = partial(self._keep, entry)
            self.worker.run(partial(_thumbnail, entry.path), keep, lambda _: keep(None))  # selecting it tells why
        return spectrogram

    def repaint_cards(self) -> None:
        if viewport := self.viewport():
            viewport.update()

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:
        super().currentChanged(current, previous)
        self.chosen.emit()

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and (name := self._star_under(event)):
            self.star_pressed.emit(name)
            return
        super().mousePressEvent(event)
        if event and _play_button(QRectF(self.visualRect(self.currentIndex()))).contains(event.position()):
            self.play_pressed.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        if event and not self._star_under(event):
            super().mouseDoubleClickEvent(event)

    def viewportEvent(self, event: QEvent | None) -> bool:
        if event and event.type() == QEvent.Type.Resize and (viewport := self.viewport()):
            room = viewport.width() - 2
            width = room // min(max(room // _LEAST_WIDTH, 1), _MOST_COLUMNS)
            self.setGridSize(QSize(width, round(width * _SPECTROGRAM_ASPECT) + _CAPTION + 2 * _MARGIN))
        return super().viewportEvent(event)

    def _star_under(self, event: QMouseEvent) -> str | None:
        index = self.indexAt(event.pos())
        is_hit = index.isValid() and _star_button(QRectF(self.visualRect(index))).contains(event.position())
        return self.entries[index.row()].name if is_hit else None

    def _keep(self, entry: Entry, spectrogram: QImage | None) -> None:
        self.spectrograms[entry.path] = (entry, spectrogram)
        self.repaint_cards()


def _play_button(cell: QRectF) -> QRectF:
    return QRectF(cell.right() - _MARGIN - 36, cell.bottom() - _MARGIN - _CAPTION - 34, 28, 28)


def _star_button(cell: QRectF) -> QRectF:
    return QRectF(cell.right() - _MARGIN - _STAR, cell.bottom() - _MARGIN - _CAPTION, _STAR, _STAR)


class _Card(QStyledItemDelegate):
    def __init__(self, cards: Cards) -> None:
        super().__init__(cards)
        self._cards = cards

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return self._cards.gridSize()

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        assert painter
        role, entry = QPalette.ColorRole, self._cards.entries[index.row()]
        card, outline = QRectF(option.rect).adjusted(_MARGIN, _MARGIN, -_MARGIN, -_MARGIN), QPainterPath()
        screen = card.adjusted(0, 0, 0, -_CAPTION)
        outline.addRoundedRect(card, 7, 7)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        painter.fillPath(outline, colour(role.Button))
        painter.save()
        painter.setClipPath(outline, Qt.ClipOperation.IntersectClip)
        painter.fillRect(screen, QColor(SCREEN))
        if spectrogram := self._cards.spectrogram(entry):
            painter.drawImage(screen, spectrogram)
        painter.restore()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.strokePath(outline, QPen(colour(role.Link), 2))
        if entry.header.seconds:
            playing = entry.name == self._cards.playing
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(ACCENT) if playing else colour(role.Base))
            painter.drawEllipse(circle := _play_button(QRectF(option.rect)))
            (icon("stop", ON_ACCENT) if playing else icon("play")).paint(
                painter, circle.adjusted(7, 7, -7, -7).toRect()
            )
        kind = "blend" if entry.header.parts else "learned" if entry.header.learned else "instant"
        about = " · ".join([*([] if kind == "instant" else [kind]), *entry.header.tags]) or kind
        font, width = painter.font(), round(card.width()) - 10 - _STAR
        paint_star(painter, _star_button(QRectF(option.rect)), option, starred=entry.starred)
        for text, ink, pixels, down in ((entry.name, role.Text, 13, 6), (about, role.PlaceholderText, 11, 25)):
            font.setPixelSize(pixels)
            painter.setFont(font)
            painter.setPen(colour(ink))
            shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width)
            painter.drawText(QRectF(card.left() + 10, screen.bottom() + down, width, 18), 0, shown)
        painter.restore()
