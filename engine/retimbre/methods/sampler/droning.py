"""A clip's lasting ambience, played as a drone in the place of noise."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d, percentile_filter, uniform_filter1d

from retimbre.dsp.series import runs_of, smoothed
from retimbre.dsp.spectrum import TINY
from retimbre.score.ambience import FADE_S, FLOOR_PERCENT, LASTING_S, drone_level, drone_part, drone_starts
from retimbre.score.events import BEND, EVERY_PART, GAIN, KIND, LENGTH, LEVEL, PART, RAMP, TIME, Kind, Rows
from retimbre.score.model import BAND_STEP_S, CONFIDENT
from retimbre.score.performance import Performance

_WINDOW = round(LASTING_S / BAND_STEP_S) // 2 * 2 + 1
_FLUTTER_S = 0.02  # over which a noise's level is taken to find its floor: less than a pause between syllables
_SWELL_S = 0.1  # and to be followed by the drone
_STRIDE = 5  # of the noise's moves, for each of the drone's


def _droning(level: np.ndarray, loud: float) -> np.ndarray:
    """At each point, it is the most that any whole window around that point allows."""
    power = np.square(level)
    brief = np.sqrt(smoothed(power, _FLUTTER_S / BAND_STEP_S))
    floors = percentile_filter(brief, FLOOR_PERCENT, _WINDOW, mode="constant")
    rms = np.sqrt(np.abs(uniform_filter1d(power, _WINDOW, mode="constant")))
    most = maximum_filter1d(drone_level(np.full(len(level), np.inf), floors, rms, loud), _WINDOW)
    return np.asarray(np.minimum(most, np.sqrt(smoothed(power, _SWELL_S / BAND_STEP_S))))


def _chord(moves: Rows, level: np.ndarray, keys: Sequence[int], part: float) -> Iterator[Rows]:
    """`moves` are the noise's, which give the drone its place."""
    ages = moves[:, TIME] - moves[0, TIME]
    moves = moves.copy()
    moves[:, PART], moves[:, BEND], moves[:, RAMP] = part, 0, _STRIDE * BAND_STEP_S
    moves[:, GAIN] = smoothed(level, _SWELL_S / BAND_STEP_S) * np.minimum((ages + moves[:, RAMP]) / FADE_S, 1)
    starts = drone_starts(moves[0], keys)
    starts[:, LENGTH] = len(moves) * BAND_STEP_S
    yield from (starts, moves[::_STRIDE])


def with_drones(performance: Performance, keys: Sequence[int]) -> Rows:
    """Its `others`, with a chord of these keys for each stretch of ambience, and less noise there."""
    others, starts = performance.others.copy(), performance.starts[performance.confidences >= CONFIDENT]
    noises = np.flatnonzero((others[:, KIND] == Kind.MOVE) & (others[:, PART] < EVERY_PART))
    if not len(noises):
        return others
    frames = np.rint(others[noises, TIME] / BAND_STEP_S).astype(int) + 1
    level = np.zeros(frames.max() + 1)
    level[frames] = others[noises, GAIN]
    loud = np.percentile(starts[:, LEVEL] * starts[:, GAIN], 90) if len(starts) else 0
    drone, chords = _droning(level, max(float(loud), float(np.percentile(level, 90)))), list[Rows]()
    for number, (first, last) in enumerate(runs_of(drone > 0)):
        moves = others[noises[frames.searchsorted(np.arange(first, last))]]
        moves[:, TIME] = (np.arange(first, last) - 1) * BAND_STEP_S
        chords += _chord(moves, drone[first:last], keys, drone_part(number))
    share = drone**2 / (smoothed(np.square(level), _SWELL_S / BAND_STEP_S) + TINY)
    others[noises, GAIN] *= np.sqrt(np.maximum(1 - smoothed(share, _SWELL_S / BAND_STEP_S)[frames], 0))
    return np.concatenate([others, *chords])
