"""Each clip's edited notes. They lie beside its takes, and so follow the clip's audio wherever its file goes.

`edited.notes` is written after every edit. A take names its own notes by their digest, and that file never changes.
"""

import secrets
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.errors import RetimbreError, writing_to
from retimbre.score.note_file import SUFFIX, digest_of, read_notes
from retimbre.score.note_list import NoteList
from retimbre_gui.playback.sound import digest_of_clip
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.takes import folder_with, takes_root
from retimbre_gui.state.worker import Worker

EDITED = "edited"


def notes_file(folder: Path, name: str = EDITED) -> Path:
    """In a clip's folder of takes."""
    return folder / "notes" / f"{name}{SUFFIX}"


def kept_copy(folder: Path, notes: NoteList) -> Path:
    """The file that a take of these notes is rendered from."""
    notes.save(path := notes_file(folder, digest_of(notes)), force=True)
    return path


def edits_of(clip: Path, home: Path) -> Path | None:
    """The file of a clip's edited notes, if it has one. This reads the whole clip, unless no clip has any."""
    if not any(takes_root(home).glob(notes_file(Path("*")).as_posix())):
        return None
    try:
        folder = folder_with(digest_of_clip(clip), home)
    except RetimbreError:  # which its render will report
        return None
    return notes_file(folder) if folder and notes_file(folder).is_file() else None


class NoteStore(QObject):
    """The edited notes in memory and on disk.

    By the clip's folder of takes. None stands for the notes as they are heard.
    """

    changed = pyqtSignal(Path)

    def __init__(self, notices: Notices) -> None:
        super().__init__()
        self._notices, self._worker = notices, Worker(notices)
        self._notes: dict[Path, NoteList | None] = {}
        self._unreadable: set[Path] = set()

    def get(self, folder: Path) -> NoteList | None:
        return self._notes.get(folder)

    def put(self, folder: Path, notes: NoteList | None) -> None:
        self._notes[folder] = notes
        self.changed.emit(folder)
        self._worker.run(partial(self._write, folder, notes))

    def load(self, folder: Path) -> None:
        """Call it from a worker. A file that cannot be read is reported, and the clip opens without it."""
        if folder not in self._notes and (path := notes_file(folder)).exists():
            try:
                self._notes.setdefault(folder, read_notes(path))
            except RetimbreError as error:
                self._unreadable.add(folder)
                self._worker.post(partial(self._notices.warn, f"{error} The notes are as they were heard."))

    def close(self) -> None:
        self._worker.close(finish=True)

    def _write(self, folder: Path, notes: NoteList | None) -> None:
        """Only the latest notes are written. A file that could not be read is set aside, and not replaced."""
        if notes is self._notes[folder]:
            with writing_to(path := notes_file(folder)):
                if folder in self._unreadable and path.exists():
                    path.rename(notes_file(folder, f"unread-{secrets.token_hex(4)}"))
                self._unreadable.discard(folder)
                if notes is None:
                    path.unlink(missing_ok=True)
                else:
                    notes.save(path, force=True)
