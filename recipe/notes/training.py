"""Fitting either network to stored clips."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from recipe.notes.data import UNLABELLED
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


def _blocks(count: int, **layers: tuple[int, int]) -> dict[str, tuple[int, int]]:
    return {f"{block}.{name}": shape for block in range(count) for name, shape in layers.items()}


NETWORKS = {
    "note": Network(
        networks.note_logits,
        {"first": (64, 9 * len(HARMONICS)), "second": (_NOTE_WIDTH, 64), "last": (2, _NOTE_WIDTH)}
        | _blocks(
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
        | _blocks(len(HIT_DILATIONS), mix=(_HIT_WIDTH, 3 * _HIT_WIDTH), out=(_HIT_WIDTH, _HIT_WIDTH)),
        batch=24,
        frames=160,
        onset_rows=slice(None),
        shift=0,
    ),
}


def initial_weights(name: str) -> dict[str, Tensor]:
    weights = {"keys": torch.zeros(_NOTE_WIDTH, KEYS, 1, 1)} if name == "note" else {}
    for layer, (outputs, inputs) in NETWORKS[name].layers.items():
        weights[layer] = torch.randn(outputs, inputs) * (0.3 if layer.endswith(("out", "last")) else 1) / inputs**0.5
        weights[f"{layer}.bias"] = torch.full((outputs, 1), -3.0 * (layer == "last"))
    return weights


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
    """Muon on the hidden layers and AdamW on the rest, in bfloat16. It resumes from its checkpoint in `work`."""
    network, checkpoint, result = NETWORKS[name], work / f"{name}.checkpoint", work / f"{name}.safetensors"
    torch.manual_seed(0)
    saved: dict[str, Any] = (
        torch.load(checkpoint) if checkpoint.exists() else {"step": 0, "weights": initial_weights(name)}
    )
    weights = {key: weight.requires_grad_() for key, weight in saved["weights"].items()}
    hidden = [key for key in network.layers if key != "last"]
    optimizers: tuple[torch.optim.Optimizer, ...] = (
        torch.optim.Muon([weights[key] for key in hidden], weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([weights[key] for key in weights if key not in hidden], betas=(0.9, 0.98)),
    )
    for optimizer, state in zip(optimizers, saved.get("optimizers", ()), strict=False):
        optimizer.load_state_dict(state)

    def loss_of(x: Tensor, y: Tensor) -> Tensor:
        logits = network.logits(torch, {key: weight.bfloat16() for key, weight in weights.items()}, x.bfloat16())
        emphasis = torch.ones_like(y)
        emphasis[network.onset_rows] = 2 + 2 * y[network.onset_rows]  # onsets are rare
        return functional.binary_cross_entropy_with_logits(logits.float(), y.clamp(max=1), emphasis * (y < UNLABELLED))

    recent = []
    for step in range(saved["step"], steps):
        loss = loss_of(*_batch(network, pictures, labels, np.random.default_rng(step)))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.5)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 5e-3 * min((step + 1) / 100, 1, (1 - step / steps) / 0.6)
            optimizer.step()
            optimizer.zero_grad()
        recent.append(loss.item())
        if (step + 1) % 500 == 0 or step + 1 == steps:
            print(f"{name} step {step + 1}: loss {np.mean(recent[-500:]):.4f}", flush=True)
            states = [optimizer.state_dict() for optimizer in optimizers]
            torch.save({"step": step + 1, "weights": weights, "optimizers": states}, checkpoint)
            save_file({key: weight.detach().half() for key, weight in weights.items()}, result)
    return result
