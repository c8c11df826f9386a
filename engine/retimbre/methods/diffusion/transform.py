"""Diffusion as a transform of spectrogram windows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retimbre.dsp.mel import mel_from, spectrogram_of
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.solver import stylize_latents, window_noise
from retimbre.system.devices import is_out_of_memory, out_of_memory
from retimbre.system.progress import Tick, part


def filled(mels: Tensor) -> Tensor:
    """Each window with its sound repeated over the silence that ends it, as no model has learned from such padding."""
    frames = torch.arange(mels.shape[1])
    lengths = ((mels.amax(2) > 0) * (frames + 1)).amax(1, keepdim=True).clamp(min=1)
    return mels if lengths.min() == len(frames) else mels.take_along_dim((frames % lengths)[..., None], 1)


@dataclass(frozen=True)
class Diffusion:
    """`contexts` returns the style's context at each timestep, and the empty prompt's."""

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
        spectrograms = spectrogram_of(filled(mels).to(backbone.device))
        content = backbone.encode(spectrograms)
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
        return mel_from(backbone.decode(latents, spectrograms))
