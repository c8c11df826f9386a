"""What the diffusion method needs of a model: encode, decode, embed and denoise."""

import hashlib
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from retimbre.methods.diffusion.backbones.graphs import CudaGraphCache
from retimbre.system.devices import is_out_of_memory, out_of_memory


def fingerprint_of(*weights: Tensor) -> str:
    """Of weights that any training changes, as half floats: the same for any file format or precision."""
    return hashlib.sha256(b"".join(table.half().cpu().numpy().tobytes() for table in weights)).hexdigest()[:16]


class Backbone(ABC):
    """A frozen latent diffusion model. Tensors come and go as float32 on `device`, whatever precision it runs in."""

    name: ClassVar[str]
    batch_sizes: ClassVar[dict[str, int]]
    """Windows to run at once, by the device's type."""
    refines: ClassVar[bool] = False
    """Whether it sees the draft at every step. It then learns from pairs of a draft and the true sound."""
    adapter_size: ClassVar[int] = 0
    """The values that a preset may hold beside its word. No learner fits any."""
    unet: Any
    predicts_velocity: bool
    tokens: int
    width: int
    fingerprint: str

    def __init__(self, device: torch.device, dtype: torch.dtype, alphas: Tensor) -> None:
        """`alphas` is the signal's share of the power at each timestep, and last where sampling ends."""
        self.device, self.dtype, self._alphas = device, dtype, alphas.to(device)
        self._networks = nn.ModuleList()
        self.batch_size = self.batch_sizes[device.type]
        self.cuda_graphs = CudaGraphCache(self._run_unet)

    @abstractmethod
    def encode(self, spectrograms: Tensor) -> Tensor:
        """(batch, 1, 512, frames) in [-1, 1] -> latents."""

    @abstractmethod
    def decode(self, latents: Tensor, spectrograms: Tensor) -> Tensor:
        """`spectrograms` are those that diffusion started from."""

    @abstractmethod
    def first_word(self, spectrograms: Tensor) -> Tensor:
        """The (tokens, width) embedding that inversion starts from, for these spectrograms of a style."""

    @abstractmethod
    def embed(self, words: Tensor | None, adapter: Tensor | None = None) -> Tensor:
        """The context for each of (count, tokens, width), or for no prompt. Contexts can be mixed."""

    @abstractmethod
    def predict(self, noised: Tensor, timesteps: Tensor, context: Tensor, content: Tensor) -> Tensor:
        """The noise or the velocity. `content` is the clean latents that diffusion started from."""

    @abstractmethod
    def _run_unet(self, sample: Tensor, timesteps: Tensor, context: Tensor) -> Tensor: ...

    def loss(
        self,
        clean: Tensor,
        content: Tensor,
        noise: Tensor,
        timesteps: Tensor,
        context: Tensor,
        learnt: Tensor | None = None,
        like: Tensor | None = None,
    ) -> Tensor:
        """What it was trained on. `learnt` is (batch, columns), and False where `clean` is not to be learned from.

        A refiner's estimate must also have the statistics of `like`, which is by default `clean`.
        """
        kept = torch.ones_like(clean, dtype=torch.bool) if learnt is None else learnt[:, None, None]
        clean, (signal, spread) = clean.where(kept, content), self.levels(timesteps)
        output = self.predict(signal * clean + spread * noise, timesteps, context, content)
        errors = (output - (signal * noise - spread * clean if self.predicts_velocity else noise)) * kept
        return self._loss(errors, clean - spread * errors, content, clean if like is None else like)

    def _loss(self, errors: Tensor, estimate: Tensor, content: Tensor, like: Tensor) -> Tensor:
        return errors.square().mean()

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
        if self.predicts_velocity:
            return signal * noised - spread * output, spread * noised + signal * output
        return (noised - spread * output) / signal, output

    def use_full_precision(self) -> bool:
        """Leave half precision for good, as some cards overflow in it. False if there was nothing to leave.

        If full precision does not fit in memory, it all stays in half.
        """
        self.cuda_graphs.disable()  # the recordings point at the weights that are about to move
        before = self.dtype
        try:
            self._networks.float()
        except (RuntimeError, MemoryError) as error:
            self._networks.to(before)
            if is_out_of_memory(error):
                raise out_of_memory(self.device) from error
            raise
        self.dtype = torch.float32
        return before != torch.float32

    def _denoise(self, sample: Tensor, timesteps: Tensor, context: Tensor) -> Tensor:
        replay = self.device.type == "cuda" and not torch.is_grad_enabled()
        return (self.cuda_graphs if replay else self._run_unet)(sample, timesteps, context).float()

    def _adopt(self, network: Any) -> Any:
        self._networks.append(network)
        return nn.Module.to(network, self.device, self.dtype).requires_grad_(False).eval()
