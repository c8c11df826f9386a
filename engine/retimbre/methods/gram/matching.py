"""Gram matching (Gatys, Ecker and Bethge, 2016) on spectrograms, in the two forms of Heller, Ryzhik and Tesfai.

The network's filters are random and never trained, so there is nothing to download. Its biases vary with
height, since random filters, unlike trained ones, could not otherwise tell a bright sound from a dark one.
It runs on the CPU, where the gradients, and so the takes, are repeatable.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import BANDS
from retimbre.dsp.smoothing import smooth
from retimbre.system.progress import Tick, part

ITERATIONS_PER_STEP = 10  # of L-BFGS, for each of `steps`
_CHANNELS = {False: (1, 16, 32, 64, 128, 128), True: (1, 16, 32, 32)}
_STYLE_SCALE = {False: 100.0, True: 0.2}
_GRIDS = ((1, 2), (4, 16), (16, 128))  # the bands and frames of a cell
_GRID_LEAN = -0.3  # A large cell gathers more gradient. This takes back some of that lead.
_BIAS = 2.0  # the standard deviation of the biases
_BIAS_KNOTS = 8  # up the spectrogram, between which they are interpolated
_CONTENT_LAYER = 1  # counted from 0: the one that is held near the clip's
_KNEE = 0.01  # of the RMS. Under it, levels are linear.
_SILENT = 0.01  # of the highest RMS
_LEVEL_FRAMES = 39  # of a Hann window, which averages over a fifth of a second
_LEAST_FRAMES = 32  # so that the deepest layer has one
_TOP = 7.5  # the level of a lone partial


def _level(mel: Tensor) -> Tensor:
    """The (frames, 1) RMS over a fifth of a second."""
    return (smooth(mel.square().mean(1), _LEVEL_FRAMES)[:, None] + 1e-20).sqrt()


def _spectrogram(mel: Tensor) -> tuple[Tensor, Tensor]:
    """(BANDS, frames) of log level, up to the last frame that sounds; and each frame's weight, which is 0 in silence.

    Rises and falls are taken out. They belong to the music, and would let a few loud frames stand for a whole style.
    """
    mel = mel[: max(int(mel.any(1).nonzero().max()) + 1, _LEAST_FRAMES)] / mel.max()
    level = _level(mel)
    floored = level + _SILENT * level.max()
    return (mel / (_KNEE * floored)).log1p().T.contiguous(), (level / floored)[:, 0].square()


def _stretched(grid: Tensor, bands: int, frames: int) -> Tensor:
    """Bilinear, one axis at a time, since torch's own gradient of both at once takes three times as long."""
    tall = functional.interpolate(grid.T[None], bands, mode="linear").mT
    return functional.interpolate(tall, frames, mode="linear").squeeze(0)


def _in_squares(images: Tensor) -> Tensor:
    """(count, 1, rows, frames) -> (count, 4, rows / 2, frames / 2), with each square's four pixels as channels."""
    return functional.pixel_unshuffle(images, 2).contiguous(memory_format=torch.channels_last)


class _Gram(torch.autograd.Function):
    """(..., places, channels) of features and (places, 1) shares -> (..., channels, channels).

    Autograd would take the gradient through each factor, and not see that the two are the same.
    """

    @staticmethod
    def forward(context: Any, features: Tensor, shares: Tensor) -> Tensor:
        context.save_for_backward(weighted := features * shares)
        return weighted.mT @ features

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] @ (gradient + gradient.mT), None


class GramMatching:
    """Change each window until its features correlate as the style's do, while staying near its own.

    `over_time` sums the correlations along time alone, which gives each height of the spectrogram a matrix of its own.
    `styles` pairs each style's windows with its share of the blend. `balance` is style weight over content weight.
    """

    batch_size = 1

    def __init__(
        self,
        styles: Sequence[tuple[Sequence[Tensor], float]],
        *,
        over_time: bool,
        balance: float,
        steps: int,
        seed: int,
    ) -> None:
        self._over_time, self._iterations = over_time, steps * ITERATIONS_PER_STEP
        self._balance = balance * _STYLE_SCALE[over_time]
        generator = torch.Generator().manual_seed(seed)
        self._layers = []
        for depth, (inputs, outputs) in enumerate(itertools.pairwise(_CHANNELS[over_time]), 1):
            filters = torch.randn(outputs, inputs, 4, 4, generator=generator) / (8 * inputs) ** 0.5
            knots = _BIAS * torch.randn(1, outputs, _BIAS_KNOTS, generator=generator)
            biases = functional.interpolate(knots, BANDS >> depth, mode="linear")[..., None]
            filters = _in_squares(filters) if depth == 1 else filters.contiguous(memory_format=torch.channels_last)
            self._layers.append((filters, biases.contiguous(memory_format=torch.channels_last)))
        self._wanted = [torch.zeros(()) for _ in self._layers]
        for windows, share in styles:
            for spectrogram, frame_weights in map(_spectrogram, windows):
                grams = self._grams(self._features(spectrogram), frame_weights)
                self._wanted = [
                    sum_ + gram * share / len(windows) for sum_, gram in zip(self._wanted, grams, strict=True)
                ]

    def __call__(self, mels: Tensor, indices: Sequence[int], tick: Tick) -> Tensor:
        styled = torch.zeros_like(mels)
        for index, mel in enumerate(mels):
            spectrogram = self._optimize(*_spectrogram(mel), part(tick, index, len(mels)))
            made, frames = spectrogram.clamp(0, _TOP).expm1().T, slice(spectrogram.shape[1])
            styled[index, frames] = made / _level(made) * _level(mel[frames] / mel.max())
        return styled

    def _features(self, spectrogram: Tensor) -> list[Tensor]:
        """Each layer's (rows, frames, channels), at half the size of the one before.

        The first layer takes its strides of 2 as squares: on one channel, torch would not keep the channels last.
        """
        padded = functional.pad(spectrogram - 1, (1, 1 - spectrogram.shape[1] % 2, 1, 1))
        layers, hidden = list[Tensor](), _in_squares(padded[None, None])
        for filters, biases in self._layers:
            stride, padding = (2, 1) if layers else (1, 0)
            hidden = functional.conv2d(hidden, filters, None, stride, padding).add_(biases).relu_()
            layers.append(hidden.permute(0, 2, 3, 1).squeeze(0))
        return layers

    def _grams(self, layers: Sequence[Tensor], frame_weights: Tensor) -> list[Tensor]:
        grams = []
        for features in layers:
            shares = functional.adaptive_avg_pool1d(frame_weights[None], features.shape[1]).T
            if not self._over_time:
                features, shares = features.flatten(0, 1), shares.repeat(len(features), 1)
            grams.append(_Gram.apply(features, shares / shares.sum()))  # type: ignore[no-untyped-call, unused-ignore]
        return grams

    @torch.enable_grad()
    def _optimize(self, content: Tensor, frame_weights: Tensor, tick: Tick) -> Tensor:
        """The change is a sum of grids from fine to coarse. Pixels alone would be slow to move a tone."""
        kept = self._features(content)[_CONTENT_LAYER]
        grids = [
            content.new_zeros(len(content) // bands, -(-content.shape[1] // frames), requires_grad=True)
            for bands, frames in _GRIDS
        ]
        optimizer = torch.optim.LBFGS(
            grids, max_iter=self._iterations, max_eval=self._iterations, history_size=6, line_search_fn="strong_wolfe"
        )
        counter = itertools.count()

        def spectrogram() -> Tensor:
            changes = (
                _stretched(grid * (bands * frames) ** _GRID_LEAN, *content.shape)
                for grid, (bands, frames) in zip(grids, _GRIDS, strict=True)
            )
            return sum(changes, content)

        def loss() -> Tensor:
            tick(min(next(counter) / self._iterations, 1))
            layers = self._features(spectrogram())
            style = sum(map(_distance, self._grams(layers, frame_weights), self._wanted)) / len(layers)
            total = (_distance(layers[_CONTENT_LAYER], kept) + self._balance * style) / (1 + self._balance)
            optimizer.zero_grad()
            (total := total * content.numel()).backward()
            return total

        optimizer.step(loss)
        return spectrogram().detach()


def _distance(got: Tensor, wanted: Tensor) -> Tensor:
    """Squared, and relative to what is wanted, so that the weights mean the same for any layer and any sound."""
    return functional.mse_loss(got, wanted) / (wanted.square().mean() + 1e-12)
