"""A MIDI input that may be missing at first, be unplugged, and return.

The port is rtmidi's own, and is polled. mido's would call Python from the driver's thread, and that deadlocks when a
message arrives while ports are being listed or closed.
"""

import logging
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

import mido

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, printable
from retimbre_bridge.midimap import VIRTUAL_PORT

EXCLUSIVE = "On Windows, an input belongs to one program at a time."
log = logging.getLogger(__name__)
T = TypeVar("T")
_MIDI_THREAD = ThreadPoolExecutor(1, "MIDI")
"""CoreMIDI refreshes its ports only on the thread that made the process's first client, so one thread does all that."""


def _ask_system(work: Callable[[], T]) -> T:
    try:
        return _MIDI_THREAD.submit(work).result()
    except ImportError as error:
        raise RetimbreError("no_midi", f"MIDI needs python-rtmidi. {Cure.GET_MIDI}") from error
    except RetimbreError:
        raise
    except Exception as error:  # rtmidi's errors share no base that can be named without importing it
        raise RetimbreError("no_midi", f"MIDI is not available ({error}). Check the system's MIDI setup.") from error


def lasting_name(name: str) -> str:
    """ALSA and Windows end a name in numbers that change when the device is plugged in again."""
    return re.sub(r" \d+$" if sys.platform == "win32" else r" \d+:\d+$", "", name)


def _new_client() -> Any:
    api = import_module("rtmidi.midiutil").get_api_from_environment()
    return import_module("rtmidi").MidiIn(api, name=VIRTUAL_PORT)


def _listed() -> list[str]:
    client = _new_client()
    try:
        return list(client.get_ports())
    finally:
        client.delete()


def input_names() -> list[str]:
    return _ask_system(_listed)


def is_own_port(name: str | None) -> bool:
    """Windows lets no program create a port, so there that name is like any other, and may be loopMIDI's."""
    return name == VIRTUAL_PORT and sys.platform != "win32"


def offered_names() -> list[str]:
    """What a map may name."""
    names = dict.fromkeys(map(lasting_name, input_names()))
    return [*names, VIRTUAL_PORT] if is_own_port(VIRTUAL_PORT) else [*names]


def match(wanted: str, names: list[str]) -> str | None:
    """The input of that name, or else the first with that in its name."""
    exact = [name for name in names if lasting_name(name) in (wanted, lasting_name(wanted))]
    return next(iter(exact or [name for name in names if wanted.casefold() in name.casefold()]), None)


class MidiInput:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._name: str | None = None
        self._port: Any = None

    @property
    def connected(self) -> bool:
        return self._port is not None

    def connect(self, wanted: str | None) -> bool:
        """Open, keep or drop the port, as things stand now. False means that it is no use to try again soon."""
        problem, works = None, True
        try:
            name = wanted if not wanted or is_own_port(wanted) else match(wanted, self._names())
            if name != self._name:
                self.close()
                if name:
                    _ask_system(partial(self._open, name))
            if wanted and not name:
                problem = printable(f"The MIDI input {wanted!r} is not there. Plug it in, or choose another.")
        except RetimbreError as error:
            self.close()
            problem, works = str(error), False
        if problem and problem != self.problem:
            log.info(problem)
        self.problem = problem
        return works

    def messages(self) -> list[mido.Message]:
        events = iter(self._port.get_message, None) if self.connected else ()
        return [message for data, _ in events for message in mido.parse_all(data)]

    def close(self) -> None:
        if self.connected:
            self._port.delete()
        self._port = self._name = None

    def _names(self) -> list[str]:
        return list(_ask_system(self._port.get_ports)) if self.connected else input_names()

    def _open(self, name: str) -> None:
        self._port, self._name = _new_client(), name
        if is_own_port(name):
            self._port.open_virtual_port(name)
        else:
            self._take(self._port.get_ports().index(name), name)
        log.info(printable(f"MIDI: listening to {name}"))

    def _take(self, index: int, name: str) -> None:
        try:
            self._port.open_port(index)
        except Exception as error:
            if sys.platform != "win32":
                raise
            raise RetimbreError(
                "midi_in_use",
                f"Another program has the MIDI input {name!r}. {EXCLUSIVE} Turn it off in your DAW's MIDI settings, "
                "or have the DAW send to a loopMIDI port, and choose that.",
            ) from error
