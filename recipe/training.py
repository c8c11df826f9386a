"""The training loop. It keeps its place in a work folder, so it can be stopped and run again."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from recipe.corpus import keep
from recipe.data import DRAFTS, EXAMPLES, SIDE, SOURCES
from recipe.networks import export
from retimbre.methods.diffusion.backbones import envelopes
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.compact import Compact, word_of
from retimbre.methods.diffusion.backbones.refiner import Refiner

_SAVE_EVERY = 100
_WARM_UP = 100
_COOLING = 0.5  # of the run
_COLUMNS = 64
_FROM_THE_CLIP, _ONE_TOKEN, _NO_PROMPT = 0.08, 0.5, 0.06  # chances. The second is out of the first.
_LIKE_THE_EXAMPLE = 0.3  # the chance that the statistics to match are the example's, and not the true performance's
_COLOUR_KNOTS, _COLOUR_DB = 5, 4.0


@dataclass(frozen=True)
class Plan:
    """The rate rises for 100 steps, holds, and falls to nothing over the second half.

    The run ends after `steps`, or after `seconds` of training if that is sooner.
    """

    steps: int
    batch: int
    rate: float
    seconds: float = float("inf")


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


def _loss(model: Compact, latents: Tensor, first_tokens: Tensor, batch: int) -> Tensor:
    def pick(count: int) -> Tensor:
        return torch.randint(count, (batch,))

    def chance(share: float) -> Tensor:
        return torch.rand(batch) < share

    group, score, sound = pick(len(latents)), pick(SIDE), pick(SIDE)
    # A preset without audio has no draft, and one from before there were several tokens has only the first.
    undrafted = chance(_FROM_THE_CLIP)
    start = torch.where(undrafted, SOURCES + score, DRAFTS + SIDE * score + sound)
    colour = functional.interpolate(torch.randn(batch, 1, _COLOUR_KNOTS) * _COLOUR_DB, envelopes.ROWS, mode="linear")
    clean, content, example = (
        envelopes.equalized(latents[group, clip].to(model.device).float(), colour.to(model.device))
        for clip in (SIDE * score + sound, start, EXAMPLES + sound)
    )
    columns = (pick(clean.shape[3] - _COLUMNS + 1)[:, None] + torch.arange(_COLUMNS)).to(model.device)
    clean, content, excerpt = (x.take_along_dim(columns[:, None, None], 3) for x in (clean, content, example))
    tokens = torch.where(undrafted & chance(_ONE_TOKEN), 1, model.tokens) * ~chance(_NO_PROMPT)
    given = (torch.arange(model.tokens) < tokens[:, None])[..., None].to(model.device)
    words = word_of(first_tokens[group, sound].to(model.device), envelopes.describe(example)) * given
    # Timesteps lean to the noisy end, where only the draft and the word can help, and where a render decides the sound.
    timesteps = (torch.rand(batch) ** 0.5 * 1200).long().clamp(max=999).to(model.device)
    noise = torch.randn(clean.shape).to(model.device)
    is_texture = (
        (latents[group, SIDE * score + sound] == latents[group, DRAFTS + SIDE * score + sound]).flatten(1).all(1)
    )
    like = excerpt.where(
        ((tokens > 0) & (is_texture | chance(_LIKE_THE_EXAMPLE)))[:, None, None, None].to(model.device), clean
    )
    return model.loss(clean, content, noise, timesteps, model.embed(words), like=like)


def train(start: Path | None, corpus: tuple[Tensor, Tensor], plan: Plan, work: Path, device: torch.device) -> Path:
    """Go on from the backbone in `start`, or else from nothing. Return the new one's folder."""
    torch.manual_seed(0)
    model = Compact(start or COMPACT_FOLDER, device, torch.float32)
    if not start:
        model.unet.load_state_dict(Refiner().state_dict())
    unet, matrices, others = model.unet.requires_grad_(), list[nn.Parameter](), list[nn.Parameter]()
    for name, weight in unet.named_parameters():
        (others if weight.ndim < 2 or name.startswith(("down.0", "out")) else matrices).append(weight)
    optimizers = [Muon(matrices), torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0)]
    parts: list[Any] = [unet, *optimizers]
    checkpoint, step, spent_s = work / "checkpoint.pt", 0, 0.0
    if checkpoint.exists():
        step, spent_s, states = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    recent, began = list[Tensor](), time.monotonic() - spent_s

    def left() -> float:
        return 1 - max(step / plan.steps, (time.monotonic() - began) / plan.seconds)

    while (share := left()) > 0:
        torch.manual_seed(step := step + 1)
        loss = _loss(model, *corpus, plan.batch)
        unet.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(unet.parameters(), 1.0, error_if_nonfinite=True)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = plan.rate * min(step / _WARM_UP, 1, share / _COOLING)
            optimizer.step()
        recent.append(loss.detach())
        if step % _SAVE_EVERY == 0:
            keep(checkpoint, (step, time.monotonic() - began, [part.state_dict() for part in parts]))
            export(unet, work / "model")
            print(f"{time.strftime('%X')} step {step}, loss {torch.stack(recent).mean():.4f}", flush=True)
            recent.clear()
    return export(unet, work / "model")
