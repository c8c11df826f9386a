"""Fitting a word, and an adapter beside it, to a style's latents on the backbone's own denoising loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from retimbre.audio.buffer import Samples
from retimbre.dsp.mel import mel_of_window, spectrogram_of
from retimbre.errors import not_finite
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.encoders import ENCODERS
from retimbre.methods.diffusion.material import Window, repeated, sounding
from retimbre.styles.format import TIMESTEPS
from retimbre.system.devices import is_out_of_memory, out_of_memory, seeded

_PROBE_SIZE = 16
_PROBE_SEED = 2**31
_ADAPTED = "tve"  # the learner that has an adapter, where the backbone takes one
_ADAPTER_RATE, _ADAPTER_DECAY = 1.5e-2, 0.3
_REFINER_SKEW = 0.08  # A refiner decides the sound at the noisy end, so timesteps lean to it by this power.


class Inversion:
    """`clean` is the windows' latents, and `content` their drafts'. `learnt` is False for a column that is held out.

    `studies` are drafts with no right answer. Each is to stay as it is, and yet have the statistics of the example.
    """

    settles = True

    def __init__(
        self, backbone: Backbone, windows: Sequence[Window], learner: str, studies: Sequence[Samples] = ()
    ) -> None:
        self.backbone, self.step, self.batch_size = backbone, 0, backbone.batch_size
        mels, learnt = [mel_of_window(window.truth) for window in windows], [~window.held_out for window in windows]
        self.clean = self.content = self._encoded(mels)
        if drafts := [mel_of_window(window.draft) for window in windows if window.draft is not None]:
            self.content = self._encoded(drafts)
        self.learnt = torch.stack(learnt).unflatten(1, (self.clean.shape[3], -1)).all(2).to(backbone.device)
        self.studies = None
        if studies:
            self.studies = self._encoded(list(map(mel_of_window, studies)))
            self.like = self._encoded(list(map(sounding, mels, learnt)))
        heard = list(map(repeated, mels, learnt))
        kind, rate = ENCODERS[learner]
        with seeded(0, self.backbone.device), torch.no_grad():
            first_word = backbone.first_word(spectrogram_of(torch.stack(heard)).to(backbone.device))
            self.encoder = kind(first_word).to(backbone.device)
        groups: list[dict[str, Any]] = [{"params": self.encoder.parameters(), "lr": rate}]
        self.adapter = None
        if learner == _ADAPTED and backbone.adapter_size:
            self.adapter = nn.Parameter(torch.zeros(backbone.adapter_size, device=backbone.device))
            groups.append({"params": [self.adapter], "lr": _ADAPTER_RATE, "weight_decay": _ADAPTER_DECAY})
        self.optimizer = torch.optim.AdamW(groups)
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
        learned = {"words": words} | ({} if self.adapter is None else {"adapter": self.adapter})
        return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in learned.items()}

    def state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("encoder", "optimizer", "scaler")}
        return parts | {"step": self.step, "adapter": self.adapter}

    def restore(self, state: dict[str, Any]) -> None:
        self.encoder.load_state_dict(state["encoder"])
        self.optimizer.load_state_dict(state["optimizer"])
        if state["scaler"]:  # a run in full precision has none
            self.scaler.load_state_dict(state["scaler"])
        if self.adapter is not None:
            self.adapter.data.copy_(state["adapter"])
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
        context = backbone.embed(encoder(timesteps), self.adapter)
        loss = backbone.loss(
            self.clean[windows], self.content[windows], noise, timesteps, context, self.learnt[windows]
        )
        if self.studies is not None:
            drafts = self.studies[torch.randint(len(self.studies), windows.shape)]
            loss = (loss + backbone.loss(drafts, drafts, noise, timesteps, context, like=self.like[windows])) / 2
        if loss.isfinite():
            return loss
        if backbone.use_full_precision():
            return self._loss(encoder, windows, noise, positions)
        raise not_finite()
