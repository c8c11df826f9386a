"""A list with columns, updated in place so that a refresh disturbs neither a click nor the scroll position."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QIcon, QPaintEvent
from PyQt6.QtWidgets import QTreeWidget, QTreeWidgetItem

from retimbre_gui.widgets.basic import paint_placeholder, tip

T = TypeVar("T")


class Table(QTreeWidget, Generic[T]):
    """Rows of any type, as cells of text.

    `columns` gives widths, and the last one takes what is left. `chosen` is signalled only by the user.
    """

    chosen = pyqtSignal(object)

    def __init__(self, columns: Mapping[str, int], empty: str, key: Callable[[T], object]) -> None:
        super().__init__()
        self._empty, self._key = empty, key
        self.rows: list[T] = []
        self._cells: list[list[str]] = []
        self.setHeaderLabels(columns)
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(70)
        for index, width in enumerate(columns.values()):
            self.setColumnWidth(index, width)
        self.currentItemChanged.connect(lambda: self.chosen.emit(self.current))

    @property
    def current(self) -> T | None:
        index = self.currentIndex()
        return self.rows[index.row()] if index.isValid() else None

    def display(
        self,
        rows: Sequence[T],
        cells: Callable[[T], list[str]],
        chosen: T | None,
        hint: Callable[[T], str] | None = None,
        icon_of: Callable[[T], QIcon] | None = None,
    ) -> None:
        before, self.rows, self._cells = self._cells, list(rows), [cells(each) for each in rows]
        self.blockSignals(True)
        for _ in range(len(before) - len(rows)):
            self.takeTopLevelItem(len(rows))
        self.addTopLevelItems([QTreeWidgetItem() for _ in range(len(rows) - len(before))])
        for index, texts in enumerate(self._cells):
            if (icon_of or before[index : index + 1] != [texts]) and (item := self.topLevelItem(index)) is not None:
                whole = hint(rows[index]) if hint else ""
                for column, text in enumerate(texts):
                    item.setText(column, text)
                    item.setToolTip(column, tip(whole or text))
                if icon_of:
                    item.setIcon(0, icon_of(rows[index]))
        wanted = None if chosen is None else self._key(chosen)
        index = next((at for at, each in enumerate(rows) if self._key(each) == wanted), -1)
        if index != self.currentIndex().row():
            self.setCurrentItem(self.topLevelItem(index))
        self.blockSignals(False)

    def say(self, empty: str) -> None:
        """Change what stands in for the rows when there are none."""
        self._empty = empty
        if viewport := self.viewport():
            viewport.update()

    def keyboardSearch(self, _: str | None) -> None:
        """Letters are shortcuts here."""

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if not self.rows:
            paint_placeholder(self, self._empty)
