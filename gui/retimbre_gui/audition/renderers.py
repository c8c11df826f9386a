"""The two renderers of auditions. `run` blocks, so call it from a worker."""

import threading
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Protocol

import numpy as np

from retimbre.audio.decode import open_audio
from retimbre.errors import Cancelled, RetimbreError
from retimbre.results import Result
from retimbre.score.note_list import NoteList
from retimbre_bridge.client import Client
from retimbre_bridge.processes import spawn
from retimbre_gui.audition.process import serve
from retimbre_gui.audition.tasks import Render, Task
from retimbre_gui.playback.sound import scratch_folder

ORIGIN = "Audition"
_POLL_S = 0.01
_SETTLE_S = 0.25  # so that a dial on the move sends the engine one job, and not one for each step


class Renderer(Protocol):
    """Where a task is done."""

    def run(self, task: Task, stop: threading.Event) -> Result | NoteList | None:
        """Raises `Cancelled` soon after `stop` is set. A render's result holds its audio."""
        ...

    def close(self) -> None: ...


class OwnProcess:
    """A process of the window's own.

    For the sampler. It is started by its first task, and again by the next if it dies.
    """

    def __init__(self, home: Path, threads: int) -> None:
        self._options, self._closed = (home, threads), False
        self._running: tuple[BaseProcess, Connection] | None = None

    def run(self, task: Task, stop: threading.Event) -> Result | NoteList | None:
        process, pipe = self._running if self._running and self._running[0].is_alive() else self._start()
        try:
            pipe.send(task)
            while not pipe.poll(_POLL_S):
                if stop.is_set():
                    pipe.send(None)
                    break
            outcome: Result | NoteList | Exception | None = pipe.recv()
        except (EOFError, OSError) as error:
            self._running = None
            pipe.close()
            process.kill()
            process.join()
            raise RetimbreError("crashed", "The audition stopped unexpectedly. Choose the style again.") from error
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        self._closed = True
        if running := self._running:
            running[0].kill()

    def _start(self) -> tuple[BaseProcess, Connection]:
        self._running = process, pipe = spawn(serve, *self._options)
        if self._closed:
            process.kill()
        return process, pipe


class ResidentEngine:
    """The engine that all clients share. For methods that run a model, of which there is memory for only one copy."""

    def __init__(self, home: Path) -> None:
        self._client = Client(home, ORIGIN)

    def run(self, task: Task, stop: threading.Event) -> Result:
        def follow(*_: object) -> None:
            if stop.is_set():  # its end is still waited for, or it could write into a folder that has been removed
                self._client.cancel(job)

        assert isinstance(task, Render)
        if stop.wait(_SETTLE_S):
            raise Cancelled
        with scratch_folder(self._client.home) as folder:
            request = task.request(file := Path(folder) / "audition.wav")
            if task.score is not None:
                task.score.save(score := file.with_suffix(".notes"))
                request = request.changed(score=score)
            job = self._client.submit(request)
            result = self._client.wait(job, follow).result
            with open_audio(file) as stream:
                return replace(result, path=None, audio=np.concatenate(list(stream.blocks)))

    def close(self) -> None:
        """The engine goes on."""
