"""How the frames of a streamed mel spectrogram lie over its audio."""

import torch
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.mel import HOP, WINDOW

LEAD = WINDOW // HOP - 1
"""Frame `n` of a mel buffer analyses hops `n - LEAD` to `n`, so every window that touches the clip has a frame."""


def samples_for_frames(audio: DiskBuffer, first: int, last: int, device: torch.device) -> Tensor:
    """The (channels, samples) that frames `first` up to `last` analyse."""
    return torch.from_numpy(audio.read((first - LEAD) * HOP, last * HOP)).T.to(device)


def fade_in(length: int) -> Tensor:
    """A raised cosine that adds to 1 with its mirror image."""
    return torch.sin(torch.pi / 2 * (torch.arange(length) + 0.5) / length) ** 2
