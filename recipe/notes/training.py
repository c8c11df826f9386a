"""Fitting a note network or a hit network to stored clips."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.torch import load_file
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn import functional

from recipe.notes.data import UNLABELLED
from recipe.notes.optimizing import RATE, Layers, blocks, initial_weights, optimize
from retimbre.score import networks
from retimbre.score.features import BINS_PER_KEY, BOTTOM_KEY, HIT_BANDS, KEYS, LIVE_HIT_BANDS, LIVE_NOTE_DELAY, RANGE_DB
from retimbre.score.networks import COMPETITORS, DRUMS, HARMONICS, HIT_DILATIONS, LIVE_HIT_DILATIONS, NOTE_DILATIONS

_NOTE_WIDTH, _HIT_WIDTH, _PROJECTION_WIDTH = 32, 64, 6
_NEAR_FRAMES = 5
_STRAY_WEIGHT = 3  # It is worse to play a partial as a note than to miss a note that doubles another.
_NEAR_WEIGHT = 0.15  # beside the loss of the outputs that are used


@dataclass(frozen=True)
class Network:
    """`layers` gives each linear layer's (outputs, inputs). `labels` names its file among the clips."""

    logits: Callable[[ModuleType, networks.Weights, Tensor], Tensor]
    layers: Layers
    labels: str
    batch: int
    frames: int
    live: bool = False

    @property
    def has_keys(self) -> bool:
        return "near" in self.layers


def _hit_layers(bands: int, depth: int) -> Layers:
    outer = {"first": (128, 3 * bands), "second": (_HIT_WIDTH, 128), "last": (1 + len(DRUMS), _HIT_WIDTH)}
    return outer | blocks(depth, mix=(_HIT_WIDTH, 3 * _HIT_WIDTH), out=(_HIT_WIDTH, _HIT_WIDTH))


_NOTE = Network(
    networks.note_logits,
    {"first": (64, 9 * len(HARMONICS)), "near": (1, 64), "second": (_NOTE_WIDTH, 64), "last": (2, _NOTE_WIDTH)}
    | blocks(
        len(NOTE_DILATIONS),
        tell=(_PROJECTION_WIDTH, _NOTE_WIDTH),
        mix=(64, 3 * _NOTE_WIDTH + _PROJECTION_WIDTH * (len(COMPETITORS) + 1)),
        out=(_NOTE_WIDTH, 64),
    ),
    "note_labels",
    batch=6,
    frames=64,
)
NETWORKS = {
    "note": _NOTE,
    "live_note": replace(_NOTE, logits=partial(networks.note_logits, live=True), live=True),
    "hit": Network(networks.hit_logits, _hit_layers(HIT_BANDS, len(HIT_DILATIONS)), "hit_labels", batch=24, frames=160),
    "live_hit": Network(
        networks.live_hit_logits,
        _hit_layers(sum(LIVE_HIT_BANDS), len(LIVE_HIT_DILATIONS)),
        "live_hit_labels",
        batch=12,
        frames=400,
        live=True,
    ),
}


def _low_cut(rows: int, rng: Generator) -> NDArray[np.float64]:
    """In dB. A cello's body hardly sounds its lowest fundamentals, which does not make its note a power chord."""
    under = np.maximum(rng.uniform(36, 56) - BOTTOM_KEY - np.arange(rows) / BINS_PER_KEY, 0)
    return np.asarray(np.minimum(under * rng.uniform(0.7, 2), 25) * (rng.random() < 0.35))


def _rumble(shape: torch.Size, rng: Generator) -> Tensor:
    """In dB under the loudest bin: a building's, at the bottom of the keyboard, in each of the three views."""
    away = np.abs(BOTTOM_KEY + np.arange(shape[1]) / BINS_PER_KEY - rng.uniform(15, 27))
    levels = -rng.uniform(12, 40) - np.square(away / np.array([[1.8], [6], [0.2]]))
    return torch.tensor(levels[..., None] + gaussian_filter1d(rng.normal(0, 8, shape[2]), 3), dtype=torch.float32)


def _crop(network: Network, spectrogram: NDArray[Any], labels: NDArray[Any], rng: Generator) -> tuple[Tensor, Tensor]:
    """Under its own equalizer, and transposed."""
    room = labels.shape[-1] - network.frames
    at = int(np.clip(rng.integers(-room // 20, room + 8), 0, room))
    if network.live and network.has_keys:
        labels = np.pad(labels, ((0, 0), (0, 0), (LIVE_NOTE_DELAY, 0)))
    x, y = (torch.tensor(array[..., at : at + network.frames]).float() for array in (spectrogram, labels))
    rows = x.shape[-2]
    equalizer = np.interp(np.arange(rows), np.linspace(0, rows, 12), rng.normal(0, 3, 12))
    if network.has_keys:  # A real body's and a room's resonances make a partial's level poor evidence of a note.
        knots = rng.integers(20, 70)
        equalizer += np.interp(np.arange(rows), np.linspace(0, rows, knots), rng.normal(0, rng.uniform(0, 7), knots))
        equalizer -= _low_cut(rows, rng)
    x = (x - 255) / 2 + torch.tensor(equalizer, dtype=torch.float32)[:, None]
    if network.has_keys and rng.random() < 0.3:
        x = x.maximum(x.max() + _rumble(x.shape, rng))
    # The reference is somewhere between the crop's loudest bin and the whole clip's. Live, it knows only the past.
    reference = x.max() - rng.random() ** 2 * x.max().clamp(max=0)
    if network.live:
        before = reference + rng.normal(0, 4) if rng.random() < 0.8 else torch.tensor(-rng.uniform(10, 60))
        reference = x.flatten(0, -2).amax(0).cummax(0).values.maximum(before)
    x, up = ((x - reference) / RANGE_DB + 1).clamp(min=0), int(rng.integers(-2, 3))
    if network.has_keys:
        return functional.pad(x, (0, 0, BINS_PER_KEY * up, -BINS_PER_KEY * up)), functional.pad(y, (0, 0, up, -up))
    return x if network.live else functional.pad(x, (0, 0, up, -up)), y


def _loss(network: Network, logits: Tensor, y: Tensor) -> Tensor:
    onsets = y[1:] if network.has_keys else y
    beside = functional.pad(onsets, (1, 1))
    if network.live:  # It answers when it is first sure, so a frame late is right too.
        onsets[:] = onsets.maximum(beside[..., :-2])
    else:  # a frame early or late is nearly right
        onsets[:] = onsets.maximum(0.6 * beside[..., 2:].maximum(beside[..., :-2]))
    emphasis = (2 + 2 * onsets) * (onsets < UNLABELLED)  # onsets are rare
    if network.has_keys:
        near = functional.max_pool1d(y[0], _NEAR_FRAMES, 1, _NEAR_FRAMES // 2)[None]
        partials = torch.stack([functional.pad(y[0], (0, 0, 0, 0, up, -up)) for up in (12, 19, 24)]).amax(0)
        stray = 1 + (_STRAY_WEIGHT - 1) * partials * (1 - near)
        y, emphasis = torch.cat([y, near]), torch.cat([stray, stray * emphasis, _NEAR_WEIGHT * (1 + 3 * near)])
    return functional.binary_cross_entropy_with_logits(logits, y.clamp(max=1), emphasis)


def _looking_back(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """An offline note network as a start for a live one, which takes the future to be like the present."""
    for block in range(len(NOTE_DILATIONS)):
        _, now, ahead = weights[f"{block}.mix"][:, : 3 * _NOTE_WIDTH].split(_NOTE_WIDTH, 1)
        now += ahead
        ahead.zero_()
    return weights


def fit(
    name: str,
    spectrograms: NDArray[Any],
    labels: NDArray[Any],
    steps: int,
    work: Path,
    start: Path | None = None,
    rate: float = RATE,
) -> Path:
    """From random weights, or from those in the file `start`. For `live_note`, that may be the `note` network's."""
    network = NETWORKS[name]

    def loss_of(weights: networks.Weights, rng: Generator) -> Tensor:
        crops = [
            _crop(network, spectrograms[at], labels[at], rng) for at in rng.choice(len(spectrograms), network.batch)
        ]
        x, y = (torch.stack(one, -2) for one in zip(*crops, strict=True))
        return _loss(network, network.logits(torch, weights, x), y)

    weights = initial_weights(network.layers, last_bias=-3)
    if network.has_keys:
        weights["keys"] = torch.zeros(_NOTE_WIDTH, KEYS, 1, 1)
    if start:
        weights |= {key: weight.float() for key, weight in load_file(start).items()}
        weights = _looking_back(weights) if (start.stem, name) == ("note", "live_note") else weights
    return optimize(name, weights, loss_of, steps, work, rate)
