"""All of the window's state. The views show it, and tell it what the user did."""

from functools import partial
from pathlib import Path

from retimbre_gui.playback.player import Player
from retimbre_gui.state.download import Download
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.state.library_model import LibraryModel
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import read_prefs, write_prefs
from retimbre_gui.state.runs import Runs
from retimbre_gui.state.try_session import TrySession
from retimbre_gui.state.worker import Worker

_SAVE_EVERY_MS = 5000


class AppState:
    def __init__(self, home: Path) -> None:
        self.home, self.prefs, self.notices = home, read_prefs(home), Notices()
        self.player = Player(self.prefs, self.notices)
        self.connection = EngineConnection(home, self.notices)
        self.library_model = LibraryModel(home, self.notices, self.connection.is_learning)
        self._workers: list[Worker] = []
        self.session = TrySession(home, self.prefs, self.notices, self.connection, self.library_model, self.worker())
        self.runs = Runs(home, self.prefs, self.notices, self.connection, self.worker())
        self.download = Download(home, self.notices)
        self._saved, self._saver = self.prefs.model_copy(deep=True), Worker(self.notices)
        self._saver.every(_SAVE_EVERY_MS, self._save)

    def worker(self) -> Worker:
        """A thread for work that can be dropped when the window closes."""
        self._workers.append(Worker(self.notices))
        return self._workers[-1]

    def start(self) -> None:
        """What can wait until the window is on the screen."""
        self.connection.start()
        self.session.reopen()

    def close(self) -> None:
        """The engine and its jobs go on."""
        self._save()
        self._saver.close(finish=True)
        for worker in self._workers:
            worker.close()
        self.download.close()
        self.player.close()
        self.library_model.close()
        self.connection.close()

    def _save(self) -> None:
        if self.prefs != self._saved:
            self._saved = self.prefs.model_copy(deep=True)
            self._saver.run(partial(write_prefs, self.home, self._saved))
