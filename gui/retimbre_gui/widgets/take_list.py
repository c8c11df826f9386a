"""The list of takes, in which one is starred and named, and from which it is dragged out as a file."""

from collections.abc import Sequence

from PyQt6.QtCore import QAbstractItemModel, QModelIndex, Qt, pyqtSignal
from PyQt6.QtGui import QMouseEvent
from PyQt6.QtWidgets import QLineEdit, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from retimbre.styles.format import MAX_NAME
from retimbre_gui.formatting import span_name
from retimbre_gui.state.takes import Take
from retimbre_gui.widgets.drag_button import drag_out
from retimbre_gui.widgets.table import Table

_COLUMNS = {"★": 30, "Take": 48, "Name": 200, "Settings": 0}
STAR = 0  # a column, as is the next
NAME = 2


class TakeList(Table[Take]):
    starred = pyqtSignal(Take)
    renamed = pyqtSignal(Take, str)

    def __init__(self) -> None:
        super().__init__(_COLUMNS, "Press Keep, and the sound is here to drag into your DAW.", key=lambda t: t.path)
        self.setDragEnabled(True)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setItemDelegateForColumn(NAME, _Naming(self))
        self.doubleClicked.connect(self.rename)

    def list_takes(self, takes: Sequence[Take], chosen: Take | None, seconds: float) -> None:
        def cells(take: Take) -> list[str]:
            region = take.region(seconds)
            about = [
                take.style if take.mark.name else "",
                span_name(region) if region else "",
                take.describe(brief=True),
            ]
            return ["★" if take.mark.starred else "☆", str(take.number), take.name, " · ".join(filter(None, about))]

        self.display(takes[::-1], cells, chosen, lambda take: f"{take.path.name}: {take.describe(brief=False)}")

    def rename(self) -> None:
        """Start typing the chosen take's name."""
        if item := self.currentItem():
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            self.editItem(item, NAME)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if not event or not self._star(event):
            super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        if not event or not self._star(event):
            super().mouseDoubleClickEvent(event)

    def startDrag(self, _: Qt.DropAction) -> None:
        if take := self.current:
            drag_out(self, take.path)

    def _star(self, event: QMouseEvent) -> bool:
        if hit := (index := self.indexAt(event.pos())).column() == STAR:
            self.starred.emit(self.rows[index.row()])
        return hit


class _Naming(QStyledItemDelegate):
    """The field in which a take is named.

    The name goes to the take that the typing began on, even if a new one has pushed that down the list.
    """

    def __init__(self, takes: TakeList) -> None:
        super().__init__(takes)
        self._takes = takes

    def createEditor(self, parent: QWidget | None, option: QStyleOptionViewItem, index: QModelIndex) -> QWidget:
        self._take = self._takes.rows[index.row()]
        field = QLineEdit(self._take.name, parent)
        field.setObjectName("cell")
        field.setMaxLength(MAX_NAME)
        field.selectAll()
        return field

    def updateEditorGeometry(self, editor: QWidget | None, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        if editor:
            editor.setGeometry(option.rect)

    def setEditorData(self, editor: QWidget | None, index: QModelIndex) -> None:
        """A refresh of the list must not wipe what is being typed."""

    def setModelData(self, editor: QWidget | None, model: QAbstractItemModel | None, index: QModelIndex) -> None:
        if isinstance(editor, QLineEdit) and editor.text() != self._take.name:
            self._takes.renamed.emit(self._take, editor.text())
