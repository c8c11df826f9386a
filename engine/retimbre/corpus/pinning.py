"""Strokes that a user has pinned to a pad, cut from the example as they were recorded."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from retimbre.corpus.excerpts import mid_and_side
from retimbre.corpus.texture import stroke_of
from retimbre.corpus.unit import HOP, RATE, Corpus, Stroke
from retimbre.dsp.spectrum import Floats
from retimbre.styles.examples import Example

_BURST_FRAMES = 10  # 29 ms: a cycle of a kick, or the gap in a clap
_NEW_STROKE = 4  # times the power to which a stroke has fallen
_FAINTEST_STROKE = 1e-3  # of its peak power
_FADE_IN = 16  # samples at a pin's start, which hide the cut and spare the attack
_FADE_OUT_S = 0.01  # at a pin's end, so that the cut does not click


def lone_length(samples: Floats) -> int:
    """The frames of (frames, channels) before a second stroke comes in, which a pin would play as it is."""
    power = np.add.reduceat(np.square(samples).sum(1), np.arange(0, len(samples), HOP))
    if len(power) <= _BURST_FRAMES:
        return len(samples)
    held = sliding_window_view(power, _BURST_FRAMES).max(1)  # it rises as soon as a stroke enters its window
    held[: 2 * _BURST_FRAMES] = held[: 2 * _BURST_FRAMES].max()  # its own attack may take that long
    is_new = (held > _NEW_STROKE * np.minimum.accumulate(held)) & (held > _FAINTEST_STROKE * power.max())
    return (int(is_new.argmax()) + _BURST_FRAMES - 2) * HOP if is_new.any() else len(samples)


def cut_stroke(example: Example, start: int, end: int) -> Stroke:
    """Those frames as they were recorded, but for a short fade at each end."""
    pcm = example.pcm.reshape(len(example.pcm), -1)[start:end]
    steps = np.arange(1, len(pcm) + 1, dtype=np.float32)
    fades = np.minimum(steps / _FADE_IN, 1) * np.minimum(steps[::-1] / min(_FADE_OUT_S * RATE, len(pcm) / 2), 1)
    cut = np.pad(pcm * (fades / np.float32(32768))[:, None], ((0, max(4 * HOP - len(pcm), 0)), (0, 0)))
    return stroke_of(mid_and_side(cut)[0], start, fades=False)


def with_pins(corpus: Corpus, examples: Sequence[Example]) -> Corpus:
    pinned = {pin.pad: cut_stroke(example, pin.start, pin.end) for example in examples for pin in example.pins}
    return replace(corpus, pinned=pinned) if pinned else corpus
