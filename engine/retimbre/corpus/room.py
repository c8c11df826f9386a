"""The room that an example was recorded in, found from its free decays.

Nothing dies away faster than its room does. So every fall of 20 dB is timed, in narrow bands, where a note that has
ended is clear of the next, and the faster falls give the reverberation time.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from retimbre.corpus.excerpts import evenly_chosen
from retimbre.corpus.unit import RATE
from retimbre.dsp.spectrum import Floats, decibels, power_of, stft
from retimbre.styles.examples import Example

LOW_HZ = 250
"""Under it lie a room's lows."""
HIGH_HZ = 4000
"""Over it lie its highs."""
LONGEST_DECAY_S = 5.0  # a cathedral's
_BANDS_HZ = ((80, LOW_HZ), (LOW_HZ, 2400), (HIGH_HZ, 8000))
_WINDOW = 2048  # samples, which resolve the partials of a low voice
_HOP = 256  # samples
_MOST_SECONDS = 20  # of all examples together, which has some hundreds of falls
_MOST_FILES = 8  # so that each is long enough for a decay
_FALL_DB = 20  # as in ISO 3382's T20
_DIRECT_DB = 6  # of a fall that are left out, since the direct sound stops at once
_RANGE_DB = 45  # under a band's loud moments, within which a fall starts
_STEP_DB = 4  # between the levels at which falls start
_FASTER_PERCENT = 25  # Slower falls are the instrument's own. The very fastest are interference.
_SMOOTHING = 0.1  # of the decay time, over which a level is averaged, so that a beat is not taken for a fall
_FIRST_GUESS_S = 0.6  # midway between a booth and a hall, on a scale of ratios
_PASSES = 3  # in which the decay time and that smoothing come to agree
_LEAST_FALLS = 12  # With fewer, the smoothing is halved, and a steady sound ends up as dry.
_DRY_S = 0.14  # A shorter decay is the analysis window's.
_LOWS = (0.8, 1.5)  # times the decay of the middle, as far as real rooms go
_HIGHS = (0.35, 1.0)


class Room(NamedTuple):
    """Reverberation times: the seconds in which the lows, the middle and the highs fall by 60 dB."""

    low_s: float
    decay_s: float
    high_s: float


PLAIN = Room(0.45, 0.4, 0.3)
"""For an example that is dry."""


def _fall_frames(levels: Floats) -> Iterator[np.ndarray]:
    """How long each fall takes, from (bins, frames) in dB."""
    count, loud = levels.shape[1], float(np.percentile(levels, 99.5))
    levels[:, [0, -1]] = -1000  # which ends a fall with its row
    flat = levels.ravel()
    for high in np.arange(loud - _DIRECT_DB, loud - _RANGE_DB, -_STEP_DB).tolist():
        low = high - _FALL_DB
        outside = np.flatnonzero((flat > high) | (flat < low))
        is_high = flat[outside] > high
        if len(falls := np.flatnonzero(is_high[:-1] & ~is_high[1:])):
            starts, stops = outside[falls], outside[falls + 1]
            peaks = np.maximum.reduceat(flat, np.r_[0, stops])[:-1]
            is_whole = (stops % count < count - 1) & (peaks > high + _DIRECT_DB)
            starts, stops = starts[is_whole], stops[is_whole]
            late = (flat[starts] - high) / (flat[starts] - flat[starts + 1])
            yield stops - starts - late - (low - flat[stops]) / (flat[stops - 1] - flat[stops])


def _decay_in(powers: Sequence[np.ndarray], guess_s: float) -> float | None:
    """From each example's (bins, frames). None if there are too few falls to tell."""
    size = max(round(_SMOOTHING * guess_s * RATE / _HOP), 1)
    levels = (decibels(np.abs(uniform_filter1d(power, size))).astype(np.float32) for power in powers)
    frames = np.concatenate([np.zeros(0), *(falls for own in levels for falls in _fall_frames(own))])
    if len(frames) < _LEAST_FALLS:
        return None
    return min(float(np.percentile(frames, _FASTER_PERCENT)) * _HOP / RATE * 60 / _FALL_DB, LONGEST_DECAY_S)


def _powers_in(example: Example, frames: int) -> list[np.ndarray]:
    """(bins, frames) for each band, in its loudest channel. A partial that wavers stays within its three bins."""
    first = max(len(example.pcm) - frames, 0) // 2
    pcm = example.pcm.reshape(len(example.pcm), -1)[first : first + frames].astype(np.float32)
    spectra = stft(pcm[:, np.square(pcm).sum(0).argmax()] / 32768, _WINDOW, _HOP).T
    bands = (spectra[low * _WINDOW // RATE : high * _WINDOW // RATE] for low, high in _BANDS_HZ)
    return [np.ascontiguousarray(uniform_filter1d(power_of(band).astype(float), 3, 0)[::2]) for band in bands]


def room_of(examples: Sequence[Example]) -> Room:
    if not (chosen := evenly_chosen(examples, _MOST_FILES)):
        return PLAIN
    lows, middles, highs = zip(*(_powers_in(one, _MOST_SECONDS * RATE // len(chosen)) for one in chosen), strict=True)
    decay_s = _FIRST_GUESS_S
    for _ in range(_PASSES):
        decay_s = _decay_in(middles, decay_s) or decay_s / 2
    if decay_s < _DRY_S:
        return PLAIN

    def beside(powers: Sequence[np.ndarray], usual: float, limits: tuple[float, float]) -> float:
        found = _decay_in(powers, usual * decay_s) or usual * decay_s
        return min(max(found, limits[0] * decay_s), limits[1] * decay_s)

    usual_low, _, usual_high = np.divide(PLAIN, PLAIN.decay_s)
    return Room(beside(lows, usual_low, _LOWS), decay_s, beside(highs, usual_high, _HIGHS))


def between(rooms: Sequence[Room], weights: Sequence[float]) -> Room:
    """That of a blend."""
    return Room(*map(math.exp, np.average(np.log(rooms), 0, weights)))
