"""The `retimbre` command. Commands import what they need when they run, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from retimbre import __version__
from retimbre.errors import RetimbreError
from retimbre.methods.libraries import require_torch
from retimbre_bridge.cli import (
    bench,
    clean,
    demo,
    device,
    doctor,
    evaluate,
    gui,
    install,
    notes,
    play,
    presets,
    pull,
    serve,
    stylize,
    train,
    windows,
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
    play.play,
    train.train,
    gui.gui,
    serve.serve,
    serve.stop,
    install.install,
    pull.pull,
    device.device,
    clean.clean,
    doctor.doctor,
    evaluate.evaluate,
    bench.bench,
):
    app.command()(command)
app.add_typer(presets.app, name="presets")
windows.expand_wildcards_for(app)


@app.callback(invoke_without_command=True)
def _retimbre(version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False) -> None:
    """Give a clip the sound of any example, and keep its melody and timing. Start with `retimbre demo`."""
    if version:
        typer.echo(__version__)
        raise typer.Exit


def main() -> None:
    windows.prepare_streams()
    try:
        _run()
    except RetimbreError as error:
        complain(error)
        sys.exit(1)


def _run() -> None:
    try:
        app(windows.arguments(), prog_name="retimbre")
    except ModuleNotFoundError:
        require_torch()  # the other model libraries come and go with it
        raise
    except RuntimeError as error:
        if "retimbre.system.devices" in sys.modules:
            from retimbre.system.devices import device_failed, is_broken

            if is_broken(error):
                raise device_failed(error) from error
        raise
