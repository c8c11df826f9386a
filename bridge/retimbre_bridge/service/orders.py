"""What the server asks of the worker, and what the worker sends back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retimbre.settings import Value
from retimbre_bridge.client import Trimmed
from retimbre_bridge.reports import Loss


@dataclass(frozen=True)
class Render:
    """A preview has no `styles`, and `run` is then the id of a training job."""

    source: Path
    styles: tuple[str, ...]
    output: Path
    settings: dict[str, Value]
    backbone: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class Train:
    name: str
    clips: tuple[Trimmed, ...]
    learner: str
    iterations: int | None
    backbone: str | None
    force: bool
    source: tuple[Path, ...] = ()


Order = Render | Train


@dataclass(frozen=True)
class Start:
    job: str
    order: Order


@dataclass(frozen=True)
class Cancel:
    job: str


@dataclass(frozen=True)
class CarryOn:
    """Answers `Ended`, after the next render if one waits, so that no training step slips in between two renders."""


@dataclass(frozen=True)
class Loaded:
    device: str
    resident: list[str]
    device_memory_bytes: int | None


@dataclass(frozen=True)
class Advanced:
    job: str
    fraction: float
    stage: str


@dataclass(frozen=True)
class Stepped:
    job: str
    losses: list[Loss]


@dataclass(frozen=True)
class Done:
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


Command = Start | Cancel | CarryOn
News = Loaded | Advanced | Stepped | Ended | Failure
"""A bare `Failure` says that the worker could not load."""
