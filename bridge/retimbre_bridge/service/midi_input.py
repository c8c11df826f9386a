"""A MIDI input that may be missing at first, be unplugged, and return."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mido

from retimbre.errors import RetimbreError, printable
from retimbre_bridge.midimap import VIRTUAL_PORT

log = logging.getLogger(__name__)


@contextmanager
def _system() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise RetimbreError("no_midi", 'MIDI needs python-rtmidi. Install it: pip install "retimbre[midi]"') from error
    except Exception as error:  # rtmidi's errors share no base that can be named without importing it
        raise RetimbreError("no_midi", f"MIDI is not available ({error}). Check the system's MIDI setup.") from error


def lasting_name(name: str) -> str:
    """ALSA ends a name in numbers that change when the device is plugged in again."""
    return re.sub(r" \d+:\d+$", "", name)


def input_names() -> list[str]:
    with _system():
        return list(mido.get_input_names())


def offered_names() -> list[str]:
    """What a map may name. Windows lets no program create a port."""
    names = dict.fromkeys(map(lasting_name, input_names()))
    return [*names] if os.name == "nt" else [*names, VIRTUAL_PORT]


def match(wanted: str, names: list[str]) -> str | None:
    """The input of that name, else one with that in its name, else one that Windows has given another number."""
    for fits in (
        lambda name: lasting_name(name) == lasting_name(wanted),
        lambda name: wanted.casefold() in name.casefold(),
        lambda name: re.sub(r" \d+$", "", name) == re.sub(r" \d+$", "", wanted),
    ):
        if found := next(filter(fits, names), None):
            return found
    return None


class MidiInput:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._name: str | None = None
        self._port: Any = None

    @property
    def connected(self) -> bool:
        return self._port is not None

    def connect(self, wanted: str | None) -> bool:
        """Open, keep or drop the port, as things stand now. False means that the system has no MIDI to offer."""
        problem, works = None, True
        try:
            name = wanted if not wanted or wanted == VIRTUAL_PORT else match(wanted, input_names())
            if name != self._name:
                self.close()
                if name:
                    with _system():
                        self._port, self._name = mido.open_input(name, virtual=name == VIRTUAL_PORT), name
                    log.info(printable(f"MIDI: listening to {name}"))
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
        return list(self._port.iter_pending()) if self._port else []

    def close(self) -> None:
        if self._port:
            self._port.close()
        self._port = self._name = None
