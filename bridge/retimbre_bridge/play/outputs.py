"""Audio outputs, which are opened only in a small process of their own.

PortAudio finds devices only when it starts, and aborts or hangs its process when a JACK server goes away. In a new
process it sees the devices of the moment, and can take nothing down with it. That process answers in lines of JSON.
This module, run as one, tells the name of the `default` output.
"""

import faulthandler
import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO

from retimbre.errors import RetimbreError

OPENING_S, _STALLED_S = 60, 5
_CALLBACK_ONLY = "Windows WDM-KS"  # it takes no blocking writes, and WASAPI lists the same devices
_QUICK = "Windows WASAPI"  # PortAudio's own choice there is MME, which adds about 0.1 s
_UNFIT = (-9998, -9997, -9994)  # PortAudio's errors for channels, a rate or a format that the output will not take


def start(module: str, *arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        creationflags=0x08000000 if os.name == "nt" else 0,  # no console window
        start_new_session=True,  # Ctrl-C is for its parent
    )


@dataclass(frozen=True)
class Parent:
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


def _sounddevice() -> Any:
    try:
        import sounddevice
    except OSError as error:
        cure = "Install it (on Debian and Ubuntu, libportaudio2)."
        raise RetimbreError("no_audio", f"Nothing can be played without PortAudio. {cure}") from error
    return sounddevice


def outputs() -> dict[str, Any]:
    systems = _sounddevice().query_hostapis()
    found = {
        f"{device['name']} ({system})": device
        for device in _sounddevice().query_devices()
        if device["max_output_channels"] and (system := systems[device["hostapi"]]["name"]) != _CALLBACK_ONLY
    }
    if not found:
        raise RetimbreError("no_audio", "There is no audio output. Connect one, and try again.")
    return found


def default_output() -> dict[str, Any]:
    """The system's own, as it was when this process started PortAudio."""
    quick = (one["default_output_device"] for one in _sounddevice().query_hostapis() if one["name"] == _QUICK)
    return dict(_sounddevice().query_devices(next(quick, None), "output"))


def is_on_wasapi(device: int) -> bool:
    system = _sounddevice().query_devices(device)["hostapi"]
    return bool(_sounddevice().query_hostapis(system)["name"] == _QUICK)


def open_stream(wanted: str, cure: str, **options: Any) -> Any:
    """A raw float stream, yet to be started, on the output with `wanted` in its name. "" is the system's own."""
    sounddevice, found = _sounddevice(), outputs()
    near = [device for name, device in found.items() if wanted.casefold() in name.casefold()]
    if not near:
        raise RetimbreError("no_audio", f"The output {wanted} is not connected. {cure}")
    try:
        quickest = next((device for device in near if is_on_wasapi(device["index"])), near[0])
        device = found.get(wanted, quickest) if wanted else default_output()
        if is_on_wasapi(device["index"]):  # or it would take only as many channels as the output has
            options["extra_settings"] = sounddevice.WasapiSettings(auto_convert=True)
        rate, channels = device["default_samplerate"], min(2, device["max_output_channels"])
        return sounddevice.RawOutputStream(rate, device=device["index"], channels=channels, dtype="float32", **options)
    except sounddevice.PortAudioError as error:
        is_unfit = any(code in _UNFIT for code in error.args[1:2])
        cause = "It does not take this format." if is_unfit else "A DAW may be holding it."
        raise RetimbreError("no_audio", f"Cannot open the audio output ({error.args[0]}). {cause} {cure}") from error


if __name__ == "__main__":
    serve(lambda parent: parent.tell(default=default_output()["name"]))
