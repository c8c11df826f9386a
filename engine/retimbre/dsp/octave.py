"""A solo voice an octave away, with its formants and its timing as they were.

An octave up is the same voice without its odd harmonics. An octave down has a new harmonic under each old one, which
a copy shifted down by half the pitch supplies. Consonants and breaths have no pitch, and pass unchanged.
"""

import math

import torch
from scipy.signal import hilbert
from torch import Tensor
from torch.nn import functional

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.mel import FRAMES, HOP, RATE, centred_mel_of
from retimbre.dsp.pitch import pitch_of
from retimbre.system.progress import Tick, no_progress

_SIZE = 1280  # samples: 50 ms, which resolves the harmonics of a low voice
_MARGIN = 16 * HOP


def octave_up(audio: Tensor) -> Tensor:
    """(channels, samples) at RATE."""
    hertz, sure = pitch_of(centred_mel_of(audio))
    window = torch.hann_window(_SIZE)
    waves = torch.cos(torch.pi * torch.fft.rfftfreq(_SIZE, 1 / RATE)[:, None] / hertz)
    even = (0.5 + 1.5 * waves).clamp(0, 1) * (torch.fft.rfftfreq(_SIZE, 1 / RATE)[:, None] > hertz)
    spectra = torch.stft(audio, _SIZE, HOP, window=window, return_complex=True) * (1 + sure * (2**0.5 * even - 1))
    return torch.istft(spectra, _SIZE, HOP, window=window, length=audio.shape[1])


def octave_down(audio: Tensor, at: int = 0, angle: float = 0, drift: float = 0) -> tuple[Tensor, Tensor]:
    """Also returns the shift's angle at each sample, which is `angle` at sample `at` and gains `drift` a sample."""
    track = torch.stack(pitch_of(centred_mel_of(audio)))[None]
    samples = (track.shape[2] - 1) * HOP + 1
    hertz, sure = functional.interpolate(track, samples, mode="linear", align_corners=True)[0, :, : audio.shape[1]]
    angles = (torch.pi * hertz.double() / RATE + drift).cumsum(0)
    angles += angle - angles[at]
    lower = (torch.from_numpy(hilbert(audio.numpy())) * torch.exp(-1j * angles)).real.float()
    return (audio + sure * lower) * (1 + sure.square()).rsqrt(), angles


def move_octave(clip: DiskBuffer, moved: DiskBuffer, octave: int, tick: Tick = no_progress) -> None:
    """Fill `moved`. `clip` is at RATE, and a whole number of hops long."""

    def fill(drift: float) -> float:
        angle = 0.0
        for start, stop in spans(len(clip), FRAMES * HOP, tick):
            block = torch.from_numpy(clip.read(start - _MARGIN, stop + _MARGIN)).T
            if octave > 0:
                block = octave_up(block)
            else:
                block, angles = octave_down(block, _MARGIN, angle, drift)
                angle = float(angles[-_MARGIN])
            moved.write(start, block[:, _MARGIN:-_MARGIN].T.numpy())
        return angle

    if (left_over := math.remainder(fill(0), math.tau)) and clip.loop:  # the new harmonics have to meet at the join
        fill(-left_over / len(clip))
