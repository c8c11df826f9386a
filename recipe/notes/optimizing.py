"""The training loop that the score's networks share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save_file
from torch import Tensor

Layers = dict[str, tuple[int, int]]
"""Each linear layer's (outputs, inputs)."""


def blocks(count: int, **layers: tuple[int, int]) -> Layers:
    return {f"{block}.{name}": shape for block in range(count) for name, shape in layers.items()}


def initial_weights(layers: Layers, last_bias: float) -> dict[str, Tensor]:
    torch.manual_seed(0)
    weights = {}
    for layer, (outputs, inputs) in layers.items():
        weights[layer] = torch.randn(outputs, inputs) * (0.3 if layer.endswith(("out", "last")) else 1) / inputs**0.5
        weights[f"{layer}.bias"] = torch.full((outputs, 1), float(last_bias * (layer == "last")))
    return weights


def optimize(
    name: str,
    initial: dict[str, Tensor],
    loss_of: Callable[[Mapping[str, Tensor], Generator], Tensor],
    steps: int,
    work: Path,
) -> Path:
    """Muon on the hidden layers and AdamW on the rest, in bfloat16. It resumes from its checkpoint in `work`."""
    checkpoint, result = work / f"{name}.checkpoint", work / f"{name}.safetensors"
    saved: dict[str, Any] = torch.load(checkpoint) if checkpoint.exists() else {"step": 0, "weights": initial}
    weights = {key: weight.requires_grad_() for key, weight in saved["weights"].items()}
    hidden = [key for key in weights if f"{key}.bias" in weights and key != "last"]
    optimizers: tuple[torch.optim.Optimizer, ...] = (
        torch.optim.Muon([weights[key] for key in hidden], weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([weights[key] for key in weights if key not in hidden], betas=(0.9, 0.98)),
    )
    for optimizer, state in zip(optimizers, saved.get("optimizers", ()), strict=False):
        optimizer.load_state_dict(state)
    recent = []
    for step in range(saved["step"], steps):
        loss = loss_of({key: weight.bfloat16() for key, weight in weights.items()}, np.random.default_rng(step))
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
