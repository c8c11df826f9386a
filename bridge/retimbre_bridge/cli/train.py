"""`retimbre train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.methods.registry import USUAL_LEARNER, learners
from retimbre_bridge.cli.console import Backbone, Device, note, progress_bar, say

if TYPE_CHECKING:
    from retimbre.results import Step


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
    from contextlib import closing

    from retimbre.engine import Engine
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
    with progress_bar(name) as progress:
        run = Engine(device).train(request, progress)
    told = len(run.notes)
    for line in run.notes:
        note(line)
    try:
        with progress_bar(name) as progress, closing(run.steps()) as steps:
            for step in steps:
                progress(step.fraction, _status(step, run.probes[-1][1]))
    except KeyboardInterrupt:
        note(f"Stopped at step {run.learner.step}. Run the same command to go on from there.")
        raise typer.Exit(130) from None
    trained = run.save()
    for line in trained.notes[told:]:
        note(line)
    how, measure = (f"on {trained.backbone}", "Probe loss") if trained.backbone else ("by CycleBEGAN", "Convergence")
    say(
        f"Learned {trained.name!r} {how} from {trained.clips} clip{'s' * (trained.clips != 1)} "
        f"({trained.seconds:.1f} s) in {trained.iterations} steps. "
        f"{measure}: {trained.first_loss:.4f} to {trained.loss:.4f}."
    )


def _status(step: "Step", probe_loss: float) -> str:
    return f"step {step.number} of {step.iterations}, probe loss {probe_loss:.4f}"
