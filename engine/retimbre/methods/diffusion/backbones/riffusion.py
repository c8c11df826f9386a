"""Riffusion, the paper's backbone: Stable Diffusion 1.5, fine-tuned on spectrograms (Forsgren and Martiros, 2022)."""

from pathlib import Path

import torch
from diffusers import AutoencoderKL
from torch import Tensor

from retimbre.methods.diffusion.backbones.base import Backbone

_FIRST_WORD = "sound"


class Riffusion(Backbone):
    name = "riffusion"
    gpu_batch, cpu_batch = 4, 1

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(folder, device, dtype)
        self.vae = self._adopt(self._pretrained(AutoencoderKL, folder / "vae"))
        self.vae.enable_slicing()  # a picture at a time: the VAE needs more memory than the UNet does
        self._scale: float = self.vae.config.scaling_factor

    def encode(self, pictures: Tensor) -> Tensor:
        """The posterior's mean, so that the seed is the only source of chance."""
        latents: Tensor = self.vae.encode(pictures.expand(-1, 3, -1, -1).to(self.dtype)).latent_dist.mean
        return latents.float() * self._scale

    def decode(self, latents: Tensor) -> Tensor:
        pictures: Tensor = self.vae.decode((latents / self._scale).to(self.dtype)).sample
        return pictures.float().mean(1, keepdim=True).clamp(-1, 1)

    def first_word(self, examples: Tensor) -> Tensor:
        ids = self.tokenizer(_FIRST_WORD, add_special_tokens=False).input_ids
        word: Tensor = self.text_encoder.get_input_embeddings().weight[ids]
        return word.float().mean(0, keepdim=True)
