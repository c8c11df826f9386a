"""The sound of a tone between two of its frames. Steady notes on one key share it, as a wavetable."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.spectrum import Floats
from retimbre.methods.sampler.expression import own_vibrato
from retimbre.methods.sampler.tone import Tone
from retimbre.methods.sampler.unit import HOP
from retimbre.styles.cache import Cache

_PIECE_FRAMES, _MOST_FRAMES = 128, 1536
_CAPACITY_BYTES = 48 * 2**20
_AUDIBLE_BEND = 0.02  # semitones


def places_of(bend: NDArray[np.floating]) -> NDArray[np.float64]:
    """How far a sound has got at the start of each frame, and at the end, when it is bent by these semitones."""
    return np.concatenate([[0], np.cumsum(np.exp2(bend / 12, dtype=np.float64))])


class Tables:
    def __init__(self, follow_pitch: float) -> None:
        self._follow_pitch, self._pieces = follow_pitch, Cache(_CAPACITY_BYTES)

    def _make(self, tone: Tone, sides: int, first: int, last: int) -> Floats:
        bend = own_vibrato(tone.unit, np.arange(last), self._follow_pitch)
        return tone.sound(first, last, sides, places_of(bend)[first:] if tone.unit.bend.std() > _AUDIBLE_BEND else None)

    def read(self, tone: Tone, sides: int, first: int, last: int) -> Floats:
        """(sides, samples), with the unit's own vibrato."""
        if last > _MOST_FRAMES:
            return self._make(tone, sides, first, last)
        parts = []
        for at in range(first - first % _PIECE_FRAMES, last, _PIECE_FRAMES):
            piece = self._pieces.get((tone, sides, at), partial(self._make, tone, sides, at, at + _PIECE_FRAMES))
            parts.append(piece[:, max(first - at, 0) * HOP : (last - at) * HOP])
        return np.concatenate(parts, 1)
