"""Compact's networks as something to train: made new or loaded, and saved as a backbone folder."""

import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional

from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.compact import LATENT_CHANNELS, PATCH, Compact, PatchCodec, StyleEncoder

_ZONES = 8


def forget(model: Compact) -> None:
    """Keep the architecture, and draw all its weights afresh."""
    fresh: dict[str, Any] = {
        "unet": type(model.unet).from_config(model.unet.config),
        "text_encoder": type(model.text_encoder)(model.text_encoder.config),
        "style_encoder": StyleEncoder(model.width),
    }
    nn.init.zeros_(fresh["unet"].conv_out.weight)
    nn.init.normal_(fresh["text_encoder"].get_input_embeddings().weight, std=model.width**-0.5)
    for name, network in fresh.items():
        getattr(model, name).load_state_dict(network.state_dict())


def fit_codec(codec: PatchCodec, pictures: Tensor) -> None:
    """The patches' principal components, partly whitened, and scaled so that latents have unit variance."""
    patches = functional.pixel_unshuffle(pictures - pictures.mean(), PATCH).movedim(1, 0).flatten(1)
    axes, variances, _ = torch.linalg.svd(patches @ patches.T / patches.shape[1])
    axes, variances = axes[:, :LATENT_CHANNELS].T.reshape(codec.analysis.shape), variances[:LATENT_CHANNELS]
    gains = (variances**-0.3 / (variances**0.4).mean().sqrt())[:, None, None, None]
    codec.load_state_dict({"mean": pictures.mean(), "analysis": axes * gains, "synthesis": axes / gains})


class Describer(nn.Linear):
    """A training aid: a word must tell how loud and how busy its sound is at each height, so it cannot be ignored."""

    def __init__(self, width: int) -> None:
        super().__init__(width, 2 * LATENT_CHANNELS * _ZONES)
        nn.init.zeros_(self.weight)

    def loss(self, words: Tensor, latents: Tensor) -> Tensor:
        spread, mean = torch.std_mean(latents.unflatten(2, (_ZONES, -1)), (3, 4))
        described = torch.cat([mean, (spread + 0.05).log()], 1).flatten(1)
        return functional.mse_loss(self(8 * words), described - described.mean(0))


def export(model: Compact, folder: Path) -> None:
    """Write a backbone folder, with the three networks in half precision."""
    shutil.copytree(COMPACT_FOLDER, folder, dirs_exist_ok=True)
    for name in ("unet", "text_encoder", "style_encoder", "codec"):
        dtype = torch.float32 if name == "codec" else torch.float16
        weights = {key: value.to("cpu", dtype).contiguous() for key, value in getattr(model, name).state_dict().items()}
        save_file(weights, next((folder / name).glob("*.safetensors")), {"format": "pt"})
