"""A small process that holds PortAudio, for as long as one thing plays.

PortAudio finds devices only when it starts, and aborts or hangs its process when a JACK server goes away. Kept out of
the window's process, it always sees the devices of the moment, and can take nothing down with it.

It prints one line of JSON. With no argument that lists the outputs. With an output's name, or "" for the default, it
gives the rate and channels, and then blocks of float samples are read, played, and each answered with one byte.
"""

import faulthandler
import json
import os
import sys
from typing import Any, BinaryIO

BLOCK = 1024
_LATENCY_S = 0.05
_OPENING_S, _STALLED_S = 60, 5
_CALLBACK_ONLY = "Windows WDM-KS"  # it takes no blocking writes, and WASAPI lists the same devices
CURE = "Choose another output in the Engine view."


def _serve(output: str | None, parent: BinaryIO) -> str | None:
    """Return what went wrong."""
    try:
        import sounddevice
    except OSError:
        return "Nothing can be played without PortAudio. Install it (on Debian and Ubuntu, libportaudio2)."
    systems = sounddevice.query_hostapis()
    outputs = {
        f"{device['name']} ({system})": device
        for device in sounddevice.query_devices()
        if device["max_output_channels"] and (system := systems[device["hostapi"]]["name"]) != _CALLBACK_ONLY
    }
    if not outputs:
        return "There is no audio output. Connect one, and try again."
    if output is None:
        _tell(parent, outputs=list(outputs))
        return None
    if output and output not in outputs:
        return f"The output {output} is not connected. {CURE}"
    try:
        device = outputs[output] if output else sounddevice.query_devices(kind="output")
        rate, channels = device["default_samplerate"], min(2, device["max_output_channels"])
        stream = sounddevice.RawOutputStream(rate, 0, device["index"], channels, "float32", _LATENCY_S)
        stream.start()
    except sounddevice.PortAudioError as error:
        return f"Cannot open the audio output ({error.args[0]}). A DAW may be holding it. {CURE}"
    _tell(parent, rate=rate, channels=channels)
    while block := sys.stdin.buffer.read(BLOCK * channels * 4):
        faulthandler.dump_traceback_later(_STALLED_S, exit=True)
        stream.write(block)
        parent.write(b".")
    stream.close()
    return None


def _tell(parent: BinaryIO, **facts: Any) -> None:
    parent.write(json.dumps(facts).encode() + b"\n")


if __name__ == "__main__":
    faulthandler.dump_traceback_later(_OPENING_S, exit=True)  # a timer that fires even while a driver hangs
    with os.fdopen(os.dup(1), "wb", 0) as pipe:
        os.dup2(2, 1)  # audio libraries print
        if problem := _serve(sys.argv[1] if sys.argv[1:] else None, pipe):
            _tell(pipe, problem=problem)
