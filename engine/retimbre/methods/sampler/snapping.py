"""`scale` offline: each note is moved onto a degree as a whole, so that its slides and its vibrato keep their shape."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from retimbre.dsp.series import smoothed, weighted_median
from retimbre.score.events import (
    BEND,
    KEY,
    KIND,
    RAMP,
    SLIDE,
    SLUR,
    SWELL,
    TRANSITION,
    TRANSPOSE,
    VIBRATO,
    Kind,
    Rows,
)
from retimbre.score.performance import SLIDE_S, Performance
from retimbre.score.scales import Scale

_DRIFT_S = 0.1  # A slower change of pitch is drift, and is taken out,
_MOST_DRIFT = 0.75  # if it is within these semitones of the note. A larger one is a slide.
_SEARCHED = 16  # earlier notes, among which a slurred one's predecessor is


class _Stay(NamedTuple):
    """A stretch of a heard note on one key. `centre` and `vibrato` are its median pitch, and the fast part of that."""

    points: int
    centre: float
    vibrato: float
    degree: float


def _stays_in(moves: Rows, key: float, scale: Scale, held: float | None) -> list[_Stay]:
    """`held` is the degree before it. Most notes have one stay, but a run of keys may have been heard as one note."""
    steady = np.flatnonzero(moves[:, TRANSITION] == 0)
    edges = [0, *steady[1:][np.diff(moves[steady, BEND]) != 0].tolist(), len(moves)]
    stays = []
    for first, last in pairwise(edges):
        own = moves[first:last]
        weights = 10 ** (own[:, SWELL] / 20) * (1.01 - own[:, TRANSITION])
        slow = key + own[:, BEND] + own[:, SLIDE]
        centre, pitch = weighted_median(slow, weights), weighted_median(slow + own[:, VIBRATO], weights)
        held = scale.snapped(pitch, held)
        stays.append(_Stay(last - first, centre, pitch - centre, held))
    return stays


def _retuned(moves: Rows, key: float, stays: list[_Stay], before: _Stay | None, after: _Stay | None) -> Rows:
    """From the first stay's degree. A slide from or to a slurred note is stretched to meet that note's degree."""
    _, centres, vibratos, degrees = np.repeat(stays, [stay.points for stay in stays], 0).T
    slow, shifts = key + moves[:, BEND] + moves[:, SLIDE], degrees - centres
    corrections = smoothed(shifts, SLIDE_S / moves[-1, RAMP]) if len(stays) > 1 else shifts.copy()
    steadiness = (1 - moves[:, TRANSITION]) * (np.abs(slow - centres) < _MOST_DRIFT)
    corrections -= smoothed((slow - centres) * steadiness, _DRIFT_S / moves[-1, RAMP]) if len(moves) > 1 else 0
    is_early = np.arange(len(moves)) <= moves[:, TRANSITION].argmin()
    for other, where in ((before, is_early), (after, ~is_early)):
        if other:
            away = other.centre - centres
            share = np.clip((slow - centres) * away / (away**2 + 1e-6), 0, 1) * moves[:, TRANSITION] * where
            corrections += share * (other.degree - other.centre - corrections)
    moves = moves.copy()
    moves[:, BEND], moves[:, SLIDE] = degrees - degrees[0], slow + corrections - degrees
    moves[:, VIBRATO] -= vibratos
    return moves


def snap(performance: Performance, starts: Rows, played: list[int], scale: Scale) -> Callable[[int], Rows]:
    """Transpose the `played` of the performance's `starts` onto the scale, in place, and return their new moves."""
    keys, stays = starts[:, KEY] + starts[:, TRANSPOSE], dict[int, list[_Stay]]()
    before, after, heard = dict[int, _Stay](), dict[int, _Stay](), list[int]()
    for index in played:
        start, moves = starts[index], performance.moves(index)
        if start[KIND] == Kind.HIT:  # A style with no drums plays it as a note.
            start[KEY] += scale.snapped(keys[index]) - keys[index]
        elif not len(moves):
            start[TRANSPOSE] += scale.snapped(keys[index]) - keys[index]
        else:
            stays[index] = _stays_in(moves, keys[index], scale, stays[heard[-1]][-1].degree if heard else None)
            start[TRANSPOSE] += stays[index][0].degree - keys[index]
            source = start[KEY] - start[SLUR]
            sources = [one for one in heard[-_SEARCHED:] if start[SLUR] and abs(starts[one, KEY] - source) < 0.5]
            if sources:
                before[index], after[sources[-1]] = stays[sources[-1]][-1], stays[index][0]
            heard.append(index)

    def retuned(index: int) -> Rows:
        moves = performance.moves(index)
        if index not in stays:
            return moves
        return _retuned(moves, keys[index], stays[index], before.get(index), after.get(index))

    return retuned
