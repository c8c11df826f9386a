"""The open clip's takes: having the engine render one, listing, naming and starring them, and saving copies."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.encode import Destination, save_as
from retimbre.errors import RetimbreError, printable
from retimbre.request import RenderRequest
from retimbre.score.note_list import NoteList
from retimbre.settings import Value
from retimbre.styles.format import MAX_NAME
from retimbre.system.files import is_same_file, temporary_in
from retimbre.system.progress import no_progress
from retimbre_bridge.client import Client
from retimbre_bridge.reports import JobReport
from retimbre_gui.state.controls import Weighted
from retimbre_gui.state.engine_connection import ORIGIN, EngineConnection
from retimbre_gui.state.note_store import kept_copy
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Mark, Prefs
from retimbre_gui.state.takes import Take, takes_in, takes_root
from retimbre_gui.state.worker import Worker


class TakeKeeper(QObject):
    """The takes of one clip. `arrived` carries a take that has been rendered, or brought back."""

    changed = pyqtSignal()
    arrived = pyqtSignal(Take)
    sending_changed = pyqtSignal()

    def __init__(
        self, home: Path, prefs: Prefs, notices: Notices, connection: EngineConnection, worker: Worker
    ) -> None:
        super().__init__()
        self._home, self._prefs, self._notices = home, prefs, notices
        self._connection, self._worker = connection, worker
        self._clip, self._folder, self._found = Path(), takes_root(home), list[Take]()
        self.remarks: dict[Path, list[str]] = {}
        """What the engine said of the takes that were made since the window opened."""
        self.sending = 0
        connection.ended.connect(self._job_ended)

    @property
    def takes(self) -> list[Take]:
        """The oldest first."""
        listed = (take for take in self._found if str(take.path) not in self._prefs.hidden)
        return [replace(take, mark=self._prefs.marks.get(str(take.path), take.mark)) for take in listed]

    @property
    def rendering(self) -> list[JobReport]:
        return [
            job for job in self._connection.jobs if job.kind == "stylize" and job.origin == ORIGIN and not job.ended
        ]

    def follow(self, clip: Path, folder: Path, takes: list[Take]) -> None:
        self._clip, self._folder, self._found = clip, folder, takes
        self.changed.emit()

    def render(self, styles: Weighted, settings: Mapping[str, Value], score: NoteList | None) -> None:
        def send(client: Client) -> str:
            file = None if score is None else kept_copy(folder, score)
            blend = named if named[1:] else named[0][:1]
            return client.submit(RenderRequest(source=clip, styles=blend, output=folder, settings=settings, score=file))

        clip, folder, named = self._clip, self._folder, [(entry.name, weight) for entry, weight in styles]
        self._count_sending(1)
        self._connection.submit(send, lambda _: self._count_sending(-1))

    def cancel(self) -> None:
        for job in reversed(self.rendering):
            self._connection.cancel(job)

    def rename(self, take: Take, name: str) -> None:
        """With no name, it goes by its style again."""
        self._mark(take, name=printable(name).strip()[:MAX_NAME])

    def star(self, take: Take) -> None:
        self._mark(take, starred=not take.mark.starred)

    def hide(self, take: Take) -> None:
        self._prefs.hidden.append(str(take.path))
        self.changed.emit()
        said = f"Removed take {take.number} from the list. Its file stays in the takes folder."
        self._notices.say(said, ("Undo", partial(self._bring_in, take.path)))

    def export(self, take: Take, file: Path) -> None:
        """In the format that `file` names. It is replaced, as the dialog has asked, unless it is a take or the clip."""

        def copy() -> str:
            target = file.resolve()
            is_take = target.exists() and any(is_same_file(takes_root(self._home), above) for above in target.parents)
            if is_take or any(is_same_file(file, read) for read in (self._clip, take.path)):
                raise RetimbreError("exists", f"{file} is the clip or one of the takes. Choose another name.")
            if file.suffix.lower() == take.path.suffix:
                with temporary_in(file.parent) as temporary:
                    shutil.copyfile(take.path, temporary)
                    path, remarks = Destination(file, file.stem, replace=True).finish(temporary)
            else:
                path, remarks = save_as(take.path, file, replace=True)
            return " ".join([f"Saved {path}.", *remarks])

        self._worker.run(copy, self._notices.say)

    def find_folder(self, then: Callable[[Path], object]) -> None:
        """This clip's folder, or if it has no takes the one above, where those of a clip that is gone can be found."""
        folder = self._folder if self.takes else takes_root(self._home)
        self._worker.run(partial(folder.mkdir, parents=True, exist_ok=True), lambda _: then(folder))

    def _mark(self, take: Take, **changes: object) -> None:
        marks, key = self._prefs.marks, str(take.path)
        marks[key] = marks.get(key, Mark()).model_copy(update=changes)
        if marks[key] == Mark():
            del marks[key]
        self.changed.emit()

    def _count_sending(self, change: int) -> None:
        self.sending += change
        self.sending_changed.emit()

    def _job_ended(self, job: JobReport) -> None:
        def tell(report: JobReport) -> None:
            self.remarks[path] = report.result.notes
            self.changed.emit()
            self._notices.say(f"{path.name} is ready. Drag the take into your DAW.")

        path = Path(job.output or "")
        if job.kind == "stylize" and path.parent == self._folder:
            self._prefs.marks.pop(str(path), None)  # it was of a take that had this name, and was deleted
            self._bring_in(path)
            self._connection.ask(lambda client: client.job(job.id), tell, no_progress)

    def _bring_in(self, path: Path) -> None:
        def listed(takes: list[Take]) -> None:
            if path.parent == self._folder:
                self._found = takes
                self.changed.emit()
                for take in self.takes:
                    if take.path == path:
                        self.arrived.emit(take)

        self._prefs.hidden = [hidden for hidden in self._prefs.hidden if hidden != str(path)]
        self._worker.run(partial(takes_in, self._folder), listed)
