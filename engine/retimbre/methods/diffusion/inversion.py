"""Fitting a word to a style's latents on the backbone's own denoising loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from retimbre.audio.buffer import Samples
from retimbre.dsp.mel import FRAMES, mel_of_window, spectrogram_of
from retimbre.errors import not_finite
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.encoders import ENCODERS
from retimbre.methods.diffusion.material import Window, repeated
from retimbre.styles.format import TIMESTEPS
from retimbre.system.devices import is_out_of_memory, out_of_memory, seeded

_PROBE_SIZE = 16
_PROBE_SEED = 2**31
_REFINER_SKEW = 0.08  # A refiner decides the sound at the noisy end, so timesteps lean to it by this power.


class Inversion:
    """It starts from the word that describes the example's `windows`, and learns from them if it has nothing else.

    `pairs` are windows with a draft. Of `studies`, each is to stay as it is, and yet have the example's statistics.
    `clean` is the latents of the right answers, and `content` of the drafts. `learnt` is False for a held-out column.
    """

    settles = True

    def __init__(
        self,
        backbone: Backbone,
        windows: Sequence[Window],
        learner: str,
        *,
        pairs: Sequence[Window] = (),
        studies: Sequence[Samples] = (),
    ) -> None:
        self.backbone, self.step, self.batch_size = backbone, 0, backbone.batch_size
        heard = [repeated(mel_of_window(window.truth), ~window.held_out) for window in windows]
        self.like = self._encoded(heard) if studies else None
        lessons = [Window(draft, torch.zeros(FRAMES, dtype=torch.bool)) for draft in studies] or pairs or windows
        self.clean = self.content = self._encoded([mel_of_window(lesson.truth) for lesson in lessons])
        if drafts := [mel_of_window(lesson.draft) for lesson in lessons if lesson.draft is not None]:
            self.content = self._encoded(drafts)
        learnt = ~torch.stack([lesson.held_out for lesson in lessons])
        self.learnt = learnt.unflatten(1, (self.clean.shape[3], -1)).all(2).to(backbone.device)
        kind, rate = ENCODERS[learner]
        with seeded(0, self.backbone.device), torch.no_grad():
            first_word = backbone.first_word(spectrogram_of(torch.stack(heard)).to(backbone.device))
            self.encoder = kind(first_word).to(backbone.device)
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
        count = self.batch_size
        with seeded(self.step + 1, self.backbone.device), torch.enable_grad():
            positions = (torch.randperm(count) + torch.rand(count)) / count  # one from each part steadies the gradient
            windows = torch.randint(len(self.clean), (count,))
            loss = self._loss(self.encoder.train(), windows, torch.randn(count, *self.clean.shape[1:]), positions)
            self.optimizer.zero_grad()
            self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        nn.utils.clip_grad_norm_(self.encoder.parameters(), 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.step += 1
        return loss.item()

    @torch.no_grad()
    def probe(self) -> float:
        """Timesteps and windows are evenly spread, and the noise is fixed."""
        positions = (torch.arange(_PROBE_SIZE) + 0.5) / _PROBE_SIZE
        windows = (positions[torch.arange(_PROBE_SIZE) * 7 % _PROBE_SIZE] * len(self.clean)).long()
        with seeded(_PROBE_SEED, self.backbone.device):
            noise = torch.randn(_PROBE_SIZE, *self.clean.shape[1:])
            batches = zip(*(x.split(self.batch_size) for x in (windows, noise, positions)), strict=True)
            total = sum(self._loss(self.encoder.eval(), *batch) * len(batch[0]) for batch in batches)
        return float(total) / _PROBE_SIZE

    @torch.no_grad()
    def bake(self) -> dict[str, Tensor]:
        """Without dropout the encoder depends on the timestep alone, so a table replaces it exactly."""
        words = self.encoder.eval()(torch.arange(TIMESTEPS, device=self.backbone.device))
        return {"words": words.detach().to("cpu", copy=True).contiguous()}

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("encoder", "optimizer", "scaler")}
        return parts | {"step": self.step}

    def restore(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state["optimizer"])  # first, as it refuses another release's
        self.encoder.load_state_dict(state["encoder"])
        if state["scaler"]:  # a run in full precision has none
            self.scaler.load_state_dict(state["scaler"])
        self.step = state["step"]

    @torch.no_grad()
    def _encoded(self, mels: Sequence[Tensor]) -> Tensor:
        backbone = self.backbone
        latents = torch.cat([backbone.encode(spectrogram_of(mel[None].to(backbone.device))) for mel in mels])
        return latents if latents.isfinite().all() or not backbone.use_full_precision() else self._encoded(mels)

    def _loss(self, encoder: nn.Module, windows: Tensor, noise: Tensor, positions: Tensor) -> Tensor:
        """`positions` are from 0 to 1, along the noise schedule."""
        backbone = self.backbone
        timesteps = (
            (positions ** (_REFINER_SKEW if backbone.refines else 1) * TIMESTEPS).long().clamp(max=TIMESTEPS - 1)
        )
        noise, timesteps = noise.to(backbone.device), timesteps.to(backbone.device)
        context = backbone.embed(encoder(timesteps))
        like = None if self.like is None else self.like[torch.randint(len(self.like), windows.shape)]
        clean, content, learnt = self.clean[windows], self.content[windows], self.learnt[windows]
        loss = backbone.loss(clean, content, noise, timesteps, context, learnt, like)
        if loss.isfinite():
            return loss
        if backbone.use_full_precision():
            return self._loss(encoder, windows, noise, positions)
        raise not_finite()
