"""Compact, the built-in backbone: a small network that refines the sampler's draft."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from retimbre.methods.diffusion.backbones import envelopes
from retimbre.methods.diffusion.backbones.base import Backbone, fingerprint_of
from retimbre.methods.diffusion.backbones.refiner import ADAPTER_SIZE, TOKENS, Refiner
from retimbre.methods.diffusion.backbones.statistics import unlikeness
from retimbre.methods.diffusion.backbones.style_encoder import WIDTH, StyleEncoder
from retimbre.styles.format import TIMESTEPS
from retimbre.system.devices import layout_for

_HUBER = 0.5  # latent units. Past 4 dB an error is mostly a note that the draft missed, which no gain can mend.


def noise_schedule() -> Tensor:
    """Stable Diffusion's, rescaled to end in pure noise (Lin et al., 2024), and then 1 for where sampling ends."""
    signal = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, TIMESTEPS).square()).cumprod(0).sqrt()
    return functional.pad(((signal - signal[-1]) * signal[0] / (signal[0] - signal[-1])).square(), (0, 1), value=1)


def word_of(first_tokens: Tensor, descriptions: Tensor) -> Tensor:
    """The style encoder's output and `describe`'s -> (batch, TOKENS, WIDTH), each token of about length 1."""
    return torch.cat([first_tokens[:, None], descriptions.reshape(len(descriptions), -1, WIDTH) / WIDTH**0.5], 1)


class Compact(Backbone):
    """It is too small to gain from half precision."""

    name, width, tokens, adapter_size = "compact", WIDTH, TOKENS, ADAPTER_SIZE
    batch_sizes = {"cuda": 16, "mps": 8, "cpu": 4}  # noqa: RUF012
    predicts_velocity = refines = True

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(device, torch.float32, noise_schedule())
        with torch.random.fork_rng([]):  # making a network draws from the caller's generator
            self.unet = self._adopt(Refiner())
            self.style_encoder = self._adopt(StyleEncoder(folder / "style_encoder/model.safetensors"))
        weights = load_file(folder / "unet/model.safetensors")
        self.fingerprint = fingerprint_of(weights["down.0.weight"], weights["out.weight"])
        self.unet.load(weights)
        self.unet.to(memory_format=layout_for(device))

    def encode(self, spectrograms: Tensor) -> Tensor:
        return envelopes.encode(spectrograms)

    def decode(self, latents: Tensor, spectrograms: Tensor) -> Tensor:
        return envelopes.decode(latents, spectrograms)

    def first_word(self, spectrograms: Tensor) -> Tensor:
        first = torch.cat([self.style_encoder(batch) for batch in spectrograms.split(8)]).mean(0, keepdim=True)
        latents = torch.cat([self.encode(spectrogram[None]) for spectrogram in spectrograms], 3)
        return word_of(functional.normalize(first, dim=1), envelopes.describe(latents))[0]

    def embed(self, words: Tensor | None, adapter: Tensor | None = None) -> Tensor:
        """Compact reads a word as it is. The empty prompt, the tokens that a word lacks, and no adapter are all 0."""
        values = torch.zeros(1, 0, device=self.device) if words is None else words.flatten(1).to(self.device)
        adapter = torch.zeros(ADAPTER_SIZE) if adapter is None else adapter
        padded = functional.pad(values, (0, TOKENS * WIDTH - values.shape[1]))
        return torch.cat([padded, adapter.to(self.device).expand(len(values), -1)], 1)[:, None]

    def predict(self, noised: Tensor, timesteps: Tensor, context: Tensor, content: Tensor) -> Tensor:
        """The network works on differences from the draft, so one that says nothing returns the draft."""
        signal, spread = self.levels(timesteps)
        sample = torch.cat([noised - signal * content, content], 1)
        return self._denoise(sample, timesteps / TIMESTEPS, context) - spread * content

    def _loss(self, errors: Tensor, estimate: Tensor, content: Tensor, like: Tensor) -> Tensor:
        """Huber's loss, in which what is loud in the draft counts up to four times as much as what is faint.

        Alone, that would blur whatever is uncertain, such as attacks. So the estimate's statistics over time must
        match too, as its global variance does in speech synthesis (Toda and Tokuda, 2007).
        """
        weights = 0.3 + torch.sigmoid(content[:, :1] + 2.5)
        pointwise = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=_HUBER)
        return (pointwise * weights).mean() + unlikeness(estimate, like)

    def _run_unet(self, sample: Tensor, timesteps: Tensor, context: Tensor) -> Tensor:
        output: Tensor = self.unet(sample, timesteps, context)
        return output
