"""The work in the Kit view: the chosen style's pads, heard and edited."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.score.general_midi import DRUM_CHANNEL, DRUM_LEVELS, PADS, amplitude_of
from retimbre.styles.cache import Cache
from retimbre.styles.library import Entry
from retimbre.styles.pins import LONGEST_PIN, PAD_NAMES, PadName, Pin
from retimbre_gui.state.controls import Controls
from retimbre_gui.state.history import History
from retimbre_gui.state.library_model import LibraryModel
from retimbre_gui.state.play_session import PlaySession
from retimbre_gui.state.worker import Worker

if TYPE_CHECKING:
    from retimbre_gui.state.kit import Cut, Kit

_VELOCITY = 100
_GAIN = amplitude_of(_VELOCITY) * amplitude_of(100)  # with a MIDI channel's volume, until that is set


@dataclass
class _Style:
    """A name that follows renames, for the steps of the history."""

    name: str


class KitSession(QObject):
    """The kit that is being edited.

    It follows the Try view's style while it `is_shown`. Each edit is saved in the preset, and can be undone.
    """

    changed = pyqtSignal()

    def __init__(
        self, controls: Controls, library_model: LibraryModel, playing: PlaySession, history: History, worker: Worker
    ) -> None:
        super().__init__()
        self._controls, self._library_model, self._playing = controls, library_model, playing
        self._history, self._worker, self._cache = history, worker, Cache()
        self._is_shown = False
        self._styles: list[_Style] = []
        self.entry: Entry | None = None
        self.kit: Kit | None = None
        """While the same style is read again after an edit, the one from before stays."""
        self.problem = ""
        controls.changed.connect(self._follow)
        library_model.renamed.connect(self._follow_rename)

    def show(self, *, is_shown: bool) -> None:
        self._is_shown = is_shown
        self._playing.hold(self, holds=is_shown, with_dials=False)
        self._follow()

    def hit(self, pad: PadName) -> None:
        """While the synth is still loading an edit, a pinned one is previewed."""
        cut, (keys, drum, _) = self.kit.pads[pad][0] if self.kit else None, PADS[PAD_NAMES.index(pad)]
        if cut and not cut.found and not self._playing.is_up_to_date:
            self.hear(cut, DRUM_LEVELS[drum])
        else:
            for velocity in (_VELOCITY, 0):
                self._playing.send("note_on", channel=DRUM_CHANNEL, note=keys[0], velocity=velocity)

    def hear(self, cut: "Cut", gain: float = 1) -> None:
        if self.kit:
            self._playing.preview(cut.preview(gain * _GAIN, self.kit.width))

    def pin(self, pad: PadName, example: int, start: int, end: int, *, trims: bool = False) -> None:
        """Frames of the example of that index. Trims that follow each other closely are one step of the history."""
        pin = Pin(pad=pad, start=start, end=min(end, start + LONGEST_PIN))
        self._edit(f"{'Trim' if trims else 'Pin'} the {pad}", pad, (example, pin), ("trim", pad) if trims else None)

    def unpin(self, pad: PadName) -> None:
        self._edit(f"Unpin the {pad}", pad, None)

    def use(self, cut: "Cut", *, used: bool) -> None:
        """Whether the pads that are not pinned may choose this stroke."""
        if self.entry and (found := cut.found):
            style = self._style(self.entry.name)

            def correct(used: bool) -> None:
                self._library_model.correct(style.name, found.example, found.changed(used=used, root=None))

            label = f"{'Use' if used else 'Leave out'} a stroke"
            self._history.do(label, partial(correct, not used), partial(correct, used))

    def _edit(self, label: str, pad: PadName, pinned: tuple[int, Pin] | None, gesture: object = None) -> None:
        def put(value: tuple[int, Pin] | None) -> None:
            self._library_model.pin(style.name, pad, value)

        def record(before: tuple[int, Pin] | None) -> None:
            if before != pinned:
                self._history.record(label, partial(put, before), partial(put, pinned), gesture)

        if self.entry:
            style = self._style(self.entry.name)
            self._library_model.pin(style.name, pad, pinned, record)

    def _style(self, name: str) -> _Style:
        if _Style(name) not in self._styles:
            self._styles.append(_Style(name))
        return self._styles[self._styles.index(_Style(name))]

    def _follow_rename(self, old: str, new: str) -> None:
        for style in self._styles:
            style.name = new if style.name == old else style.name

    def _follow(self) -> None:
        def read(entry: Entry) -> "Kit | None":
            from retimbre_gui.state.kit import kit_in

            return kit_in(entry.path, self._cache) if entry is self.entry else None

        def show(entry: Entry, kit: "Kit | None", problem: str = "") -> None:
            if entry is self.entry:
                self.kit, self.problem = kit, problem
                self.changed.emit()

        before, entry = self.entry, next((one for one, _ in self._controls.styles), None)
        if not self._is_shown or (before and entry and before.header is entry.header):
            return
        if not (before and entry and before.name == entry.name and entry.header.clips):
            self.kit = None
        self.entry, self.problem = entry, ""
        if entry and entry.header.clips:
            self._worker.run(partial(read, entry), partial(show, entry), lambda error: show(entry, None, str(error)))
        elif entry:
            lack = "A saved blend plays its styles' own pads" if entry.header.parts else "This style has no recording"
            self.problem = f"{lack}, so it has no kit to edit."
        self.changed.emit()
