"""Compact's denoising network: a small U-Net over envelopes, modulated row by row by a style's word."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from retimbre.methods.diffusion.backbones.envelopes import (
    CHANNELS,
    FEATURES,
    LONGEST_RING_S,
    ROWS,
    describe,
    loudness_of,
    noise_in,
    raised_by,
    ring_of,
)
from retimbre.methods.diffusion.backbones.style_encoder import WIDTH
from retimbre.system.devices import layout_for

TOKENS = 1 + FEATURES * ROWS // WIDTH
"""In a word: the style encoder's, and then the example's `describe`, WIDTH values to a token."""
_WIDTHS = (40, 64, 96, 96, 64, 40)  # the channels of each block, down the U and up again
_LEVELS = (1, 2, 3, 3, 2, 1)  # how often the grid has been halved there
_HIDDEN, _WAVES = 64, 8
_DETAILS = 9  # those of `_details` and of `_additions`
_RINGS_S = (0.7, LONGEST_RING_S)  # reverberation times, which gates mix
_ONLY_NOISE = 0.92  # From this time on the noised input tells nothing, and is hidden so that it cannot become flutter.
_ADAPTER_ZONES = 4  # Any finer along the mel axis, and an adapter would learn the example's notes.
ADAPTER_SIZE = 2 * sum(_WIDTHS) * _ADAPTER_ZONES


def _waves(positions: Tensor) -> Tensor:
    """(count,) from 0 to 1 -> (count, _WAVES), a sinusoidal embedding."""
    angles = torch.pi / 2 * positions[:, None] * 2.0 ** torch.arange(_WAVES // 2, device=positions.device)
    return torch.cat([angles.cos(), angles.sin()], 1)


def _details(draft: Tensor) -> list[Tensor]:
    """How each latent stands out of its surroundings, and what rises and falls beside it. A steady sound has none."""
    steps = functional.pad(draft.diff(dim=3), (1, 1))
    rises, falls = steps.clamp(min=0), steps.clamp(max=0)
    near, phrase = (
        draft - functional.avg_pool2d(draft, size, 1, (size[0] // 2, size[1] // 2), count_include_pad=False)
        for size in ((3, 3), (1, 13))
    )
    return [near, phrase, rises[..., :-1], rises[..., 1:], falls[..., :-1], falls[..., 1:]]


def _additions(draft: Tensor, loudness: Tensor, description: Tensor) -> list[Tensor]:
    """How far each latent would rise with a short ring, with a long one, and with the style's noise."""
    sounds = [*(ring_of(draft, seconds) for seconds in _RINGS_S), loudness + noise_in(description)]
    return [raised_by(draft, sound) for sound in sounds]


class _Block(nn.Module):
    """A residual block with feature-wise modulation (FiLM; Perez et al., 2018), which differs from row to row."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.film = nn.Conv1d(_HIDDEN, 2 * width, 1)
        nn.init.zeros_(self.second.weight)

    def forward(self, grid: Tensor, rows: Tensor, adapter: Tensor) -> Tensor:
        height = grid.shape[2]
        film = self.film(functional.avg_pool1d(rows, ROWS // height))
        scale, shift = (film + functional.interpolate(adapter, height, mode="linear"))[..., None].chunk(2, 1)
        change: Tensor = self.second(functional.silu(torch.addcmul(shift, self.first(grid), 1 + scale)))
        return grid + change


class Refiner(nn.Module):
    """It denoises the difference between the true performance and the draft."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Sequential(
            nn.Conv1d(3 * FEATURES + _WAVES, _HIDDEN, 5, padding=2),
            nn.SiLU(),
            nn.Conv1d(_HIDDEN, _HIDDEN, 5, padding=4, dilation=2),
        )
        self.summarize = nn.Sequential(nn.Linear(WIDTH + 4 * _HIDDEN + _WAVES, 128), nn.SiLU(), nn.Linear(128, _HIDDEN))
        widths = (2 * CHANNELS + 3, *_WIDTHS[:3])
        self.down = nn.ModuleList(nn.Conv2d(widths[at], widths[at + 1], 2, 2) for at in range(3))
        self.up = nn.ModuleList(nn.Conv2d(_WIDTHS[at], _WIDTHS[at + 1], 1) for at in (3, 4))
        self.blocks = nn.ModuleList(map(_Block, _WIDTHS))
        self.out = nn.Conv2d(_WIDTHS[-1], (2 + _DETAILS) * CHANNELS, 3, padding=1)
        for weight in self.out.parameters():
            nn.init.zeros_(weight)

    def load(self, weights: dict[str, Tensor]) -> None:
        """Weights from before the network could add lack those channels. As zeros, they change nothing."""
        own = self.state_dict()
        for name, axis in (("down.0.weight", 1), ("out.weight", 0), ("out.bias", 0)):
            weight, size = weights[name].movedim(axis, -1), own[name].shape[axis]
            weights[name] = functional.pad(weight, (0, size - weight.shape[-1])).movedim(-1, axis)
        self.load_state_dict(weights)

    def forward(self, sample: Tensor, times: Tensor, context: Tensor) -> Tensor:
        """`sample` is the noised difference and then the draft, and `times` run from 0 to 1.

        `context` is (batch, 1, a word's values and then an adapter's).
        """
        noised, draft = sample.chunk(2, 1)
        noised = noised * (4 * (_ONLY_NOISE - times)).clamp(0, 1)[:, None, None, None]
        word, adapter = context[:, 0].split([TOKENS * WIDTH, ADAPTER_SIZE], 1)
        first, description = word[:, :WIDTH] * WIDTH**0.5, word[:, WIDTH:].unflatten(1, (FEATURES, ROWS)) * WIDTH**0.5
        rows = self._rows(first, description, draft, times.expand(len(word)))
        adapters = adapter.unflatten(1, (-1, _ADAPTER_ZONES)).split([2 * width for width in _WIDTHS], 1)
        loudness, contrast = loudness_of(draft).expand_as(draft[:, :1]), draft[:, :1] - draft[:, 1:]
        _, ring, noise = additions = _additions(draft, loudness, description)
        views = [draft[:, :1] / 2 + 1.5, 2 * contrast - 1, loudness / 2 - 1, ring[:, :1], noise[:, 1:]]
        grid = torch.cat([noised, *views], 1)
        grid, skips = grid.contiguous(memory_format=layout_for(grid.device)), list[Tensor]()
        for at, block in enumerate(self.blocks):
            if at < len(self.down):
                grid = self.down[at](grid)
            elif _LEVELS[at] < _LEVELS[at - 1]:
                grid = skips[_LEVELS[at] - 1] + functional.interpolate(self.up[at - 4](grid), scale_factor=2.0)
            skips.append(grid := block(grid, rows, adapters[at]))
        # The grid is coarser than the latents, so it says how much of their detail to pass on.
        outputs: Tensor = functional.interpolate(self.out(grid), scale_factor=2.0, mode="bilinear")
        velocity, *gates = outputs.chunk(2 + _DETAILS, 1)
        for gate, detail in zip(gates, (noised, *_details(draft), *additions), strict=True):
            velocity = torch.addcmul(velocity, gate, detail)
        return velocity

    def _rows(self, first: Tensor, wanted: Tensor, draft: Tensor, times: Tensor) -> Tensor:
        """(batch, _HIDDEN, ROWS): the style's description beside the draft's own. Tokens that a word lacks are 0."""
        own, known = describe(draft), wanted.any(2, keepdim=True)
        heights = _waves((torch.arange(ROWS, device=draft.device) + 0.5) / ROWS).T.expand(len(draft), -1, -1)
        rows = self.read(torch.cat([wanted, own, 2 * (wanted - own) * known, heights], 1))
        zones = functional.avg_pool1d(functional.silu(rows), ROWS // 4).flatten(1)
        summary = self.summarize(torch.cat([first, zones, _waves(times)], 1))
        return functional.silu(rows + summary[..., None])
