"""General MIDI's conventions for level, pan and the drum set."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.styles.pins import PAD_NAMES, PadName

DRUM_CHANNEL = 9
"""Channel 10, counted from 0."""
DRUM_KEYS = (36, 38, 42)
"""The usual keys of `networks.DRUMS`: the kick, the snare and the closed hat."""
KIT_KEYS = range(35, 60)
"""The drum set without its Latin percussion. A drum style has its kit there on every channel."""


class Pad(NamedTuple):
    """`keys` start with the usual one. `drum` is its kind, in `networks.DRUMS`. It falls by 20 dB in `length_s`."""

    keys: tuple[int, ...]
    drum: int
    length_s: float


_PADS: dict[PadName, Pad] = {
    "kick": Pad((36, 35), 0, 0.2),
    "snare": Pad((38, 37, 40), 1, 0.15),
    "closed hat": Pad((42, 44, 54, 69, 70, 82), 2, 0.06),
    "clap": Pad((39,), 1, 0.15),
    "low tom": Pad((43, 41), 1, 0.25),
    "mid tom": Pad((45, 47), 1, 0.25),
    "high tom": Pad((48, 50), 1, 0.25),
    "open hat": Pad((46, 81), 2, 0.4),
    "crash": Pad((49, 52, 55, 57), 2, 0.4),
    "ride": Pad((51, 53, 59), 2, 0.4),
}
PADS = tuple(_PADS[name] for name in PAD_NAMES)
CLOSED_HAT, OPEN_HAT = PAD_NAMES.index("closed hat"), PAD_NAMES.index("open hat")
"""The first cuts the second short."""
DRUM_LEVELS = (1.0, 0.9, 0.4)
"""Of each drum, beside a note of the same velocity."""


def amplitude_of(value: float) -> float:
    """Of a velocity, a volume or an expression from 0 to 127: its square, as General MIDI recommends."""
    return (value / 127) ** 2


def pan_gains(pans: NDArray[np.float64]) -> NDArray[np.float64]:
    """(points, 2) at equal power, for pans from -1 at the left to 1 at the right."""
    return np.asarray(np.sin(np.stack([1 - pans, 1 + pans], 1) * (np.pi / 4)))


def is_key_of(drum: int, key: float) -> bool:
    """Whether it is a key of the drum set whose pad is that kind of drum, as the key of a hit from MIDI is."""
    return any(key in pad.keys for pad in PADS if pad.drum == drum)


def pad_of(key: int) -> int:
    """An index in PADS. A key with no pad of its own plays the snare."""
    return next((index for index, pad in enumerate(PADS) if key in pad.keys), 1)
