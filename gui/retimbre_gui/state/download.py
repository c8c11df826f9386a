"""Fetching Riffusion, with progress and a way to stop."""

import threading
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.errors import Cancelled, RetimbreError
from retimbre.methods.diffusion.backbones import catalog, download
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.worker import Worker


class Download(QObject):
    """Riffusion's download. `fraction` is None unless it is under way."""

    changed = pyqtSignal()

    def __init__(self, home: Path, notices: Notices) -> None:
        super().__init__()
        self._home, self._notices, self._worker = home, notices, Worker(notices)
        self._stop = threading.Event()
        self.installed = False
        self.fraction: float | None = None
        self.check()

    def check(self) -> None:
        def show(installed: bool) -> None:
            self.installed = installed
            self.changed.emit()

        self._worker.run(partial(catalog.is_installed, "riffusion", self._home), show)

    def start(self) -> None:
        self._stop.clear()
        self.fraction = 0
        self.changed.emit()
        self._worker.run(lambda: download.pull_riffusion(self._home, self._report), self._end, self._end)

    def cancel(self) -> None:
        self._stop.set()

    def close(self) -> None:
        self.cancel()
        self._worker.close()

    def _report(self, fraction: float, _: str) -> None:
        if self._stop.is_set():
            raise Cancelled
        if round(fraction, 3) != self.fraction:
            self.fraction = round(fraction, 3)
            self._worker.post(self.changed.emit)

    def _end(self, outcome: Path | BaseException) -> None:
        self.fraction = None
        self.check()
        if isinstance(outcome, Path):
            self._notices.say("Riffusion is installed. Choose it under Advanced when you learn a style.")
        elif isinstance(outcome, Cancelled):
            self._notices.say("Stopped the download. It will go on from there next time.")
        elif isinstance(outcome, RetimbreError) and outcome.code == "download_failed":
            self._notices.warn("Could not download Riffusion. Check the connection.", ("Try again", self.start))
        else:
            self._notices.fail(outcome)
