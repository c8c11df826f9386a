"""The parts of a style's examples that the sampler listens to, as mid and side signals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from retimbre.corpus.additive import quadrature
from retimbre.corpus.unit import RATE, Segment, Stroke
from retimbre.dsp.resampling import warped
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.styles.examples import Example

T = TypeVar("T")
Cut = TypeVar("Cut", Segment, Stroke)
_MOST_SECONDS = 96  # More would take longer, and add no units.
_MOST_FILES = 48  # so that each has 2 s of those
_EXCERPT_S = 8  # of each piece of a long example
_SHORTEST_S = 0.1  # to which a click is padded, so that it fills an analysis window
_HELD_S = 1  # for which a short sample goes round its loop
_GUARD = 32  # frames that interpolation may read past a loop's end
_RUMBLE_HZ = 18  # under the lowest note
_MOST_SIDE_GAIN = 4  # 12 dB. A weaker side signal is made up from the mid.
_NARROW = 1e-3  # of the power, in the side signal


@dataclass(frozen=True, eq=False)
class Excerpt:
    """From sample `start` of the example of that index. `width` is the side signal's amplitude beside the mid's."""

    audio: Floats
    width: float
    example: int
    start: int

    def located(self, cuts: Iterable[Cut]) -> list[Cut]:
        """What was cut from it, with its position in the example."""
        return [replace(cut, example=self.example, start=self.start + cut.start) for cut in cuts]


def evenly_chosen(items: Sequence[T], most: int) -> list[T]:
    return [items[round(index)] for index in np.linspace(0, len(items) - 1, min(most, len(items))).tolist()]


def mid_and_side(excerpt: Floats) -> tuple[Floats, float]:
    """Both at one power and without rumble; and its width. The side is made up where it is weak."""
    size = scipy.fft.next_fast_len(len(excerpt) + RATE // 10, True)
    hertz = scipy.fft.rfftfreq(size, 1 / RATE)
    channels = excerpt.T - (excerpt.mean(0)[:, None] if len(excerpt) > RATE // 2 else 0)
    # A minimum-phase high-pass, so that nothing rings ahead of an attack.
    spectra = scipy.fft.rfft(channels, size) * ((1j * hertz / (_RUMBLE_HZ + 1j * hertz)) ** 2).astype(np.complex64)
    left, right = spectra[0], spectra[-1] * (-1 if np.vdot(spectra[0], spectra[-1]).real < 0 else 1)
    mid, side = left + right, left - right
    power = float(np.vdot(mid, mid).real) + TINY
    side -= mid * (np.vdot(mid, side).real / power)
    width = float(np.vdot(side, side).real) / power
    gain = min((width + TINY) ** -0.5, _MOST_SIDE_GAIN)
    side = side * gain + mid * quadrature(hertz) * max(1 - width * gain**2, 0) ** 0.5
    audio = scipy.fft.irfft(np.stack([mid, side]), size)[:, : len(excerpt)]
    return audio, min(width, 1) ** 0.5 if width > _NARROW else 0.0


def _unrolled(example: Example) -> NDArray[Any]:
    """(frames, channels). A sample that is too short to be heard as a note goes round its loop, as in a sampler."""
    pcm, loop = example.pcm.reshape(len(example.pcm), -1), example.loop
    if not loop or len(pcm) >= _HELD_S * RATE:
        return pcm
    times = np.arange(_HELD_S * RATE, dtype=np.float64)
    positions = np.where(times < loop.stop, times, loop.start + (times - loop.start) % (loop.stop - loop.start))
    lap = np.concatenate([pcm[: math.ceil(loop.stop)], pcm[round(loop.start) :][:_GUARD]]).astype(np.float32)
    return np.asarray(warped(lap.T, np.r_[positions, 0], 1).T)


def excerpts_of(examples: Sequence[Example]) -> list[Excerpt]:
    """All of a short example, and loud parts from all through a long one."""
    chosen, excerpts = evenly_chosen(list(enumerate(examples)), _MOST_FILES), []
    room = _MOST_SECONDS * RATE // len(chosen)
    for index, example in chosen:
        pcm = _unrolled(example)
        size = min(room, _EXCERPT_S * RATE) if len(pcm) > min(room, 2 * _EXCERPT_S * RATE) else len(pcm)
        pieces = [pcm[start : start + size] for start in range(0, len(pcm), size)]
        peaks = np.array([piece.max() - float(piece.min()) for piece in pieces])
        for number in evenly_chosen(np.flatnonzero(peaks >= peaks.max() / 4).tolist(), room // size):
            piece = pieces[number]
            padding = (0, max(round(_SHORTEST_S * RATE) - len(piece), 0)), (0, 0)
            excerpts.append(Excerpt(*mid_and_side(np.pad(piece / np.float32(32768), padding)), index, number * size))
    return excerpts
