"""The Kit view: a style's drum pads, and the strokes to put on them."""

from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PyQt6.QtWidgets import QGridLayout

from retimbre.score.general_midi import PADS
from retimbre.styles.examples import EXAMPLE_RATE
from retimbre.styles.pins import PAD_NAMES, PadName
from retimbre_bridge.wording import counted
from retimbre_gui.cures import for_window
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.base import InstrumentView
from retimbre_gui.views.trim_panel import TrimPanel
from retimbre_gui.widgets.basic import GAP, Choice, Line, button, column, label, panel, row, set_tone, tip, toggle
from retimbre_gui.widgets.tiles import PadTile, StrokeTile

if TYPE_CHECKING:
    from retimbre_gui.state.kit import Cut, Kit

_KEYS: dict[str, PadName] = {
    "1": "kick", "2": "snare", "3": "clap", "4": "closed hat", "5": "open hat",
    "6": "low tom", "7": "mid tom", "8": "high tom", "9": "crash", "0": "ride",
}  # fmt: skip
_PAD_COLUMNS = 5
_STROKE_COLUMNS = 6
_STROKE_ROWS = 4
_NO_STROKES = (
    "This style has no drum strokes, so its pads play short notes. Drop a drum loop here to cut a kit from it."
)
_WHERE = "Clips, beatboxing, MIDI, the plug-in and SFZ exports all play these pads."


class KitView(InstrumentView):
    drop_hint = "Drop a drum loop, or a folder of drum hits, to cut a kit from it"
    idle_hint = (
        "Click a pad or a stroke to hear it, or play the pads with 1 to 0. Drag a stroke onto a pad to pin it there."
    )
    beatbox_pressed = pyqtSignal()

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._session = session = app_state.kit
        self.pad: PadName = "kick"
        self._stroke: int | None = None
        self._edited: Kit | None = None
        """The kit as it was before an edit. Once it has been read again, the pad is heard."""
        self.style_, self.status = Choice("The style whose kit this is"), Line()
        self.style_.setMinimumWidth(200)
        new = button("New kit", "Cut a kit from a drum loop, or from drum hits (Ctrl+O)", self.browse, icon_name="plus")
        self.beatbox = button("Beatbox", "Play this kit from a microphone", self.beatbox_pressed.emit)
        self.export = button("Export SFZ", "Save this kit for any sampler", self.export_chosen)
        self.pads, pads = {name: PadTile() for name in _KEYS.values()}, QGridLayout()
        for index, (key, name) in enumerate(_KEYS.items()):
            tile, notes = self.pads[name], PADS[PAD_NAMES.index(name)].keys
            tile.corner = key
            tile.setToolTip(tip(f"MIDI note {', '.join(map(str, notes))}"))
            tile.pressed.connect(partial(self._hit, name))
            tile.dropped.connect(partial(self._put, name))
            pads.addWidget(tile, *divmod(index, _PAD_COLUMNS))
        self.strokes, self._grid, self._count = list[StrokeTile](), QGridLayout(), label(kind="heading")
        for grid in (pads, self._grid):
            grid.setSpacing(6)
        for index in range(_STROKE_COLUMNS):
            self._grid.setColumnStretch(index, 1)
        for index in range(_STROKE_ROWS):
            self._grid.setRowStretch(index, 1)
        self.put = button("", "Pin the chosen stroke to the chosen pad", lambda: self._put(self.pad, self._stroke))
        self.leave_out = toggle("Leave out", "No pad then chooses this stroke by itself", self._leave_out)
        self.trimmer = TrimPanel(app_state)
        top = panel(row(label("Style", "muted"), self.style_, (self.status, 1), new, self.beatbox, self.export))
        strokes = panel(row(self._count, None, self.leave_out, self.put), (self._grid, 1))
        middle = row((panel(label("Pads", "heading"), (pads, 1)), 3), (strokes, 2), gap=GAP)
        self.setLayout(column(top, (middle, 6), (self.trimmer, 5), gap=GAP))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

        self.style_.activated.connect(self._choose_style)
        self.trimmer.trimmed.connect(self._sound_when_read)
        self.trimmer.timeline.setFocusProxy(self)
        session.changed.connect(self._show)
        for signal in (app_state.playing.changed, app_state.controls.changed):
            signal.connect(self._show_top)

    def play(self) -> None:
        self._session.hit(self.pad)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._session.show(is_shown=True)
        self._show()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._session.show(is_shown=False)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.text() in _KEYS:
            if not event.isAutoRepeat():
                self._hit(_KEYS[event.text()])
        else:
            super().keyPressEvent(event)

    def _cut(self, number: int | None) -> "Cut | None":
        kit = self._session.kit
        return kit.strokes[number] if kit and number is not None and number < len(kit.strokes) else None

    def _choose_style(self) -> None:
        self.trimmer.save()
        self.app_state.controls.choose(self.style_.chosen, self.app_state.prefs.other)
        self.setFocus()

    def _hit(self, pad: PadName) -> None:
        self._session.hit(pad)
        self.trimmer.save()
        self.pad = pad
        self._show()

    def _hear(self, number: int) -> None:
        if cut := self._cut(number):
            self._session.hear(cut)
            self._stroke = number
            self._show()

    def _put(self, pad: PadName, number: int | None) -> None:
        if cut := self._cut(number):
            self.trimmer.save()
            self.pad = pad
            self._session.pin(pad, cut.example, cut.start, cut.end)
            self._sound_when_read()
            self._show()

    def _leave_out(self, is_left_out: bool) -> None:
        if cut := self._cut(self._stroke):
            self._session.use(cut, used=not is_left_out)

    def _sound_when_read(self) -> None:
        self._edited = self._session.kit

    def _show_top(self) -> None:
        if not self.isVisible():
            return
        app_state, session, keyboard = self.app_state, self._session, self.app_state.playing.keyboard
        self.style_.offer(app_state.library_model.names, app_state.prefs.style)
        problem = app_state.controls.problem or session.problem or (keyboard and keyboard.output.problem)
        if not session.kit:
            status = "Listening for strokes…"
        elif not (keyboard and keyboard.output.is_open and keyboard.style):
            status = "Opening the audio output…"
        else:
            status = _WHERE if any(cut for cut, _ in session.kit.pads.values()) else _NO_STROKES
        self.status.say(for_window(problem or status))
        set_tone(self.status, "bad" if problem else "muted")

    def _show(self) -> None:
        kit, chosen = self._session.kit, self._cut(self._stroke)
        self._show_top()
        for name, tile in self.pads.items():
            cut, shift = kit.pads[name] if kit else (None, 0)
            peaks, is_pinned = cut.envelope.tolist() if cut else (), bool(cut and not cut.found)
            tile.display(name.capitalize(), _caption(cut, shift), peaks, lit=is_pinned, chosen=name == self.pad)
            tile.setEnabled(kit is not None)
        self._show_strokes(kit.strokes if kit else [])
        self.put.setText(f"Put on {self.pad}")
        self.leave_out.setChecked(bool(chosen and chosen.found and not chosen.found.used))
        for part in (self.put, self.leave_out):
            part.setEnabled(chosen is not None)
        self.trimmer.display(self.pad)
        if self._edited and kit is not self._edited:
            self._edited = None
            self.play()

    def _show_strokes(self, cuts: "list[Cut]") -> None:
        self._count.setText(counted(len(cuts), "stroke").upper())
        for number in range(len(self.strokes), len(cuts)):
            self.strokes.append(tile := StrokeTile(number))
            tile.pressed.connect(partial(self._hear, number))
            self._grid.addWidget(tile, *divmod(number, _STROKE_COLUMNS))
        for number, tile in enumerate(self.strokes):
            tile.setVisible(number < len(cuts))
            if (cut := self._cut(number)) and cut.found and (kit := self._session.kit):
                peaks, is_used = cut.envelope.tolist(), cut.found.used
                tile.display(
                    cut.title, "" if is_used else "Left out", peaks, lit=is_used, chosen=number == self._stroke
                )
                tile.setToolTip(tip(f"{kit.examples[cut.example].name}, at {cut.start / EXAMPLE_RATE:.2f} s"))


def _caption(cut: "Cut | None", shift: float) -> str:
    if not cut:
        return "Auto · a short note"
    if not cut.found:
        return f"Pinned · {(cut.end - cut.start) / EXAMPLE_RATE:.2f} s"
    return f"Auto · {cut.title}, {shift:+.0f} st" if shift else f"Auto · {cut.title}"
