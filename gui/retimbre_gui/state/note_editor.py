"""The piano roll's selection and its commands, each of which is a step of the history."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.encode import slug
from retimbre.audio.metadata import Tempo
from retimbre.score.note_file import read_notes
from retimbre.score.note_list import SHORTEST_S, NoteList
from retimbre_gui.state.history import History
from retimbre_gui.state.note_export import write_midi
from retimbre_gui.state.note_store import NoteStore, notes_file
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.takes import Take
from retimbre_gui.state.try_session import TrySession
from retimbre_gui.state.worker import Worker

Indices = NDArray[np.intp]
NONE: Indices = np.zeros(0, np.intp)
DIVISIONS = {"1/4": 1, "1/8": 1 / 2, "1/8 T": 1 / 3, "1/16": 1 / 4, "1/16 T": 1 / 6, "1/32": 1 / 8}
"""The grids, in quarter notes."""
_FREE_STEP_S = 0.01  # of a nudge, with no tempo
_MOST_AT_ONCE = 100  # notes that are split or joined, each of which takes up to a millisecond
_LEAST_LOOP_S = 0.25
_LEGATO_S = 0.1  # Notes that overlap by less are still a line.


class NoteEditor(QObject):
    """The notes in the piano roll.

    `selection` indexes `notes`. Quantizing and snapping act on all notes while none is selected.
    """

    changed = pyqtSignal()
    edited = pyqtSignal()
    """An edit was made, undone or redone."""
    tempo_needed = pyqtSignal()

    def __init__(
        self, session: TrySession, store: NoteStore, history: History, notices: Notices, worker: Worker
    ) -> None:
        super().__init__()
        self._session, self._store, self._history = session, store, history
        self._notices, self._worker = notices, worker
        self.notes: NoteList | None = None
        self.selection = NONE
        self.division = "1/16"
        self._copied: NoteList | None = None
        session.changed.connect(self._follow)
        session.recalled.connect(self._recall)

    @property
    def step(self) -> float | None:
        """The grid's, in seconds. There is none without a tempo."""
        return 60 / grid.bpm * DIVISIONS[self.division] if (grid := self._session.grid) else None

    def set_division(self, division: str) -> None:
        self.division = division
        self.changed.emit()

    def select(self, indices: ArrayLike) -> None:
        self.selection = np.unique(np.asarray(indices, np.intp))
        self.changed.emit()

    def select_all(self) -> None:
        self.select(np.arange(len(self.notes or ())))

    def apply(self, label: str, notes: NoteList | None, selection: ArrayLike = NONE, gesture: Hashable = None) -> None:
        """None goes back to the notes that were heard. An edit that changes nothing is no step."""
        session, old = self._session, self.notes
        if notes is not None and old is not None and _same(notes, old):
            self.select(selection)
        elif notes is not None or session.edited is not None:
            restore = partial(self._restore, session.path, session.folder)
            undo = partial(restore, session.edited, self.selection, old)
            self._history.do(label, undo, partial(restore, notes, np.asarray(selection, np.intp), notes), gesture)

    def nudge(self, steps: int = 0, semitones: int = 0) -> None:
        """Up and down, a hit goes to the next drum."""
        seconds = steps * (self.step or _FREE_STEP_S)
        self._edit("Move notes", lambda notes, at: shifted(notes, at, seconds, semitones))

    def stretch(self, steps: int) -> None:
        seconds = steps * (self.step or _FREE_STEP_S)
        self._edit("Resize notes", lambda notes, at: notes.resized(at, end=seconds))

    def amplify(self, decibels: float) -> None:
        self._edit("Change the notes' level", lambda notes, at: notes.louder(at, decibels))

    def delete(self) -> None:
        if self.notes is not None:
            self.apply("Delete notes", self.notes.without(self.selection))

    def split(self, time: float, indices: ArrayLike | None = None) -> None:
        """The second halves are then selected."""
        if (notes := self.notes) is not None:
            at = np.asarray(self._targets(notes) if indices is None else indices, np.intp)
            at = at[(notes.rows["start"][at] < time) & (time < notes.ends[at])][:_MOST_AT_ONCE]
            if len(split := notes.split(at, time)) == len(notes):
                self._notices.say("There is no note to split there. Point at one, or put the playhead in it.")
            else:
                self.apply("Split notes", split, np.arange(len(notes), len(split)))

    def join(self) -> None:
        """A line becomes one note. Of chords, the notes on each key do."""
        if (notes := self.notes) is None:
            return
        at = self.selection[notes.pitched[self.selection]]
        at = at[notes.rows["start"][at].argsort()]
        starts, keys = notes.rows["start"][at], notes.semitones[at]
        leeway = np.minimum(notes.rows["length"][at] / 2, _LEGATO_S)
        is_line = ((notes.ends[at] - leeway)[:-1] <= starts[1:]).all()
        groups = [at] if is_line else [at[keys == key] for key in np.unique(keys)]
        if not 2 <= len(at) <= _MOST_AT_ONCE or len(groups) == len(at):
            self._notices.say(f"To join notes, select 2 to {_MOST_AT_ONCE} that follow each other.")
            return
        joined = notes.without(at)
        for group in groups:
            joined = joined.plus(notes.only(group).joined(slice(None)))
        self.apply("Join notes", joined, np.arange(len(joined) - len(groups), len(joined)))

    def quantize(self) -> None:
        if not (step := self.step):
            self._notices.say("Type the clip's tempo, and there is a grid to quantize to.")
            self.tempo_needed.emit()
        elif self.notes is not None:
            self.apply("Quantize", self.notes.quantized(self._targets(self.notes), step), self.selection)

    def snap_to(self, pitch_classes: list[int]) -> None:
        if self.notes is not None:
            self.apply(
                "Snap to the scale", self.notes.snapped(self._targets(self.notes), pitch_classes), self.selection
            )

    def copy(self) -> None:
        if self.notes is not None and len(self.selection):
            self._copied = self.notes.only(self.selection)

    def cut(self) -> None:
        self.copy()
        self.delete()

    def paste(self, time: float) -> None:
        """The first goes to `time`, or on a grid as near to it as keeps its own timing."""
        if self._copied is not None:
            seconds, step = time - self._copied.rows["start"].min(), self.step
            self._add("Paste notes", self._copied, round(seconds / step) * step if step else seconds)

    def duplicate(self) -> None:
        """The copies follow the selection, on the grid if there is one."""
        if self.notes is not None and len(self.selection):
            own, step = self.notes.only(self.selection), self.step
            starts = own.rows["start"]
            seconds = np.where(own.pitched, own.ends, starts + (step or own.rows["length"])).max() - starts.min()
            self._add("Duplicate notes", own, np.ceil(seconds / step - 0.25).clip(1) * step if step else seconds)

    def loop(self) -> None:
        """Make the selection the region, out to the grid."""
        if self.notes is not None and len(self.selection):
            own, step = self.notes.only(self.selection), self.step or _FREE_STEP_S
            start, end = own.rows["start"].min(), max(own.ends.max(), own.rows["start"].min() + _LEAST_LOOP_S)
            self._session.set_region(
                (float(np.floor(start / step + 1e-6) * step), float(np.ceil(end / step - 1e-6) * step))
            )

    def revert(self) -> None:
        self.apply("Revert the notes", None)

    def export(self, file: Path | None, then: Callable[[Path], object]) -> None:
        """The region's notes as MIDI. Without a `file`, it is a new one beside the takes, for a DAW to keep."""
        session, grid = self._session, self._session.grid
        if self.notes is not None and session.ab_loop:
            tempo, span = Tempo(grid.bpm, meter=grid.meter) if grid else None, session.region or (0, self.notes.seconds)
            target = file or notes_file(session.folder).with_name(slug(session.ab_loop.sound.name))
            write = partial(write_midi, self.notes, span, tempo, target, session.path, numbered=file is None)
            self._worker.run(write, then)

    def _targets(self, notes: NoteList) -> Indices:
        return self.selection if len(self.selection) else np.arange(len(notes))

    def _edit(self, label: str, edit: Callable[[NoteList, Indices], NoteList]) -> None:
        """A key that repeats on one selection makes one step."""
        if self.notes is not None:
            gesture = (label, self.selection.tobytes())
            self.apply(label, edit(self.notes, self.selection), self.selection, gesture)

    def _add(self, label: str, added: NoteList, seconds: float) -> None:
        """Those that would start outside the clip are left out."""
        if (notes := self.notes) is None:
            return
        starts = added.rows["start"] + seconds
        added = replace(added.only((starts >= 0) & (starts <= notes.seconds - SHORTEST_S)), seconds=np.inf)
        if added.spreads.shape[2] != notes.spreads.shape[2]:
            self._notices.say("Those notes are from a clip with other channels, and cannot be put here.")
        elif not len(added):
            self._notices.say("There is no room for those notes before the clip's end.")
        else:
            more = notes.plus(added.moved(slice(None), seconds))
            self.apply(label, more, np.arange(len(notes), len(more)))

    def _restore(
        self, clip: Path, folder: Path, stored: NoteList | None, selection: Indices, selected_in: NoteList | None
    ) -> None:
        """A step that was made on another clip opens that clip again."""
        self._store.put(folder, stored)
        if folder != self._session.folder:
            self._session.open(clip)
        elif self.notes is selected_in:
            self.select(selection)
            self.edited.emit()
            self._hear_selection()

    def _hear_selection(self) -> None:
        """In a long clip, the part that is auditioned moves to the edit."""
        if self.notes is not None and len(self.selection) and (excerpt := self._session.excerpt):
            own = self.notes.only(self.selection)
            if not ((own.rows["start"] < excerpt[1]) & (own.ends > excerpt[0])).any():
                self._session.seek(float(own.rows["start"].min()))

    def _follow(self) -> None:
        if (notes := self._session.score) is not self.notes:
            self.notes, self.selection = notes, NONE
            self.changed.emit()

    def _recall(self, take: Take) -> None:
        def loaded(notes: NoteList | None) -> None:
            if folder == self._session.folder:
                self.apply("Use a take's notes", notes)

        folder, name = self._session.folder, take.recipe.score
        self._worker.run(lambda: read_notes(notes_file(folder, name)) if name else None, loaded)


def shifted(notes: NoteList, at: Indices, seconds: float, rows: int) -> NoteList:
    """Notes go up by so many semitones. Hits that are moved without any note go up by so many drums."""
    moved, drums = notes.moved(at, seconds, rows), notes.rows["drum"][at]
    if rows and not notes.pitched[at].any():
        for drum in np.unique(drums).tolist():
            moved = moved.on_drum(at[drums == drum], min(max(drum + rows, 0), 2))
    return moved


def _same(one: NoteList, other: NoteList) -> bool:
    return one.curves is other.curves and one.rows.tobytes() == other.rows.tobytes()
