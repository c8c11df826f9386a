"""The styles to audition, one to a line, each with a dot that fills when it is ready to hear, and a star."""

from collections.abc import Mapping

from PyQt6.QtCore import QAbstractListModel, QItemSelection, QModelIndex, QPointF, QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPalette
from PyQt6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from retimbre.styles.library import Entry, key_of
from retimbre_gui.widgets.basic import paint_placeholder, tip
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.theme import ACCENT, colour

_HEIGHT = 24  # pixels
_INDENT = 22  # pixels
_LEAST_FOR_TAGS = 36  # pixels beside a name
_STAR = 22  # pixels at the end of a line


def paint_star(painter: QPainter, box: QRectF, option: QStyleOptionViewItem, *, starred: bool) -> None:
    """An empty one shows only on the chosen item, and under the pointer."""
    if starred or option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
        square = QRectF(box.center().x() - 7, box.center().y() - 7, 14, 14).toRect()
        (icon("starred", colour(QPalette.ColorRole.Link).name()) if starred else icon("star")).paint(painter, square)


class StyleModel(QAbstractListModel):
    """Styles as the rows of a Qt view."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []

    def put(self, entries: list[Entry]) -> None:
        self.beginResetModel()
        self.entries = entries
        self.endResetModel()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.entries)

    def data(self, index: QModelIndex, role: int = 0) -> str | None:
        entry, roles = self.entries[index.row()], Qt.ItemDataRole
        if role == roles.ToolTipRole:
            return tip(" · ".join([entry.name, *entry.header.tags]))
        return entry.name if role == roles.DisplayRole else None


class StyleList(QListView):
    """A list of styles. `picked` carries the name of a style that the user has clicked, or moved to with the keys."""

    picked = pyqtSignal(str)
    star_pressed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self._model, self._showing = StyleModel(), False
        self.ready: Mapping[str, bool] = {}
        """By name: whether a style's audition can be heard, or has failed. One that is still to come is left out."""
        self.setModel(self._model)
        self.setItemDelegate(_Row(self))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Styles")

    @property
    def entries(self) -> list[Entry]:
        return self._model.entries

    @property
    def chosen(self) -> str | None:
        return next((self.entries[index.row()].name for index in self.selectedIndexes()), None)

    def display(self, entries: list[Entry], chosen: str) -> None:
        self._showing, before = True, self.chosen
        if len(entries) != len(self.entries) or any(a is not b for a, b in zip(entries, self.entries, strict=True)):
            self._model.put(entries)
        key = key_of(chosen)
        index = self._model.index(next((at for at, entry in enumerate(entries) if key_of(entry.name) == key), -1))
        if index != self.currentIndex() or not self.chosen:
            self.setAutoScroll(chosen != before)  # a star must not move the list from under the pointer
            self.setCurrentIndex(index)
            self.setAutoScroll(True)
        self._showing = False

    def show_ready(self, ready: Mapping[str, bool]) -> None:
        if ready != self.ready and (viewport := self.viewport()):
            self.ready = ready
            viewport.update()

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        if not self._showing and self.chosen:
            self.picked.emit(self.chosen)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        """A click on the chosen style counts too: it leads back from a take to the audition."""
        index = self.indexAt(event.pos()) if event else QModelIndex()
        name = self.entries[index.row()].name if index.isValid() else None
        if event and name and event.pos().x() > self.visualRect(index).right() - _STAR:
            self.star_pressed.emit(name)
        elif name and name == self.chosen:
            self.picked.emit(name)
        else:
            super().mousePressEvent(event)

    def keyboardSearch(self, _: str | None) -> None:
        """Letters are shortcuts here."""

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not self.entries:
            paint_placeholder(self, "No style matches.")


class _Row(QStyledItemDelegate):
    def __init__(self, styles: StyleList) -> None:
        super().__init__(styles)
        self._styles = styles

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex) -> QSize:
        return QSize(0, _HEIGHT)

    def paint(self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        assert painter
        role, entry, box = QPalette.ColorRole, self._styles.entries[index.row()], QRectF(option.rect)
        ready, elide, flags = self._styles.ready.get(entry.name), Qt.TextElideMode.ElideRight, Qt.AlignmentFlag
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setBrush(colour(role.Highlight))
            painter.drawRoundedRect(box, 4, 4)
        painter.setPen(QColor(ACCENT) if ready else colour(role.PlaceholderText))
        painter.setBrush(QColor(ACCENT) if ready else QColor(Qt.GlobalColor.transparent))
        if ready is False:
            painter.drawText(QRectF(box.left(), box.top(), _INDENT, _HEIGHT), flags.AlignCenter, "!")
        else:
            painter.drawEllipse(QPointF(box.left() + _INDENT / 2, box.center().y()), 3, 3)
        paint_star(painter, QRectF(box.right() - _STAR, box.top(), _STAR, _HEIGHT), option, starred=entry.starred)
        box.adjust(_INDENT, 0, -_STAR, 0)
        painter.setPen(colour(role.Text))
        name = painter.fontMetrics().elidedText(entry.name, elide, round(box.width()))
        painter.drawText(box, flags.AlignVCenter, name)
        if (room := round(box.width()) - painter.fontMetrics().horizontalAdvance(name) - 10) >= _LEAST_FOR_TAGS:
            small = painter.font()
            small.setPixelSize(10)
            painter.setFont(small)
            painter.setPen(colour(role.PlaceholderText))
            tags = [", ".join(entry.header.tags[:count]) for count in range(len(entry.header.tags) + 1)]
            fitting = [text for text in tags if painter.fontMetrics().horizontalAdvance(text) <= room]
            painter.drawText(box, flags.AlignVCenter | flags.AlignRight, fitting[-1])
        painter.restore()
