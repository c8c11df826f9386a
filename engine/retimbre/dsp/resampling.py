"""Reading a signal at a changing speed."""

from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples


def read_along(audio: Samples, read_positions: NDArray[Any], hop: int) -> Samples:
    """(..., samples), interpolated linearly along a path that passes one of `read_positions` every `hop` samples.

    The audio must be oversampled, since linear interpolation is clean only far below the Nyquist frequency.
    """
    whole = read_positions[:-1].astype(np.intp)
    path = np.diff(read_positions).astype(np.float32)[:, None] * (np.arange(hop, dtype=np.float32) / hop)
    path += (read_positions[:-1] - whole).astype(np.float32)[:, None]
    steps = np.floor(path)
    indices, fractions = (steps.astype(np.intp) + whole[:, None]).ravel(), (path - steps).ravel()
    below, above = (audio.take(indices + side, -1, mode="clip") for side in (0, 1))
    above -= below
    above *= fractions
    return np.asarray(np.add(above, below, out=above))


def warped(audio: Samples, read_positions: NDArray[Any], hop: int) -> Samples:
    """As `read_along`, for (channels, samples) that is not oversampled."""
    return read_along(np.ascontiguousarray(soxr.resample(audio.T, 1, 4).T), 4 * read_positions, hop)
