"""The Help view: first steps, the dials, what to do when it sounds wrong, and the keys."""

from collections.abc import Iterable

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QGridLayout, QWidget

from retimbre import __version__
from retimbre.front_row import FRONT_ROW
from retimbre.settings import SETTINGS
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.base import View
from retimbre_gui.widgets.basic import GAP, column, label, panel, row, scrolled

_STEPS = {
    "Open a clip": "Drop audio or a MIDI file on the Try view, or press Record. One part alone works best.",
    "Listen": "Press Space, and step through the styles with the up and down keys. B switches back to the original.",
    "Shape it": "Move a dial, or blend in a second style. You hear the change a moment later, and Mix at once.",
    "Keep it": "Keep makes a take, which you drag into your DAW. Save as style keeps the blend and the dials.",
    "Use your own sound": "Drop a recording on the list of styles. A few clear notes, with little reverb, are enough.",
    "Make a kit": "Drop a drum loop on the Kit view, and play its pads from keys, MIDI or your mouth.",
    "Go further": "Training learns a style in depth. Play puts it under your keys. Engine connects Live or Reaper.",
}
_REMEDIES = {
    "Wrong notes": "Press Edit notes, and mend them. Under Advanced, set Polyphony to 1 for the lead alone.",
    "Out of tune": "Under Advanced, set Scale to the key of the song.",
    "Too dry": "Under Advanced, turn Room and Width up. Tail lets the last notes ring.",
    "Wrong octave": "A melody moves to where the example was recorded. Under Advanced, set Register to clip.",
    "The words are lost": "Turn Words up. With a singer as the style, that gives their voice.",
    "The drums are lost": "Under Advanced, set Drums to keep. Keep below does the same for the bass.",
    "The loop has a seam": "Type the tempo, drag across whole bars, and switch Loop on under Advanced.",
    "No sound": "Choose another output in the Engine view. Your DAW may be holding this one.",
}


def _points(heading: str, points: Iterable[tuple[str, str]]) -> list[QWidget]:
    parts: list[QWidget] = [label(heading, "heading")]
    for name, text in points:
        parts.append(point := QWidget())
        point.setLayout(column(label(name, "strong"), label(text, "muted", wrap=True), gap=1))
    return parts


class HelpView(View):
    idle_hint = f"Retimbre {__version__}. Rest the pointer on any control to see what it does."

    def __init__(self, app_state: AppState, keys: Iterable[tuple[str, str]]) -> None:
        """`keys` has each command's name and its keys."""
        super().__init__(app_state)
        dials = ((title, SETTINGS[name].help) for name, title in FRONT_ROW.items())
        table = QGridLayout()
        for line, (command, pressed) in enumerate(keys):
            table.addWidget(label(command, "muted"), line, 0)
            table.addWidget(label(pressed), line, 1, Qt.AlignmentFlag.AlignRight)
        columns = (
            _points("First steps", _STEPS.items()),
            _points("The dials", dials),
            _points("If it sounds wrong", _REMEDIES.items()),
            [label("Keys", "heading"), table],
        )
        self.setLayout(row(*((panel(scrolled(*parts, None)), 1) for parts in columns), gap=GAP))
