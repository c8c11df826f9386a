"""Recursive filters a sample at a time."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.jit import compiled, jitable

_FAINT = 1e-15  # What dies away stops here, since denormal numbers are slow.


@jitable
def flushed(value: float) -> float:
    return value if abs(value) > _FAINT else 0.0


@jitable
def biquad(section: NDArray[np.float64], memory: NDArray[np.float64], value: float) -> float:
    """Transposed direct form II. `section` is `b0 b1 b2 1 a1 a2`, and `memory` has its two states."""
    out = flushed(section[0] * value + memory[0])
    memory[0], memory[1] = section[1] * value - section[4] * out + memory[1], section[2] * value - section[5] * out
    return out


def decaying_peak(power: NDArray[Any], fall_db: float) -> NDArray[np.float32]:
    """A peak follower along the first axis, which rises at once and falls by `fall_db` a point."""
    peaks = np.array(power, np.float32, order="C")
    _follow(peaks.reshape(len(peaks), math.prod(peaks.shape[1:])), np.float32(10 ** (-fall_db / 10)))
    return peaks


@compiled
def _follow(peaks: NDArray[np.float32], fall: np.float32) -> None:
    for point in range(1, len(peaks)):
        for column in range(peaks.shape[1]):
            before = peaks[point - 1, column]
            peaks[point, column] = max(peaks[point, column], before * fall if before > _FAINT**2 else 0)
