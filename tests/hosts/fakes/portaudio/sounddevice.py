"""PortAudio as it is on Windows. As there, the outputs and the default are read once, as it starts.

The file that FAKE_OUTPUTS names has the `outputs` and `inputs` with their channels, the `default` output, and those
that are `held`. The name of each output that is started is added to the file beside it, `started`.
"""

import json
import os
from pathlib import Path

_FILE = Path(os.environ["FAKE_OUTPUTS"])
_STATE = json.loads(_FILE.read_text())
_SYSTEMS = ("MME", "Windows DirectSound", "Windows WASAPI", "Windows WDM-KS")
_MME, _WASAPI, _MME_NAME_LENGTH = 0, 2, 31
_ALL = [*_STATE["outputs"], *_STATE.get("inputs", ())]
_DEVICES = [
    {
        "name": name[: _MME_NAME_LENGTH if system == _MME else None],
        "index": system * len(_ALL) + place,
        "hostapi": system,
        "max_output_channels": _STATE["outputs"].get(name, 0),
        "max_input_channels": _STATE.get("inputs", {}).get(name, 0),
        "default_samplerate": 48_000.0,
    }
    for system in range(len(_SYSTEMS))
    for place, name in enumerate(_ALL)
]


class PortAudioError(Exception):
    pass


class WasapiSettings:
    def __init__(self, *, auto_convert=False):
        self.auto_convert = auto_convert


def _terminate():
    pass


def query_hostapis(index=None):
    place, count = list(_STATE["outputs"]).index(_STATE["default"]), len(_ALL)
    defaults = {"default_output_device": place, "default_input_device": len(_STATE["outputs"])}
    systems = [
        {"name": name} | {key: at * count + one for key, one in defaults.items()} for at, name in enumerate(_SYSTEMS)
    ]
    return systems if index is None else systems[index]


def query_devices(device=None, kind=None):
    if device is None:
        return _DEVICES[query_hostapis(_MME)[f"default_{kind}_device"]] if kind else _DEVICES
    return _DEVICES[device]


class RawOutputStream:
    """It calls nothing back by itself. Its buffer holds 20 ms."""

    latency, kind = 0.02, "output"

    def __init__(self, samplerate, *, device, channels, dtype, extra_settings=None, callback=None, **_):
        self.samplerate, self.channels, self.device, self.callback = samplerate, channels, device, callback
        facts = _DEVICES[device]
        self.name = f"{facts['name']} ({_SYSTEMS[facts['hostapi']]})"
        if facts["name"] in _STATE.get("held", ()):
            raise PortAudioError("Error opening RawOutputStream: Device unavailable", -9985)
        if extra_settings and facts["hostapi"] != _WASAPI:
            raise PortAudioError("Error opening RawOutputStream: Incompatible host API specific stream info", -9984)
        converts = facts["hostapi"] != _WASAPI or (extra_settings and extra_settings.auto_convert)
        if facts["name"] in _STATE.get("unfit", ()) or not (converts or channels == facts[f"max_{self.kind}_channels"]):
            raise PortAudioError("Error opening RawOutputStream: Invalid number of channels", -9998)

    def close(self):
        pass

    def start(self):
        with _FILE.with_name("started").open("a") as file:
            print(self.name, file=file)


class RawInputStream(RawOutputStream):
    kind = "input"


class RawStream:
    """Inputs that are `lonely` work, but not beside an output."""

    def __init__(self, samplerate, *, device, channels, extra_settings, callback, **options):
        self.samplerate, self.channels, self.device, self.callback = samplerate, channels, device, callback
        sides = zip((RawInputStream, RawOutputStream), device, channels, extra_settings, strict=True)
        both = [kind(samplerate, device=at, channels=n, extra_settings=more, **options) for kind, at, n, more in sides]
        self.name, self.latency = tuple(one.name for one in both), (0.02, 0.02)
        source, sink = (_DEVICES[at] for at in device)
        if source["hostapi"] != sink["hostapi"] or source["name"] in _STATE.get("lonely", ()):
            raise PortAudioError("Error opening RawStream: Illegal combination of I/O devices", -9993)
