"""Bias-reduced stylization by DDIM (Li et al., 2024; Song, Meng and Ermon, 2021), for any backbone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from retimbre.dsp.mel import FRAMES
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.mel.windows import STRIDE
from retimbre.styles.format import TIMESTEPS
from retimbre.system.progress import Tick, no_progress


def schedule(depth: float, steps: int) -> tuple[int, ...]:
    """`steps` even timesteps down from `depth` of the noise schedule. The first is the same for any number of steps."""
    top = max(depth * TIMESTEPS, steps)
    return tuple(int(top * (1 - step / steps) + 0.5) - 1 for step in range(steps))


def window_noise(seed: int, indices: Sequence[int], shape: Sequence[int]) -> Tensor:
    """Noise from (seed, window index), drawn on the CPU. Windows share it where they overlap, so they agree there."""
    *leading, columns = shape

    def stride(index: int) -> Tensor:
        size = (*leading, columns * STRIDE // FRAMES)
        return torch.from_numpy(np.random.default_rng([seed, index]).standard_normal(size, np.float32))

    return torch.stack([torch.cat([stride(index), stride(index + 1)], -1)[..., :columns] for index in indices])


def stylize_latents(
    backbone: Backbone,
    content: Tensor,
    noise: Tensor,
    timesteps: Sequence[int],
    contexts: Tensor,
    empty: Tensor,
    *,
    guidance: float,
    reduce_bias: bool = True,
    second_order: bool = False,
    tick: Tick = no_progress,
) -> Tensor:
    """Noise the content to `timesteps[0]` and denoise it toward a style.

    `contexts` holds the style's context at each timestep, and `empty` the empty prompt's. `second_order` makes
    it DPM-Solver++ 2M (Lu et al., 2022), which leans on the last step's estimate and so needs fewer steps.
    """
    count = len(content)
    times = torch.tensor([*timesteps, -1], device=content.device)[:, None]
    signal, spread = backbone.levels(times[:, 0])

    def denoise(noised: Tensor, step: int, guidance: float) -> tuple[Tensor, Tensor]:
        context = contexts[step].expand(count, -1, -1)
        if guidance == 1:
            return backbone.separate(backbone.predict(noised, times[step], context, content), noised, times[step])
        twice, both = noised.repeat(2, 1, 1, 1), torch.cat([empty.expand(count, -1, -1), context])
        unstyled, styled = backbone.predict(twice, times[step], both, content.repeat(2, 1, 1, 1)).chunk(2)
        return backbone.separate(unstyled.lerp(styled, guidance), noised, times[step])

    noised = backbone.add_noise(content, noise, times[0])
    if reduce_bias:
        noised = backbone.add_noise(content, denoise(noised, 0, 1)[1], times[0])
    strides, previous = (signal / spread).log().diff(dim=0), content
    for step in range(len(timesteps)):
        clean, noise = denoise(noised, step, guidance)
        # The last stride, to no noise at all, is too long to extrapolate over.
        if second_order and 0 < step < len(timesteps) - 1:
            lean = (clean - previous) * strides[step] / (2 * strides[step - 1])
            noised = backbone.add_noise(clean + lean, noise - lean * signal[step] / spread[step], times[step + 1])
        else:
            noised = backbone.add_noise(clean, noise, times[step + 1])
        previous = clean
        tick((step + 1) / len(timesteps))
    return noised
