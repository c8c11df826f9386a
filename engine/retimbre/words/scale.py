"""The mel scale on which the vocoder describes spectra, whatever the rate."""

import numpy as np
from numpy.typing import NDArray

Curves = NDArray[np.float64]
"""(..., POINTS): a value at each of HERTZ."""
POINTS = 64
TOP_HZ = 16_000  # above which a voice has nothing to say
_MEL_HZ = 700  # where the scale turns from linear to logarithmic
HERTZ = _MEL_HZ * np.expm1((np.arange(POINTS) + 0.5) / POINTS * np.log1p(TOP_HZ / _MEL_HZ))
SPACING_HZ = np.gradient(HERTZ)


def transformed(rows: NDArray[np.floating], matrix: NDArray[np.floating]) -> NDArray[np.float64]:
    """`rows @ matrix`, row by row, so that a row's last bits do not depend on how many others there are."""
    return np.asarray((rows[..., None, :] @ matrix)[..., 0, :])


def reader(hertz: NDArray[np.floating]) -> NDArray[np.float64]:
    """The matrix that takes a curve to its values at these frequencies."""
    return np.array([np.interp(hertz, HERTZ, row) for row in np.eye(POINTS)])


def smoother(points: float) -> NDArray[np.float64]:
    """The matrix that, times a curve, gives a Gaussian average along it."""
    weights = np.exp(-0.5 * np.square((np.arange(POINTS)[:, None] - np.arange(POINTS)) / points))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def cosines(low_hz: float, high_hz: float, orders: range) -> NDArray[np.float64]:
    """The orthonormal matrix that takes a curve to the cepstrum of one band of it."""
    inside, matrix = np.flatnonzero((low_hz < HERTZ) & (high_hz > HERTZ)), np.zeros((POINTS, len(orders)))
    angles = np.outer(np.arange(len(inside)) + 0.5, orders) * (np.pi / len(inside))
    matrix[inside] = np.sqrt(2 / len(inside)) * np.cos(angles)
    return matrix
