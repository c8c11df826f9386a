"""Placing an attack to the sample."""

from typing import Protocol

import numpy as np

from retimbre.dsp.spectrum import TINY, Floats

_AFTER_S = 0.005  # over which an attack's power is taken
_BEFORE_S = 0.03  # which holds a whole period of a low note
_LEAST_RISE = 4  # of power


class Readable(Protocol):
    def read(self, start: int, stop: int) -> Floats: ...


def sharpest_attack(audio: Readable, rate: int, time: float, reach: float) -> float | None:
    """The time within `reach` at which the pre-emphasized signal's power jumps most, unless it hardly does."""
    after, before, span = (round(seconds * rate) for seconds in (_AFTER_S, _BEFORE_S, 2 * reach))
    first = round((time - reach) * rate)
    samples = audio.read(first - before - 1, first + span + after)
    emphasized = samples[1:] - 0.95 * samples[:-1]
    energy = np.einsum("fc,fc->f", emphasized, emphasized).cumsum(dtype=np.float64)
    now = energy[before : before + span]
    coming, past = (energy[before + after :] - now) / after, (now - energy[:span]) / before
    # Without the floor, the faintest sound after digital silence would be the sharpest attack.
    rise = coming / (past + 1e-3 * coming.max() + TINY)
    best = int(rise.argmax())
    return (first + best) / rate if rise[best] > _LEAST_RISE else None
