"""Fitting a word to a style's latents, on the backbone's own denoising loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.devices import is_out_of_memory, out_of_memory
from retimbre.errors import not_finite
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.encoders import ENCODERS
from retimbre.styles.format import TIMESTEPS

_PROBE_SIZE = 16
_PROBE_SEED = 2**31


class Inversion:
    settles = True

    def __init__(self, backbone: Backbone, latents: Tensor, learner: str) -> None:
        self.backbone, self.latents, self.step = backbone, latents, 0
        self.batch_size = 1 if backbone.device.type == "cpu" else backbone.batch_size
        kind, rate = ENCODERS[learner]
        with self._seeded(0), torch.no_grad():
            self.encoder = kind(backbone.first_word(latents)).to(backbone.device)
        self.optimizer = torch.optim.AdamW(self.encoder.parameters(), rate)
        self.scaler = torch.amp.GradScaler(backbone.device.type, 1024, enabled=backbone.dtype == torch.float16)

    def advance(self) -> float:
        """When memory runs out, the batch is halved."""
        while True:
            try:
                return self._advance()
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if not self.backbone.cuda_graphs.disable() and self.batch_size == 1:
                    raise out_of_memory(self.backbone.device) from error
                self.batch_size = max(1, self.batch_size // 2)

    def _advance(self) -> float:
        with self._seeded(self.step + 1), torch.enable_grad():
            clean = self.latents[torch.randint(len(self.latents), (self.batch_size,))]
            clean = self._pieces(clean)
            share = TIMESTEPS // len(clean)  # one timestep from each part of the schedule steadies the gradient
            timesteps = torch.randperm(len(clean)) * TIMESTEPS // len(clean) + torch.randint(share, (len(clean),))
            loss = self._loss(self.encoder.train(), clean, torch.randn(clean.shape), timesteps)
            self.optimizer.zero_grad()
            self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.encoder.parameters(), 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        return loss.item()

    @torch.no_grad()
    def probe(self) -> float:
        """Timesteps and windows are evenly spread, and the noise is fixed."""
        places = (torch.arange(_PROBE_SIZE) + 0.5) / _PROBE_SIZE
        windows = (places[torch.arange(_PROBE_SIZE) * 7 % _PROBE_SIZE] * len(self.latents)).long()
        clean = self.latents[windows]
        noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(_PROBE_SEED))
        batches = zip(*(x.split(self.batch_size) for x in (clean, noise, (places * TIMESTEPS).long())), strict=True)
        return float(sum(self._loss(self.encoder.eval(), *batch) * len(batch[0]) for batch in batches)) / _PROBE_SIZE

    @torch.no_grad()
    def bake(self) -> Tensor:
        """Without dropout the encoder depends on the timestep alone, so this table replaces it exactly."""
        table: Tensor = self.encoder.eval()(torch.arange(TIMESTEPS, device=self.backbone.device))
        return table.cpu().contiguous()

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "encoder": self.encoder.state_dict(), "optimizer": self.optimizer.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        self.encoder.load_state_dict(state["encoder"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.step = state["step"]

    def _pieces(self, latents: Tensor) -> Tensor:
        """Cut each window in time. The pieces cost what the window would, and each can have its own timestep."""
        return torch.cat(latents.chunk(self.backbone.learning_pieces, 3))

    def _loss(self, encoder: torch.nn.Module, clean: Tensor, noise: Tensor, timesteps: Tensor) -> Tensor:
        backbone = self.backbone
        noise, timesteps = noise.to(backbone.device), timesteps.to(backbone.device)
        context = backbone.embed(encoder(timesteps))
        output = backbone.predict(backbone.add_noise(clean, noise, timesteps), timesteps, context, None)
        loss = functional.mse_loss(output, backbone.target(clean, noise, timesteps))
        if loss.isfinite():
            return loss
        if backbone.use_full_precision():
            return self._loss(encoder, clean, noise, timesteps)
        raise not_finite()

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """Dropout draws from torch's global generators. The caller's are put back afterwards."""
        device = self.backbone.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            yield
