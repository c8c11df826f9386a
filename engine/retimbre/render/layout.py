"""How densely a multisample covers the keys and the velocities, within a size."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

_KEYS = range(24, 109)  # C1 to C8
_TRITONE = 6  # The home octaves start on a C or an F#, where every layout has a sample near.
_HOME_KEYS = 18  # to each side of a style's middle: the three octaves in which it is mostly played


class Layer(NamedTuple):
    """It is sampled at `velocity`."""

    name: str
    velocity: int
    velocities: range


class Slot(NamedTuple):
    """One sample of a note. `turn` counts its round robins."""

    root: int
    keys: tuple[int, ...]
    layer: Layer
    turn: int


_TWO = (Layer("soft", 56, range(1, 80)), Layer("loud", 108, range(80, 128)))
_THREE = (Layer("soft", 44, range(1, 60)), Layer("medium", 78, range(60, 96)), Layer("loud", 112, range(96, 128)))


class _Layout(NamedTuple):
    """The semitones between samples in the home octaves and beyond them. Only the home octaves have round robins."""

    step: int
    outer_step: int
    layers: tuple[Layer, ...]
    turns: int

    def slots(self, middle: int, lowest: int) -> Iterator[Slot]:
        home = range(middle - _HOME_KEYS, middle + _HOME_KEYS + 1)
        roots = [key for key in _KEYS if key % (self.step if key in home else self.outer_step) == 0]
        roots = [root for root in roots if root >= lowest]
        for root, near in groupby(range(lowest, 128), lambda key: min(roots, key=lambda one: abs(one - key))):
            keys, turns = tuple(near), range(self.turns if root in home else 1)
            yield from (Slot(root, keys, layer, turn) for layer in self.layers for turn in turns)


_LAYOUTS = (
    _Layout(2, 3, _THREE, 2),
    _Layout(2, 6, _THREE, 2),
    _Layout(3, 6, _THREE, 2),
    _Layout(3, 6, _TWO, 2),
    _Layout(3, 12, _TWO, 2),
    _Layout(4, 12, _TWO, 2),
    _Layout(3, 6, _TWO, 1),
    _Layout(3, 12, _TWO, 1),
    _Layout(4, 12, _TWO, 1),
    _Layout(6, 12, _TWO, 1),
)
"""The richest first."""


def slots_within(most: float, middle_key: float, lowest: int) -> list[Slot]:
    """Those of the richest layout that has at most so many, or else of the leanest. They cover `lowest` to 127."""
    middle = min(
        max(_TRITONE * round(middle_key / _TRITONE), max(lowest, _KEYS[0]) + _HOME_KEYS), _KEYS[-1] - _HOME_KEYS
    )
    for layout in _LAYOUTS:
        if len(slots := list(layout.slots(middle, lowest))) <= most:
            break
    return slots
