"""Multiplying by a filter bank, which is nearly all zeros."""

import torch
from torch import Tensor

_COLUMNS_PER_RUN = 64  # Fewer would skip more zeros, and take more calls.


class Banded:
    """A matrix held as dense blocks along its diagonal. `rows @ banded` skips the zeros around them."""

    def __init__(self, matrix: Tensor, device: torch.device | None = None) -> None:
        self._runs = []
        for columns in matrix.split(_COLUMNS_PER_RUN, 1):
            used = columns.any(1).nonzero()
            rows = slice(int(used.min()), int(used.max()) + 1)
            self._runs.append((rows, columns[rows].contiguous().to(device)))

    def __rmatmul__(self, vectors: Tensor) -> Tensor:
        return torch.cat([vectors[..., rows] @ block for rows, block in self._runs], -1)
