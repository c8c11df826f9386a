"""Audio outputs, which are opened only in a small process of their own.

PortAudio finds devices only when it starts, and aborts or hangs its process when a JACK server goes away. In a new
process it sees the devices of the moment, and can take nothing down with it. That process answers in lines of JSON.
This module, run as one, tells the name of the `default` output.
"""

import faulthandler
import json
import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any, BinaryIO

from retimbre.errors import RetimbreError
from retimbre_bridge.processes import NO_CONSOLE, ONE_THREAD, python_command

OPENING_S = 60  # that a device has to open
_STALLED_S = 5  # after which a driver is taken to hang
_LEAVING_S = 2  # that a process has to close its device
_LOOKING_S = 15  # after which a look at the devices is given up
_CALLBACK_ONLY = "Windows WDM-KS"  # it takes no blocking writes, and WASAPI lists the same devices
_QUICK = "Windows WASAPI"  # PortAudio's own choice there is MME, which adds about 0.1 s
_UNFIT = (-9998, -9997, -9994)  # PortAudio's errors for channels, a rate or a format that the output will not take


def stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_LEAVING_S)
    process.kill()


def start(module: str, *arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        python_command(module, *arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | ONE_THREAD,
        creationflags=NO_CONSOLE,
        start_new_session=True,  # Ctrl-C is for its parent
    )


def ask(module: str, *arguments: str) -> dict[str, Any]:
    """The one line that a module answers with, or nothing if it does not in time."""
    with suppress(OSError), start(module, *arguments) as process:
        try:
            return dict(json.loads(process.communicate(timeout=_LOOKING_S)[0]))
        except (subprocess.TimeoutExpired, ValueError):
            process.kill()
    return {}


@dataclass(frozen=True)
class Parent:
    """The pipe on which an audio process answers the one that started it."""

    pipe: BinaryIO

    def tell(self, **facts: Any) -> None:
        self.pipe.write(json.dumps(facts).encode() + b"\n")


def serve(work: Callable[[Parent], None]) -> None:
    """Run it as this process's whole job. If it is refused, the parent is told the `problem`."""
    still_alive(OPENING_S)
    with os.fdopen(os.dup(1), "wb", 0) as pipe:
        os.dup2(2, 1)  # audio libraries print
        try:
            work(Parent(pipe))
        except RetimbreError as error:
            Parent(pipe).tell(problem=str(error))


def still_alive(seconds: float = _STALLED_S) -> None:
    """The process ends unless this is called again in time. The timer fires even while a driver hangs."""
    faulthandler.dump_traceback_later(seconds, exit=True)


def sounddevice() -> Any:
    try:
        return import_module("sounddevice")
    except OSError as error:
        cure = "Install it (on Debian and Ubuntu, libportaudio2)."
        raise RetimbreError("no_audio", f"Nothing can be played without PortAudio. {cure}") from error


def devices(kind: str) -> dict[str, Any]:
    """Each "input" or "output", by its name and its system's. Listing them opens none."""
    systems = sounddevice().query_hostapis()
    return {
        f"{device['name']} ({system})": device
        for device in sounddevice().query_devices()
        if device[f"max_{kind}_channels"] and (system := systems[device["hostapi"]]["name"]) != _CALLBACK_ONLY
    }


def outputs() -> dict[str, Any]:
    if not (found := devices("output")):
        raise RetimbreError("no_audio", "There is no audio output. Connect one, and try again.")
    return found


def matching(wanted: str, found: dict[str, Any]) -> list[Any]:
    """The devices with `wanted` in their names. The one of that very name comes first, and then the quickest."""
    near = [name for name in found if wanted.casefold() in name.casefold()]
    return [found[name] for name in sorted(near, key=lambda name: (name != wanted, not name.endswith(f"({_QUICK})")))]


def default_device(kind: str = "output") -> dict[str, Any]:
    """The system's own, as it was when this process started PortAudio."""
    quick = (one[f"default_{kind}_device"] for one in sounddevice().query_hostapis() if one["name"] == _QUICK)
    return dict(sounddevice().query_devices(next(quick, None), kind))


def is_on_wasapi(device: int) -> bool:
    system = sounddevice().query_devices(device)["hostapi"]
    return bool(sounddevice().query_hostapis(system)["name"] == _QUICK)


def output_named(wanted: str, cure: str) -> dict[str, Any]:
    """The one with `wanted` in its name. "" is the system's own."""
    if not (near := matching(wanted, outputs())):
        raise RetimbreError("no_audio", f"The output {wanted} is not connected. {cure}")
    return dict(near[0]) if wanted else default_device()


def conversion(device: dict[str, Any]) -> Any:
    """Without it, WASAPI takes only a device's own rate and count of channels."""
    return sounddevice().WasapiSettings(auto_convert=True) if is_on_wasapi(device["index"]) else None


def open_stream(wanted: str, cure: str, **options: Any) -> Any:
    """A raw float stream, yet to be started, on the output with `wanted` in its name. "" is the system's own."""
    try:
        device = output_named(wanted, cure)
        return sounddevice().RawOutputStream(
            device["default_samplerate"],
            device=device["index"],
            channels=min(2, device["max_output_channels"]),
            dtype="float32",
            extra_settings=conversion(device),
            **options,
        )
    except sounddevice().PortAudioError as error:
        is_unfit = any(code in _UNFIT for code in error.args[1:2])
        cause = "It does not take this format." if is_unfit else "A DAW may be holding it."
        raise RetimbreError("no_audio", f"Cannot open the audio output ({error.args[0]}). {cause} {cure}") from error


def leave(stream: Any) -> None:
    """Close it, and PortAudio. A JACK server is held up by a client that just dies, and so are its other clients."""
    stream.close()
    sounddevice()._terminate()


if __name__ == "__main__":
    serve(lambda parent: parent.tell(default=default_device()["name"]))
