"""All of the window's state. The views show it, and tell it what the user did."""

from functools import partial
from pathlib import Path

from retimbre_gui.bench import Bench
from retimbre_gui.download import Download
from retimbre_gui.link import Link
from retimbre_gui.notices import Notices
from retimbre_gui.player import Player
from retimbre_gui.prefs import read_prefs, write_prefs
from retimbre_gui.runs import Runs
from retimbre_gui.shelf import Shelf
from retimbre_gui.worker import Worker

_SAVE_EVERY_MS = 5000


class Studio:
    def __init__(self, home: Path) -> None:
        self.home, self.prefs, self.notices = home, read_prefs(home), Notices()
        self.player = Player(self.prefs, self.notices)
        self.link = Link(home, self.notices)
        self.shelf = Shelf(home, self.notices, self.link.is_learning)
        self._workers: list[Worker] = []
        self.bench = Bench(home, self.prefs, self.notices, self.link, self.shelf, self.worker())
        self.runs = Runs(home, self.prefs, self.notices, self.link, self.worker())
        self.download = Download(home, self.notices)
        self._saved, self._saver = self.prefs.model_copy(deep=True), Worker(self.notices)
        self._saver.every(_SAVE_EVERY_MS, self._save)

    def worker(self) -> Worker:
        """A thread for work that can be dropped when the window closes."""
        self._workers.append(Worker(self.notices))
        return self._workers[-1]

    def start(self) -> None:
        """What can wait until the window is on the screen."""
        self.link.start()
        self.bench.reopen()

    def close(self) -> None:
        """The engine and its jobs go on."""
        self._save()
        self._saver.close(finish=True)
        for worker in self._workers:
            worker.close()
        self.download.close()
        self.player.close()
        self.shelf.close()
        self.link.close()

    def _save(self) -> None:
        if self.prefs != self._saved:
            self._saved = self.prefs.model_copy(deep=True)
            self._saver.run(partial(write_prefs, self.home, self._saved))
