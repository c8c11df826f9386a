"""One training run, from examples to a saved preset: probes, early stop, checkpoints and resume."""

import io
import time
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from retimbre.backbones.base import Backbone
from retimbre.devices import is_out_of_memory, out_of_memory
from retimbre.files import write_whole
from retimbre.learning.inversion import Inversion
from retimbre.learning.windows import study
from retimbre.presets.format import Learned, Preset
from retimbre.presets.library import Library, file_stem

_PROBES_PER_RUN = 10
_PATIENCE = 4  # probes
_LEAST_GAIN = 0.999
_CHECKPOINT_EVERY_S = 10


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
    backbone: str
    clips: int
    seconds: float
    iterations: int
    first_loss: float
    loss: float
    notes: tuple[str, ...]


class TrainingRun:
    """Iterate over `steps`, doing other work in between if need be, and then call `save`.

    The checkpoint is found by name, examples, learner and weights, so asking for the same run again resumes it.
    """

    def __init__(
        self,
        preset: Preset,
        backbone: Backbone,
        library: Library,
        checkpoints: Path,
        *,
        learner: str,
        iterations: int,
        overwrite: bool,
        notes: list[str],
    ) -> None:
        self._preset, self._library, self._overwrite = preset, library, overwrite
        self.learner, self.iterations, self.notes = learner, iterations, notes
        latents, self._profile = study(preset.examples, backbone)
        if not latents.isfinite().all() and backbone.use_full_precision():
            latents, self._profile = study(preset.examples, backbone)
        self.inversion = Inversion(backbone, latents, learner)
        self._best = self.inversion.bake()
        self.probes: list[tuple[int, float]] = []
        """(step, loss on the fixed probe batch), from step 0 on."""
        identity = f"{preset.name} {preset.digest} {learner} {backbone.fingerprint}"
        self._checkpoint = checkpoints / f"{file_stem(identity)}.pt"
        self._resume()

    def steps(self) -> Generator[Step]:
        """Train, yielding after each step. Closing the generator, as Ctrl-C does, keeps the place."""
        inversion, saved = self.inversion, time.monotonic()
        interval = min(max(self.iterations // _PROBES_PER_RUN, 20), 300)
        if not self.probes:
            self._probe()
        yield Step(inversion.step, self.iterations, None, self.probes[-1][1])
        try:
            while inversion.step < self.iterations and not self._stalled():
                loss = self._advance()
                probed = inversion.step % interval == 0 or inversion.step == self.iterations
                probe_loss = self._probe() if probed else None
                if time.monotonic() - saved > _CHECKPOINT_EVERY_S:
                    self._keep_place()
                    saved = time.monotonic()
                yield Step(inversion.step, self.iterations, loss, probe_loss)
        except (GeneratorExit, KeyboardInterrupt):
            self._keep_place()
            raise
        self._keep_place()
        if inversion.step < self.iterations:
            self.notes.append(f"Stopped early at step {inversion.step}: the loss had stopped falling.")

    def snapshot(self) -> Preset:
        """The best style so far, once the first step has been yielded. It renders like any preset."""
        backbone, losses = self.inversion.backbone, [loss for _, loss in self.probes]
        learned = Learned.model_validate(
            {
                "learner": self.learner,
                "backbone": backbone.name,
                "fingerprint": backbone.fingerprint,
                "iterations": self.inversion.step,
                "first_loss": losses[0],
                "loss": min(losses),
            }
        )
        return replace(self._preset, learned=learned, words=self._best.numpy(), profile=self._profile.numpy())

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

    def _advance(self) -> float:
        while True:
            try:
                return self.inversion.advance()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if not self.inversion.backbone.replayed.disable() and self.inversion.batch_size == 1:
                    raise out_of_memory(self.inversion.backbone.device) from error
                self.inversion.batch_size = max(1, self.inversion.batch_size // 2)

    def _probe(self) -> float:
        loss = self.inversion.probe()
        if all(loss < earlier for _, earlier in self.probes):
            self._best = self.inversion.bake()
        self.probes.append((self.inversion.step, loss))
        return loss

    def _stalled(self) -> bool:
        losses = [loss for _, loss in self.probes]
        return len(losses) > _PATIENCE and min(losses[-_PATIENCE:]) > _LEAST_GAIN * min(losses[:-_PATIENCE])

    def _keep_place(self) -> None:
        buffer = io.BytesIO()
        torch.save({"inversion": self.inversion.state(), "best": self._best, "probes": self.probes}, buffer)
        write_whole(self._checkpoint, buffer.getvalue(), replace=True)

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        except Exception:  # a damaged archive fails in many ways
            self.notes.append("The checkpoint of an earlier run was damaged, so this one started afresh.")
            return
        self.inversion.restore(state["inversion"])
        self._best, self.probes = state["best"], state["probes"]
        self.notes.append(f"Resumed from step {self.inversion.step}.")
