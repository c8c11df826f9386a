"""The queue: which jobs wait, run or have ended, and who hears of each."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from retimbre.errors import RetimbreError, printable
from retimbre.progress import Countdown
from retimbre_bridge.protocol import MAX_REMEMBERED, MAX_WAITING, Message, error
from retimbre_bridge.reports import JobReport, JobState, Loss
from retimbre_bridge.service import orders
from retimbre_bridge.service.orders import Done, Failure, Render, Train
from retimbre_bridge.service.peers import Peer

_MAX_LISTENERS = 16
log = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    id: str
    order: orders.Order
    origin: str
    style: str
    created: float = field(default_factory=time.time)
    state: JobState = "queued"
    fraction: float = 0
    stage: str = "waiting"
    seconds_left: float | None = None
    outcome: orders.Outcome = None
    losses: list[Loss] = field(default_factory=list)
    listeners: list[Peer] = field(default_factory=list)
    countdown: Countdown = field(default_factory=Countdown)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def follow(self, peer: Peer) -> None:
        self.listeners = [listener for listener in self.listeners if listener.listening]
        if not self.ended and peer not in self.listeners and (peer.private or len(self.listeners) < _MAX_LISTENERS):
            self.listeners.append(peer)

    def message(self, position: int = 0) -> Message:
        match self.state, self.outcome:
            case "queued", _:
                return Message.of("queued", self.id, position)
            case "running", _:
                left = -1.0 if self.seconds_left is None else round(self.seconds_left, 1)
                return Message.of("progress", self.id, round(float(self.fraction), 4), self.stage, left)
            case _, Done(output, seed):
                return Message.of("done", self.id, output, seed)
            case _, Failure(code, text):
                return error(self.id, code, text)
        return Message.of("cancelled", self.id)

    def tell(self) -> None:
        for peer in self.listeners:
            peer.send(self.message())

    def report(self, position: int, *, details: bool = False) -> JobReport:
        order = self.order
        done = self.outcome if isinstance(self.outcome, Done) else None
        failure = self.outcome if isinstance(self.outcome, Failure) else None
        return JobReport(
            id=self.id,
            kind="train" if isinstance(order, Train) else "preview" if order.run else "stylize",
            origin=self.origin,
            clip=order.source.name if isinstance(order, Render) else order.clips[0].path.name if order.clips else "",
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
        )


class Jobs:
    """At most one render and one training run are with the worker. A run starts only when no render waits."""

    def __init__(self, command: Callable[[orders.Command], None]) -> None:
        self._command = command
        self._jobs: dict[str, Job] = {}
        self._lanes: dict[type, deque[Job]] = {Render: deque(), Train: deque()}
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
        ahead = self._lanes[type(job.order)].index(job)
        return ahead + len(self._lanes[Render]) if isinstance(job.order, Train) else ahead

    def message(self, job: Job) -> Message:
        return job.message(self.position(job))

    def submit(self, id_: str, order: orders.Order, origin: str) -> Job:
        """The same order under the same id is the job that is already there."""
        if known := self._jobs.get(id_):
            if known.order != order:
                raise RetimbreError("id_conflict", f"The id {id_} belongs to another request. Use a new id.")
            return known
        if sum(map(len, self._lanes.values())) >= MAX_WAITING:
            raise RetimbreError("queue_full", f"{MAX_WAITING} jobs are waiting. Try again when some have finished.")
        if isinstance(order, Train):
            style = order.name
        else:
            names = (Path(text).name if Path(text).is_absolute() else text for text in order.styles)
            style = self[order.run].style if order.run else " + ".join(names)
        job = self._jobs[id_] = Job(id_, order, origin, style)
        self._lanes[type(order)].append(job)
        return job

    def dispatch(self) -> None:
        if (lane := self._lanes[Render] or self._lanes[Train]) and (job := lane[0]).state == "queued":
            job.state, job.stage = "running", "starting"
            self._command(orders.Start(job.id, job.order))
            job.tell()

    def cancel(self, job: Job) -> None:
        if job.state == "queued":
            self.end(job, None)
        elif job.state == "running" and job.stage != "cancelling":
            job.stage, job.seconds_left = "cancelling", None
            self._command(orders.Cancel(job.id))
            job.tell()

    def hear(self, news: orders.News) -> None:
        match news:
            case orders.Advanced(id_, fraction, stage) if (job := self._jobs[id_]).stage != "cancelling":
                job.fraction, job.stage, job.seconds_left = fraction, stage, job.countdown.seconds_left(fraction)
                job.tell()
            case orders.Stepped(id_, losses):
                self._jobs[id_].losses += losses
            case orders.Ended(id_, outcome):
                self.end(self._jobs[id_], outcome)
                self.dispatch()
                self._command(orders.CarryOn())

    def end(self, job: Job, outcome: orders.Outcome) -> None:
        job.state = "done" if isinstance(outcome, Done) else "error" if outcome else "cancelled"
        job.outcome, job.stage, job.seconds_left = outcome, job.state, None
        job.fraction = 1 if job.state == "done" else job.fraction
        self._lanes[type(job.order)].remove(job)
        job.tell()
        job.listeners.clear()
        self._ended.append(job.id)
        if len(self._ended) > MAX_REMEMBERED:
            del self._jobs[self._ended.popleft()]
        verb, arguments = job.message().verb, job.message().arguments
        log.info(printable(" ".join(map(str, (f"{job.origin}:", verb, *arguments)))))
