"""The server's life: take the home and the port, run the loop, and wind down."""

import logging
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from filelock import FileLock, Timeout

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, writing_to
from retimbre.methods.diffusion.backbones import catalog
from retimbre_bridge.logs import rotate
from retimbre_bridge.protocol import JobFolder
from retimbre_bridge.server.access import Key
from retimbre_bridge.server.handlers import Handlers
from retimbre_bridge.server.messages import Failure
from retimbre_bridge.server.supervisor import Supervisor, WorkerDied
from retimbre_bridge.transports.folder import STOPPED, FolderPort
from retimbre_bridge.transports.osc import HOST, OscPort

_TURN_S = 0.015  # the longest wait for a datagram, before the worker and the job folder are polled
_RENDERING_TURN_S = 0.005  # the same during a render, so that its end is told sooner
_BEAT_S = 0.25  # between heartbeats
_SWEEP_S = 60  # between removals of what clients have left
_HANDOVER_S = 2  # for an engine that is stopping to let go of the home
_WIND_DOWN_S = 20  # for the worker to save a run's checkpoint
log = logging.getLogger(__name__)


def serve(home: Path, *, port: int, any_port: bool, device: str, backbone: str | None, midi: str | None) -> None:
    """Run until stopped."""
    if backbone:
        catalog.require(backbone, home)
    folder = JobFolder(home)
    with ExitStack() as stack:
        with writing_to(folder.root):
            folder.create()
            try:
                stack.enter_context(FileLock(folder.lock, timeout=_HANDOVER_S))
            except Timeout:
                raise RetimbreError(
                    "already_running", f"An engine is already running for {home}. {Cure.STOP_ENGINE}"
                ) from None
        osc = stack.enter_context(closing(OscPort(port, or_any=any_port)))
        stack.enter_context(folder.naming_port(osc.number))
        key = stack.enter_context(closing(Key(folder)))
        files = stack.enter_context(closing(FolderPort(folder)))
        worker = Supervisor(home, device, backbone)
        stack.callback(worker.kill)
        server = _Server(folder, osc, files, worker, key)
        stack.callback(server.handlers.close)
        if midi is not None:
            server.handlers.midi.use(server.handlers.midi.map.model_copy(update={"port": midi or None}))
        log.info(f"Listening on {HOST}:{osc.number} and in {folder.root}.")
        server.run()


def _every(seconds: float, action: Callable[[], None]) -> Callable[[], None]:
    due = 0.0

    def when_due() -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + seconds
            action()

    return when_due


class _Server:
    def __init__(self, folder: JobFolder, osc: OscPort, files: FolderPort, worker: Supervisor, key: Key) -> None:
        self._folder, self._osc, self._files, self._worker = folder, osc, files, worker
        self.handlers = Handlers(folder.home, osc.number, worker, key)
        self._beat_if_due = _every(_BEAT_S, self._beat)

    def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        chores = (self._beat_if_due, _every(_SWEEP_S, self._sweep), self.handlers.midi.poll)
        ending = Failure("engine_stopped", STOPPED)
        try:
            while not self.handlers.stopping:
                for chore in chores:
                    chore()
                self._turn()
        except RetimbreError as error:
            ending = Failure(error.code, str(error))
            raise
        finally:
            self._wind_down(ending)

    def _on_signal(self, *_: object) -> None:
        self.handlers.stopping = True

    def _beat(self) -> None:
        if not self._folder.requests.is_dir():
            raise RetimbreError("engine_stopped", f"{self._folder.requests} was removed. Start the engine again.")
        self._files.beat(self.handlers.state, self._osc.number)

    def _sweep(self) -> None:
        self._files.sweep()
        rotate(self._folder.log)

    def _turn(self) -> None:
        """Windows cannot wait for a socket and a pipe at once, so the worker is polled, as the job folder is."""
        pause = _RENDERING_TURN_S if self.handlers.state == "rendering" else _TURN_S
        self._osc.wait(0 if self._files.behind else pause)
        self._hear_worker()
        for port in (self._osc, self._files):
            for message, peer in port.requests():
                self.handlers.handle(message, peer)
                self._beat_if_due()
        if self._worker.loaded:
            self.handlers.jobs.dispatch()

    def _hear_worker(self) -> None:
        loading = not self._worker.loaded
        try:
            for event in self._worker.events():
                self.handlers.hear(event)
        except WorkerDied as death:
            log.info(death.failure.text)
            for job in self.handlers.jobs:
                if job.state == "running":
                    self.handlers.jobs.end(job, death.failure)
            self._worker.spawn()
        if loading and (loaded := self._worker.loaded):
            log.info(f"Ready, with the device {loaded.device}.")

    def _wind_down(self, ending: Failure) -> None:
        self.handlers.stopping = True
        self._worker.dismiss()
        for job in self.handlers.jobs:
            if not job.ended:
                self.handlers.jobs.end(job, ending)
        deadline = time.monotonic() + _WIND_DOWN_S
        while time.monotonic() < deadline:
            self._files.beat("stopping", self._osc.number)
            if self._worker.has_gone(_BEAT_S):
                break
        log.info("Stopped.")
