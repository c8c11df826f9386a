"""`retimbre stylize`."""

import inspect
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre.settings import MAX_SEED, SETTINGS, Setting, Value, validate
from retimbre_bridge.cli.console import Backbone, Device, complain, note, progress_bar, say
from retimbre_bridge.protocol import JobFolder

if TYPE_CHECKING:
    from retimbre.audio.decode import Clip
    from retimbre.request import Stylizer
    from retimbre.results import Result

Command = TypeVar("Command", bound=Callable[..., None])
_MAX_PLOTTED_TAKES = 8


def _parameter(setting: Setting) -> inspect.Parameter:
    """Values arrive as text, so that the table's own check words the error."""
    kind: Any
    if setting.kind is bool:
        kind = Annotated[bool | None, typer.Option(f"--{setting.flag}/--no-{setting.flag}", help=setting.help)]
    else:
        usual = "" if setting.default is None else f"; default {setting.default}"
        described = f"{setting.help} ({setting.span}{usual})"
        metavar = "NAME" if setting.choices else "N"
        kind = Annotated[str | None, typer.Option(f"--{setting.flag}", metavar=metavar, help=described)]
    return inspect.Parameter(setting.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def with_settings(command: Command) -> Command:
    """Put a flag for each row of the settings table in the place of a command's `**settings`."""
    signature = inspect.signature(command)
    parameters = [*list(signature.parameters.values())[:-1], *map(_parameter, SETTINGS.values())]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def describe(result: "Result") -> str:
    peak = "silent" if result.peak_db is None else f"peak {result.peak_db:+.1f} dBFS"
    return f"{result.path}  ({' on '.join(filter(None, (result.method, result.backbone)))}, seed {result.seed}, {peak})"


@with_settings
def stylize(
    inputs: Annotated[list[Path], typer.Argument(metavar="IN...", help="Audio files.")],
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
    backbone: Backbone = None,
    device: Device = "auto",
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the spectrograms, before and after.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace OUT, and the plot, if they exist.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each result or error.")] = False,
    **settings: object,
) -> None:
    """Give clips the sound of a style."""
    from retimbre.request import RenderRequest

    given = validate(settings)
    _check(inputs, output, takes, plot, force)
    engine, results, failed = _engine(device, backbone), [], False
    for source in inputs:
        chosen: dict[str, Value] = dict(given)
        try:
            for _ in range(takes):
                request = RenderRequest(
                    source=source, styles=style, output=output, settings=chosen, backbone=backbone, force=force
                )
                with progress_bar(source.name) as progress:
                    result = engine.stylize(request, progress)
                results.append(result)
                chosen["seed"] = (result.seed + 1) % (MAX_SEED + 1)
                typer.echo(json.dumps(result.to_json())) if as_json else say(describe(result))
                for line in result.notes:
                    note(line)
        except RetimbreError as error:
            failed = True
            complain(error)
            if as_json:
                typer.echo(json.dumps({"input": str(source), "error": error.code, "message": str(error)}))
            if str(source) not in str(error):  # the next input would fail in the same way
                break
    if plot and results:
        draw(inputs[0], results, plot, force)
    if failed:
        raise typer.Exit(1)


def _engine(device: str, backbone: str | None) -> "Stylizer":
    """The running engine if it will do, which has its models and styles in memory."""
    if JobFolder(home()).heartbeat.exists():  # without one, importing the client would be time lost
        from retimbre_bridge.remote import Remote

        if remote := Remote.find("command line", device, backbone):
            return remote
    from retimbre.engine import Engine

    return Engine(device)


def _check(inputs: list[Path], output: Path, takes: int, plot: Path | None, force: bool) -> None:
    from retimbre.audio.encode import names_a_file
    from retimbre.files import already_exists

    if len(inputs) * takes > 1 and names_a_file(output):
        raise RetimbreError("bad_output", f"{output} is one file, but there will be several results. Give a folder.")
    if plot and (len(inputs) > 1 or takes > _MAX_PLOTTED_TAKES or plot.suffix.lower() != ".png"):
        raise RetimbreError(
            "bad_request",
            f"--plot draws one input and up to {_MAX_PLOTTED_TAKES} takes. Give it a name ending in .png.",
        )
    if plot and plot.exists() and not force:
        raise already_exists(plot)


def draw(
    source: Path, results: list["Result"], picture: Path, force: bool = False, examples: Sequence["Clip"] = ()
) -> None:
    """`examples`, if any, has one to draw beside each result."""
    from retimbre.plot import overview, plot

    before, settings = overview(source), results[0].settings
    if not settings["keep_length"]:
        before = before.between(float(settings["start"]), float(settings.get("end", 0)))
    rows = [{f"After: {result.path.name}": overview(result.path)} for result in results if result.path]
    for index, example in enumerate(examples):
        rows[index] = {f"Example: {example.name}": overview(example)} | rows[index]
    plot([{f"Before: {source.name}": before}, *rows], picture, replace=force)
