"""Short pieces of made-up music that stand in for a user's clips while a style is learned."""

import numpy as np
import soxr
from numpy.random import Generator

from retimbre import demo
from retimbre.audio.buffer import Samples
from retimbre.dsp.mel import FRAMES, HOP, RATE

STAND_INS: tuple[demo.ToneSource, ...] = (
    lambda hertz, age: demo.partials(hertz, age, range(1, 30), lambda n: n**-1.2),  # bright and held
    demo.keys,
    lambda hertz, age: demo.partials(hertz, age, range(1, 12), lambda n: n**-2.5 * -np.expm1(-age / 0.03)),  # blown
)
"""Plain instruments that stand in for whatever a user's clip is played on."""
_SECONDS = FRAMES * HOP / RATE
_MAJOR = (0, 2, 4, 5, 7, 9, 11)
_LINE_UPS = (("tune",), ("tune", "chords", "bass", "beat"), ("tune", "chords"), ("tune", "bass", "beat"))
_PARTS = {
    "tune": (range(19, 28), (0,), (0.5, 0.5, 1, 2), 1.0),
    "chords": (range(12, 18), (0, 2, 4), (1, 2), 0.7),
    "bass": (range(2, 9), (0,), (0.5, 1, 1), 0.7),
}
"""The degrees of the scale that it moves among, the voices above each, the lengths of its notes in beats, its level."""


def _slots(random: Generator, lengths: np.ndarray) -> list[tuple[float, float]]:
    """(start, length) of notes that fill a study, but for a rest now and then."""
    chosen = random.choice(lengths, int(_SECONDS / lengths.min()))
    slots = zip(np.cumsum(chosen) - chosen, chosen * random.choice((0.7, 1, 1)), strict=True)
    return [(start, length) for start, length in slots if start < _SECONDS and (not start or random.random() > 0.1)]


def _drum(hertz: float, age: demo.Wave) -> demo.Wave:
    """A kick at a low key, and more of a snare or a hat the higher it is."""
    hiss = np.diff(np.random.default_rng(0).standard_normal(len(age) + 1)) * min(hertz / 1000, 0.3)
    return np.asarray((hiss + np.sin(2 * np.pi * hertz * age) * (hertz < 300)) * np.exp(-age * (15 + hertz / 40)))


def study(number: int) -> Samples:
    """One window of mono: a tune, alone or with a band, on STAND_INS."""
    random = np.random.default_rng(number)
    beat, tonic, mix = 60 / random.uniform(70, 150), int(random.integers(29, 38)), list[Samples]()
    for place, part in enumerate(_LINE_UPS[number % len(_LINE_UPS)]):
        if part == "beat":
            notes = [(*slot, int(random.choice((31, 54, 90, 90)))) for slot in _slots(random, np.array([beat / 2]))]
            mix.append(demo.play(notes, _drum, _SECONDS).samples)
            continue
        degrees, voices, beats, level = _PARTS[part]
        notes = [
            (*slot, tonic + 12 * (degree // 7) + _MAJOR[degree % 7])
            for slot in _slots(random, beat * np.array(beats))
            for degree in random.choice(degrees) + np.array(voices)
        ]
        mix.append(level * demo.play(notes, STAND_INS[(number + place) % len(STAND_INS)], _SECONDS).samples)
    return np.asarray(soxr.resample(np.sum(mix, 0) / 4, demo.RATE, RATE)[: FRAMES * HOP], np.float32)
