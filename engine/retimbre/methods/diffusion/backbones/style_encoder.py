"""The network that gives the first token of a Compact word. Stored words hold that token, so its weights are fixed."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 192
_COMPONENTS, _HEIGHT_CHANNELS, _PATCH = 16, 8, 8


def _with_heights(patches: Tensor) -> Tensor:
    """Append channels that tell each row its place on the mel axis, which a convolution cannot otherwise know."""
    batch, _, rows, columns = patches.shape
    heights = (torch.arange(rows, device=patches.device) + 0.5) / rows
    angles = torch.pi / 2 * heights * 2.0 ** torch.arange(_HEIGHT_CHANNELS // 2, device=patches.device)[:, None]
    waves = torch.cat([angles.cos(), angles.sin()]).to(patches.dtype)
    return torch.cat([patches, waves[None, :, :, None].expand(batch, -1, -1, columns)], 1)


class StyleEncoder(nn.Module):
    """Spectrograms -> (batch, WIDTH) of length 1, through the principal components of each 8 by 8 patch."""

    mean: Tensor
    analysis: Tensor

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("analysis", torch.zeros(_COMPONENTS, 1, _PATCH, _PATCH))
        self.grid = nn.Sequential()
        stages = ((_COMPONENTS + _HEIGHT_CHANNELS, 64, (1, 1)), (64, 96, (2, 2)), (96, 96, (2, 1)), (96, 64, (2, 2)))
        for inputs, outputs, stride in stages:
            self.grid.extend([nn.Conv2d(inputs, outputs, 3, stride, 1), nn.GroupNorm(8, outputs), nn.SiLU()])
        self.frames = nn.Sequential(nn.Conv1d(64 * 8, 256, 1), nn.SiLU())
        self.head = nn.Sequential(nn.LayerNorm(512), nn.Linear(512, 256), nn.SiLU(), nn.Linear(256, WIDTH))
        self.load_state_dict(load_file(file))
        self.requires_grad_(False).eval()

    def forward(self, spectrograms: Tensor) -> Tensor:
        patches = functional.conv2d(spectrograms - self.mean, self.analysis, stride=_PATCH)
        frames = self.frames(self.grid(_with_heights(patches)).flatten(1, 2))
        return functional.normalize(self.head(torch.cat([frames.mean(2), frames.amax(2)], 1)), dim=1)
