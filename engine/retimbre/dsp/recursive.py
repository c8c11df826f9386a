"""Recursive filters a sample at a time, for compiled loops."""

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.jit import jitable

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
