"""One recording of a multisample, and the keys that play it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATE = 44_100
BITS = 16
"""Every layer is stored at full level, so its noise falls with its velocity."""
GUARD = 8
"""Frames after a loop's end that repeat its start, for a player's interpolation to read."""


@dataclass(frozen=True, eq=False)
class Zone:
    """`audio` is (frames, 1 or 2) at RATE, at the level of full velocity. Zones with the same name take turns.

    A drum has no `root`: it keeps its pitch on every key, and plays to its end. `loop` is a first frame and one past
    the last. `release_s` is the time constant of the fall after a key is let go.
    """

    name: str
    audio: NDArray[np.float32]
    keys: tuple[int, ...]
    root: int | None = None
    loop: tuple[int, int] | None = None
    release_s: float = 0
    velocities: range = range(1, 128)
    attack_s: float = 0
    """Of a fade-in that the player adds."""
