"""Musical scales: their degrees, the one that a pitch snaps to, and their tonic chords."""

import functools
from typing import NamedTuple

from retimbre.settings import TONICS

_STEPS = {"major": (0, 2, 4, 5, 7, 9, 11), "minor": (0, 2, 3, 5, 7, 8, 10), "chromatic": tuple(range(12))}
_CHORDS = {"major": (0, 4, 7), "minor": (0, 3, 7), "chromatic": (0, 7, 12)}
_TIE = 0.1  # semitones over the middle between two degrees that still go down, so that mistuning decides nothing
_LOWEST_ROOT = 48  # Lower, a close chord turns to mud.
_HOLD = 0.1  # of the step between two degrees, past its middle, in which a sung note stays on the last note's degree


class Scale(NamedTuple):
    """`tonic` is a pitch class, where 0 is C. Minor is the natural one."""

    tonic: int
    mode: str

    def snapped(self, pitch: float, held: float | None = None, hold: float = _HOLD) -> float:
        """The key of the nearest degree, or the `held` one until the pitch is `hold` of a step past the middle."""
        octave, within = divmod(pitch - (0 if self.mode == "chromatic" else _TIE) - self.tonic, 12)
        steps = (*_STEPS[self.mode], 12)
        nearest = self.tonic + 12 * octave + min(steps, key=lambda step: abs(step - within))
        if held is None or (held - self.tonic) % 12 not in steps:
            return nearest
        step = min(abs(held - nearest), 2)
        return held if abs(pitch - held) < abs(pitch - nearest) + 2 * hold * step else nearest

    def chord_near(self, key: float) -> list[int]:
        """The keys of the tonic triad around that key. A chromatic scale has an open fifth."""
        steps = _CHORDS[self.mode]
        root = self.tonic + 12 * round((key - steps[-1] / 2 - self.tonic) / 12)
        return [max(root, _LOWEST_ROOT + self.tonic) + step for step in steps]


@functools.cache
def scale_of(name: str) -> Scale | None:
    """From one of `SCALES`. None is off."""
    tonic, _, mode = name.partition(" ")
    return Scale(TONICS.index(tonic), mode) if mode else None
