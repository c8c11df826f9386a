"""The `retimbre` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from retimbre import __version__
from retimbre.errors import RetimbreError
from retimbre_bridge.cli import (
    bench,
    demo,
    device,
    doctor,
    evaluate,
    gui,
    install,
    notes,
    presets,
    pull,
    serve,
    stylize,
    train,
)
from retimbre_bridge.cli.console import complain

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    demo.demo,
    stylize.stylize,
    notes.notes,
    train.train,
    gui.gui,
    serve.serve,
    serve.stop,
    install.install,
    pull.pull,
    device.device,
    doctor.doctor,
    evaluate.evaluate,
    bench.bench,
):
    app.command()(command)
app.add_typer(presets.app, name="presets")


@app.callback(invoke_without_command=True)
def _retimbre(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Give a clip the sound of any example, and keep its melody and timing. Start with `retimbre demo`."""
    if version:
        typer.echo(__version__)
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="retimbre")
    except RetimbreError as error:
        complain(error)
        sys.exit(1)
