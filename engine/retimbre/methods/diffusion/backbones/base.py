"""What the diffusion method needs of a model: encode, decode, embed and denoise."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import torch
from diffusers import DDIMScheduler, UNet2DConditionModel
from torch import Tensor, nn
from transformers import CLIPTextModel, CLIPTokenizer

from retimbre.methods.diffusion.backbones.graphs import CudaGraphCache

PSEUDO_WORD = "*"


def _complete(kind: Any, folder: Path, **options: Any) -> Any:
    """A network with all its weights. diffusers and transformers both leave a missing one random, and only warn."""
    network, report = kind.from_pretrained(folder, output_loading_info=True, **options)
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its {folder.name} lacks {len(missing)} of its weights, such as {missing[0]}")
    return network


class Backbone(ABC):
    """A frozen latent diffusion model. Tensors come and go as float32 on `device`, whatever precision it runs in."""

    name: ClassVar[str]
    gpu_batch: ClassVar[int]
    """Windows to render at once on a GPU."""
    cpu_batch: ClassVar[int]
    learning_pieces: ClassVar[int] = 1
    """How many pieces a window can be cut into for inversion, and still be what the UNet was trained on."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self._networks = nn.ModuleList()
        self.batch_size = self.cpu_batch if device.type == "cpu" else self.gpu_batch
        self.unet = self._adopt(self._pretrained(UNet2DConditionModel, folder / "unet"))
        self.unet.to(memory_format=torch.channels_last)
        self.cuda_graphs = CudaGraphCache(self._run_unet)
        self.text_encoder = self._adopt(_complete(CLIPTextModel, folder / "text_encoder", dtype=dtype))
        self.tokenizer = CLIPTokenizer.from_pretrained(folder / "tokenizer")
        # Only the noise levels are taken from the scheduler. Its steps are not, as DDIM's defaults would clip latents.
        schedule = DDIMScheduler.from_config(DDIMScheduler.load_config(folder / "scheduler"))
        if schedule.config.prediction_type not in ("epsilon", "v_prediction") or len(schedule.alphas_cumprod) != 1000:
            raise ValueError("its scheduler is of an unknown kind")
        self._predicts_velocity = schedule.config.prediction_type == "v_prediction"
        self._alphas = torch.cat([schedule.alphas_cumprod, schedule.final_alpha_cumprod[None]]).to(device)
        length = self.text_encoder.config.max_position_embeddings
        prompts = self.tokenizer(["", PSEUDO_WORD], padding="max_length", max_length=length, return_tensors="pt")
        self._empty_ids, self._word_ids = prompts.input_ids.to(device).chunk(2)
        self.width: int = self.text_encoder.config.hidden_size
        self.fingerprint = self._fingerprint()

    @abstractmethod
    def encode(self, pictures: Tensor) -> Tensor:
        """(batch, 1, 512, frames) in [-1, 1] -> latents."""

    @abstractmethod
    def decode(self, latents: Tensor) -> Tensor: ...

    @abstractmethod
    def first_word(self, examples: Tensor) -> Tensor:
        """The (tokens, width) embedding that inversion starts from, for these latents."""

    def _unet_input(self, noised: Tensor, content: Tensor | None) -> Tensor:
        return noised

    def embed(self, words: Tensor | None) -> Tensor:
        """The text encoder's output for `*` with each of (count, 1, width) in its place, or for no prompt."""
        if words is None:
            return self._encode_text(self._empty_ids)

        def substitute(_module: nn.Module, _ids: Any, tokens: Tensor) -> Tensor:
            return torch.cat([tokens[:, :1], words.to(tokens), tokens[:, 2:]], 1)

        with self.text_encoder.get_input_embeddings().register_forward_hook(substitute):
            return self._encode_text(self._word_ids.expand(len(words), -1))

    def predict(self, noised: Tensor, timesteps: Tensor, context: Tensor, content: Tensor | None) -> Tensor:
        """The network's own output. `content` is the clip's clean latents, for a backbone that can use them."""
        sample = self._unet_input(noised, content).to(self.dtype, memory_format=torch.channels_last)
        replay = self.device.type == "cuda" and not torch.is_grad_enabled()
        return (self.cuda_graphs if replay else self._run_unet)(sample, timesteps, context.to(self.dtype)).float()

    def levels(self, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The amplitudes of signal and noise. Timestep -1 is where sampling ends."""
        alphas = self._alphas[timesteps][:, None, None, None]
        return alphas.sqrt(), (1 - alphas).sqrt()

    def add_noise(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        signal, spread = self.levels(timesteps)
        return signal * clean + spread * noise

    def separate(self, output: Tensor, noised: Tensor, timesteps: Tensor) -> tuple[Tensor, Tensor]:
        """The (clean latents, noise) that an output of `predict` stands for."""
        signal, spread = self.levels(timesteps)
        if self._predicts_velocity:
            return signal * noised - spread * output, spread * noised + signal * output
        return (noised - spread * output) / signal, output

    def target(self, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        """What `predict` was trained to return."""
        signal, spread = self.levels(timesteps)
        return signal * noise - spread * clean if self._predicts_velocity else noise

    def use_full_precision(self) -> bool:
        """Leave half precision for good, as some cards overflow in it. False if there was nothing to leave."""
        was_half, self.dtype = self.dtype != torch.float32, torch.float32
        self.cuda_graphs.disable()  # the recordings point at the weights that are about to move
        self._networks.float()
        return was_half

    def _run_unet(self, sample: Tensor, timesteps: Tensor, context: Tensor) -> Tensor:
        output: Tensor = self.unet(sample, timesteps, context, return_dict=False)[0]
        return output

    def _encode_text(self, ids: Tensor) -> Tensor:
        context: Tensor = self.text_encoder(ids).last_hidden_state
        return context.float()

    def _pretrained(self, kind: Any, folder: Path) -> Any:
        """diffusers reads a `.bin` pickle weights-only, so it cannot run code."""
        return _complete(kind, folder, torch_dtype=self.dtype, use_safetensors=any(folder.glob("*.safetensors")))

    def _adopt(self, network: Any) -> Any:
        self._networks.append(network)
        return nn.Module.to(network, self.device, self.dtype).requires_grad_(False).eval()

    def _fingerprint(self) -> str:
        """Weights that any training changes, as half floats: the same for any file format or precision."""
        tables = (
            self.unet.conv_in.weight,
            self.unet.conv_out.weight,
            self.text_encoder.get_input_embeddings().weight[:64],
        )
        return hashlib.sha256(b"".join(table.half().cpu().numpy().tobytes() for table in tables)).hexdigest()[:16]
