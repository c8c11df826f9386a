"""Which of an example's strokes play the kick, the snare and the hat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from retimbre.corpus.unit import Stroke
from retimbre.dsp.spectrum import Floats

_APART = 9  # semitones of brightness that the kick and the hat should have from the snare, at least
_ALIKE_DB = 2.5  # RMS between two envelopes, for a cost of 1: within it, strokes take turns
_RANGE_DB = 50
_BRIGHTEST_KICK = 60  # a MIDI key


def kit_of(strokes: Sequence[Stroke], envelopes: Floats) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(strokes, drums) of cost, and the semitones to move each drum by, so that the three differ.

    The drums are the dullest, the fullest and the brightest stroke, and those that sound like them. With no thump
    among the strokes, the kick's cost is infinite.
    """
    brightness, fullness = np.array([(stroke.brightness, stroke.fullness) for stroke in strokes]).T
    low, high = brightness.min(), brightness.max()
    best = [brightness.argmin(), np.argmax(fullness - 0.5 * np.abs(brightness - (low + high) / 2)), brightness.argmax()]
    shapes = np.maximum(envelopes, envelopes.max(1, keepdims=True) - _RANGE_DB)
    costs = np.square(shapes[:, None] - shapes[best]).mean(2, np.float64) / _ALIKE_DB**2
    costs[:, 0] += np.inf if low > _BRIGHTEST_KICK else 0
    snare = brightness[best[1]]
    return costs, np.rint([min(snare - _APART - low, 0), 0, max(snare + _APART - high, 0)])
