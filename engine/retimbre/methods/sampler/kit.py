"""Which of an example's strokes play the kick, the snare and the hat."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from retimbre.methods.sampler.unit import Stroke

_APART = 9  # semitones of brightness that the kick and the hat should have from the snare, at least
_ALIKE = 4  # semitones: strokes this near the best one take turns with it


def kit_of(strokes: Sequence[Stroke]) -> list[tuple[list[Stroke], int]]:
    """The dullest, the fullest and the brightest, each with the semitones to move it by so that the three differ."""
    brightness, fullness = np.array([(stroke.brightness, stroke.fullness) for stroke in strokes]).T
    low, high = brightness.min(), brightness.max()
    snare = brightness[np.argmax(fullness - 0.5 * np.abs(brightness - (low + high) / 2))]
    moves = (min(snare - _APART - low, 0), 0, max(snare + _APART - high, 0))
    away = np.abs(brightness - np.array([[low], [snare], [high]]))
    chosen = (away < _ALIKE) & (away == away.min(0))
    return [(list(compress(strokes, own)), round(move)) for own, move in zip(chosen, moves, strict=True)]
