"""A clip's spectrogram through a method, in overlapping windows."""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.framing import LEAD, fade_in, samples_for_frames
from retimbre.dsp.mel import FRAMES, HOP, RATE, mel_of
from retimbre.errors import not_finite
from retimbre.system.progress import Tick, part

OVERLAP = 64  # frames, over which two windows are crossfaded
STRIDE = FRAMES - OVERLAP


class WindowTransform(Protocol):
    @property
    def batch_size(self) -> int: ...

    def __call__(self, mels: Tensor, indices: Sequence[int], tick: Tick) -> Tensor:
        """Stylize (batch, FRAMES, BANDS) magnitudes, to any level. `indices` are the windows' numbers in the clip."""
        ...


def in_whole_hops(audio: DiskBuffer, rate: int) -> tuple[float, int]:
    """The ratio by which to resample it for a spectrogram, and the length that it then has.

    A loop has to be a whole number of hops. The slight change of speed that takes is undone on the way back.
    """
    hops = len(audio) * RATE / rate / HOP
    length = HOP * (round(hops) if audio.loop else math.ceil(hops))
    return length / len(audio) if audio.loop else RATE / rate, length


def analyse(audio: DiskBuffer, mel: DiskBuffer, device: torch.device, tick: Tick) -> None:
    at_once = FRAMES // (8 if device.type == "cpu" else 2)  # so that a CPU's cache holds their spectra
    for first, last in spans(len(audio) // HOP + (0 if audio.loop else LEAD), at_once, tick):
        mel.append(mel_of(samples_for_frames(audio, first, last, device)).cpu().numpy())


def stylize_windows(content: DiskBuffer, styled: DiskBuffer, method: WindowTransform, tick: Tick) -> None:
    """Fill `styled` with the method's windows, each at its content's level, crossfaded as magnitudes.

    A loop is rendered on past its end, and that overhang is crossfaded into its start.
    """
    overhang = min(OVERLAP, len(content)) if content.loop else 0
    length = len(content) + overhang
    count = max(1, -(-(length - OVERLAP) // STRIDE))
    with styled.blank(styled.width) as line:
        done = 0
        while done < count:
            indices = range(done, min(done + method.batch_size, count))
            mels = torch.stack([torch.from_numpy(content.read(i * STRIDE, i * STRIDE + FRAMES)) for i in indices])
            windows = _run(method, mels, indices, part(tick, done / len(indices), count / len(indices)))
            for index, window in zip(indices, windows, strict=True):
                _join(line, index * STRIDE, window, OVERLAP if index else 0)
            done = indices.stop
        if overhang:
            head = torch.from_numpy(line.read(0, overhang))
            line.write(0, line.read(len(content), length))
            _join(line, 0, head, overhang)
        for first, last in spans(len(content), FRAMES):
            styled.append(line.read(first, last))


def _run(method: WindowTransform, mels: Tensor, indices: range, tick: Tick) -> Tensor:
    """Silent windows skip the method."""
    heard = mels.amax((1, 2)) > 0
    windows = torch.zeros_like(mels)
    if heard.any():
        styled = method(mels[heard], [i for i, sounds in zip(indices, heard, strict=True) if sounds], tick).cpu()
        if not styled.isfinite().all():
            raise not_finite()
        # Frames that are silent in the clip, as its padding is, do not count in the level.
        sounding = mels[heard].amax(2, keepdim=True) > 0
        wanted, got = (x.double().square().sum((1, 2), keepdim=True) for x in (mels[heard], styled * sounding))
        windows[heard] = (styled * torch.where(got > 0, wanted / got, 0).sqrt()).float()
    tick(1)
    return windows


def _join(line: DiskBuffer, start: int, window: Tensor, overlap: int) -> None:
    earlier = torch.from_numpy(line.read(start, start + overlap))
    window[:overlap] = earlier.lerp(window[:overlap], fade_in(overlap)[:, None])
    line.write(start, window.numpy())
