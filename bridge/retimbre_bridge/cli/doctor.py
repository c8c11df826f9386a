"""`retimbre doctor`."""

import platform
from collections.abc import Callable

import typer

from retimbre import __version__
from retimbre.errors import RetimbreError
from retimbre_bridge.cli.console import say


def _data_folder() -> str:
    import shutil

    from retimbre.files import draft_in
    from retimbre.home import home

    with draft_in(home()) as draft:
        draft.write_text("writable")
    return f"{home()}, {shutil.disk_usage(home()).free / 1e9:.0f} GB free"


def _decoders() -> str:
    import av
    import soundfile

    return f"libsndfile {soundfile.__libsndfile_version__}, PyAV {av.__version__}"


def _devices() -> str:
    import torch

    from retimbre.devices import available_devices

    return f"{', '.join(available_devices())} (torch {torch.__version__}, {torch.get_num_threads()} threads)"


def _styles() -> str:
    from retimbre.home import home
    from retimbre.presets.library import Library

    entries, problems = Library(home()).scan()
    if problems:
        raise RetimbreError("bad_preset", " ".join(problems))
    return f"{len(entries)} presets"


def _compact() -> str:
    import time

    from retimbre.engine import Engine
    from retimbre.synth import demo_melody

    engine, melody = Engine(), demo_melody()
    engine.backbone("compact")
    started = time.perf_counter()
    result = engine.stylize(melody, [melody])
    return f"rendered {result.frames / result.rate:g} s in {time.perf_counter() - started:.1f} s on {result.device}"


def _riffusion() -> str:
    from retimbre.backbones.catalog import is_installed
    from retimbre.engine import Engine

    engine = Engine()
    if not is_installed("riffusion", engine.home):
        return "not installed; it is optional, and `retimbre pull riffusion` fetches it"
    return f"loads, with fingerprint {engine.backbone('riffusion').fingerprint}"


CHECKS: dict[str, Callable[[], str]] = {
    "data folder": _data_folder,
    "decoders": _decoders,
    "devices": _devices,
    "styles": _styles,
    "compact": _compact,
    "riffusion": _riffusion,
}


def doctor() -> None:
    """Check the installation, and say how to mend what is broken."""
    say(f"Retimbre {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    healthy = True
    for label, check in CHECKS.items():
        try:
            say(f"ok    {label:12} {check()}")
        except (RetimbreError, ImportError, OSError) as error:
            healthy = False
            say(f"FAIL  {label:12} {error}" + ("" if isinstance(error, RetimbreError) else ". Install Retimbre again."))
    if not healthy:
        raise typer.Exit(1)
