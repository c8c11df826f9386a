"""`retimbre stylize`."""

import json
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError, printable
from retimbre.settings import validate
from retimbre.system.progress import stage, within
from retimbre_bridge.cli.console import Backbone, Device, complain, progress_bar, remark, say
from retimbre_bridge.cli.flags import with_settings
from retimbre_bridge.cli.resident import running_engine

if TYPE_CHECKING:
    from retimbre.audio.decode import Clip
    from retimbre.request import RenderRequest
    from retimbre.results import Result

_MAX_PLOTTED_TAKES = 8
_STYLE_SHARE = 0.05  # of a batch's progress


def describe(result: "Result") -> str:
    peak = "silent" if result.peak_db is None else f"peak {result.peak_db:+.1f} dBFS"
    method, heard = " on ".join(filter(None, (result.method, result.backbone))), f", heard as {result.heard}"
    return f"{result.path}  ({method}, seed {result.seed}, {peak}{heard if result.heard else ''})"


@with_settings
def stylize(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="IN...", help="Audio or MIDI files, or folders whose trees are kept under OUT."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .wav, .flac or .aiff file, or a folder.")
    ],
    style: Annotated[
        list[str],
        typer.Option(
            "--style", "-s", metavar="S", help="A preset, an audio file or a folder. Repeat it to blend: -s a -s b:0.3"
        ),
    ],
    takes: Annotated[
        int, typer.Option(min=1, max=100, metavar="N", help="Takes to render, each with the next seed.")
    ] = 1,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1, max=60, metavar="N", help="Clips for the sampler to render at once. Left out, one for each core."
        ),
    ] = None,
    backbone: Backbone = None,
    device: Device = "auto",
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the spectrograms, before and after.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT, and the plot, if they exist.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each result or error.")] = False,
    **settings: object,
) -> None:
    """Give clips the sound of a style."""
    from retimbre.audio.folders import Listing
    from retimbre.request import RenderRequest
    from retimbre_bridge.batch_layout import clips_in

    given, listing = validate(settings), Listing()
    _check(inputs, output, takes, plot)
    if plot and plot.exists():
        _check_replacing(plot, inputs, style, force)
    requests = [
        RenderRequest(source=clip, styles=style, output=to, name=name, settings=given, backbone=backbone, force=force)
        for clip, to, name in clips_in(inputs, output, listing)
    ]
    report = _Report(len(requests) + len(listing.unreadable), as_json)
    for line in listing.remarks:
        remark(line)
    for path, error in listing.unreadable.items():
        report.add(path, error)
    try:
        if requests:
            _render(requests, report, takes=takes, jobs=jobs, device=device)
    except RetimbreError as error:  # it is about no one clip
        if as_json:
            say(_json_of(inputs[0], error))
        raise
    finally:
        report.finish()
    if plot and report.results:
        draw(inputs[0], report.results, plot, force)
    if report.failures:
        raise typer.Exit(1)


def _json_of(source: object, outcome: "Result | RetimbreError") -> str:
    if isinstance(outcome, RetimbreError):
        return json.dumps({"input": str(source), "error": outcome.code, "message": str(outcome)})
    return json.dumps(outcome.to_json() | {"input": str(source)})


class _Report:
    """Prints each result as it comes, and the failures last, where they are seen."""

    def __init__(self, clips: int, as_json: bool) -> None:
        self._clips, self._as_json = clips, as_json
        self.results: list[Result] = []
        self.failures: list[tuple[object, RetimbreError]] = []
        self.said: Sequence[str] = ()
        """Remarks that every result has, and that have been printed."""

    def add(self, source: object, outcome: "Result | RetimbreError") -> None:
        if isinstance(outcome, RetimbreError):
            self.failures.append((source, outcome))
            if self._as_json:
                say(_json_of(source, outcome))
            return
        self.results.append(outcome)
        say(_json_of(source, outcome) if self._as_json else describe(outcome))
        for line in outcome.notes:
            if line not in self.said:
                remark(line)

    def finish(self) -> None:
        if self._clips == 1:
            for _, error in self.failures:
                complain(error)
        elif self.failures:
            remark(f"{len(self.failures)} of {self._clips} inputs failed:")
            for source, error in self.failures:
                remark(f"  {error}" if str(error).startswith(printable(str(source))) else f"  {source}: {error}")


def _render(requests: "list[RenderRequest]", report: _Report, *, takes: int, jobs: int | None, device: str) -> None:
    """The sampler uses one core, so a batch of it gets workers. Other methods fill the cores or the GPU themselves."""
    from retimbre.audio.encode import Destination
    from retimbre.engine import Engine, settings_for
    from retimbre.methods.registry import METHODS
    from retimbre_bridge.batch import run_batch, workers_for

    first, several, engine = requests[0], len(requests) > 1, Engine(device)
    remote = None if several else running_engine(device, first.backbone)
    with progress_bar(f"{len(requests)} clips" if several else first.source.name) as progress:
        stylize, workers = (remote or engine).stylize, 1
        if several or (takes > 1 and not remote):
            blend = engine.blend(first.styles, stage(progress, "loading", 0, _STYLE_SHARE))
            progress, stylize = within(progress, _STYLE_SHARE, 1), partial(engine.stylize, blend=blend)
            Destination(engine.scratch, "").check([])
            if not METHODS[settings_for(first, blend)[0].method].uses_torch:
                workers = jobs or workers_for(requests)
            elif remote := running_engine(device, first.backbone):
                stylize = remote.stylize
            for line in blend.remarks:
                remark(line)
            report.said = blend.remarks
        with closing(run_batch(requests, stylize, takes=takes, workers=workers, progress=progress)) as outcomes:
            for index, outcome in outcomes:
                report.add(requests[index].source, outcome)


def _check(inputs: list[Path], output: Path, takes: int, plot: Path | None) -> None:
    from retimbre.audio.encode import Destination, names_a_file
    from retimbre.audio.names import is_folder

    several = len(inputs) > 1 or is_folder(inputs[0])
    if (several or takes > 1) and names_a_file(output):
        raise RetimbreError("bad_output", f"{output} is one file, but there will be several results. Give a folder.")
    if plot and (several or takes > _MAX_PLOTTED_TAKES or plot.suffix.lower() != ".png"):
        raise RetimbreError(
            "bad_request",
            f"--plot draws one input and up to {_MAX_PLOTTED_TAKES} takes. Give it a name ending in .png.",
        )
    if several:
        Destination(output, "").check([])


def _check_replacing(plot: Path, inputs: list[Path], styles: list[str], force: bool) -> None:
    from retimbre.audio.folders import refuse_inputs
    from retimbre.home import home
    from retimbre.styles.blend import locate
    from retimbre.styles.library import Library
    from retimbre.system.files import already_exists

    located = (locate(style, Library(home()))[0] for style in styles)
    refuse_inputs(plot, [*inputs, *(style for style in located if isinstance(style, Path))])
    if not force:
        raise already_exists(plot)


def draw(
    source: Path, results: list["Result"], picture: Path, force: bool = False, examples: Sequence["Clip"] = ()
) -> None:
    """`examples`, if any, has one to draw beside each result."""
    from retimbre.audio.names import is_midi
    from retimbre.plot import overview, plot

    rows = [{f"After: {result.path.name}": overview(result.path)} for result in results if result.path]
    for index, example in enumerate(examples):
        rows[index] = {f"Example: {example.name}": overview(example)} | rows[index]
    if not is_midi(source):
        before, settings = overview(source), results[0].settings
        if not settings["keep_length"]:
            before = before.between(float(settings["start"]), float(settings.get("end", 0)))
        rows.insert(0, {f"Before: {source.name}": before})
    plot(rows, picture, replace=force)
