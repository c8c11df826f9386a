"""Two gains on the stylized spectrogram: toward the example's tone, and toward the clip's level over time."""

import functools
from collections.abc import Iterable

import torch
from scipy.ndimage import gaussian_filter1d
from scipy.signal import sosfreqz
from torch import Tensor

from retimbre.audio.loudness import k_weighting
from retimbre.audio.tape import Tape, spans
from retimbre.spectrogram import BANDS, FRAMES, RATE, band_centres, band_widths

MAX_TONE_DB = 24
_TONE_SMOOTHING_BANDS = 16  # wide enough that the example's notes do not become resonances
_TONE_FLOOR = 1e-7


def tone_of(mels: Iterable[Tensor]) -> Tensor:
    """The smoothed long-term spectrum of (frames, BANDS) blocks, in dB under its own total."""
    power = sum((mel.double().square().sum(0) for mel in mels), torch.zeros(BANDS))
    smooth = torch.from_numpy(gaussian_filter1d(power.numpy(), _TONE_SMOOTHING_BANDS))
    return 10 * (smooth / smooth.sum().clamp(min=1e-300) + _TONE_FLOOR / BANDS).log10().float()


@functools.cache
def _loudness_weights() -> Tensor:
    """What turns a band's squared magnitude into its share of a frame's K-weighted power."""
    _, response = sosfreqz(k_weighting(RATE), band_centres().numpy(), fs=RATE)
    return torch.from_numpy(abs(response) ** 2) / band_widths()


def _power(mel: Tensor) -> Tensor:
    return mel.double().square() @ _loudness_weights()


def shape(styled: Tape, content: Tape, *, tone: Tensor, amount: float, follow: float, top_hz: float) -> None:
    """Change `styled` in place. One equalizer serves the whole clip, so the tone cannot jump between windows.

    Bands above `top_hz` are removed first, since the clip's sample rate could not hold their share of the level.
    """
    decibels = tone - tone_of(map(torch.from_numpy, styled.blocks(FRAMES)))
    equalizer = 10 ** (amount * decibels.clamp(-MAX_TONE_DB, MAX_TONE_DB) / 20) * (band_centres() < top_hz)

    def frames(first: int, last: int) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(styled.read(first, last)) * equalizer, torch.from_numpy(content.read(first, last))

    totals = torch.zeros(2, dtype=torch.float64)
    for span in spans(len(styled), FRAMES):
        totals += torch.stack([_power(mel).sum() for mel in frames(*span)])
    overall = (totals[1] / totals[0]).nan_to_num(0, 0)
    for first, last in spans(len(styled), FRAMES):
        mel, wanted = frames(first, last)
        # The floor keeps a frame that the model left empty from being raised into noise.
        ratio = (_power(wanted) / (overall * _power(mel) + 1e-4 * _power(wanted))).nan_to_num(0, 0)
        styled.write(first, (mel * (overall * ratio**follow).sqrt()[:, None]).numpy())
