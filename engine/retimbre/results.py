"""What a render and a training run return."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from retimbre.audio.buffer import Samples
from retimbre.settings import Value


@dataclass(frozen=True)
class Result:
    """A render to a file has `path`, and one without an output has `audio`, shaped as the input was.

    `peak_db` is in dBFS, and None for silence. Only diffusion has a `backbone`. `heard` is what a clip whose notes
    were played was taken for: "line", "chords", "drums", or two of those.
    """

    path: Path | None
    rate: int
    channels: int
    frames: int
    styles: list[tuple[str, float]]
    method: str
    backbone: str | None
    device: str
    settings: dict[str, Value]
    peak_db: float | None
    notes: list[str]
    heard: str | None = None
    audio: Samples | None = field(default=None, repr=False, compare=False)

    @property
    def seed(self) -> int:
        return int(self.settings["seed"])

    def to_json(self) -> dict[str, Any]:
        plain = {item.name: getattr(self, item.name) for item in fields(self) if item.name != "audio"}
        return plain | {"path": self.path and str(self.path), "seed": self.seed}


@dataclass(frozen=True)
class Step:
    """`probe_loss` is None between probes."""

    number: int
    iterations: int
    loss: float | None
    probe_loss: float | None

    @property
    def fraction(self) -> float:
        return min(self.number / self.iterations, 1)


@dataclass(frozen=True)
class Trained:
    """`closer` is the share of the instant style's distance from a held-out part of the example that learning closed.

    If it closed none, `stays_instant` is set, and the preset stores `method sampler`. A voice is not judged.
    """

    name: str
    path: Path
    learner: str
    backbone: str | None
    clips: int
    seconds: float
    iterations: int
    first_loss: float
    loss: float
    notes: tuple[str, ...]
    closer: float | None = None
    stays_instant: bool = False
