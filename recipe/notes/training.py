"""Fitting the note network or the hit network to stored clips."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from recipe.notes.data import UNLABELLED
from recipe.notes.optimizing import blocks, initial_weights, optimize
from retimbre.score import networks
from retimbre.score.features import BINS_PER_KEY, HIT_BANDS, KEYS, RANGE_DB
from retimbre.score.networks import DRUMS, HARMONICS, HIT_DILATIONS, NOTE_DILATIONS, RIVALS

_NOTE_WIDTH, _HIT_WIDTH, _TOLD = 32, 64, 6


@dataclass(frozen=True)
class Network:
    """`layers` gives each linear layer's (outputs, inputs). `shift` is a picture's rows for each row of labels."""

    logits: Callable[[ModuleType, networks.Weights, Tensor], Tensor]
    layers: dict[str, tuple[int, int]]
    batch: int
    frames: int
    onset_rows: slice
    shift: int


NETWORKS = {
    "note": Network(
        networks.note_logits,
        {"first": (64, 9 * len(HARMONICS)), "second": (_NOTE_WIDTH, 64), "last": (2, _NOTE_WIDTH)}
        | blocks(
            len(NOTE_DILATIONS),
            tell=(_TOLD, _NOTE_WIDTH),
            mix=(64, 3 * _NOTE_WIDTH + _TOLD * (len(RIVALS) + 1)),
            out=(_NOTE_WIDTH, 64),
        ),
        batch=6,
        frames=64,
        onset_rows=slice(1, 2),
        shift=BINS_PER_KEY,
    ),
    "hit": Network(
        networks.hit_logits,
        {"first": (128, 3 * HIT_BANDS), "second": (_HIT_WIDTH, 128), "last": (1 + len(DRUMS), _HIT_WIDTH)}
        | blocks(len(HIT_DILATIONS), mix=(_HIT_WIDTH, 3 * _HIT_WIDTH), out=(_HIT_WIDTH, _HIT_WIDTH)),
        batch=24,
        frames=160,
        onset_rows=slice(None),
        shift=0,
    ),
}


def _batch(network: Network, pictures: NDArray[Any], labels: NDArray[Any], rng: Generator) -> tuple[Tensor, Tensor]:
    """Crops, each under its own equalizer, and transposed if it has keys."""
    inputs, targets = [], []
    for index in rng.integers(len(pictures), size=network.batch):
        at = int(
            np.clip(rng.integers(-8, pictures.shape[-1] - network.frames + 8), 0, pictures.shape[-1] - network.frames)
        )
        x, y = (torch.tensor(array[index, ..., at : at + network.frames]).float() for array in (pictures, labels))
        rows = x.shape[-2]
        equalizer = np.interp(np.arange(rows), np.linspace(0, rows, 12), rng.normal(0, 3, 12))
        x = (x - 255) / 2 + torch.tensor(equalizer, dtype=torch.float32)[:, None]
        # The reference is somewhere between the crop's loudest bin and the whole clip's.
        x = ((x - x.max() + rng.random() ** 2 * x.max().clamp(max=0)) / RANGE_DB + 1).clamp(min=0)
        up = int(rng.integers(-2, 3))
        inputs.append(functional.pad(x, (0, 0, max(network.shift, 1) * up, -max(network.shift, 1) * up)))
        targets.append(functional.pad(y, (0, 0, up, -up)) if network.shift else y)
    y = torch.stack(targets, -2)
    beside = functional.pad(y[network.onset_rows], (1, 1))  # a frame early or late is nearly right
    y[network.onset_rows] = y[network.onset_rows].maximum(0.6 * beside[..., 2:].maximum(beside[..., :-2]))
    return torch.stack(inputs, -2), y


def fit(name: str, pictures: NDArray[Any], labels: NDArray[Any], steps: int, work: Path) -> Path:
    network = NETWORKS[name]

    def loss_of(weights: networks.Weights, rng: Generator) -> Tensor:
        x, y = _batch(network, pictures, labels, rng)
        emphasis = torch.ones_like(y)
        emphasis[network.onset_rows] = 2 + 2 * y[network.onset_rows]  # onsets are rare
        logits = network.logits(torch, weights, x.bfloat16()).float()
        return functional.binary_cross_entropy_with_logits(logits, y.clamp(max=1), emphasis * (y < UNLABELLED))

    keys = {"keys": torch.zeros(_NOTE_WIDTH, KEYS, 1, 1)} if name == "note" else {}
    return optimize(name, keys | initial_weights(network.layers, last_bias=-3), loss_of, steps, work)
