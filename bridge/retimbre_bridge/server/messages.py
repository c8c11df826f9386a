"""What the server asks of the worker, and what the worker sends back."""

from dataclasses import dataclass
from typing import Any

from retimbre.request import RenderRequest, TrainRequest
from retimbre.styles.target import Baseline
from retimbre_bridge.reports import Loss


class PreviewRequest(RenderRequest):
    """A render with no `styles`, by the best style so far of the training job `run`."""

    run: str


class WarpRequest(RenderRequest):
    """No render, though it queues as one. `points` pair seconds of the source with those of the result."""

    points: tuple[tuple[float, float], ...]
    semitones: float
    repitch: bool


Request = RenderRequest | TrainRequest


@dataclass(frozen=True)
class Start:
    """The order to do a job."""

    job: str
    request: Request
    baseline: Baseline | None = None


@dataclass(frozen=True)
class Cancel:
    job: str


@dataclass(frozen=True)
class Resume:
    """Answers `Ended`, after the next render if one waits, so that no training step slips in between two renders."""


@dataclass(frozen=True)
class Loaded:
    """The worker's device and models, sent once it is ready and after each job."""

    device: str
    resident: list[str]
    device_memory_bytes: int | None


@dataclass(frozen=True)
class Progressed:
    job: str
    fraction: float
    stage: str


@dataclass(frozen=True)
class Stepped:
    """A training run's new steps, and all of its remarks so far."""

    job: str
    losses: list[Loss]
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Done:
    """A finished job's path or preset name, and its result as JSON."""

    output: str
    seed: int
    details: dict[str, Any]


@dataclass(frozen=True)
class Failure:
    code: str
    text: str


Outcome = Done | Failure | None
"""None is a cancelled job's."""


@dataclass(frozen=True)
class Ended:
    job: str
    outcome: Outcome


@dataclass(frozen=True)
class Broken:
    """The GPU is lost to this process, as CUDA is after some errors. Only a new worker can have it again."""

    failure: Failure


Command = Start | Cancel | Resume
WorkerEvent = Loaded | Progressed | Stepped | Ended | Broken | Failure
"""A bare `Failure` says that the worker could not load."""
