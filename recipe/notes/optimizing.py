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
RATE = 5e-3
_OUTPUTS = ("near", "last")


def blocks(count: int, **layers: tuple[int, int]) -> Layers:
    return {f"{block}.{name}": shape for block in range(count) for name, shape in layers.items()}


def initial_weights(layers: Layers, last_bias: float) -> dict[str, Tensor]:
    torch.manual_seed(0)
    weights = {}
    for layer, (outputs, inputs) in layers.items():
        weights[layer] = torch.randn(outputs, inputs) * (0.3 if layer.endswith(("out", *_OUTPUTS)) else 1) / inputs**0.5
        weights[f"{layer}.bias"] = torch.full((outputs, 1), float(last_bias * (layer in _OUTPUTS)))
    return weights


def _orthogonalized(update: Tensor) -> Tensor:
    """By Newton-Schulz steps, at the size of an AdamW update. Torch's own Muon crawls on a CPU without bfloat16."""
    x: Tensor = update / (update.norm() + 1e-7)
    x = x.T if len(update) > len(update.T) else x
    for _ in range(5):
        gram = x @ x.T
        x = 3.4445 * x + (-4.775 * gram + 2.0315 * gram @ gram) @ x
    return torch.mul(x if x.shape == update.shape else x.T, 0.2 * max(update.shape) ** 0.5)


def optimize(
    name: str,
    initial: dict[str, Tensor],
    loss_of: Callable[[Mapping[str, Tensor], Generator], Tensor],
    steps: int,
    work: Path,
    rate: float = RATE,
) -> Path:
    """Muon on the hidden layers and AdamW on the rest. It resumes from `work`."""
    checkpoint, result = work / f"{name}.checkpoint", work / f"{name}.safetensors"
    saved: dict[str, Any] = torch.load(checkpoint) if checkpoint.exists() else {"step": 0, "weights": initial}
    weights = {key: weight.requires_grad_() for key, weight in saved["weights"].items()}
    hidden = [key for key in weights if f"{key}.bias" in weights and key not in _OUTPUTS]
    momenta = saved.get("momenta") or {key: torch.zeros_like(weights[key]) for key in hidden}
    adam = torch.optim.AdamW([weights[key] for key in weights if key not in hidden], betas=(0.9, 0.98))
    adam.load_state_dict(saved.get("adam", adam.state_dict()))
    recent = []
    for step in range(saved["step"], steps):
        loss = loss_of(weights, np.random.default_rng(step))
        gradients = dict(zip(weights, torch.autograd.grad(loss, list(weights.values())), strict=True))
        for key, weight in weights.items():
            weight.grad = gradients[key]
        torch.nn.utils.clip_grad_norm_(weights.values(), 0.5)
        schedule = min((step + 1) / 100, 1, (1 - step / steps) / 0.6)
        adam.param_groups[0]["lr"], now = RATE * schedule, rate * schedule
        adam.step()
        with torch.no_grad():
            for key, momentum in momenta.items():
                update = _orthogonalized(gradients[key].lerp(momentum.lerp_(gradients[key], 0.05), 0.95))
                weights[key].mul_(1 - 0.03 * now).sub_(update, alpha=now)
        recent.append(loss.item())
        if (step + 1) % 500 == 0 or step + 1 == steps:
            print(f"{name} step {step + 1}: loss {np.mean(recent[-500:]):.4f}", flush=True)
            torch.save(
                {"step": step + 1, "weights": weights, "momenta": momenta, "adam": adam.state_dict()}, checkpoint
            )
            save_file({key: weight.detach().half().contiguous() for key, weight in weights.items()}, result)
    return result
