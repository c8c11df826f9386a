"""Riffusion, the paper's backbone: Stable Diffusion 1.5, fine-tuned on spectrograms (Forsgren and Martiros, 2022)."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from transformers import CLIPTextModel, CLIPTokenizer

from retimbre.methods.diffusion.backbones.base import Backbone, fingerprint_of
from retimbre.styles.format import TIMESTEPS
from retimbre.system.devices import layout_for

_PSEUDO_WORD, _FIRST_WORD = "*", "sound"
_PALEST = 0.92  # grey 245 of 255. Digital silence would be pure white, which the model's own spectrograms never reach.


def _complete(kind: Any, folder: Path, **options: Any) -> Any:
    """A network with all its weights. diffusers and transformers both leave a missing one random, and only warn."""
    network, report = kind.from_pretrained(folder, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its {folder.name} lacks {len(missing)} of its weights, such as {missing[0]}")
    return network


class Riffusion(Backbone):
    """Its parts are loaded one by one, because an old `model_index.json` names classes that no longer exist."""

    name, tokens = "riffusion", 1
    # MPS has no fused attention, so that a batch of 4 would need a buffer of 4 GiB.
    batch_sizes = {"cuda": 4, "mps": 1, "cpu": 1}  # noqa: RUF012

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        for library in (diffusers, transformers):
            library.utils.logging.set_verbosity(library.utils.logging.CRITICAL)
            library.utils.logging.disable_progress_bar()
        # Only the noise levels are taken from the scheduler. Its steps are not, as DDIM's defaults would clip latents.
        schedule = DDIMScheduler.from_config(DDIMScheduler.load_config(folder / "scheduler"))
        kind = schedule.config.prediction_type
        if kind not in ("epsilon", "v_prediction") or len(schedule.alphas_cumprod) != TIMESTEPS:
            raise ValueError("its scheduler is of an unknown kind")
        super().__init__(device, dtype, torch.cat([schedule.alphas_cumprod, schedule.final_alpha_cumprod[None]]))
        self.predicts_velocity = kind == "v_prediction"
        self._layout = layout_for(device)
        self.unet = self._adopt(self._pretrained(UNet2DConditionModel, folder / "unet"))
        self.unet.to(memory_format=self._layout)
        self.vae = self._adopt(self._pretrained(AutoencoderKL, folder / "vae"))
        self.vae.enable_slicing()  # a spectrogram at a time: the VAE needs more memory than the UNet does
        self._scale: float = self.vae.config.scaling_factor
        self.text_encoder = self._adopt(_complete(CLIPTextModel, folder / "text_encoder", dtype=dtype))
        self.tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer")
        length = self.text_encoder.config.max_position_embeddings
        prompts = self.tokenizer(["", _PSEUDO_WORD], padding="max_length", max_length=length, return_tensors="pt")
        self._empty_ids, self._word_ids = prompts.input_ids.to(device).chunk(2)
        self.width = self.text_encoder.config.hidden_size
        vocabulary = self.text_encoder.get_input_embeddings().weight
        self.fingerprint = fingerprint_of(self.unet.conv_in.weight, self.unet.conv_out.weight, vocabulary[:64])

    def encode(self, spectrograms: Tensor) -> Tensor:
        """The posterior's mean, so that the seed is the only source of chance."""
        grey = spectrograms.clamp(max=_PALEST).expand(-1, 3, -1, -1)
        latents: Tensor = self.vae.encode(grey.to(self.dtype)).latent_dist.mean
        return latents.float() * self._scale

    def decode(self, latents: Tensor, spectrograms: Tensor) -> Tensor:
        decoded: Tensor = self.vae.decode((latents / self._scale).to(self.dtype)).sample
        return decoded.float().mean(1, keepdim=True).clamp(-1, 1)

    def first_word(self, spectrograms: Tensor) -> Tensor:
        ids = self.tokenizer(_FIRST_WORD, add_special_tokens=False).input_ids
        word: Tensor = self.text_encoder.get_input_embeddings().weight[ids]
        return word.float().mean(0, keepdim=True)

    def embed(self, words: Tensor | None, adapter: Tensor | None = None) -> Tensor:
        """The text encoder's output for `*`, with each word in its place."""
        if words is None:
            return self._encode_text(self._empty_ids)

        def substitute(_module: nn.Module, _ids: Any, tokens: Tensor) -> Tensor:
            return torch.cat([tokens[:, :1], words.to(tokens), tokens[:, 2:]], 1)

        with self.text_encoder.get_input_embeddings().register_forward_hook(substitute):
            return self._encode_text(self._word_ids.expand(len(words), -1))

    def predict(self, noised: Tensor, timesteps: Tensor, context: Tensor, content: Tensor) -> Tensor:
        return self._denoise(noised.to(self.dtype, memory_format=self._layout), timesteps, context.to(self.dtype))

    def _run_unet(self, sample: Tensor, timesteps: Tensor, context: Tensor) -> Tensor:
        output: Tensor = self.unet(sample, timesteps, context, return_dict=False)[0]
        return output

    def _encode_text(self, ids: Tensor) -> Tensor:
        context: Tensor = self.text_encoder(ids).last_hidden_state
        return context.float()

    def _pretrained(self, kind: Any, folder: Path) -> Any:
        """diffusers reads a `.bin` pickle weights-only, so it cannot run code."""
        return _complete(kind, folder, torch_dtype=self.dtype, use_safetensors=any(folder.glob("*.safetensors")))
