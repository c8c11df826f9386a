"""Slow work, kept off the thread that draws the window."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from PyQt6.QtCore import QObject, Qt, QTimer, pyqtSignal

from retimbre.system.progress import no_progress
from retimbre_gui.state.notices import Notices

T = TypeVar("T")


class Worker(QObject):
    """One thread, so work is done in the order given. `then` and `failed` run on the window's thread."""

    _back = pyqtSignal(object)

    def __init__(self, notices: Notices) -> None:
        super().__init__()
        self._notices, self._thread, self._closed = notices, ThreadPoolExecutor(1), False
        self.pending = 0
        self._back.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[], T],
        then: Callable[[T], object] = no_progress,
        failed: Callable[[BaseException], object] | None = None,
    ) -> None:
        if not self._closed:
            self.pending += 1
            finish = partial(self._finish, then, failed or self._notices.fail)
            self._thread.submit(work).add_done_callback(lambda future: self.post(partial(finish, future)))

    def every(self, milliseconds: int, poll: Callable[[], object]) -> None:
        """Call `poll` at that interval, but not while there is work in hand."""
        timer = QTimer(self)
        timer.timeout.connect(lambda: self.pending or self._closed or poll())
        timer.start(milliseconds)

    def post(self, call: Callable[[], object]) -> None:
        """Run `call` on the window's thread, from any other."""
        if not self._closed:
            self._back.emit(call)

    def close(self, *, finish: bool = False) -> None:
        """Report nothing more. With `finish`, what is queued is still done, as a change to a user's files must be."""
        self._closed = True
        self._thread.shutdown(wait=finish, cancel_futures=not finish)

    def _call(self, call: Callable[[], object]) -> None:
        if not self._closed:
            call()

    def _finish(self, then: Callable[[Any], object], failed: Callable[[Any], object], future: Future[Any]) -> None:
        self.pending -= 1
        if error := future.exception():
            failed(error)
        else:
            then(future.result())
