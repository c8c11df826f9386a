"""`retimbre train`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError, unexpected
from retimbre.home import home
from retimbre.methods.registry import USUAL_LEARNER, learners
from retimbre.system.progress import Progress
from retimbre_bridge.cli.console import Backbone, Device, complain, progress_bar, remark, say
from retimbre_bridge.cli.resident import running_engine
from retimbre_bridge.wording import counted

if TYPE_CHECKING:
    from retimbre.request import TrainRequest
    from retimbre.results import Step, Trained
    from retimbre_bridge.remote import Remote


_LEARNERS = ", ".join(f"{one.name} ({one.help})" for one in learners().values())


def train(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The preset to make.")] = None,
    clips: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CLIP_OR_FOLDER...]", help="Examples. Without any, NAME's stored audio is learned."),
    ] = None,
    outdated: Annotated[
        bool,
        typer.Option("--outdated", help="In place of NAME, learn all styles again that have other Compact weights."),
    ] = False,
    learner: Annotated[str | None, typer.Option(metavar="L", help=f"{_LEARNERS}. (default {USUAL_LEARNER})")] = None,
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

    if outdated:
        if name is not None or learner or source or backbone or force:
            raise RetimbreError(
                "bad_request",
                "--outdated finds the styles, and each keeps its learner. Give it only --iterations and --device.",
            )
        _learn_outdated(iterations, device)
    elif name is None:
        raise RetimbreError("bad_request", "No style was named. Run `retimbre train NAME CLIP...`, or give --outdated.")
    else:
        request = TrainRequest(
            name=name,
            clips=clips or [],
            learner=learner or USUAL_LEARNER,
            source=source or [],
            iterations=iterations,
            backbone=backbone,
            force=force,
        )
        _learn(request, device)


def _learn_outdated(iterations: int | None, device: str) -> None:
    """One after the other. A style that fails stays as it was, and the others go on."""
    from retimbre.request import TrainRequest
    from retimbre.styles.library import Library
    from retimbre_bridge.outdated import BACKBONE, outdated_among

    library, failed, learned = Library(home()), list[str](), 0
    found = outdated_among(library.scan()[0])
    requests = [
        TrainRequest(name=name, learner=learner, iterations=iterations, backbone=BACKBONE)
        for name, learner in found.learners.items()
    ]
    for number, request in enumerate(requests, 1):
        say(f"{number} of {len(requests)}: {request.name}")
        try:
            if (remote := running_engine("auto", BACKBONE)) and remote.is_learning(request.name):
                remark("The engine is learning it already.")
            elif request.name not in outdated_among(library.scan()[0]).learners:
                remark("It has been learned, renamed or deleted meanwhile.")
            else:
                _learn(request, device)
                learned += 1
        except typer.Exit:
            raise
        except Exception as error:
            failed.append(repr(request.name))
            complain(
                error if isinstance(error, RetimbreError) else unexpected(error, "Learn it alone for the details.")
            )
    for line in found.left_alone:
        remark(line)
    if requests:
        say(f"Learned {learned} of {len(requests)} again.")
    else:
        say("No other style is outdated." if found.left_alone else "No style is outdated.")
    if failed:
        remark(f"These failed, and are as they were: {', '.join(failed)}. Run the same command to try them again.")
        raise typer.Exit(1)


def _learn(request: "TrainRequest", device: str) -> None:
    remote, report = running_engine(device, request.backbone), _Report()
    try:
        trained = _in_engine(request, remote, report) if remote else _here(request, device, report)
    except KeyboardInterrupt:
        if report.step:
            remark(f"Stopped at step {report.step.number}. Run the same command to go on from there.")
        raise typer.Exit(130) from None
    report.tell(trained.notes)
    how, measure = (f"on {trained.backbone}", "Probe loss") if trained.backbone else ("by CycleBEGAN", "Convergence")
    say(
        f"Learned {trained.name!r} {how} from {counted(trained.clips, 'clip')} "
        f"({trained.seconds:.1f} s) in {trained.iterations} steps. "
        f"{measure}: {trained.first_loss:.4f} to {trained.loss:.4f}."
    )


class _Report:
    """Prints each of a run's remarks once, as it comes, and knows how far the run has got."""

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
