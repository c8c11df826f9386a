"""One training run, from examples to a saved preset: probes, early stop, checkpoints and resume."""

import io
import time
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import torch

from retimbre.errors import RetimbreError
from retimbre.methods.choice import off_the_sampler, on_the_sampler
from retimbre.methods.learner import TrainingSetup
from retimbre.request import TrainRequest
from retimbre.results import Step, Trained
from retimbre.styles.format import Learned, Preset, fields_of
from retimbre.styles.library import file_stem
from retimbre.styles.target import Target
from retimbre.system.files import write_whole
from retimbre.system.locks import marked_in_use

_PROBES_PER_RUN = 10
_PATIENCE = 4  # probes
_LEAST_GAIN = 0.999
_CHECKPOINT_EVERY_S, _CHECKPOINT_BYTES_PER_S = 10, 1e6  # A large one is written less often, to spare the disk.
_WON = "On a part of the example that it did not learn from, it is {closer:.1%} closer than the instant style."
_LOST = (
    "Learning did not make it better than the instant style, so it goes on sounding as it did. "
    "What was learned is saved: choose the diffusion method to hear it."
)


class TrainingRun:
    """Iterate over `steps`, doing other work in between if need be, and then call `save`.

    The checkpoint is found by name, examples, learner and dependency hash, so the same request resumes it.
    """

    def __init__(
        self,
        preset: Preset,
        request: TrainRequest,
        setup: TrainingSetup,
        target: Target,
        checkpoints: Path,
        remarks: list[str],
    ) -> None:
        self._request, self._setup, self._target = request, setup, target
        self.learner, self.iterations = setup.trainer, request.iterations or setup.iterations
        self.remarks = [*remarks, *setup.remarks]
        self._best = self.learner.bake()
        self.probes: list[tuple[int, float]] = []
        """(step, loss on the fixed probe batch), from step 0 on."""
        identity = f"{preset.name} {preset.digest} {request.learner} {setup.dependency_hash}"
        self._checkpoint = checkpoints / f"{file_stem(identity)}.pt"
        self._resume()

    def steps(self) -> Generator[Step]:
        """Train, yielding after each step. Closing the generator, as Ctrl-C does, keeps the place."""
        with marked_in_use(self._checkpoint):
            yield from self._steps()

    def _steps(self) -> Generator[Step]:
        learner, due = self.learner, time.monotonic() + _CHECKPOINT_EVERY_S
        interval = min(max(self.iterations // _PROBES_PER_RUN, 20), 300)
        if not self.probes:
            self._probe()
        yield Step(learner.step, self.iterations, None, self.probes[-1][1])
        try:
            while learner.step < self.iterations and not self._stalled():
                loss = learner.advance()
                probed = learner.step % interval == 0 or learner.step == self.iterations
                probe_loss = self._probe() if probed else None
                if time.monotonic() > due:
                    wait_s = self._save_checkpoint() / _CHECKPOINT_BYTES_PER_S
                    due = time.monotonic() + max(wait_s, _CHECKPOINT_EVERY_S)
                yield Step(learner.step, self.iterations, loss, probe_loss)
        except (GeneratorExit, KeyboardInterrupt):
            self._save_checkpoint()
            raise
        self._save_checkpoint()
        if learner.step < self.iterations:
            self.remarks.append(f"Stopped early at step {learner.step}: the loss had stopped falling.")

    def snapshot(self) -> Preset:
        """The best style so far, once the first step has been yielded. It renders like any preset."""
        setup, losses = self._setup, [loss for _, loss in self.probes]
        learned = Learned.model_validate(
            {
                "learner": self._request.learner,
                "backbone": setup.backbone,
                "fingerprint": setup.backbone and setup.dependency_hash,
                "iterations": self.learner.step,
                "first_loss": losses[0],
                "loss": min(losses) if self.learner.settles else losses[-1],
            }
        )
        tensors = fields_of({name: tensor.numpy() for name, tensor in self._best.items()})
        return replace(setup.preset, learned=learned, settings=off_the_sampler(setup.preset.settings), **tensors)

    def save(self) -> Trained:
        """What was learned is always saved. If it does not beat the instant style, the preset stays on the sampler."""
        preset, judge = self.snapshot(), self._setup.judge
        closer = judge(preset) if judge else None
        if lost := closer is not None and closer <= 0:
            preset = replace(preset, settings=on_the_sampler(preset.settings))
        self.remarks += [] if closer is None else [_LOST if lost else _WON.format(closer=closer)]
        entry, remarks = self._target.save(preset)
        self.remarks += remarks
        self._checkpoint.unlink(missing_ok=True)
        header, learned = entry.header, entry.header.learned
        assert learned
        return Trained(
            name=header.name,
            path=entry.path,
            clips=len(header.clips),
            seconds=header.seconds,
            notes=tuple(self.remarks),
            closer=closer,
            stays_instant=lost,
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

    def _save_checkpoint(self) -> int:
        """Returns its bytes. A disk that is too full for it may have room for the preset, so the run goes on."""
        buffer = io.BytesIO()
        torch.save({"trainer": self.learner.state(), "best": self._best, "probes": self.probes}, buffer)
        try:
            write_whole(self._checkpoint, buffer.getvalue(), replace=True)
        except RetimbreError as error:
            if (remark := f"A checkpoint could not be saved. {error}") not in self.remarks:
                self.remarks.append(remark)
        return buffer.tell()

    def _resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
            best, probes = state["best"], state["probes"]
            self.learner.restore(state["trainer"])
        except Exception:  # a damaged archive fails in many ways
            self.remarks.append(
                "An earlier run's checkpoint was damaged or of another release, so this one started afresh."
            )
            return
        self._best, self.probes = best, probes
        self.remarks.append(f"Resumed from step {self.learner.step}.")
