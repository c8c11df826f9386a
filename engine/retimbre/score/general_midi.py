"""General MIDI's conventions for level, pan and the drum set."""

import numpy as np
from numpy.typing import NDArray

DRUM_CHANNEL = 9
"""Channel 10, counted from 0."""
DRUM_KEYS = (36, 38, 42)
"""The usual keys of `networks.DRUMS`: the kick, the snare and the closed hat."""
KIT_KEYS = range(35, 60)
"""The drum set without its Latin percussion. A drum style has its kit there on every channel."""
_KICKS = (35, 36)
_HATS = (42, 44, 54, 69, 70, 82)
_CYMBALS = (46, 49, 51, 52, 53, 55, 57, 59, 81)
_TOMS = (41, 43, 45, 47, 48, 50)


def amplitude_of(value: float) -> float:
    """Of a velocity, a volume or an expression from 0 to 127: its square, as General MIDI recommends."""
    return (value / 127) ** 2


def pan_gains(pans: NDArray[np.float64]) -> NDArray[np.float64]:
    """(points, 2) at equal power, for pans from -1 at the left to 1 at the right."""
    return np.asarray(np.sin(np.stack([1 - pans, 1 + pans], 1) * (np.pi / 4)))


def drum_of(key: int) -> tuple[int, float]:
    """For a key of the drum set: its index in `networks.DRUMS`, and the seconds in which it falls by 20 dB."""
    if key in _KICKS:
        return 0, 0.2
    if key in _HATS or key in _CYMBALS:
        return 2, 0.06 if key in _HATS else 0.4
    return 1, 0.25 if key in _TOMS else 0.15
