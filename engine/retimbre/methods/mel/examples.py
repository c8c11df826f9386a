"""A style's examples as spectrogram windows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import soxr
import torch
from torch import Tensor

from retimbre.dsp.mel import FRAMES, HOP, RATE, centred_mel_of
from retimbre.styles.examples import EXAMPLE_RATE, Example

MOST_SECONDS = 240  # of a style that are analysed
_SAMPLES = FRAMES * HOP
_FADE = RATE // 200
_QUIET = 1e-3  # of the peak, which is -60 dB


def excerpted(examples: Sequence[Example]) -> Sequence[Example]:
    """A long style as pieces from all through it, so that memory and time stay flat. A shorter one stays whole."""
    if sum(example.seconds for example in examples) <= MOST_SECONDS:
        return examples
    size = _SAMPLES * EXAMPLE_RATE // RATE
    cuts = (
        replace(one, pcm=one.pcm[start : start + size]) for one in examples for start in range(0, len(one.pcm), size)
    )
    pieces = [piece for piece in cuts if piece.pcm.any()]
    return pieces[:: math.ceil(sum(piece.seconds for piece in pieces) / MOST_SECONDS)]


def example_windows(examples: Sequence[Example], change: Callable[[Tensor], Tensor] = Tensor.clone) -> Iterator[Tensor]:
    """(FRAMES, BANDS) windows that between them cover every example. `change` acts on each one's audio."""
    audio = joined(examples)
    for read_positions in window_positions(len(audio)):
        if (window := torch.from_numpy(audio[read_positions])).any():
            yield centred_mel_of(change(window[None]))[:FRAMES]


def joined(examples: Sequence[Example]) -> np.ndarray:
    """End to end at the spectrogram's rate, so that one-shots share a window."""
    return np.concatenate([_prepared(example) for example in examples])


def window_positions(length: int) -> Iterator[np.ndarray]:
    """Each window's samples, as indices into audio of this length. Too little is repeated to fill a window."""
    for start in np.linspace(0, max(length - _SAMPLES, 0), -(-length // _SAMPLES)).astype(int):
        yield (start + np.arange(_SAMPLES)) % length


def _prepared(example: Example) -> np.ndarray:
    """At the model's rate, less any silence at its ends, and faded so that the join to the next one does not click."""
    samples = example.mono
    heard = np.flatnonzero(np.abs(samples) >= _QUIET * np.abs(samples).max())
    audio = soxr.resample(np.pad(samples[heard[0] : heard[-1] + 1], 8), EXAMPLE_RATE, RATE)
    fade = min(_FADE, len(audio) // 4)
    audio[len(audio) - fade :] *= np.linspace(1, 0, fade, dtype=np.float32)
    return np.asarray(audio)
