"""The process that holds the model. It runs one render at a time, and a training run in the gaps."""

import time
import traceback
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import torch

from retimbre.audio.decode import Clip, Source, open_audio
from retimbre.backbones import catalog
from retimbre.engine import Engine
from retimbre.errors import Cancelled, RetimbreError, printable
from retimbre.presets.examples import MAX_EXAMPLE_SECONDS
from retimbre.presets.format import SUFFIX, Preset, read_header
from retimbre.presets.styles import Style, locate
from retimbre_bridge.client import Trimmed
from retimbre_bridge.reports import Loss
from retimbre_bridge.service import orders
from retimbre_bridge.service.orders import Done, Failure, Render, Train

_REPORT_EVERY_S = 0.1


class _Dismissed(BaseException):
    """The server has closed the pipe or died. Unwinding removes a half-written file and keeps a run's place."""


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


class _Worker:
    def __init__(self, pipe: Connection, engine: Engine, backbone: str | None) -> None:
        self._pipe, self._engine = pipe, engine
        self._orders: dict[str, orders.Order] = {}
        self._cancelled: set[str] = set()
        self._snapshots: dict[str, Callable[[], Preset]] = {}
        self._reported = 0.0
        engine.backbone("compact")
        self._folder = None if backbone in catalog.NAMES else backbone
        self._folder_kind = backbone and engine.backbone(backbone).name

    def serve(self) -> None:
        self._describe()
        while True:
            self._run_all(Render)
            self._run_all(Train)
            if not self._orders:
                self._receive()

    def _run_all(self, kind: type[orders.Order]) -> None:
        while job := next((job for job, order in self._orders.items() if isinstance(order, kind)), None):
            outcome = self._attempt(job, self._orders[job])
            del self._orders[job]
            self._cancelled.discard(job)
            self._describe()
            self._send(orders.Ended(job, outcome))
            while not isinstance(self._receive(), orders.CarryOn):
                pass

    def _attempt(self, job: str, order: orders.Order) -> orders.Outcome:
        try:
            return self._render(job, order) if isinstance(order, Render) else self._train(job, order)
        except Cancelled:
            return None
        except RetimbreError as error:
            return Failure(error.code, str(error))
        except Exception as error:
            traceback.print_exc()
            cause = printable(f"{type(error).__name__}: {error}")[:300]
            return Failure("internal", f"The job failed unexpectedly ({cause}). The engine's log has the details.")

    def _render(self, job: str, order: Render) -> Done:
        located = [self._locate(text) for text in order.styles]
        styles: list[Style] = [style if weight is None else (style, weight) for style, weight in located]
        if order.run:
            if order.run not in self._snapshots:
                raise RetimbreError("not_training", "That run ended before it had learned anything. Train again.")
            styles = [self._snapshots[order.run]()]
        backbone = order.backbone
        if self._folder:
            needed = backbone or self._backbone_of(located[0][0] if located else None)
            backbone = self._folder if needed == self._folder_kind else backbone
        result = self._engine.stylize(
            order.source, styles, order.output, order.settings, backbone=backbone, progress=partial(self._report, job)
        )
        assert result.path
        return Done(result.path.as_posix(), result.seed, result.to_json())

    def _locate(self, text: str) -> tuple[str | Path, float | None]:
        style, weight = locate(text, self._engine.library)
        if isinstance(style, Path) and not style.is_absolute():  # the engine's working folder is not the client's
            style = self._engine.library.entry(text).name
        return style, weight

    def _backbone_of(self, style: str | Path | None) -> str | None:
        """The kind that a style asks for, if any. The style None stands for the run being previewed."""
        if style is None:
            learned = next(iter(self._snapshots.values()))().learned
        elif isinstance(style, str):
            learned = self._engine.library.entry(style).header.learned
        else:
            learned = read_header(style).learned if style.suffix.lower() == SUFFIX else None
        return learned.backbone if learned else "compact"

    def _train(self, job: str, order: Train) -> Done:
        run = self._engine.train(
            order.name,
            [_cut(clip) for clip in order.clips],
            learner=order.learner,
            source=order.source,
            iterations=order.iterations,
            backbone=self._folder if self._folder and order.backbone in (None, self._folder_kind) else order.backbone,
            force=order.force,
        )
        self._describe()
        try:
            with closing(run.steps()) as steps:
                for step in steps:
                    self._snapshots = {job: run.snapshot}
                    if step.loss is None:
                        losses = [Loss(number, step.iterations, None, loss) for number, loss in run.probes]
                    else:
                        losses = [Loss(step.number, step.iterations, step.loss, step.probe_loss)]
                    self._send(orders.Stepped(job, losses))
                    self._report(job, step.fraction, "learning")
                    self._run_all(Render)
        finally:
            if job in self._snapshots:  # previews that still wait need the style, but not the optimizer's memory
                last = run.snapshot()
                self._snapshots = {job: lambda: last}
        trained = run.save()
        return Done(trained.name, 0, asdict(trained) | {"path": str(trained.path)})

    def _report(self, job: str, fraction: float, stage: str) -> None:
        while self._receive(wait=False):
            pass
        if job in self._cancelled:
            raise Cancelled
        if time.monotonic() - self._reported >= _REPORT_EVERY_S:
            self._reported = time.monotonic()
            self._send(orders.Advanced(job, fraction, stage))

    def _describe(self) -> None:
        device = self._engine.device
        held = None
        if device.type != "cpu":
            held = torch.cuda.memory_reserved(device) if device.type == "cuda" else torch.mps.driver_allocated_memory()
        self._send(orders.Loaded(str(device), self._engine.resident, held))

    def _send(self, news: orders.News) -> None:
        try:
            self._pipe.send(news)
        except OSError:
            raise _Dismissed from None

    def _receive(self, *, wait: bool = True) -> orders.Command | None:
        try:
            command: orders.Command | None = self._pipe.recv() if wait or self._pipe.poll() else None
        except (EOFError, OSError):
            raise _Dismissed from None
        if isinstance(command, orders.Start):
            self._orders[command.job] = command.order
        elif isinstance(command, orders.Cancel) and command.job in self._orders:
            self._cancelled.add(command.job)
        return command


def _cut(clip: Trimmed) -> Source:
    """Read no more of a long file than the part that is wanted."""
    if not clip.start and clip.end is None:
        return clip.path
    with open_audio(clip.path) as stream:
        if min(clip.end or stream.seconds, stream.seconds) - clip.start > MAX_EXAMPLE_SECONDS:
            minutes = MAX_EXAMPLE_SECONDS // 60
            raise RetimbreError("too_long", f"That part of {clip.path} lasts over {minutes} minutes. Trim it further.")
        first, last = round(clip.start * stream.rate), 2**62 if clip.end is None else round(clip.end * stream.rate)
        parts, at = [], 0
        for block in stream.blocks:
            if len(part := block[max(first - at, 0) : last - at]):
                parts.append(part)
            at += len(block)
            if at >= last:
                break
    if not parts:
        raise RetimbreError("bad_setting", f"{clip.path} has no audio in that region. Choose another start or end.")
    return Clip(np.concatenate(parts), stream.rate, clip.path.stem)
