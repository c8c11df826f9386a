"""PortAudio as it is on Windows. As there, the outputs and the default are read once, as it starts.

The file that FAKE_OUTPUTS names has the `outputs` with their channels, the `default`, and those that are `held`. The
name of each output that is started is added to the file beside it, `started`.
"""

import json
import os
from pathlib import Path

_FILE = Path(os.environ["FAKE_OUTPUTS"])
_STATE = json.loads(_FILE.read_text())
_SYSTEMS = ("MME", "Windows DirectSound", "Windows WASAPI", "Windows WDM-KS")
_MME, _WASAPI, _MME_NAME_LENGTH = 0, 2, 31
_DEVICES = [
    {
        "name": name[: _MME_NAME_LENGTH if system == _MME else None],
        "index": system * len(_STATE["outputs"]) + place,
        "hostapi": system,
        "max_output_channels": channels,
        "default_samplerate": 48_000.0,
    }
    for system in range(len(_SYSTEMS))
    for place, (name, channels) in enumerate(_STATE["outputs"].items())
]


class PortAudioError(Exception):
    pass


class WasapiSettings:
    def __init__(self, *, auto_convert=False):
        self.auto_convert = auto_convert


def query_hostapis(index=None):
    place, count = list(_STATE["outputs"]).index(_STATE["default"]), len(_STATE["outputs"])
    systems = [{"name": name, "default_output_device": at * count + place} for at, name in enumerate(_SYSTEMS)]
    return systems if index is None else systems[index]


def query_devices(device=None, kind=None):
    if device is None:
        return _DEVICES[query_hostapis(_MME)["default_output_device"]] if kind else _DEVICES
    return _DEVICES[device]


class RawOutputStream:
    """It calls nothing back by itself. Its buffer holds 20 ms."""

    latency = 0.02

    def __init__(self, samplerate, *, device, channels, dtype, extra_settings=None, callback=None, **_):
        self.samplerate, self.channels, self.device, self.callback = samplerate, channels, device, callback
        facts = _DEVICES[device]
        self.name = f"{facts['name']} ({_SYSTEMS[facts['hostapi']]})"
        if facts["name"] in _STATE.get("held", ()):
            raise PortAudioError("Error opening RawOutputStream: Device unavailable", -9985)
        if extra_settings and facts["hostapi"] != _WASAPI:
            raise PortAudioError("Error opening RawOutputStream: Incompatible host API specific stream info", -9984)
        converts = facts["hostapi"] != _WASAPI or (extra_settings and extra_settings.auto_convert)
        if facts["name"] in _STATE.get("unfit", ()) or not (converts or channels == facts["max_output_channels"]):
            raise PortAudioError("Error opening RawOutputStream: Invalid number of channels", -9998)

    def start(self):
        with _FILE.with_name("started").open("a") as file:
            print(self.name, file=file)
