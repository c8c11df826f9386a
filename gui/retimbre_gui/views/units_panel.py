"""The units of the Library's chosen style: hear each, correct its root, or switch it off. Strokes have the Kit view."""

from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtCore import QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QIcon, QPainter, QPixmap, QShowEvent
from PyQt6.QtWidgets import QWidget

from retimbre.styles.library import Entry
from retimbre_bridge.wording import counted
from retimbre_gui.formatting import blend_name
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import Choice, Switch, button, column, framed, label, row, tip, toggle
from retimbre_gui.widgets.icons import GREY
from retimbre_gui.widgets.table import Table
from retimbre_gui.widgets.theme import ACCENT
from retimbre_gui.widgets.tiles import draw_envelope

if TYPE_CHECKING:
    from retimbre_gui.state.units import UnitRow

_WAVEFORM = QSize(48, 18)
_WHOLE = "whole"


def _waveform(unit: "UnitRow | str") -> QIcon:
    pixmap = QPixmap(_WAVEFORM * 2)
    pixmap.fill(Qt.GlobalColor.transparent)
    if not isinstance(unit, str):
        with QPainter(pixmap) as painter:
            ink = QColor(ACCENT if unit.found.used else GREY)
            draw_envelope(painter, unit.envelope.tolist(), QRectF(pixmap.rect()), ink)
    return QIcon(pixmap)


def _cells(unit: "UnitRow | str") -> list[str]:
    if isinstance(unit, str):
        return ["", "Whole recording", ""]
    return [unit.root or "", unit.about, f"{unit.part.seconds:.2f} s"]


class UnitsPanel(QWidget):
    """The table of units.

    A style is analysed only while this is on the screen. `changed` is for another `current`, or way to hear it.
    """

    changed = pyqtSignal()
    kit_pressed = pyqtSignal()

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, self._worker = app_state, app_state.worker()
        self._entry: Entry | None = None
        self._asked: Entry | None = None
        self._roots: dict[str, int] = {}
        self.units: list[UnitRow] = []
        self.current: UnitRow | None = None
        self.table: Table[UnitRow | str] = Table(
            {"Root": 104, "Unit": 160, "Length": 0},
            "",
            key=lambda unit: unit if isinstance(unit, str) else unit.identity,
        )
        self.table.setAccessibleName("Units")
        self.table.setIconSize(_WAVEFORM)
        self.use, self.root = Switch(), Choice("The note that this really is. Middle C is C4")
        self.use.setAccessibleName("Use this unit")
        self.root.setAccessibleName("Root")
        self.root.setMinimumContentsLength(3)
        hint = "Hear the unit and then a plain tone on its root. If the root is right, they have one pitch"
        self.check = toggle("Check root", hint, lambda _: self.changed.emit())
        self._tuning = framed(row(label("Root", "muted"), self.root, self.check))
        self._controls = framed(row(label("Use", "muted"), self.use, None, self._tuning))
        self._strokes = 0
        self.kit = button("", "Hear its drum pads, and choose their strokes", self.kit_pressed.emit)
        self.setLayout(column(self.kit, (self.table, 1), self._controls))
        self.table.chosen.connect(self._choose)
        self.use.clicked.connect(self._correct)
        self.root.activated.connect(partial(self._correct, used=True))
        self._show()

    def display(self, entry: Entry | None) -> None:
        """While the same style is analysed again after an edit, its units stay."""
        if not (entry and self._entry and entry.name == self._entry.name and entry.header.clips):
            self.units, self.current, self._strokes = [], None, 0
        self._entry, header = entry, entry.header if entry else None
        if not header or header.clips:
            self.table.say("Listening…" if header else "")
        elif header.parts:
            parts = blend_name([(part.style.name, part.weight) for part in header.parts])
            self.table.say(f"{parts}\nA saved blend keeps its styles as they were.")
        else:
            self.table.say("Without its recording, a style has no units.")
        self._show()
        self._analyse()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._analyse()

    def _analyse(self) -> None:
        def work(entry: Entry) -> tuple["list[UnitRow]", dict[str, int]]:
            from retimbre_gui.state.units import ROOTS, rows_of

            return rows_of(entry.path) if entry is self._asked else [], ROOTS

        def done(entry: Entry, outcome: tuple["list[UnitRow]", dict[str, int]]) -> None:
            if entry is self._asked is self._entry:
                rows, self._roots = outcome
                self.units = [unit for unit in rows if unit.found.kind != "stroke"]
                self._strokes = len(rows) - len(self.units)
                self.table.say(
                    "It has no notes to correct." if rows else "It is a steady noise, with nothing to correct."
                )
                identity = self.current and self.current.identity
                self._choose(next((unit for unit in self.units if unit.identity == identity), None))

        def failed(entry: Entry, _: BaseException) -> None:
            if entry is self._entry:  # the view says why, as it loads the example
                self.table.say("It could not be read.")

        if self._asked is not self._entry:
            self._asked = entry = self._entry if self.isVisible() else None
            if entry and entry.header.clips:
                self._worker.run(partial(work, entry), partial(done, entry), partial(failed, entry))

    def _choose(self, unit: "UnitRow | str | None") -> None:
        before, self.current = self.current, None if isinstance(unit, str) else unit
        self._show()
        if self.current is not before:
            self.changed.emit()

    def _show(self) -> None:
        unit = self.current
        rows: list[UnitRow | str] = [_WHOLE, *self.units] if self.units else []
        self.table.display(
            rows, _cells, unit or _WHOLE, lambda one: "" if isinstance(one, str) else one.source, _waveform
        )
        notes = [one for one in self.units if one.root and one.found.used]
        self.use.setChecked(bool(unit and unit.found.used))
        self.use.setEnabled(notes != [unit])
        self.use.setToolTip(tip("A style needs one note" if notes == [unit] else "Whether the sampler plays this unit"))
        self.root.offer(list(self._roots), unit.root if unit else None)
        self._controls.setVisible(unit is not None)
        self._tuning.setVisible(bool(unit and unit.root))
        self.table.setHeaderHidden(not self.units)
        self.kit.setText(f"Open its kit of {counted(self._strokes, 'stroke')}")
        self.kit.setVisible(bool(self._strokes))

    def _correct(self, *_: object, used: bool = False) -> None:
        if self._entry and self.current:
            found = self.current.found
            correction = found.changed(used=used or self.use.isChecked(), root=self._roots.get(self.root.currentText()))
            self._app_state.library_model.correct(self._entry.name, found.example, correction)
