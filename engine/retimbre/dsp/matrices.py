"""Moving a signal from one covariance to another."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def unit_trace(matrices: Matrix) -> Matrix:
    """(..., n, n) covariances, each scaled to a total power of 1."""
    return np.asarray(matrices / np.trace(matrices, axis1=-2, axis2=-1).clip(min=1e-300)[..., None, None])


def matrix_power(matrices: Matrix, exponent: float) -> Matrix:
    """A real power of (..., n, n) symmetric matrices that have no negative eigenvalue but by rounding."""
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray(vectors * values.clip(min=0)[..., None, :] ** exponent @ vectors.mT)


def transport(got: Matrix, wanted: Matrix, floor: float) -> Matrix:
    """The optimal transport map between Gaussians: it takes covariance `got` to `wanted` with the least change.

    Directions with less variance than `floor` in both are left alone.
    """
    ridge = floor * np.eye(len(got))
    root, inverse = matrix_power(got + ridge, 0.5), matrix_power(got + ridge, -0.5)
    return inverse @ matrix_power(root @ (wanted + ridge) @ root, 0.5) @ inverse
