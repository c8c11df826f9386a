"""The style library as the window knows it: kept up to date, and changed off the window's thread."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.decode import name_of
from retimbre.errors import Cancelled, RetimbreError
from retimbre.methods.choice import choose
from retimbre.settings import Value
from retimbre.styles.corrections import Correction
from retimbre.styles.examples import Trimmed, gather
from retimbre.styles.format import SUFFIX, Header, Preset, check_name, read_header
from retimbre.styles.library import Entry, Library, contents_of, key_of
from retimbre.styles.pins import PadName, Pin
from retimbre.system.progress import Tick, no_progress
from retimbre_gui.state.history import History
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.worker import Worker

_POLL_MS = 700
_TELL_EVERY_S = 0.5


def kind_of(entry: Entry) -> str:
    learned = entry.header.learned
    if entry.header.parts:
        return "Saved blend"
    if not learned:
        return "Instant"
    return "Voice" if not learned.backbone else "Learned" if learned.backbone == "compact" else "Learned on Riffusion"


def in_effect(
    given: Mapping[str, Value], stored: Mapping[str, Value], *styles: Header | None
) -> dict[str, Value | None]:
    """The values that a render would use, by the method and backbone of the styles, of which the heaviest is first."""
    known = [member for style in styles if style for member in style.members]
    try:
        return asdict(choose(known, given, stored)[0])
    except RetimbreError:  # they cannot be blended, which a render will explain
        return asdict(choose(known[:1], given, stored)[0])


def tags_of(entries: Sequence[Entry]) -> list[str]:
    """Each once, in order."""
    return sorted({tag for entry in entries for tag in entry.header.tags}, key=key_of)


def matching(entries: Sequence[Entry], search: str, tag: str | None) -> list[Entry]:
    """Those that have the tag, and every word of the search in their name or tags."""
    words = key_of(search).split()
    return [
        entry
        for entry in entries
        if (tag is None or tag in entry.header.tags)
        and all(word in key_of(" ".join([entry.name, *entry.header.tags])) for word in words)
    ]


class LibraryModel(QObject):
    """The library's entries, and the changes that can be made to them.

    `touched` names a style that the user has just made or changed.
    """

    changed = pyqtSignal()
    touched = pyqtSignal(str)
    renamed = pyqtSignal(str, str)

    def __init__(self, home: Path, notices: Notices, learning: Callable[[str], bool], history: History) -> None:
        super().__init__()
        self._history = history
        self._library, self._notices, self._learning = Library(home), notices, learning
        self.folder, self._scratch = self._library.folder, home / "scratch"
        self.entries: list[Entry] = []
        """The starred ones first, and otherwise by name."""
        self.problems: list[str] = []
        self._revision: int | None = None
        self._deleted: list[Path] = []
        self._worker = Worker(notices)
        self._worker.every(_POLL_MS, self.refresh)
        self.refresh()

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]

    def find(self, name: str | None) -> Entry | None:
        key = key_of(name or "")
        return next((entry for entry in self.entries if key_of(entry.name) == key), None)

    def header(self, name: str | None) -> Header | None:
        entry = self.find(name)
        return entry.header if entry else None

    def refresh(self) -> None:
        self._worker.run(self._scan, self._show)

    def add(self, paths: Sequence[Path]) -> None:
        """Import preset files, and make one instant style of all the audio."""
        audio = [path for path in paths if path.suffix.lower() != SUFFIX]
        for path in paths:
            if path not in audio:
                self._change(partial(self._import, path), "Imported “{}”.")
        if audio:
            self.make(None, audio, lambda name, remarks: self._notices.say(f"Made “{name}”. {' '.join(remarks)}"))

    def make(
        self, name: str | None, sources: Sequence[Path | Trimmed], then: Callable[[str, list[str]], object]
    ) -> None:
        """Save an instant style, named after its first clip if `name` is None. `then` gets its name and remarks."""
        first, remarks = sources[0], list[str]()

        def work() -> Entry:
            chosen = (
                self._library.free_name(name_of(first.path if isinstance(first, Trimmed) else first))
                if name is None
                else check_name(name)
            )
            self._library.require_free(chosen)
            examples, remarks[:] = gather(sources, self._scratch, self._reading(chosen))
            return self._library.save(Preset(chosen, examples))

        self._change(work, "", lambda entry: then(entry.name, remarks))

    def rename(self, old: str, new: str) -> None:
        work = partial(self._library.rename, old, new)
        self._change(work, "Renamed to “{}”.", lambda entry: self.renamed.emit(old, entry.name), of=old)

    def toggle_star(self, name: str) -> None:
        self._worker.run(lambda: self._library.star(name, starred=not self._library.entry(name).starred))
        self.refresh()

    def duplicate(self, name: str) -> None:
        self._change(
            lambda: self._library.add(self._library.entry(name).path, name=self._library.free_name(name)), "Made “{}”."
        )

    def edit(self, name: str, **changes: Any) -> None:
        """Change tags or settings. A factory style stays as it is, behind the changed copy."""
        self._change(partial(self._library.edit, name, **changes), self._saved(name))

    def correct(self, name: str, example: int, correction: Correction) -> None:
        self._change(partial(self._library.correct, name, example, correction), self._saved(name))

    def pin(
        self,
        name: str,
        pad: PadName,
        pinned: tuple[int, Pin] | None,
        then: Callable[[tuple[int, Pin] | None], object] = no_progress,
    ) -> None:
        """`pinned` has its example's index, and None unpins the pad. `then` gets what was on it before."""
        before = []

        def work() -> Entry:
            before.append(self._library.entry(name).header.pins.get(pad))
            return self._library.pin(name, pinned[1], pinned[0]) if pinned else self._library.unpin(name, pad)

        self._change(work, self._saved(name), lambda _: then(before[0]))

    def export(self, name: str, file: Path, *, audio: bool) -> None:
        """Replaces `file`: the save dialog has asked about that."""

        def done(preset: Preset) -> None:
            self._notices.say(f"Exported to {file}. {contents_of(preset)}")

        self._worker.run(partial(self._library.export, name, file, audio=audio, overwrite=True), done)

    def export_sfz(self, name: str, file: Path) -> None:
        """Replaces `file`, as `export` does."""

        def write() -> str:
            from retimbre.render.sfz import export_sfz

            return str(export_sfz(self._library.load(name), file, replace=True))

        self._notices.say(f"Sampling “{name}”…")
        self._worker.run(write, self._notices.say)

    def delete(self, name: str) -> None:
        def done(trashed: Path) -> None:
            self._deleted.append(trashed)
            self._notices.say(f"Deleted “{name}”.", ("Undo", take_back))

        def take_back() -> None:
            (self._history.undo if self._history.undoText() == label else self.undo_delete)()

        def trash() -> None:
            if self._at_rest(name):
                self._worker.run(partial(self._library.delete, name), done)
                self.refresh()

        if self._at_rest(name):
            self._history.do(label := f"Delete “{name}”", self.undo_delete, trash)

    def undo_delete(self) -> None:
        if self._deleted:
            work = partial(self._import, self._deleted.pop(), over_factory=True)
            self._change(work, "Brought back “{}”.")
        else:
            self._notices.say("There is no deleted style to bring back.")

    def close(self) -> None:
        self._worker.close(finish=True)

    def _saved(self, name: str) -> str:
        copied = (entry := self.find(name)) and entry.factory
        return "Saved “{}” as your own copy. Delete that to get the factory style back." if copied else "Saved “{}”."

    def _reading(self, name: str) -> Tick:
        """Shows how far a long recording has been read, with a button that stops it."""
        stop, told = threading.Event(), time.monotonic()

        def tick(fraction: float) -> None:
            nonlocal told
            if stop.is_set():
                raise Cancelled
            if time.monotonic() - told >= _TELL_EVERY_S:
                told = time.monotonic()
                self._worker.post(partial(self._notices.say, f"Making “{name}”: {fraction:.0%}", ("Cancel", stop.set)))

        return tick

    def _at_rest(self, name: str) -> bool:
        """The window resumes a run by its style's name, so that must stay."""
        if learning := self._learning(name):
            self._notices.warn(f"“{name}” is being learned. Wait until the run is over, or cancel it.")
            self.changed.emit()
        return not learning

    def _change(
        self, work: Callable[[], Entry], said: str, then: Callable[[Entry], object] = no_progress, of: str | None = None
    ) -> None:
        def done(outcome: tuple[Entry, Any]) -> None:
            entry, scanned = outcome
            self._show(scanned)
            self.touched.emit(entry.name)
            if said:
                self._notices.say(said.format(entry.name))
            then(entry)

        def failed(error: BaseException) -> None:
            if isinstance(error, Cancelled):
                self._notices.say("Cancelled. No style was made.")
            else:
                self._notices.fail(error)
            self.changed.emit()  # so that views drop what was typed

        if of is None or self._at_rest(of):
            self._worker.run(lambda: (work(), self._scan()), done, failed)

    def _import(self, file: Path, *, over_factory: bool = False) -> Entry:
        name = read_header(file).name
        if over_factory and (present := self._library.find(name)) and present.factory:
            return self._library.add(file, overwrite=True)
        return self._library.add(file, name=self._library.free_name(name))

    def _scan(self) -> tuple[list[Entry], list[str]] | None:
        """None if nothing has changed."""
        try:
            revision, self._revision = self._revision, self._library.revision()
        except OSError as error:
            raise RetimbreError("bad_preset", f"Cannot read {self.folder}. Check its permissions.") from error
        return None if revision == self._revision else self._library.scan()

    def _show(self, scanned: tuple[list[Entry], list[str]] | None) -> None:
        if scanned:
            entries, self.problems = scanned
            self.entries = sorted(entries, key=lambda entry: not entry.starred)
            self.changed.emit()
