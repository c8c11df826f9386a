"""Audio inputs, which are opened as outputs are, and only when one is named.

This module, run as a process, tells the `inputs`. Given a name, it tries that one, and tells whether it `sounds`.
"""

import sys
from typing import Any

from retimbre.errors import RetimbreError
from retimbre_bridge.play.outputs import (
    Parent,
    conversion,
    default_device,
    devices,
    matching,
    output_named,
    serve,
    sounddevice,
)

DEFAULT = "default"
"""The name for the system's own input."""
_TRIAL_S = 0.3
_MOST_LISTED = 6


def silent(name: str) -> str:
    return f"The input {name!r} is silent. Check that it is plugged in, is not muted, and is allowed by the system."


def _named(wanted: str) -> list[Any]:
    found = devices("input")
    if wanted.casefold() == DEFAULT and found:
        return [default_device("input"), *matching(default_device("input")["name"], found)]
    if near := matching(wanted, found):
        return near
    names = list(dict.fromkeys(repr(device["name"]) for device in found.values()))
    others = f"or choose {' or '.join(names[:_MOST_LISTED])}" if names else "since there is no other"
    raise RetimbreError("no_input", f"The input {wanted!r} is not connected. Plug it in, {others}.")


def _open_alone(wanted: str) -> Any:
    try:
        device = _named(wanted)[0]
        channels, rate = min(2, device["max_input_channels"]), device["default_samplerate"]
        return sounddevice().RawInputStream(
            rate, device=device["index"], channels=channels, dtype="float32", extra_settings=conversion(device)
        )
    except sounddevice().PortAudioError as error:
        cure = "Close any program that holds it, and let Retimbre use it in the system's privacy settings."
        raise RetimbreError("no_input", f"Cannot open the input {wanted!r} ({error.args[0]}). {cure}") from error


def open_duplex(wanted: str, output: str, cure: str, **options: Any) -> Any:
    """A raw float stream, yet to be started, from an input to an output. PortAudio needs both on one audio system.

    The error is `no_input` if the input may yet come, and `unfit_input` if it works, but not with this output.
    """
    try:
        sink, sources = output_named(output, cure), _named(wanted)
        source = next((one for one in sources if one["hostapi"] == sink["hostapi"]), sources[0])
        if source["hostapi"] != sink["hostapi"] and not output:
            sink = sounddevice().query_devices(sounddevice().query_hostapis(source["hostapi"])["default_output_device"])
        return sounddevice().RawStream(
            sink["default_samplerate"],
            device=(source["index"], sink["index"]),
            channels=(min(2, source["max_input_channels"]), min(2, sink["max_output_channels"])),
            dtype="float32",
            extra_settings=(conversion(source), conversion(sink)),
            **options,
        )
    except sounddevice().PortAudioError as error:
        _open_alone(wanted).close()
        problem = f"The input {wanted!r} cannot run with this output ({error.args[0]}). Use one device for both."
        raise RetimbreError("unfit_input", problem) from error


def _look(parent: Parent) -> None:
    if not sys.argv[1:]:
        parent.tell(inputs=list(devices("input")))
        return
    with _open_alone(sys.argv[1]) as stream:
        parent.tell(sounds=any(memoryview(stream.read(round(_TRIAL_S * stream.samplerate))[0]).cast("f")))


if __name__ == "__main__":
    serve(_look)
