"""`retimbre bench`."""

import itertools
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from retimbre.methods.registry import METHODS
from retimbre.settings import MAX_SECONDS, SETTINGS
from retimbre_bridge.cli.console import Backbone, Device, say

_INSTANT = sorted(
    (name for name in METHODS if METHODS[name].instant_rank), key=lambda name: -METHODS[name].instant_rank
)


def bench(
    seconds: Annotated[
        list[float] | None,
        typer.Option(
            min=1, max=MAX_SECONDS, metavar="N", help="A clip length to time. Repeat it. (default 5, 60, 600)"
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help=f"A method to time. Repeat it. (default {', '.join(_INSTANT)})"),
    ] = None,
    quality: Annotated[str, typer.Option(metavar="NAME", help=SETTINGS["quality"].span)] = "standard",
    baseline: Annotated[
        bool, typer.Option(help="Also time diffusion's window and inversion beside the paper's recipe.")
    ] = True,
    backbone: Backbone = None,
    device: Device = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each measurement.")] = False,
) -> None:
    """Measure speed and memory on this computer."""
    from tempfile import TemporaryDirectory

    from retimbre.home import home
    from retimbre.methods.diffusion.backbones.catalog import require
    from retimbre_evaluation.timing import compare, in_new_process, time_render

    settings, model = {"quality": SETTINGS["quality"].parse(quality)}, str(require(backbone or "compact", home()))
    methods = [SETTINGS["method"].parse(name) for name in method or _INSTANT]
    with TemporaryDirectory() as folder:
        for name, length in itertools.product(methods, seconds or (5, 60, 600)):
            figures = in_new_process(time_render, length, model, device, settings | {"method": name}, Path(folder))
            typer.echo(json.dumps(figures)) if as_json else _show_render(figures)
        if baseline:
            figures = in_new_process(compare, model, device, Path(folder))
            typer.echo(json.dumps(figures)) if as_json else _show_comparison(figures)


def _show_render(figures: dict[str, Any]) -> None:
    gpu = f", and {figures['gpu_peak_mb']:.0f} MB on the GPU" if figures["gpu_peak_mb"] else ""
    speed = figures["seconds"] / figures["warm"]["total"]
    memory = f"peak memory {figures['peak_mb']:.0f} MB{gpu}"
    say(f"{figures['method']}, {figures['seconds']:g} s of stereo: {speed:.1f} times real time, {memory}")
    say("      " + "".join(f"{stage:>11}" for stage in figures["cold"]))
    for run in ("cold", "warm"):
        say(f"  {run}" + "".join(f"{figures[run].get(stage, 0):11.2f}" for stage in figures["cold"]))


def _show_comparison(figures: dict[str, Any]) -> None:
    windows, rates = figures["window_s"], figures["inversion_samples_per_s"]
    say(f"One window on {figures['backbone']}, {figures['device']}, {figures['threads']} threads")
    for name, seconds in windows.items():
        say(f"  {name:12}{seconds:8.2f} s{windows['baseline'] / seconds:7.1f} times the baseline's speed")
    say(f"Inversion: {rates['ours']:.2f} samples a second; the baseline does {rates['baseline']:.2f}")
    say(f"A style from 5 s of audio: {figures['style_from_audio_s']:.2f} s")
