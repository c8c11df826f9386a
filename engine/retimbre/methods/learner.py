"""The seam between a training run and a method's learner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Tensor

from retimbre.methods.resources import Resources
from retimbre.request import TrainRequest
from retimbre.styles.format import Preset
from retimbre.system.progress import Tick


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
class TrainingSetup:
    """A trainer with its examples. `dependency_hash` stands for what else it depends on: weights, or a source voice."""

    trainer: Trainer
    preset: Preset
    """With all that it will store but for what is trained: its profile, and any settings that it needs."""
    iterations: int
    dependency_hash: str
    backbone: str | None = None
    remarks: tuple[str, ...] = ()
    judge: Callable[[Preset], float] | None = None
    """The share of the instant style's distance from the example that learning closed, where there is such a style."""


SetUp = Callable[[Preset, TrainRequest, Resources, Tick], TrainingSetup]
"""What a learner's row names. The tick follows the setting up, and may raise to cancel."""
