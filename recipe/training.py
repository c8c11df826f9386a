"""The training loop. It keeps its data and its place in a work folder, so it can be stopped and run again."""

import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recipe.data import EXAMPLES, SIDE, SOURCES
from recipe.networks import Describer, export, fit_codec, forget
from retimbre.files import write_whole
from retimbre.methods.diffusion.backbones.compact import Compact
from retimbre.methods.diffusion.backbones.loading import load_backbone

Groups = Callable[[int], tuple[Tensor, list[bool]]]
"""A seed -> a group's pictures, and whether each of its sounds is pitched."""
_SHARD = 20
_SAVE_EVERY = 100
_WARM_UP = 100


@dataclass(frozen=True)
class Plan:
    """The rate rises for 100 steps, holds, and falls to nothing over the last `cooling` steps."""

    steps: int
    cooling: int
    groups: int
    batch: int
    columns: int
    rate: float
    afresh: bool


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalized by Newton-Schulz steps (Jordan et al., 2024). torch's own takes no convolutions."""

    def __init__(self, matrices: list[nn.Parameter]) -> None:
        super().__init__(matrices, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.05)
                update = functional.normalize(weight.grad.lerp(momentum, 0.95).flatten(1), dim=(0, 1))  # type: ignore[arg-type]
                tall = update.shape[0] > update.shape[1]
                wide = update.T if tall else update
                for _ in range(5):
                    gram = wide @ wide.T
                    wide = 3.4445 * wide + (2.0315 * gram @ gram - 4.775 * gram) @ wide
                update = (wide.T if tall else wide).reshape(weight.shape) * 0.2 * wide.shape[1] ** 0.5
                weight.sub_(update + 0.03 * weight, alpha=group["lr"])


def _kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        _keep(path, make())
    return torch.load(path, map_location="cpu", weights_only=True)


def _keep(path: Path, value: Any) -> None:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    write_whole(path, buffer.getvalue(), replace=True)


def _corpus(model: Compact, groups: Groups, plan: Plan, work: Path) -> tuple[Tensor, Tensor]:
    def codec() -> dict[str, Tensor]:
        if plan.afresh:
            pictures = torch.cat([groups(seed)[0][::3] for seed in range(min(plan.groups, 60))])
            fit_codec(model.codec, pictures.to(model.device))
        return model.codec.state_dict()

    def shard(first: int) -> tuple[Tensor, Tensor]:
        made = [groups(seed) for seed in range(first, min(first + _SHARD, plan.groups))]
        print(f"made {first + len(made)} of {plan.groups} groups", flush=True)
        latents = torch.stack([model.encode(pictures.to(model.device)).half() for pictures, _ in made])
        return latents, torch.tensor([pitched for _, pitched in made])

    model.codec.load_state_dict(_kept(work / "codec.pt", codec))
    shards = [_kept(work / f"groups-{at}.pt", lambda at=at: shard(at)) for at in range(0, plan.groups, _SHARD)]  # type: ignore[misc]
    return torch.cat([latents for latents, _ in shards]), torch.cat([pitched for _, pitched in shards])


def _losses(
    model: Compact, describer: Describer, latents: Tensor, pitched: Tensor, plan: Plan
) -> tuple[Tensor, Tensor]:
    def pick(count: int) -> Tensor:
        return torch.randint(count, (plan.batch,))

    def chance(share: float) -> Tensor:
        return torch.rand(plan.batch) < share

    group, score, sound = pick(len(latents)), pick(SIDE), pick(SIDE)
    other_score, other_sound = ((own + 1 + pick(SIDE - 1)) % SIDE for own in (score, sound))
    source = torch.where(chance(0.45) & pitched[group, other_sound], SIDE * score + other_sound, SOURCES + score)
    example = torch.where(chance(0.5) & pitched[group, sound], SIDE * other_score + sound, EXAMPLES + sound)
    whole, guide, heard = (
        latents[group, clip].to(model.device).float() for clip in (SIDE * score + sound, source, example)
    )
    columns = (pick(whole.shape[3] - plan.columns + 1)[:, None] + torch.arange(plan.columns)).to(model.device)
    clean, guide = (x.take_along_dim(columns[:, None, None], 3) for x in (whole, guide))
    guided, styled = (chance(share).to(model.device)[:, None, None] for share in (0.85, 0.88))
    words = model.style_encoder(heard)
    context = torch.where(styled, model.embed(words[:, None]), model.embed(None))
    # Timesteps lean to the noisy end, where only the clip and the word can help, and where a render decides the sound.
    timesteps = (torch.rand(plan.batch) ** 0.6 * 1100).long().clamp(max=999).to(model.device)
    noise = torch.randn(clean.shape).to(model.device)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=model.device.type == "cuda"):
        output = model.predict(model.add_noise(clean, noise, timesteps), timesteps, context, guide * guided[..., None])
    return functional.mse_loss(output, model.target(clean, noise, timesteps)), describer.loss(words, whole)


def train(start: Path, groups: Groups, plan: Plan, work: Path, device: torch.device) -> Path:
    """Train the backbone in `start`, or only its architecture if the plan says afresh. Return the new one's folder."""
    torch.manual_seed(0)
    model = load_backbone(start, device, torch.float32)
    assert isinstance(model, Compact)
    if plan.afresh:
        forget(model)
    latents, pitched = _corpus(model, groups, plan, work)
    describer = Describer(model.width).to(device)
    networks = nn.ModuleList([model.unet, model.text_encoder, model.style_encoder, describer]).requires_grad_()
    matrices, others = list[nn.Parameter](), list[nn.Parameter]()
    for name, weight in networks.named_parameters():
        outer = weight.ndim < 2 or any(word in name for word in ("conv_in", "conv_out", "embeddings"))
        (others if outer else matrices).append(weight)
    optimizers = [Muon(matrices), torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0)]
    parts: list[Any] = [networks, *optimizers]
    checkpoint, done = work / "checkpoint.pt", 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    recent = []
    for step in range(done + 1, plan.steps + 1):
        torch.manual_seed(step)
        denoising, describing = _losses(model, describer, latents, pitched, plan)
        networks.zero_grad()
        (denoising + 0.3 * describing).backward()
        nn.utils.clip_grad_norm_(networks.parameters(), 1.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = plan.rate * min(
                step / _WARM_UP, 1, (plan.steps + 1 - step) / plan.cooling
            )
            optimizer.step()
        recent.append(denoising.item())
        if step % _SAVE_EVERY == 0 or step == plan.steps:
            _keep(checkpoint, (step, [part.state_dict() for part in parts]))
            export(model, work / "model")
            print(
                f"{time.strftime('%X')} step {step} of {plan.steps}, loss {sum(recent) / len(recent):.4f}", flush=True
            )
            recent.clear()
    return work / "model"
