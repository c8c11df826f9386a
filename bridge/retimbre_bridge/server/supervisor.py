"""The server's hold on the worker process."""

import signal
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre_bridge.logs import logging_to
from retimbre_bridge.processes import spawn
from retimbre_bridge.protocol import JobFolder
from retimbre_bridge.server.messages import Broken, Command, Failure, Loaded, WorkerEvent

_CRASHED = "The rendering process died, perhaps for lack of memory. It is starting again, so try once more."


class WorkerDied(Exception):
    """The worker has gone. `failure` is what becomes of the jobs that it had."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


def _main(pipe: Connection, home: Path, device: str, backbone: str | None) -> None:
    """Ctrl-C reaches both processes. The server alone acts on it, and then lets the worker wind down."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with logging_to(JobFolder(home).log):
        from retimbre_bridge.server.worker import work

        work(pipe, home, device, backbone)


class Supervisor:
    def __init__(self, home: Path, device: str, backbone: str | None) -> None:
        self._options = (home, device, backbone)
        self.spawn()

    def spawn(self) -> None:
        self.loaded: Loaded | None = None
        self._process, self.pipe = spawn(_main, *self._options)

    def send(self, command: Command) -> None:
        with suppress(OSError):  # `events` finds out that it died
            self.pipe.send(command)

    def events(self) -> Iterator[WorkerEvent]:
        """Raises `WorkerDied`, or a `RetimbreError` if it could not even load, which another try would not mend."""
        try:
            while self.pipe.poll():
                event = self.pipe.recv()
                if isinstance(event, Failure):
                    raise RetimbreError(event.code, event.text)
                if isinstance(event, Broken):
                    self.kill()
                    raise WorkerDied(event.failure)
                if isinstance(event, Loaded):
                    self.loaded = event
                yield event
        except (EOFError, OSError):
            self.kill()
            if not self.loaded:
                raise RetimbreError("crashed", f"The rendering process could not start. {Cure.DIAGNOSE}") from None
            raise WorkerDied(Failure("crashed", _CRASHED)) from None

    def memory_bytes(self) -> int:
        """Of both processes."""
        own = psutil.Process().memory_info().rss
        with suppress(psutil.Error):
            return own + psutil.Process(self._process.pid).memory_info().rss
        return own

    def dismiss(self) -> None:
        """Tell the worker to wind down. One that is still loading has nothing to keep."""
        self.pipe.close()
        if not self.loaded:
            self._process.kill()

    def has_gone(self, within_s: float) -> bool:
        self._process.join(within_s)
        return not self._process.is_alive()

    def kill(self) -> None:
        self.pipe.close()
        self._process.kill()
        self._process.join()
