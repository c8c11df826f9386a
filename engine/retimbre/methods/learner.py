"""The seam between a training run and a method's learner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from retimbre.methods.resources import Resources
from retimbre.progress import Tick
from retimbre.request import TrainRequest
from retimbre.styles.format import Preset


class Trainer(Protocol):
    """Each step's randomness comes from its number alone, so a resumed run goes exactly as an unbroken one would."""

    step: int
    settles: bool
    """Whether a lower probe means a better style. If so, a run keeps its best, and stops when that stops falling."""

    def advance(self) -> float:
        """Take one step, and return its loss."""
        ...

    def probe(self) -> float:
        """The loss on a batch that never changes."""
        ...

    def bake(self) -> dict[str, Tensor]:
        """What a preset stores, by the names of its fields."""
        ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Verdict:
    """How far the instant and the learned style are from a part of the example that was held out, in dB."""

    instant_db: float
    learned_db: float

    @property
    def closer(self) -> float:
        """The share of the distance that learning closed."""
        return 1 - self.learned_db / self.instant_db if self.instant_db else 0.0


@dataclass(frozen=True)
class TrainingSetup:
    """A trainer with its examples. `dependency_hash` stands for what else it depends on: weights, or a source voice."""

    trainer: Trainer
    preset: Preset
    """With all that it will store but for what is trained: its profile, and any settings that it needs."""
    iterations: int
    dependency_hash: str
    backbone: str | None = None
    notes: tuple[str, ...] = ()
    judge: Callable[[Preset], Verdict] | None = None
    """Compares what was learned with the instant style, where there is one."""


SetUp = Callable[[Preset, TrainRequest, Resources, Tick], TrainingSetup]
"""What a learner's row names. The tick follows the setting up, and may raise to cancel."""
