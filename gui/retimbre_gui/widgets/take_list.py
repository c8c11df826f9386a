"""The list of takes, from which one is dragged out as a file."""

from collections.abc import Sequence

from PyQt6.QtCore import QMimeData, Qt, QUrl
from PyQt6.QtGui import QDrag

from retimbre_gui.formatting import span_name
from retimbre_gui.state.takes import Take
from retimbre_gui.widgets.table import Table


class TakeList(Table[Take]):
    def __init__(self) -> None:
        columns = {"Take": 56, "Style": 230, "Region": 150, "Settings": 0}
        super().__init__(columns, "Each render is kept here as a take. Drag one into your DAW.", key=lambda t: t.path)
        self.setDragEnabled(True)

    def list_takes(self, takes: Sequence[Take], chosen: Take | None, seconds: float) -> None:
        def cells(take: Take) -> list[str]:
            return [str(take.number), take.name, span_name(take.region(seconds)), take.describe(brief=True)]

        self.display(takes[::-1], cells, chosen, lambda take: f"{take.path.name}: {take.describe(brief=False)}")

    def startDrag(self, _: Qt.DropAction) -> None:
        if take := self.current:
            data, drag = QMimeData(), QDrag(self)
            data.setUrls([QUrl.fromLocalFile(str(take.path))])
            drag.setMimeData(data)
            drag.exec(Qt.DropAction.CopyAction)  # never a move: another project may point at the file
