"""Diffusion as a transform of spectrogram windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retimbre.devices import is_out_of_memory, out_of_memory
from retimbre.dsp.mel import mel_from, picture_of
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.solver import stylize_latents, window_noise
from retimbre.progress import Tick, part


@dataclass(frozen=True)
class Diffusion:
    """`contexts` returns the text encodings for the style at each timestep, and for the empty prompt."""

    backbone: Backbone
    timesteps: Sequence[int]
    contexts: Callable[[], tuple[Tensor, Tensor]]
    guidance: float
    seed: int
    reduce_bias: bool = True
    second_order: bool = False

    @property
    def batch_size(self) -> int:
        return self.backbone.batch_size

    def __call__(self, mels: Tensor, indices: Sequence[int], tick: Tick) -> Tensor:
        """When memory runs out the batch is halved, and after an overflow it is tried again in full precision."""
        try:
            styled = self._stylize(mels, indices, tick)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if not self.backbone.cuda_graphs.disable() and len(mels) == 1:
                raise out_of_memory(self.backbone.device) from error
        else:
            if styled.isfinite().all() or not self.backbone.use_full_precision():
                return styled
            return self(mels, indices, tick)
        # Out here the traceback is gone, and with it the failed batch's tensors.
        half = self.backbone.batch_size = min(self.batch_size, (len(mels) + 1) // 2)
        starts = range(0, len(mels), half)
        return torch.cat(
            [self(mels[at : at + half], indices[at : at + half], part(tick, at // half, len(starts))) for at in starts]
        )

    @torch.no_grad()
    def _stylize(self, mels: Tensor, indices: Sequence[int], tick: Tick) -> Tensor:
        backbone = self.backbone
        content = backbone.encode(picture_of(mels.to(backbone.device)))
        noise = window_noise(self.seed, indices, content.shape[1:]).to(backbone.device)
        latents = stylize_latents(
            backbone,
            content,
            noise,
            self.timesteps,
            *self.contexts(),
            guidance=self.guidance,
            reduce_bias=self.reduce_bias,
            second_order=self.second_order,
            tick=tick,
        )
        return mel_from(backbone.decode(latents))
