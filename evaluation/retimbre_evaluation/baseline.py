"""The paper's recipe as a plain loop over the same networks, to time ourselves against."""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import FRAMES, mel_bank, mel_from, spectrogram_of
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.encoders import TimeVaryingEncoder
from retimbre.methods.diffusion.solver import schedule

RATE = 44_100
STEPS = 35  # the paper's 50, at a depth of 0.7
_FFT = 17_640  # samples: Riffusion's 400 ms
_HOP = 441  # samples: 10 ms
_WINDOW = 4410  # samples: 100 ms
_ITERATIONS = 32  # of Griffin-Lim
_GUIDANCE = 4.0


class Baseline:
    """One window in full precision, with the text encoder at every step and Griffin-Lim on Riffusion's grid."""

    def __init__(self, backbone: Backbone, audio: Tensor) -> None:
        """`audio` is at least a window of mono at RATE. The backbone must not be one that the engine also uses."""
        backbone.use_full_precision()
        backbone.cuda_graphs.disable()
        torch.nn.Module.to(backbone.unet, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self._backbone, self._audio = backbone, audio[: (FRAMES - 1) * _HOP].to(backbone.device)
        self._window = torch.hann_window(_WINDOW, device=backbone.device)
        self._bank = functional.pad(mel_bank(), (0, 0, 0, _FFT // 2 + 1 - len(mel_bank()))).to(backbone.device)
        self._encoder = TimeVaryingEncoder(backbone.first_word(self._spectrogram())).to(backbone.device)
        self._optimizer = torch.optim.AdamW(self._encoder.parameters(), 1e-3)

    @torch.no_grad()
    def stylize(self, steps: int = STEPS) -> Tensor:
        backbone, spectrogram = self._backbone, self._spectrogram()
        content = backbone.encode(spectrogram)
        times = torch.tensor([*schedule(0.7, steps), -1], device=backbone.device)[:, None]
        self._encoder.eval()

        def denoise(noised: Tensor, time: Tensor, guided: bool) -> tuple[Tensor, Tensor]:
            context = backbone.embed(self._encoder(time))
            context = torch.cat([backbone.embed(None), context]) if guided else context
            outputs = backbone.predict(
                torch.cat([noised] * len(context)), time, context, torch.cat([content] * len(context))
            )
            return backbone.separate(outputs[:1].lerp(outputs[-1:], _GUIDANCE), noised, time)

        noised = backbone.add_noise(content, torch.randn_like(content), times[0])
        noised = backbone.add_noise(content, denoise(noised, times[0], False)[1], times[0])
        for step in range(steps):
            noised = backbone.add_noise(*denoise(noised, times[step], True), times[step + 1])
        return self._griffin_lim(mel_from(backbone.decode(noised, spectrogram))[0]).cpu()

    def learn(self) -> float:
        """One step of batch 1, which encodes its spectrogram afresh."""
        backbone = self._backbone
        clean = backbone.encode(self._spectrogram())
        time, noise = torch.randint(1000, (1,), device=backbone.device), torch.randn_like(clean)
        context = backbone.embed(self._encoder.train()(time))
        loss = backbone.loss(clean, clean, noise, time, context)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        return loss.item()

    def _stft(self, audio: Tensor) -> Tensor:
        return torch.stft(audio, _FFT, _HOP, _WINDOW, self._window, return_complex=True)

    def _spectrogram(self) -> Tensor:
        return spectrogram_of((self._stft(self._audio).abs().T @ self._bank)[None])

    def _griffin_lim(self, mel: Tensor) -> Tensor:
        magnitude = self._bank @ (mel / self._bank.sum(0)).T
        spectrum, previous = (
            torch.polar(magnitude, 2 * torch.pi * torch.rand_like(magnitude)),
            torch.zeros_like(magnitude),
        )
        for _ in range(_ITERATIONS):
            rebuilt = self._stft(torch.istft(spectrum, _FFT, _HOP, _WINDOW, self._window))
            spectrum, previous = magnitude * (rebuilt - previous * 0.99 / 1.99).sgn(), rebuilt
        return torch.istft(spectrum, _FFT, _HOP, _WINDOW, self._window)
