"""One training run, from examples to a saved preset: probes, early stop, checkpoints and resume."""

import io
import time
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from retimbre.files import write_whole
from retimbre.presets.format import Learned, Preset
from retimbre.presets.library import Library, file_stem
from retimbre.render.profile import Profile
from retimbre.settings import Value

_PROBES_PER_RUN = 10
_PATIENCE = 4  # probes
_LEAST_GAIN = 0.999
_CHECKPOINT_EVERY_S = 10


class Learner(Protocol):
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

    def bake(self) -> Tensor:
        """What a preset stores."""
        ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Lesson:
    """A learner with its examples. `footing` is a hash of what else it depends on: weights, or a source voice."""

    name: str
    learner: Learner
    profile: Profile
    iterations: int
    footing: str
    backbone: str | None = None
    settings: dict[str, Value] = field(default_factory=dict)
    """Those that the preset needs."""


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


class TrainingRun:
    """Iterate over `steps`, doing other work in between if need be, and then call `save`.

    The checkpoint is found by name, examples, learner and footing, so asking for the same run again resumes it.
    """

    def __init__(
        self,
        preset: Preset,
        lesson: Lesson,
        library: Library,
        checkpoints: Path,
        *,
        iterations: int | None,
        overwrite: bool,
        notes: list[str],
    ) -> None:
        self._preset, self._lesson, self._library, self._overwrite = preset, lesson, library, overwrite
        self.learner, self.iterations, self.notes = lesson.learner, iterations or lesson.iterations, notes
        self._best = self.learner.bake()
        self.probes: list[tuple[int, float]] = []
        """(step, loss on the fixed probe batch), from step 0 on."""
        identity = f"{preset.name} {preset.digest} {lesson.name} {lesson.footing}"
        self._checkpoint = checkpoints / f"{file_stem(identity)}.pt"
        self._resume()

    def steps(self) -> Generator[Step]:
        """Train, yielding after each step. Closing the generator, as Ctrl-C does, keeps the place."""
        learner, saved = self.learner, time.monotonic()
        interval = min(max(self.iterations // _PROBES_PER_RUN, 20), 300)
        if not self.probes:
            self._probe()
        yield Step(learner.step, self.iterations, None, self.probes[-1][1])
        try:
            while learner.step < self.iterations and not self._stalled():
                loss = learner.advance()
                probed = learner.step % interval == 0 or learner.step == self.iterations
                probe_loss = self._probe() if probed else None
                if time.monotonic() - saved > _CHECKPOINT_EVERY_S:
                    self._keep_place()
                    saved = time.monotonic()
                yield Step(learner.step, self.iterations, loss, probe_loss)
        except (GeneratorExit, KeyboardInterrupt):
            self._keep_place()
            raise
        self._keep_place()
        if learner.step < self.iterations:
            self.notes.append(f"Stopped early at step {learner.step}: the loss had stopped falling.")

    def snapshot(self) -> Preset:
        """The best style so far, once the first step has been yielded. It renders like any preset."""
        lesson, losses = self._lesson, [loss for _, loss in self.probes]
        learned = Learned.model_validate(
            {
                "learner": lesson.name,
                "backbone": lesson.backbone,
                "fingerprint": lesson.backbone and lesson.footing,
                "iterations": self.learner.step,
                "first_loss": losses[0],
                "loss": min(losses) if self.learner.settles else losses[-1],
            }
        )
        learnt = {"words" if lesson.backbone else "generator": self._best.numpy()}
        preset = replace(lesson.profile.stored_with(self._preset), settings=self._preset.settings | lesson.settings)
        return replace(preset, learned=learned, **learnt)  # type: ignore[arg-type]

    def save(self) -> Trained:
        entry = self._library.save(self.snapshot(), overwrite=self._overwrite)
        self._checkpoint.unlink(missing_ok=True)
        header, learned = entry.header, entry.header.learned
        assert learned
        return Trained(
            name=header.name,
            path=entry.path,
            clips=len(header.clips),
            seconds=header.seconds,
            notes=tuple(self.notes),
            **learned.model_dump(exclude={"fingerprint"}),
        )

    def _probe(self) -> float:
        loss = self.learner.probe()
        if not self.learner.settles or all(loss < earlier for _, earlier in self.probes):
            self._best = self.learner.bake()
        self.probes.append((self.learner.step, loss))
        return loss

    def _stalled(self) -> bool:
        losses = [loss for _, loss in self.probes]
        if not self.learner.settles or len(losses) <= _PATIENCE:
            return False
        return min(losses[-_PATIENCE:]) > _LEAST_GAIN * min(losses[:-_PATIENCE])

    def _keep_place(self) -> None:
        buffer = io.BytesIO()
        torch.save({"inversion": self.learner.state(), "best": self._best, "probes": self.probes}, buffer)
        write_whole(self._checkpoint, buffer.getvalue(), replace=True)

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        except Exception:  # a damaged archive fails in many ways
            self.notes.append("The checkpoint of an earlier run was damaged, so this one started afresh.")
            return
        self.learner.restore(state["inversion"])
        self._best, self.probes = state["best"], state["probes"]
        self.notes.append(f"Resumed from step {self.learner.step}.")
