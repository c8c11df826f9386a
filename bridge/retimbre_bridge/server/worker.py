"""The process that holds the engine. It runs one render at a time, and a training run in the gaps."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from retimbre.cures import Cure
from retimbre.engine import Engine
from retimbre.errors import Cancelled, RetimbreError, summary_of, unexpected
from retimbre.methods.diffusion.backbones import catalog
from retimbre.request import RenderRequest, TrainRequest
from retimbre.styles.blend import Style, locate
from retimbre.styles.format import Preset
from retimbre.system.locks import is_marked
from retimbre.system.progress import within
from retimbre_bridge.play import SOUNDING
from retimbre_bridge.reports import Loss
from retimbre_bridge.server import messages
from retimbre_bridge.server.messages import Done, Failure
from retimbre_bridge.server.warp import warp

_REPORT_EVERY_S = 0.1
log = logging.getLogger(__name__)


class _Dismissed(BaseException):
    """The server has closed the pipe, or will. Unwinding removes a half-written file and saves a run's checkpoint."""


def work(pipe: Connection, home: Path, device: str, backbone: str | None) -> None:
    try:
        try:
            worker = _Worker(pipe, Engine(device, home), backbone)
        except RetimbreError as error:
            pipe.send(Failure(error.code, str(error)))
        else:
            worker.serve()
    except (_Dismissed, BrokenPipeError):
        pass


def _failure_of(error: Exception, *, broken: bool) -> Failure:
    if not isinstance(error, RetimbreError):
        if broken:
            cause = f"The GPU failed ({summary_of(error)}), so the rendering process starts again."
            return Failure("device_failed", f"{cause} {Cure.USE_CPU}")
        error = unexpected(error, "The engine's log has the details.")
    return Failure(error.code, str(error))


class _Worker:
    def __init__(self, pipe: Connection, engine: Engine, backbone: str | None) -> None:
        self._pipe, self._engine = pipe, engine
        self._jobs: dict[str, messages.Start] = {}
        self._cancelled: set[str] = set()
        self._snapshots: dict[str, Callable[[], Preset]] = {}
        self._reported = 0.0
        self._folder = None if backbone in catalog.NAMES else backbone
        if self._folder:
            engine.resources.stand_ins[catalog.kind_of(self._folder)] = self._folder
        if engine.resources.device_name not in ("auto", "cpu"):
            engine.resources.device  # noqa: B018 (a GPU that was named and is not there stops the engine at once)
        if backbone:
            threading.Thread(target=self._preload, args=(backbone,), daemon=True).start()

    def _preload(self, backbone: str) -> None:
        """Beside the queue, so that a job that needs no model does not wait. One that does meets any error again."""
        try:
            self._engine.backbone(backbone)
        except RetimbreError as error:
            log.info(f"Could not load the backbone. {error}")

    def serve(self) -> None:
        self._describe()
        while True:
            self._run_all(RenderRequest)
            self._run_all(TrainRequest)
            if not self._jobs:
                self._receive()

    def _run_all(self, kind: type[messages.Request]) -> None:
        while job := next((job for job, start in self._jobs.items() if isinstance(start.request, kind)), None):
            outcome = self._attempt(job, self._jobs[job].request)
            del self._jobs[job]
            self._cancelled.discard(job)
            self._describe()
            self._send(messages.Ended(job, outcome))
            while not isinstance(self._receive(), messages.Resume):
                pass

    def _attempt(self, job: str, request: messages.Request) -> messages.Outcome:
        try:
            return self._render(job, request) if isinstance(request, RenderRequest) else self._train(job, request)
        except Cancelled:
            return None
        except Exception as error:
            broken = self._engine.resources.is_broken_by(error)
            if broken or not isinstance(error, RetimbreError):
                log.exception("A job failed")
            failure = _failure_of(error, broken=broken)
            if broken:
                self._send(messages.Broken(failure))
                raise _Dismissed from None
            return failure

    def _render(self, job: str, request: RenderRequest) -> Done:
        if isinstance(request, messages.WarpRequest):
            return warp(request, self._engine.scratch, partial(self._report, job))
        styles = [self._locate(style) if isinstance(style, str) else style for style in request.styles]
        if isinstance(request, messages.PreviewRequest):
            if request.run not in self._snapshots:
                raise RetimbreError("not_training", "That run ended before it had learned anything. Train again.")
            styles = [self._snapshots[request.run]()]
        result = self._engine.stylize(request.changed(styles=styles), partial(self._report, job))
        assert result.path
        return Done(result.path.as_posix(), result.seed, result.to_json())

    def _locate(self, text: str) -> Style:
        style, weight = locate(text, self._engine.library)
        if isinstance(style, Path) and not style.is_absolute():  # the engine's working folder is not the client's
            style = self._engine.library.entry(text).name
        return style if weight is None else (style, weight)

    def _train(self, job: str, request: TrainRequest) -> Done:
        request = request.model_copy(update={"backbone": request.backbone or self._folder})
        reading = within(partial(self._report, job), 0, 0)  # a run's fraction is of its steps, and never falls
        run = self._engine.train(request, reading, baseline=self._jobs[job].baseline)
        self._describe()
        try:
            with closing(run.steps()) as steps:
                for step in steps:
                    self._snapshots = {job: run.snapshot}
                    if step.loss is None:
                        losses = [Loss(number, step.iterations, None, loss) for number, loss in run.probes]
                    else:
                        losses = [Loss(step.number, step.iterations, step.loss, step.probe_loss)]
                    self._send(messages.Stepped(job, losses, tuple(run.remarks)))
                    self._report(job, step.fraction, "learning")
                    self._run_all(RenderRequest)
        finally:
            if job in self._snapshots:  # previews that still wait need the style, but not the optimizer's memory
                last = run.snapshot()
                self._snapshots = {job: lambda: last}
        trained = run.save()
        self._send(messages.Stepped(job, [], trained.notes))
        return Done(trained.name, 0, asdict(trained) | {"path": str(trained.path)})

    def _report(self, job: str, fraction: float, stage: str) -> None:
        while self._receive(wait=False):
            pass
        if job in self._cancelled:
            raise Cancelled
        if time.monotonic() - self._reported >= _REPORT_EVERY_S:
            self._reported = time.monotonic()
            self._send(messages.Progressed(job, fraction, stage))
            self._engine.resources.spare_a_core(is_marked(self._engine.home / SOUNDING))

    def _describe(self) -> None:
        resources = self._engine.resources
        self._send(messages.Loaded(resources.device_name, self._engine.resident, resources.device_memory_bytes()))

    def _send(self, event: messages.WorkerEvent) -> None:
        try:
            self._pipe.send(event)
        except OSError:
            raise _Dismissed from None

    def _receive(self, *, wait: bool = True) -> messages.Command | None:
        try:
            command: messages.Command | None = self._pipe.recv() if wait or self._pipe.poll() else None
        except (EOFError, OSError):
            raise _Dismissed from None
        if isinstance(command, messages.Start):
            self._jobs[command.job] = command
        elif isinstance(command, messages.Cancel) and command.job in self._jobs:
            self._cancelled.add(command.job)
        return command
