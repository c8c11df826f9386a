"""An instance's styles as a project stores them, which docs/formats.md lays out. No project is trusted."""

import struct
from typing import NamedTuple

import numpy as np

from retimbre.errors import RetimbreError
from retimbre.styles.format import check_name
from retimbre_bridge.plugin.parameters import FACTORY_MENU, SLOTS
from retimbre_bridge.plugin.protocol import Bytes

VERSION = 1
_PAIR = struct.Struct("<II")
_TEXT = "utf-16-le"  # as VST3 has it
_MAX_MENU_BYTES = 2**16


class Stored(NamedTuple):
    """The styles in a project.

    `menu` has each slot's name, or "". `held` has the preset files of some slots, the latest at the end.
    """

    menu: tuple[str, ...] = (*FACTORY_MENU, *[""] * (SLOTS - len(FACTORY_MENU)))
    held: tuple[tuple[int, Bytes], ...] = ()

    def parts(self) -> list[memoryview]:
        """Its bytes, with no copy of the large ones."""
        menu = "".join(f"{name}\0" for name in self.menu).encode(_TEXT)
        parts = [memoryview(_PAIR.pack(VERSION, len(menu)) + menu)]
        for slot, preset in self.held:
            parts += [memoryview(_PAIR.pack(slot, len(preset))), preset.data]
        return parts


def read_stored(data: Bytes) -> Stored:
    """No bytes are a new instance's. The presets are checked when they are loaded."""
    if not len(data):
        return Stored()
    try:
        version, text, data = _chunk(data)
        if version > VERSION:
            raise RetimbreError("bad_preset", "A newer Retimbre saved this project. Update Retimbre to open it.")
        if not version or len(text) > _MAX_MENU_BYTES:
            raise ValueError("no menu")
        *names, rest = text.tobytes().decode(_TEXT).split("\0")
        held: dict[int, Bytes] = {}
        while len(data):
            slot, preset, data = _chunk(data)
            if slot >= SLOTS or slot in held:
                raise ValueError("no such slot")
            held[slot] = preset
        if rest or len(names) != SLOTS or not names[0] or not all(map(_is_a_name, names)):
            raise ValueError("a bad menu")
    except (ValueError, struct.error) as error:
        raise RetimbreError(
            "bad_preset", "This project's copy of its styles is damaged. Open an earlier save, or choose a style."
        ) from error
    return Stored(tuple(names), tuple(held.items()))


def _chunk(data: Bytes) -> tuple[int, Bytes, Bytes]:
    """A number, the bytes that go with it, and all that follows."""
    number, size = _PAIR.unpack_from(data.data)
    if len(data) < _PAIR.size + size:
        raise ValueError("cut short")
    chunk, rest = np.split(data[_PAIR.size :], [size])
    return number, chunk, rest


def _is_a_name(name: str) -> bool:
    try:
        return not name or check_name(name) == name
    except RetimbreError:
        return False
