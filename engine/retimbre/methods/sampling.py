"""Bias-reduced stylization by DDIM (Li et al., 2024; Song, Meng and Ermon, 2021), for any backbone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from retimbre.backbones.base import Backbone
from retimbre.presets.format import TIMESTEPS
from retimbre.progress import Tick, unheard
from retimbre.render.windows import STRIDE
from retimbre.spectrogram import FRAMES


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
    tick: Tick = unheard,
) -> Tensor:
    """Noise the content to `timesteps[0]` and denoise it toward a style.

    `contexts` holds the style's text encoding at each timestep, and `empty` the empty prompt's.
    """
    count = len(content)
    times = torch.tensor([*timesteps, -1], device=content.device)[:, None]

    def denoise(noised: Tensor, step: int, guidance: float) -> tuple[Tensor, Tensor]:
        context = contexts[step].expand(count, -1, -1)
        if guidance == 1:
            output = backbone.predict(noised, times[step], context, content)
        else:
            both = torch.cat([empty.expand(count, -1, -1), context])
            outputs = backbone.predict(noised.repeat(2, 1, 1, 1), times[step], both, content.repeat(2, 1, 1, 1))
            output = outputs[:count].lerp(outputs[count:], guidance)
        return backbone.separate(output, noised, times[step])

    noised = backbone.add_noise(content, noise, times[0])
    if reduce_bias:
        noised = backbone.add_noise(content, denoise(noised, 0, 1)[1], times[0])
    for step in range(len(timesteps)):
        noised = backbone.add_noise(*denoise(noised, step, guidance), times[step + 1])
        tick((step + 1) / len(timesteps))
    return noised
