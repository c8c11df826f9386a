"""The queue: which jobs wait, run or have ended, and who hears of each."""

import logging
import os
import stat
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from retimbre.errors import RetimbreError, printable
from retimbre.request import RenderRequest, TrainRequest
from retimbre.styles.examples import Trimmed
from retimbre.system.progress import Countdown
from retimbre_bridge.protocol import MAX_REMEMBERED, MAX_WAITING, Message, error
from retimbre_bridge.reports import JobReport, JobState, Loss
from retimbre_bridge.server import messages
from retimbre_bridge.server.messages import Done, Failure, PreviewRequest
from retimbre_bridge.server.pins import Pins
from retimbre_bridge.transports.peers import Peer

_MAX_LISTENERS = 16
log = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    """An accepted request, with its progress and its listeners."""

    id: str
    request: messages.Request
    origin: str
    style: str
    start: messages.Start
    created: float = field(default_factory=time.time)
    state: JobState = "queued"
    fraction: float = 0
    stage: str = "waiting"
    seconds_left: float | None = None
    outcome: messages.Outcome = None
    losses: list[Loss] = field(default_factory=list)
    remarks: tuple[str, ...] = ()
    listeners: list[Peer] = field(default_factory=list)
    countdown: Countdown = field(default_factory=Countdown)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    @property
    def inputs(self) -> list[str]:
        """Every path that it may read. A style's text is given with and without what may be its weight."""
        request = self.request
        if isinstance(request, TrainRequest):
            return [str(one.path if isinstance(one, Trimmed) else one) for one in (*request.clips, *request.source)]
        texts = (os.path.expanduser(str(style)) for style in request.styles)  # noqa: PTH111
        paths = (path for text in texts for path in (text, text.rpartition(":")[0]))
        return [*map(str, filter(None, (request.source, request.score))), *filter(os.path.isabs, paths)]

    @property
    def is_stale(self) -> bool:
        """Whether it has ended, and a file that it names has been written or replaced since it was accepted."""
        return self.ended and any(self.created < _changed_at(path) <= time.time() for path in self.inputs)

    def follow(self, peer: Peer) -> None:
        self.listeners = [listener for listener in self.listeners if listener.listening]
        if not self.ended and peer not in self.listeners and (peer.in_folder or len(self.listeners) < _MAX_LISTENERS):
            self.listeners.append(peer)

    def message(self, position: int = 0) -> Message:
        match self.state, self.outcome:
            case "queued", _:
                return Message.of("queued", self.id, position)
            case "running", _:
                left = -1.0 if self.seconds_left is None else round(self.seconds_left, 1)
                return Message.of("progress", self.id, round(float(self.fraction), 4), self.stage, left)
            case _, Done(output, seed, details):
                number = int(details["stays_instant"]) if isinstance(self.request, TrainRequest) else seed
                return Message.of("done", self.id, output, number)
            case _, Failure(code, text):
                return error(self.id, code, text)
        return Message.of("cancelled", self.id)

    def tell(self) -> None:
        for peer in self.listeners:
            peer.send(self.message())

    def report(self, position: int, *, details: bool = False) -> JobReport:
        request = self.request
        done = self.outcome if isinstance(self.outcome, Done) else None
        failure = self.outcome if isinstance(self.outcome, Failure) else None
        return JobReport(
            id=self.id,
            kind="train"
            if isinstance(request, TrainRequest)
            else "preview"
            if isinstance(request, PreviewRequest)
            else "stylize",
            origin=self.origin,
            clip=_clip_name(request),
            style=self.style,
            created=self.created,
            state=self.state,
            position=position,
            fraction=self.fraction,
            stage=self.stage,
            seconds_left=self.seconds_left,
            output=done.output if done else None,
            error_code=failure.code if failure else None,
            error=failure.text if failure else None,
            details=done.details if done and details else None,
            notes=self.remarks,
        )


class Jobs:
    """The queue.

    At most one render and one training run are with the worker. A run starts only when no render waits.
    """

    def __init__(self, command: Callable[[messages.Command], None], pins: Pins) -> None:
        self._command, self._pins = command, pins
        self._jobs: dict[str, Job] = {}
        self._lanes: dict[type, deque[Job]] = {RenderRequest: deque(), TrainRequest: deque()}
        self._ended: deque[str] = deque()

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs.values()))

    def __contains__(self, id_: str) -> bool:
        return id_ in self._jobs

    def __getitem__(self, id_: str) -> Job:
        if id_ not in self._jobs:
            raise RetimbreError("unknown_job", f"The engine knows no job {id_[:64]!r}. Send the request again.")
        return self._jobs[id_]

    def busy_with(self, kind: type) -> bool:
        return bool(self._lanes[kind])

    def position(self, job: Job) -> int:
        if job.state != "queued":
            return 0
        ahead = self._lane(job.request).index(job)
        return ahead + len(self._lanes[RenderRequest]) if isinstance(job.request, TrainRequest) else ahead

    def message(self, job: Job) -> Message:
        return job.message(self.position(job))

    def submit(self, id_: str, request: messages.Request, origin: str) -> Job:
        """The same request under the same id is the job that is already there."""
        if known := self._jobs.get(id_):
            if known.request != request:
                raise RetimbreError("id_conflict", f"The id {id_} belongs to another request. Use a new id.")
            if known.is_stale:
                raise RetimbreError("id_conflict", f"The job {id_} read a file that has changed since. Use a new id.")
            return known
        if sum(map(len, self._lanes.values())) >= MAX_WAITING:
            raise RetimbreError("queue_full", f"{MAX_WAITING} jobs are waiting. Try again when some have finished.")
        if isinstance(request, TrainRequest):
            style = request.name
        elif isinstance(request, PreviewRequest):
            style = self[request.run].style
        elif isinstance(request, messages.WarpRequest):
            style = "warped audio"
        else:
            style = " + ".join(
                Path(text).name if Path(text).is_absolute() else text for text in map(str, request.styles)
            )
        job = self._jobs[id_] = Job(id_, request, origin, style, self._pins.hold(id_, request))
        self._lane(request).append(job)
        return job

    def dispatch(self) -> None:
        if (lane := self._lanes[RenderRequest] or self._lanes[TrainRequest]) and (job := lane[0]).state == "queued":
            job.state, job.stage = "running", "starting"
            self._command(job.start)
            job.tell()

    def cancel(self, job: Job) -> None:
        if job.state == "queued":
            self.end(job, None)
        elif job.state == "running" and job.stage != "cancelling":
            job.stage, job.seconds_left = "cancelling", None
            self._command(messages.Cancel(job.id))
            job.tell()

    def hear(self, event: messages.WorkerEvent) -> None:
        match event:
            case messages.Progressed(id_, fraction, stage) if (job := self._jobs[id_]).stage != "cancelling":
                job.fraction, job.stage, job.seconds_left = fraction, stage, job.countdown.seconds_left(fraction)
                job.tell()
            case messages.Stepped(id_, losses, remarks):
                self._jobs[id_].losses += losses
                self._jobs[id_].remarks = remarks
            case messages.Ended(id_, outcome):
                self.end(self._jobs[id_], outcome)
                self.dispatch()
                self._command(messages.Resume())

    def end(self, job: Job, outcome: messages.Outcome) -> None:
        job.state = "done" if isinstance(outcome, Done) else "error" if outcome else "cancelled"
        job.outcome, job.stage, job.seconds_left = outcome, job.state, None
        job.fraction = 1 if job.state == "done" else job.fraction
        self._lane(job.request).remove(job)
        self._pins.release(job.id)
        job.tell()
        job.listeners.clear()
        self._ended.append(job.id)
        if len(self._ended) > MAX_REMEMBERED:
            del self._jobs[self._ended.popleft()]
        verb, arguments = job.message().verb, job.message().arguments
        log.info(printable(" ".join(map(str, (f"{job.origin}:", verb, *arguments)))))

    def _lane(self, request: messages.Request) -> deque[Job]:
        return self._lanes[TrainRequest if isinstance(request, TrainRequest) else RenderRequest]


def _changed_at(path: str) -> float:
    """0 for what is no file. A folder changes with each result that is written into it."""
    try:
        status = Path(path).stat()
    except OSError:
        return 0
    return max(status.st_mtime, status.st_ctime) if stat.S_ISREG(status.st_mode) else 0


def _clip_name(request: messages.Request) -> str:
    clip = request.source if isinstance(request, RenderRequest) else next(iter(request.clips), Path())
    return (clip.path if isinstance(clip, Trimmed) else clip).name
