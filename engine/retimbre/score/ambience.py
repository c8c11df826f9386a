"""What counts as ambience that lasts, and the drone that plays it."""

from collections.abc import Sequence

import numpy as np

from retimbre.score.events import GAIN, KEY, KIND, LEVEL, NO_ATTACK, SLUR, Kind, Rows

LASTING_S = 2.0
"""No breath or consonant is this long."""
FLOOR_PERCENT = 3
"""The percentile of a noise's level over that time that is its floor."""
FADE_S = 0.3
"""In which a drone comes in."""
_STEADY = 0.2  # of its RMS, that a noise's floor must be. Whispered words fall lower between their syllables.
_FAINT = 10 ** (-25 / 20)  # of the loud notes' level. A softer noise is the room's, and no part of the music.
_MOST_SWELL = 3.0  # times its floor, that a drone follows a noise to. More is a breath or a bang on top of it.
_FIRST_PART = -1e6  # under those of the noises


def drone_level(level: np.ndarray, floor: np.ndarray, rms: np.ndarray, loud: float) -> np.ndarray:
    """How much of a noise's `level` drones. `floor` and `rms` are over LASTING_S."""
    lasts = (floor > _STEADY * rms) & (floor > _FAINT * loud)
    return np.asarray(np.minimum(level, _MOST_SWELL * floor) * lasts)


def drone_part(number: int) -> float:
    return _FIRST_PART - number


def drone_starts(move: Rows, keys: Sequence[int]) -> Rows:
    """The starts of a chord, from silence. Together, its notes have the level that the moves of their part give."""
    starts = np.tile(move, (len(keys), 1))
    starts[:, KIND], starts[:, KEY], starts[:, LEVEL], starts[:, GAIN] = Kind.DRONE, keys, len(keys) ** -0.5, 0
    starts[:, SLUR] = NO_ATTACK
    return starts
