"""Ways of playing that are hard to hear: slides, trills, strummed chords, power chords, and distortion."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, sosfilt

from recipe.instruments import log_uniform, unit
from recipe.scores import SECONDS, Note, Part, Signal
from retimbre.dsp.mel import FRAMES
from retimbre.score.features import RATE

STEP_S = SECONDS / FRAMES
_PULL_S = 0.12
_SHAPES = (
    (0, 7, 12, 16, 19, 24),
    (0, 7, 12, 15, 19, 24),
    (0, 7, 12, 16, 19),
    (0, 7, 12, 15, 19),
    (0, 4, 7, 12, 16),
    (0, 7, 10, 16, 19),
    (0, 10, 15, 19),
    (0, 11, 16, 19),
    (0, 4, 7),
    (0, 3, 7),
    (0, 3, 8),
    (0, 5, 9),
    (0, 4, 7, 11, 14),
)
_POWER_SHAPES = ((0, 7), (0, 7), (0, 7), (0, 7, 12), (0, 7, 12), (0, 5), (0,))


@dataclass(frozen=True)
class Slurred(Part):
    """`melody` is the part of the bend that goes to other keys, with no new attack."""

    melody: NDArray[np.float64]


@dataclass(frozen=True)
class Riff(Part):
    """Power chords, for a distorted guitar."""


def ornamented(rng: Generator, part: Part) -> Slurred:
    """A single line whose longer notes slide to another key, or trill."""
    melody = np.zeros(FRAMES)
    for note in part.notes:
        own = melody[int(note.start / STEP_S) :]
        age, own[:] = np.arange(len(own)) * STEP_S, 0
        if note.length > 0.3 and rng.random() < 0.4:
            trill = rng.choice([1, 2]) * (np.minimum(age, note.length - 0.05) * rng.uniform(4, 8) % 1 > 0.5)
            own[:] = uniform_filter1d(trill.astype(float), 2)
        elif note.length > 0.2 and rng.random() < 0.7:
            way = (age - rng.uniform(0.2, 0.6) * note.length) / rng.uniform(0.06, 0.4 * note.length)
            own[:] = rng.choice([-7, -5, -3, -2, -1, 1, 2, 2, 3, 5, 7]) * np.clip(way, 0, 1)
    return Slurred(part.notes, part.bend + melody, melody)


def strummed(rng: Generator, *, power: bool) -> Part:
    """Chords as a guitarist's or a pianist's hands take them, held or chopped short."""
    shapes, home = _POWER_SHAPES if power else _SHAPES, int(rng.integers(38, 52 if power else 62))
    beat, gate = log_uniform(rng, 0.15, 1.5), rng.choice([0.3, 0.6, 0.9, 1, 1])
    notes, at, keys, spread_s = list[Note](), rng.uniform(0, 0.3), list[int](), rng.choice([0, 0.004, 0.012])
    while at < SECONDS - 0.1:
        if not keys or rng.random() < 0.6:
            keys = (home + rng.integers(8) + np.array(shapes[rng.integers(len(shapes))])).tolist()
        span, velocity = beat * rng.choice([1, 1, 2]), rng.uniform(0.55, 0.9)
        for string, key in enumerate(keys[:: rng.choice([1, 1, -1])]):
            late = string * spread_s
            notes.append(Note(at + late, max(gate * span - late, 0.05), key, velocity * rng.uniform(0.85, 1.1)))
        at += span
    return (Riff if power else Part)([note for note in notes if note.start < SECONDS], np.zeros(FRAMES))


def amplified(rng: Generator, audio: Signal) -> Signal:
    """Through an overdriven amplifier, whose clipping adds the difference tones of a chord, and mostly a cabinet."""
    tight = sosfilt(butter(1, log_uniform(rng, 20, 600), "highpass", fs=RATE, output="sos"), audio)
    driven = soxr.resample(unit(tight), 1, 2, "LQ") * log_uniform(rng, 1.5, 30) + rng.choice([0, rng.uniform(0, 0.7)])
    corners_hz = log_uniform(rng, 15, 110), rng.choice([rng.uniform(2500, 6000), 12_000], p=[0.75, 0.25])
    cabinet = butter(2, corners_hz, "bandpass", fs=RATE, output="sos")
    clipped = soxr.resample(np.tanh(driven) - np.tanh(driven.mean()), 2, 1, "LQ")
    return unit(sosfilt(cabinet, clipped))


def on_the_beat(part: Part, hits: NDArray[Any]) -> Part:
    """A note that is near a hit starts with it, as players do."""
    starts = [hits[np.abs(hits - note.start).argmin()] for note in part.notes]
    moves = [start - note.start for start, note in zip(starts, part.notes, strict=True)]
    notes = [
        replace(note, start=note.start + move, length=note.length - move)
        if -_PULL_S < move < min(_PULL_S, note.length / 2)
        else note
        for note, move in zip(part.notes, moves, strict=True)
    ]
    return replace(part, notes=sorted(notes, key=lambda note: note.start))
