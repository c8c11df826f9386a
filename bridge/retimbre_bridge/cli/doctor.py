"""`retimbre doctor`."""

import platform
import sys
from collections.abc import Callable, Iterator

import typer

from retimbre import __version__
from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.libraries import first_line
from retimbre_bridge.cli.console import say
from retimbre_bridge.protocol import DEFAULT_PORT, JobFolder, Message


def _data_folder() -> str:
    import shutil

    from retimbre.home import home
    from retimbre.system.files import temporary_in

    with temporary_in(home()) as temporary:
        temporary.write_text("writable")
    return f"{home()}, {shutil.disk_usage(home()).free / 1e9:.0f} GB free"


def _decoders() -> str:
    import av
    import soundfile

    return f"libsndfile {soundfile.__libsndfile_version__}, PyAV {av.__version__}"


def _styles() -> str:
    from retimbre.home import home
    from retimbre.styles.library import Library
    from retimbre_bridge.install.machine import Advice
    from retimbre_bridge.outdated import outdated_among

    entries, problems = Library(home()).scan()
    if problems:
        raise RetimbreError("bad_preset", " ".join(problems))
    if outdated := outdated_among(entries).learners:
        return Advice(
            f"{len(entries)} presets, {len(outdated)} learned on other Compact weights. {Cure.LEARN_OUTDATED}"
        )
    return f"{len(entries)} presets"


def _compact() -> str:
    import time

    from retimbre.demo import demo_melody
    from retimbre.engine import Engine
    from retimbre.request import RenderRequest

    engine, melody = Engine(), demo_melody()
    engine.backbone("compact")
    started = time.perf_counter()
    result = engine.stylize(RenderRequest(source=melody, styles=[melody], backbone="compact"))
    return f"rendered {result.frames / result.rate:g} s in {time.perf_counter() - started:.1f} s on {result.device}"


def _riffusion() -> str:
    from retimbre.engine import Engine
    from retimbre.methods.diffusion.backbones.catalog import is_installed

    engine = Engine()
    if not is_installed("riffusion", engine.home):
        return "not installed; it is optional, and `retimbre pull riffusion` fetches it"
    return f"loads, with fingerprint {engine.backbone('riffusion').fingerprint}"


def _bridge() -> str:
    """Go the DAWs' way from request to file, with an engine of its own, so as not to disturb one that is in use."""
    import tempfile
    from pathlib import Path

    import soundfile

    from retimbre.demo import demo_melody
    from retimbre_bridge.client import Client
    from retimbre_bridge.transports.osc import ask

    melody = demo_melody()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        client, clip = Client(Path(folder)), Path(folder, "clip.wav")
        soundfile.write(clip, melody.samples[: melody.rate], melody.rate)
        port = client.start(port=0).port
        try:
            client.wait_until_loaded()
            key = JobFolder(client.home).key.read_text()
            ask(port, Message.of("stylize", "doctor", str(clip), str(clip), "quality", "draft", "key", key), "done")
            seconds = soundfile.info(client.job("doctor").result.path).duration
            return f"a trial engine rendered {seconds:g} s for OSC, and answered through the job folder"
        finally:
            client.stop()


def _engine() -> str:
    from retimbre_bridge.client import Client
    from retimbre_bridge.transports.osc import OscPort, ask

    client = Client()
    if not client.heartbeat():
        try:
            OscPort(DEFAULT_PORT, or_any=False).close()
        except RetimbreError:
            return f"not running, and port {DEFAULT_PORT} is taken; `retimbre serve --any-port` starts it on another"
        return "not running; `retimbre serve` or the window starts it"
    engine = client.overview()
    if engine.version != __version__:
        raise RetimbreError("old_engine", f"It is version {engine.version}. Run `retimbre stop`, and start it again.")
    ask(engine.port, Message.of("ping", "doctor"), "pong", patience_s=5)
    unusual = "" if engine.port == DEFAULT_PORT else " (set that as the Live device's Port)"
    return f"{engine.state} on {engine.device}; answers through the job folder and on port {engine.port}{unusual}"


def _midi() -> str:
    from importlib.util import find_spec

    from retimbre.home import home
    from retimbre_bridge.install.machine import Advice, rtmidi_cure
    from retimbre_bridge.midimap import load_map
    from retimbre_bridge.transports.midi_input import input_names, is_own_port, match

    wanted = load_map(home()).port
    if not find_spec("rtmidi"):
        if wanted:
            raise RetimbreError("no_midi", rtmidi_cure())
        return Advice(f"it is optional. {rtmidi_cure()}")
    if not wanted:
        return "no input chosen; it is optional, and `retimbre serve --midi PORT` or the window chooses one"
    names = input_names()
    if found := wanted if is_own_port(wanted) else match(wanted, names):
        if platform.system() == "Windows":
            return Advice(f"input {found}. Windows lends an input to one program, so turn it off in your DAW.")
        return f"input {found}"
    return f"{wanted!r} is not plugged in; there is {', '.join(names) or 'no input'}"


CHECKS: dict[str, Callable[[], str]] = {
    "data folder": _data_folder,
    "decoders": _decoders,
    "styles": _styles,
    "bridge": _bridge,
    "engine": _engine,
    "midi": _midi,
}


def _checks() -> Iterator[tuple[str, Callable[[], str]]]:
    """Lazily, as those of the models are left out unless torch has loaded."""
    from retimbre_bridge import install
    from retimbre_bridge.install import machine

    yield from {"python": machine.check_python, "libraries": machine.check_libraries}.items()
    if platform.system() == "Windows":
        yield "paths", machine.check_paths
    yield from (CHECKS | install.checks).items()
    yield "torch", machine.check_torch
    if sys.modules.get("torch"):
        yield from {"devices": machine.check_devices, "compact": _compact, "riffusion": _riffusion}.items()


def doctor() -> None:
    """Check the installation, and say how to mend what is broken."""
    say(f"Retimbre {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    from retimbre_bridge.install.machine import Advice

    healthy = True
    for label, check in _checks():
        try:
            line = check()
            verdict = "note" if isinstance(line, Advice) else "ok"
        except Exception as error:  # a broken library may raise anything, and must not hide the other checks
            healthy, verdict = False, "FAIL"
            line = str(error) if isinstance(error, RetimbreError) else f"{first_line(error)}. Install Retimbre again."
        say(f"{verdict:5} {label:12} {line}")
    if not healthy:
        raise typer.Exit(1)
