"""Short sounds that are laid over the output: a metronome's clicks, and a sample that is previewed."""

from typing import NamedTuple

import numpy as np

from retimbre.audio.buffer import Samples

_CLICK_S = 0.03
_CLICK_HZ = 1320
_DOWNBEAT_HZ = 1760  # a fourth higher
_CLICK_PEAK = 0.4  # -8 dBFS, which is heard over a loud style
_CLICK_DECAY = 7  # nepers in its length


class Preview(NamedTuple):
    """A sample to be heard beside the notes. (frames, 2) within full scale, to be played once."""

    samples: Samples
    rate: float


def click(rate: int, *, downbeat: bool) -> Samples:
    """(frames, 1)."""
    times = np.arange(round(_CLICK_S * rate)) / rate
    tone = np.sin(2 * np.pi * (_DOWNBEAT_HZ if downbeat else _CLICK_HZ) * times)
    return np.asarray(_CLICK_PEAK * tone * np.exp(-_CLICK_DECAY * times / _CLICK_S), np.float32)[:, None]


def lay_over(block: Samples, cue: Samples, at: int) -> None:
    """Add the part of a cue that falls in the block, from frame `at`. The block gives way, so the sum cannot clip."""
    part = cue[max(-at, 0) : max(len(block) - at, 0)]
    under = block[max(at, 0) :][: len(part)]
    under *= 1 - np.abs(part)
    under += part
