"""All of the window's state. The views show it, and tell it what the user did."""

from functools import partial
from pathlib import Path

from retimbre_gui.playback.player import Player
from retimbre_gui.state.auditions import Auditions
from retimbre_gui.state.batch import Batch
from retimbre_gui.state.controls import Controls
from retimbre_gui.state.dial_history import DialHistory
from retimbre_gui.state.download import Download
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.state.history import History
from retimbre_gui.state.kit_session import KitSession
from retimbre_gui.state.library_model import LibraryModel
from retimbre_gui.state.note_editor import NoteEditor
from retimbre_gui.state.note_store import NoteStore
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.play_session import PlaySession
from retimbre_gui.state.prefs import Prefs, read_prefs, write_prefs
from retimbre_gui.state.record_session import RecordSession
from retimbre_gui.state.runs import Runs
from retimbre_gui.state.take_keeper import TakeKeeper
from retimbre_gui.state.try_session import TrySession
from retimbre_gui.state.worker import Worker

_SAVE_EVERY_MS = 5000


class AppState:
    def __init__(self, home: Path) -> None:
        self.home, self.notices, self.history = home, Notices(), History()
        self.prefs, self._prefs_problem = read_prefs(home)
        self.player = Player(self.prefs, self.notices)
        self.connection = EngineConnection(home, self.notices)
        self.library_model = LibraryModel(home, self.notices, self.connection.is_learning, self.history)
        self.connection.ended.connect(lambda job: self.library_model.refresh() if job.kind == "train" else None)
        self._workers: list[Worker] = []
        self.controls = Controls(self.prefs, self.notices, self.connection, self.library_model, self.worker())
        self._dial_history = DialHistory(self.history, self.prefs, self.controls)
        self.auditions = Auditions(home, self.notices, self.connection)
        self.keeper = TakeKeeper(home, self.prefs, self.notices, self.connection, self.worker())
        self._note_store = NoteStore(self.notices)
        self.session = TrySession(
            home, self.prefs, self.notices, self.controls, self.auditions, self.keeper, self._note_store, self.worker()
        )
        self.editor = NoteEditor(self.session, self._note_store, self.history, self.notices, self.worker())
        self.batch = Batch(home, self.notices, self.connection)
        self.playing = PlaySession(home, self.prefs, self.notices, self.controls, self.worker())
        self.recording = RecordSession(home, self.prefs, self.notices, self.playing, self.player, self.worker())
        self.kit = KitSession(self.controls, self.library_model, self.playing, self.history, self.worker())
        self.runs = Runs(home, self.prefs, self.notices, self.connection, self.worker())
        self.download = Download(home, self.notices)
        self._saved, self._saver = self.prefs.model_copy(deep=True), Worker(self.notices)
        self._written = self._saved
        self._saver.every(_SAVE_EVERY_MS, self._save)

    def worker(self) -> Worker:
        """A thread for work that can be dropped when the window closes."""
        self._workers.append(Worker(self.notices))
        return self._workers[-1]

    def start(self) -> None:
        """What can wait until the window is on the screen."""
        if self._prefs_problem:
            self.notices.warn(self._prefs_problem)
        self.connection.start()
        self.session.reopen()

    def close(self) -> None:
        """The engine and its jobs go on."""
        self.history.clear()
        self._save()
        self._saver.close(finish=True)
        self._note_store.close()
        for worker in self._workers:
            worker.close()
        self.auditions.close()
        self.batch.close()
        self.playing.close()
        self.download.close()
        self.player.close()
        self.library_model.close()
        self.connection.close()

    def _save(self) -> None:
        if self.prefs != self._saved:
            self._saved = self.prefs.model_copy(deep=True)
            self._saver.run(partial(self._write, self._saved), self._tell_kept)

    def _write(self, prefs: Prefs) -> Path | None:
        kept = write_prefs(self.home, prefs, self._written)
        self._written = prefs
        return kept

    def _tell_kept(self, kept: Path | None) -> None:
        if kept:
            self.notices.warn(f"The window's settings had a mistake, so that file was kept as {kept}")
