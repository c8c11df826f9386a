"""Moving a signal from one covariance to another."""

import torch
from torch import Tensor


def raised(matrices: Tensor, exponent: float) -> Tensor:
    """A power of symmetric matrices that have no negative eigenvalue but by rounding."""
    values, vectors = torch.linalg.eigh(matrices)
    result: Tensor = vectors * values.clamp(min=0)[..., None, :] ** exponent @ vectors.mT
    return result


def transport(got: Tensor, wanted: Tensor, floor: float) -> Tensor:
    """The symmetric matrix that takes covariance `got` to `wanted` with the least change to the signal.

    Directions with less variance than `floor` in both are left alone.
    """
    ridge = floor * torch.eye(len(got), dtype=got.dtype)
    root, inverse = raised(got + ridge, 0.5), raised(got + ridge, -0.5)
    return inverse @ raised(root @ (wanted + ridge) @ root, 0.5) @ inverse
