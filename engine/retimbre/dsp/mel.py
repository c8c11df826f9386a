"""Riffusion's spectrogram format: 512 mel bands up to 10 kHz, 100 frames a second, as a grey image.

The format is defined in seconds and hertz, so any rate that holds 10 kHz gives the same spectrogram. The engine works
at 25.6 kHz, where the hop is 256 samples and the transforms are short.
"""

import functools

import torch
from torch import Tensor

from retimbre.audio.buffer import Samples
from retimbre.dsp.banded import Banded

RATE = 25_600
HOP = 256  # samples: 10 ms
WINDOW = 2560  # samples: 100 ms
BANDS = 512
FRAMES = 512
TOP_HZ = 10_000
BIN_HZ = 2.5  # as Riffusion's zero padding gives
_BINS = round(TOP_HZ / BIN_HZ) + 1


@functools.cache
def band_edges() -> Tensor:
    """BANDS + 2 frequencies, even on the HTK mel scale. Band `b` peaks at edge `b + 1`."""
    return 700 * ((1 + TOP_HZ / 700) ** torch.linspace(0, 1, BANDS + 2, dtype=torch.float64) - 1)


def band_centres() -> Tensor:
    return band_edges()[1:-1].float()


@functools.cache
def mel_bank() -> Tensor:
    """Triangles of height 1, shaped (bins, BANDS)."""
    edges, hertz = band_edges(), torch.arange(_BINS)[:, None] * BIN_HZ
    rising, falling = (hertz - edges[:-2]) / edges.diff()[:-1], (edges[2:] - hertz) / edges.diff()[1:]
    return torch.minimum(rising, falling).clamp(min=0).float()


@functools.cache
def band_widths() -> Tensor:
    """What each band reads when every bin is 1."""
    return mel_bank().sum(0)


@functools.cache
def _banded_bank(device: torch.device) -> Banded:
    return Banded(mel_bank(), device)


def mel_of(audio: Tensor) -> Tensor:
    """(channels, samples) at RATE -> (frames, BANDS) magnitudes, one frame for each whole window.

    Channels add as power, so that opposite polarities do not cancel.
    """
    window = torch.hann_window(WINDOW, device=audio.device)
    power = torch.zeros((), device=audio.device)
    for channel in audio:
        spectrum = torch.fft.rfft(channel.unfold(0, WINDOW, HOP) * window, round(RATE / BIN_HZ))[:, :_BINS]
        power = power + spectrum.real.square() + spectrum.imag.square()
    return power.sqrt() @ _banded_bank(audio.device)


def centred_mel_of(audio: Tensor) -> Tensor:
    """As `mel_of`, with frame `n` centred on sample `n * HOP` and the ends reflected, as in Riffusion's converter."""
    return mel_of(torch.nn.functional.pad(audio, (WINDOW // 2, WINDOW // 2), mode="reflect"))


def mel_of_window(mono: Samples) -> Tensor:
    """(FRAMES, BANDS) for a window's worth of samples."""
    return centred_mel_of(torch.from_numpy(mono)[None])[:FRAMES]


def spectrogram_of(mels: Tensor) -> Tensor:
    """(batch, frames, BANDS) -> (batch, 1, BANDS, frames) in [-1, 1]. Loud is -1, and row 0 is the top band."""
    peak = mels.amax((1, 2), keepdim=True).clamp(min=torch.finfo(mels.dtype).tiny)
    return (1 - 2 * (mels / peak) ** 0.25).mT.flip(1)[:, None]


def mel_from(spectrograms: Tensor) -> Tensor:
    """The inverse of `spectrogram_of`, but for the level, which a spectrogram does not hold.

    What is darker than black is kept: guidance overshoots on the strongest partials, and a clamp would flatten them.
    """
    return ((1 - spectrograms[:, 0].flip(1).mT) / 2).clamp(min=0) ** 4
