"""Compact, the built-in backbone: a small UNet that also sees the clip, and an encoder that makes a word at once."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from retimbre.methods.diffusion.backbones.base import Backbone

LATENT_CHANNELS, HEIGHT_CHANNELS, PATCH = 16, 8, 8


def with_heights(latents: Tensor) -> Tensor:
    """Append channels that tell each row its place on the mel axis, which a convolution cannot otherwise know."""
    batch, _, rows, columns = latents.shape
    heights = (torch.arange(rows, device=latents.device) + 0.5) / rows
    angles = torch.pi / 2 * heights * 2.0 ** torch.arange(HEIGHT_CHANNELS // 2, device=latents.device)[:, None]
    waves = torch.cat([angles.cos(), angles.sin()]).to(latents.dtype)
    return torch.cat([latents, waves[None, :, :, None].expand(batch, -1, -1, columns)], 1)


class PatchCodec(nn.Module):
    """The principal components of each 8 by 8 patch of a picture."""

    mean: Tensor
    analysis: Tensor
    synthesis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("analysis", torch.zeros(LATENT_CHANNELS, 1, PATCH, PATCH))
        self.register_buffer("synthesis", torch.zeros(LATENT_CHANNELS, 1, PATCH, PATCH))

    def encode(self, pictures: Tensor) -> Tensor:
        return functional.conv2d(pictures - self.mean, self.analysis, stride=PATCH)

    def decode(self, latents: Tensor) -> Tensor:
        return functional.conv_transpose2d(latents, self.synthesis, stride=PATCH) + self.mean


class StyleEncoder(nn.Module):
    """An example's latents -> a word embedding of length 1."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.grid = nn.Sequential()
        stages = ((LATENT_CHANNELS + HEIGHT_CHANNELS, 64, (1, 1)), (64, 96, (2, 2)), (96, 96, (2, 1)), (96, 64, (2, 2)))
        for inputs, outputs, stride in stages:
            self.grid.extend([nn.Conv2d(inputs, outputs, 3, stride, 1), nn.GroupNorm(8, outputs), nn.SiLU()])
        self.frames = nn.Sequential(nn.Conv1d(64 * 8, 256, 1), nn.SiLU())
        self.head = nn.Sequential(nn.LayerNorm(512), nn.Linear(512, 256), nn.SiLU(), nn.Linear(256, width))

    def forward(self, latents: Tensor) -> Tensor:
        frames = self.frames(self.grid(with_heights(latents)).flatten(1, 2))
        return functional.normalize(self.head(torch.cat([frames.mean(2), frames.amax(2)], 1)), dim=1)


class Compact(Backbone):
    name = "compact"
    gpu_batch, cpu_batch = 16, 2
    learning_pieces = 4

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(folder, device, dtype)
        # These two are too small to gain from half precision.
        self.codec, self.style_encoder = PatchCodec(), StyleEncoder(self.width)
        for part, network in (("codec", self.codec), ("style_encoder", self.style_encoder)):
            network.load_state_dict(load_file(folder / part / "model.safetensors"))
            network.to(device).requires_grad_(False).eval()

    def encode(self, pictures: Tensor) -> Tensor:
        return self.codec.encode(pictures)

    def decode(self, latents: Tensor) -> Tensor:
        return self.codec.decode(latents)

    def first_word(self, examples: Tensor) -> Tensor:
        words = torch.cat([self.style_encoder(batch) for batch in examples.split(8)])
        return functional.normalize(words.mean(0, keepdim=True), dim=1)

    def _unet_input(self, noised: Tensor, content: Tensor | None) -> Tensor:
        return with_heights(torch.cat([noised, torch.zeros_like(noised) if content is None else content], 1))
