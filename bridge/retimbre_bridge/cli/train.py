"""`retimbre train`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.methods.registry import USUAL_LEARNER, learners
from retimbre.system.progress import Progress
from retimbre_bridge.cli.console import Backbone, Device, progress_bar, remark, say
from retimbre_bridge.cli.resident import running_engine

if TYPE_CHECKING:
    from retimbre.request import TrainRequest
    from retimbre.results import Step, Trained
    from retimbre_bridge.remote import Remote


def train(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The preset to make.")],
    clips: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CLIP_OR_FOLDER...]", help="Examples. Without any, NAME's stored audio is learned."),
    ] = None,
    learner: Annotated[
        str, typer.Option(metavar="L", help=", ".join(f"{one.name} ({one.help})" for one in learners().values()) + ".")
    ] = USUAL_LEARNER,
    source: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="For cyclebegan: the singer to convert from.")
    ] = None,
    iterations: Annotated[int | None, typer.Option(metavar="N", help="The most steps to take.")] = None,
    backbone: Backbone = None,
    device: Device = "auto",
    force: Annotated[bool, typer.Option("--force", help="Replace a preset of that name, even a voice.")] = False,
) -> None:
    """Learn a style from examples, and save it as a preset."""
    from retimbre.request import TrainRequest

    request = TrainRequest(
        name=name,
        clips=clips or [],
        learner=learner,
        source=source or [],
        iterations=iterations,
        backbone=backbone,
        force=force,
    )
    remote, report = running_engine(device, backbone), _Report()
    try:
        trained = _in_engine(request, remote, report) if remote else _here(request, device, report)
    except KeyboardInterrupt:
        if report.step:
            remark(f"Stopped at step {report.step.number}. Run the same command to go on from there.")
        raise typer.Exit(130) from None
    report.tell(trained.notes)
    how, measure = (f"on {trained.backbone}", "Probe loss") if trained.backbone else ("by CycleBEGAN", "Convergence")
    say(
        f"Learned {trained.name!r} {how} from {trained.clips} clip{'s' * (trained.clips != 1)} "
        f"({trained.seconds:.1f} s) in {trained.iterations} steps. "
        f"{measure}: {trained.first_loss:.4f} to {trained.loss:.4f}."
    )


class _Report:
    """Prints each of a run's notes once, as it comes, and knows how far the run has got."""

    def __init__(self) -> None:
        self.step: Step | None = None
        self._told, self._probe_loss = 0, 0.0

    def tell(self, remarks: Sequence[str]) -> None:
        for line in remarks[self._told :]:
            remark(line)
        self._told = max(len(remarks), self._told)

    def follow(self, progress: Progress, steps: Sequence["Step"], remarks: Sequence[str]) -> None:
        self.tell(remarks)
        for step in steps:
            self.step, self._probe_loss = step, self._probe_loss if step.probe_loss is None else step.probe_loss
        if last := self.step:
            progress(last.fraction, f"step {last.number} of {last.iterations}, probe loss {self._probe_loss:.4f}")


def _here(request: "TrainRequest", device: str, report: _Report) -> "Trained":
    from retimbre.engine import Engine

    with progress_bar(request.name) as progress:
        run = Engine(device).train(request, progress)
    report.tell(run.remarks)
    with progress_bar(request.name) as progress, closing(run.steps()) as steps:
        for step in steps:
            report.follow(progress, [step], run.remarks)
    return run.save()


def _in_engine(request: "TrainRequest", remote: "Remote", report: _Report) -> "Trained":
    with progress_bar(request.name) as progress:
        return remote.train(request, progress, lambda steps, remarks: report.follow(progress, steps, remarks))
