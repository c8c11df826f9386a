"""A style's examples as spectrogram windows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import soxr
import torch
from torch import Tensor

from retimbre.dsp.mel import FRAMES, HOP, RATE, centred_mel_of
from retimbre.styles.examples import EXAMPLE_RATE, Example

_SAMPLES = FRAMES * HOP
_FADE = RATE // 200
_QUIET = 1e-3  # of the peak, which is -60 dB


def example_windows(examples: Sequence[Example], change: Callable[[Tensor], Tensor] = Tensor.clone) -> Iterator[Tensor]:
    """(FRAMES, BANDS) windows that between them cover every example. `change` acts on each one's audio.

    The examples are laid end to end, so one-shots share a window, and too little is repeated to fill one.
    """
    audio = np.concatenate([_prepared(example) for example in examples])
    audio = np.resize(audio, max(len(audio), _SAMPLES))
    for start in np.linspace(0, len(audio) - _SAMPLES, -(-len(audio) // _SAMPLES)).astype(int):
        window = torch.from_numpy(audio[start : start + _SAMPLES])
        if window.any():
            yield centred_mel_of(change(window[None]))[:FRAMES]


def _prepared(example: Example) -> np.ndarray:
    """At the model's rate, less any silence at its ends, and faded so that the join to the next one does not click."""
    samples = example.mono
    heard = np.flatnonzero(np.abs(samples) >= _QUIET * np.abs(samples).max())
    audio = soxr.resample(np.pad(samples[heard[0] : heard[-1] + 1], 8), EXAMPLE_RATE, RATE)
    fade = min(_FADE, len(audio) // 4)
    audio[len(audio) - fade :] *= np.linspace(1, 0, fade, dtype=np.float32)
    return np.asarray(audio)
