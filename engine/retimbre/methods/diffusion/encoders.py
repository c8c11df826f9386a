"""What inversion learns: a word embedding for each timestep.

Both learners add a correction that starts at zero to the backbone's first word, so step 0 is already the best guess.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEADS, _HEAD_WIDTH, _DROPOUT = 8, 64, 0.05
_REACH = 0.1
"""Scales the encoder's output, so that the first steps at the paper's rate do not throw the word far off."""


class Attention(nn.Module):
    """Over a single token the softmax is always 1, so there it has no queries or keys, which could not learn."""

    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        inner = _HEADS * _HEAD_WIDTH
        self.value = nn.Linear(width, inner, bias=False)
        self.query, self.key = (nn.Linear(width, inner, bias=False) if tokens > 1 else None for _ in range(2))
        self.out = nn.Sequential(nn.Linear(inner, width), nn.Dropout(_DROPOUT))

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        values = self.value(answering)
        if self.query and self.key:
            parts = (self.query(asking), self.key(answering), values)
            query, key, value = (x.unflatten(2, (_HEADS, _HEAD_WIDTH)).transpose(1, 2) for x in parts)
            values = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        mixed: Tensor = self.out(values)
        return mixed


class TimeVaryingEncoder(nn.Module):
    """The paper's encoder: linear layers on the timestep, then self-attention, then cross-attention."""

    first: Tensor

    def __init__(self, first_word: Tensor) -> None:
        super().__init__()
        tokens, width = first_word.shape
        self.register_buffer("first", first_word)
        self.timestep = nn.Sequential(
            nn.Linear(width, 4 * width),
            nn.SiLU(),
            nn.Linear(4 * width, 4 * width),
            nn.SiLU(),
            nn.Linear(4 * width, width),
        )
        self.self_attention, self.cross_attention = Attention(tokens, width), Attention(tokens, width)
        self.out = nn.Linear(width, width)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, timesteps: Tensor) -> Tensor:
        """(count,) -> (count, tokens, width). The layers work at unit scale, however large the words are."""
        half, scale = self.first.shape[1] // 2, self.first.square().mean().sqrt()
        angles = timesteps[:, None] * torch.exp(-math.log(10_000) * torch.arange(half, device=timesteps.device) / half)
        v0 = self.timestep(torch.cat([angles.cos(), angles.sin()], 1))[:, None] + self.first / scale
        v1 = v0 + self.self_attention(v0, v0)  # Without the residual paths, all tokens would get one correction.
        correction: Tensor = self.out(v1 + self.cross_attention(v1, v0))
        return self.first + _REACH * scale * correction


class ConstantWord(nn.Module):
    """Plain textual inversion (Gal et al., 2022), the paper's baseline: one word for every timestep."""

    first: Tensor

    def __init__(self, first_word: Tensor) -> None:
        super().__init__()
        self.register_buffer("first", first_word)
        self.correction = nn.Parameter(torch.zeros_like(first_word))

    def forward(self, timesteps: Tensor) -> Tensor:
        word = self.first + self.first.square().mean().sqrt() * self.correction
        return word.expand(len(timesteps), -1, -1)


ENCODERS: dict[str, tuple[type[nn.Module], float]] = {
    "tve": (TimeVaryingEncoder, 1e-3),
    "tve-word": (TimeVaryingEncoder, 1e-3),
    "ti": (ConstantWord, 5e-2),
}
"""By learner, each with its learning rate."""
