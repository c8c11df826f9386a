"""The piano roll's tools and commands: the bar above it, its menu and its keys."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QWidget

from retimbre.audio.encode import slug
from retimbre.score.note_list import NoteList
from retimbre.score.scales import scale_of
from retimbre.settings import SCALES
from retimbre_gui.cures import for_window
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.note_editor import DIVISIONS
from retimbre_gui.state.takes import Take
from retimbre_gui.widgets.basic import Choice, button, row
from retimbre_gui.widgets.drag_button import DragButton
from retimbre_gui.widgets.files import ask_to_save
from retimbre_gui.widgets.piano_roll import PianoRoll, Tool

_TOOLS: dict[Tool, str] = {
    "select": "Select, move and resize. A double-click draws or deletes a note (1)",
    "draw": "Draw notes (2)",
    "split": "Split a note where you click (3)",
}
_CHROMATIC = "Chromatic"
_SCALE_NAMES = [_CHROMATIC, *(name for name in SCALES if name.endswith(("major", "minor")))]
_TONIC_WEIGHT = 0.2  # of the tonic chord's share, which tells a major key from its relative minor
_LEVEL_STEP_DB = 1.5
_Command = tuple[str, str, Callable[[], object]]


@cache
def degrees_of(name: str) -> list[int]:
    """The pitch classes of one of `SCALES`, or all of them."""
    scale = None if name == _CHROMATIC else scale_of(name)
    return [key for key in range(12) if not scale or scale.snapped(key) == key]


def likeliest_scale(notes: NoteList) -> str:
    """The one that holds the most of their length."""

    def fit(name: str) -> float:
        chord = [key % 12 for key in scale.chord_near(60)] if (scale := scale_of(name)) else []
        return float(lengths[degrees_of(name)].sum() + _TONIC_WEIGHT * lengths[chord].sum())

    lengths = np.bincount(notes.semitones % 12, notes.rows["length"] * notes.pitched, 12)
    return max(_SCALE_NAMES[1:], key=fit) if lengths.any() else _CHROMATIC


class RollBar(QWidget):
    def __init__(self, app_state: AppState, roll: PianoRoll) -> None:
        super().__init__()
        self._app_state, self._roll = app_state, roll
        self._session, self._editor = app_state.session, app_state.editor
        editor = self._editor
        self._scales: dict[Path, str] = {}
        """Each clip's, by its folder: the likeliest at first, and then the one that was chosen."""
        self.tools = {tool: button("", hint, partial(self._use, tool), "tool", tool) for tool, hint in _TOOLS.items()}
        for tool in self.tools.values():
            tool.setCheckable(True)
        self.join = button("Join", "Make one note of those that are selected (Ctrl+J)", editor.join, "tool")
        self.quantize = button(
            "Quantize", "Move the selection, or all notes, onto the grid (Q)", editor.quantize, "tool"
        )
        self.division, self.scale = Choice("The grid. T is triplets"), Choice("Notes outside this scale are pink")
        self.snap = button("To scale", "Tune the selection, or all notes, to this scale (S)", self._snap, "tool")
        self.more = button("", "All commands, and their keys", None, "tool", "menu")
        self.more.setMenu(roll.menu)
        hint = "Drag the region's notes into your DAW, at the clip's tempo. Or click to save them"
        self.midi = DragButton("MIDI", hint, partial(editor.export, None))
        hint = "Drag this take into your DAW. Or click for the list of takes"
        self.take = DragButton("", hint, lambda then: then(take.path) if (take := self._take) else None)
        self.division.setFixedWidth(72)
        self.scale.setFixedWidth(96)
        pairs = (row(self.quantize, self.division, gap=2), row(self.snap, self.scale, gap=2))
        self.setLayout(
            row(row(*self.tools.values(), self.join, gap=2), *pairs, self.more, None, self.take, self.midi, gap=6)
        )

        self._for_selection: list[QAction] = []
        self.revert = self._add_commands()
        self.division.activated.connect(lambda: editor.set_division(str(self.division.chosen)))
        self.scale.activated.connect(self._choose_scale)
        self.midi.clicked.connect(self._save_midi)
        self.take.clicked.connect(lambda: self._session.edit_notes(False))
        for signal in (editor.changed, self._session.changed):
            signal.connect(self._show)
        self._use("select")

    @property
    def _take(self) -> Take | None:
        """The chosen one, or else the latest."""
        return self._session.take or next(reversed(self._app_state.keeper.takes), None)

    def _add_commands(self) -> QAction:
        """Return the one that reverts. Arrows and Esc act while the roll has the focus, and the rest while it shows."""
        editor, roll = self._editor, self._roll
        selected: list[list[_Command]] = [
            [("Delete", "Del; Backspace", editor.delete), ("Cut", "Ctrl+X", editor.cut)],
            [("Copy", "Ctrl+C", editor.copy), ("Duplicate", "Ctrl+D", editor.duplicate)],
            [("Loop the selection", "Ctrl+L", editor.loop)],
        ]
        moves: list[_Command] = [
            ("Up a semitone", "Up", partial(editor.nudge, semitones=1)),
            ("Down a semitone", "Down", partial(editor.nudge, semitones=-1)),
            ("Up an octave", "Shift+Up", partial(editor.nudge, semitones=12)),
            ("Down an octave", "Shift+Down", partial(editor.nudge, semitones=-12)),
            ("Earlier", "Left", partial(editor.nudge, -1)),
            ("Later", "Right", partial(editor.nudge, 1)),
            ("Shorter", "Shift+Left", partial(editor.stretch, -1)),
            ("Longer", "Shift+Right", partial(editor.stretch, 1)),
            ("Louder", "Alt+Up", partial(editor.amplify, _LEVEL_STEP_DB)),
            ("Softer", "Alt+Down", partial(editor.amplify, -_LEVEL_STEP_DB)),
        ]
        groups: list[list[_Command]] = [
            [("Split", "Ctrl+E", self._split), ("Join", "Ctrl+J", editor.join)],
            [("Quantize", "Q", editor.quantize), ("Snap to the scale", "S", self._snap)],
            [("Paste", "Ctrl+V", lambda: editor.paste(self._time())), ("Select all", "Ctrl+A", editor.select_all)],
            [("Zoom in", "+; =", partial(roll.zoom, 2)), ("Zoom out", "-", partial(roll.zoom, -2))],
            [("Zoom to fit", "Z", roll.fit)],
        ]
        menu = roll.menu
        menu.addActions([self._action(*one) for one in (*groups[0], *groups[1])])
        menu.addSeparator()
        self._for_selection += [self._action(*one) for group in selected for one in group]
        menu.addActions([*self._for_selection, *(self._action(*one) for one in groups[2])])
        nudges = [self._action(*one, needs_focus=True) for one in moves]
        self._for_selection += nudges
        if submenu := menu.addMenu("Nudge"):
            submenu.addActions(nudges)
        menu.addSeparator()
        menu.addActions([self._action(*one) for one in (*groups[3], *groups[4])])
        menu.addSeparator()
        menu.addAction(self._action("Save as MIDI…", "", self._save_midi))
        menu.addAction(revert := self._action("Revert to the clip's own notes", "", editor.revert))
        self._action("Select nothing", "Esc", partial(editor.select, []), needs_focus=True)
        for number, tool in enumerate(_TOOLS, 1):
            self._action(tool, str(number), partial(self._use, tool))
        return revert

    def _action(self, text: str, keys: str, command: Callable[[], object], *, needs_focus: bool = False) -> QAction:
        action = QAction(text, self)
        action.setShortcuts(QKeySequence.listFromString(keys))
        action.setShortcutVisibleInContextMenu(True)
        if needs_focus:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.triggered.connect(lambda: command() if self._roll.isVisible() else None)
        self._roll.addAction(action)
        return action

    def _use(self, tool: Tool) -> None:
        self._roll.tool = tool
        for name, own in self.tools.items():
            own.setChecked(name == tool)

    def _time(self) -> float:
        """Where a command acts: under the pointer, or else at the playhead."""
        roll = self._roll
        return roll.axes.time_at(roll.pointer.x()) if roll.pointer else roll.timeline.playhead

    def _split(self) -> None:
        under = self._roll.sound_at(self._roll.pointer)[0] if self._roll.pointer else None
        self._editor.split(self._time(), None if under is None or under in self._editor.selection else [under])

    def _snap(self) -> None:
        self._editor.snap_to(list(self._roll.scale))

    def _choose_scale(self) -> None:
        """While the Scale dial is on, it snaps all that is played, so the two are one."""
        self._scales[self._session.folder] = chosen = str(self.scale.chosen)
        if scale_of(str(self._app_state.controls.values["scale"])):
            self._app_state.controls.set("scale", chosen)
        self._show()

    def _save_midi(self) -> None:
        name = slug(self._session.ab_loop.sound.name) if self._session.ab_loop else "notes"
        if file := ask_to_save(self, f"{name}-notes.mid", "MIDI files (*.mid)"):
            self._editor.export(file, lambda path: self._app_state.notices.say(f"Saved {path}."))

    def _show(self) -> None:
        session, editor, roll, notes = self._session, self._editor, self._roll, self._editor.notes
        if not session.editing:
            return
        if notes is not None and session.folder not in self._scales:
            self._scales[session.folder] = likeliest_scale(notes)
        dial, problem = str(self._app_state.controls.values["scale"]), session.hearing_problem
        scale = dial if scale_of(dial) else self._scales.get(session.folder, _CHROMATIC)
        self.scale.offer(_SCALE_NAMES, scale)
        self.division.offer(list(DIVISIONS), editor.division)
        self.division.setEnabled(session.grid is not None)
        self.setEnabled(notes is not None)
        self.join.setEnabled(len(editor.selection) > 1)
        self.take.setVisible((take := self._take) is not None)
        self.take.setText(f"Take {take.number}" if take else "")
        self.revert.setEnabled(session.edited is not None)
        for action in self._for_selection:
            action.setEnabled(bool(len(editor.selection)))
        roll.scale, roll.step = degrees_of(scale), editor.step
        if notes is None:
            roll.hint = for_window(str(problem)) if problem else "Listening for the notes…"
        else:
            roll.hint = "" if len(notes) else "There are no notes. Double-click to draw one."
        roll.update()
