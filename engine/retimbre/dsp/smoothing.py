"""Moving averages."""

import torch
from torch import Tensor


def smooth(series: Tensor, frames: int) -> Tensor:
    """A Hann-weighted average along the last axis."""
    window = torch.hann_window(frames + 2, periodic=False, dtype=series.dtype)[1:-1]
    padded = torch.nn.functional.pad(series, (frames // 2,) * 2)
    return padded.unfold(-1, frames, 1) @ (window / window.sum())
