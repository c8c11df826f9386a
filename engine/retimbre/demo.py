"""Small additive synthesizers, for the demo's clip and the factory's synthetic styles."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.decode import Clip

RATE = 44_100
Wave = NDArray[np.float64]
ToneSource = Callable[[float, Wave], Wave]
"""Takes a pitch in hertz and the note's age in seconds, sample by sample."""
Note = tuple[float, float, int]
"""Start and length in seconds, and MIDI key."""


def partials(hertz: float, age: Wave, ratios: Sequence[float], level: Callable[[float], float | Wave]) -> Wave:
    audible = [ratio for ratio in ratios if ratio * hertz < 16_000]
    return sum((level(ratio) * np.sin(2 * np.pi * ratio * hertz * age + ratio**2) for ratio in audible), 0 * age)


def keys(hertz: float, age: Wave) -> Wave:
    """A struck string, whose upper partials die first."""
    return partials(hertz, age, range(1, 25), lambda n: n**-1.6 * np.exp(-age * (1.2 + 0.9 * n)))


def play(
    notes: Sequence[Note], source: ToneSource, seconds: float, *, release_s: float = 0.03, name: str = "clip"
) -> Clip:
    """A mono clip that peaks at half of full scale."""
    audio = np.zeros(round(seconds * RATE))
    for start, length, key in notes:
        span = audio[round(start * RATE) : round((start + length + 8 * release_s) * RATE)]
        age = np.arange(len(span)) / RATE
        envelope = np.minimum(age / 0.004, 1) * np.exp(-np.maximum(age - length, 0) / release_s)
        span += envelope * source(440 * 2 ** ((key - 69) / 12), age)
    return Clip((audio * 0.5 / np.abs(audio).max()).astype(np.float32), RATE, name)


def demo_melody() -> Clip:
    """Two bars and a held note of a pentatonic tune, at 120 beats a minute."""
    tune = [(69, 2), (72, 1), (74, 1), (76, 3), (79, 1), (76, 1), (74, 1), (72, 2), (74, 1), (67, 1), (69, 5)]
    starts = np.cumsum([0] + [eighths for _, eighths in tune]) / 4
    notes = [(float(start), eighths / 4 - 0.04, key) for start, (key, eighths) in zip(starts, tune, strict=False)]
    return play(notes, keys, 5, name="melody")
