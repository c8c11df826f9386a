"""Audio outputs, which are opened only in a small process of their own.

PortAudio finds devices only when it starts, and aborts or hangs its process when a JACK server goes away. In a new
process it sees the devices of the moment, and can take nothing down with it. That process answers in lines of JSON.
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

_OPENING_S, _STALLED_S = 60, 5
_CALLBACK_ONLY = "Windows WDM-KS"  # it takes no blocking writes, and WASAPI lists the same devices
_QUICK = "Windows WASAPI"  # PortAudio's own choice there is MME, which adds about 0.1 s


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
    still_alive(_OPENING_S)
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


def open_stream(wanted: str, cure: str, **options: Any) -> Any:
    """A raw float stream, yet to be started, on the output with `wanted` in its name. "" is the system's own."""
    sounddevice, found = _sounddevice(), outputs()
    near = [device for name, device in found.items() if wanted.casefold() in name.casefold()]
    if not near:
        raise RetimbreError("no_audio", f"The output {wanted} is not connected. {cure}")
    try:
        quick = (one["default_output_device"] for one in sounddevice.query_hostapis() if one["name"] == _QUICK)
        device = found.get(wanted, near[0]) if wanted else sounddevice.query_devices(next(quick, None), "output")
        rate, channels = device["default_samplerate"], min(2, device["max_output_channels"])
        return sounddevice.RawOutputStream(rate, device=device["index"], channels=channels, dtype="float32", **options)
    except sounddevice.PortAudioError as error:
        problem = f"Cannot open the audio output ({error.args[0]}). A DAW may be holding it. {cure}"
        raise RetimbreError("no_audio", problem) from error
