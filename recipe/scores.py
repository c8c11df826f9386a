"""Random music, one window long: tunes, chords, bass lines and beats."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from retimbre.dsp.mel import FRAMES, HOP, RATE

SAMPLES = FRAMES * HOP
SECONDS = SAMPLES / RATE
Signal = NDArray[np.float32]
_MODES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), tuple(range(12)))
_PITCH_OF_DRUM = {36: 40, 38: 57, 37: 67, 39: 62, 42: 79, 45: 48, 46: 76, 48: 53, 51: 84, 63: 60, 70: 88}


@dataclass(frozen=True)
class Note:
    start: float
    length: float
    key: int
    velocity: float


@dataclass(frozen=True)
class Part:
    notes: list[Note]
    bend: NDArray[np.float64]
    """Semitones, for each frame."""


@dataclass(frozen=True)
class Score:
    parts: list[Part]
    drums: Part | None

    def pitched(self) -> list[Part]:
        """What a pitched sound plays: the parts, or if there are none, a pitch for each drum."""
        if self.parts or not self.drums:
            return self.parts
        return [Part([replace(hit, key=_PITCH_OF_DRUM[hit.key]) for hit in self.drums.notes], self.drums.bend)]


def _slots(rng: Generator, beat: float, values: tuple[float, ...]) -> list[tuple[float, float]]:
    """(start, length) in seconds. Most begin in mid-note, as a window cut from a longer clip does."""
    lengths = beat * rng.choice(values, 80)
    starts = np.cumsum(lengths) - lengths + (rng.uniform(0, 0.6) if rng.random() < 0.4 else -rng.uniform(0, beat))
    played = (starts < SECONDS) & (starts + lengths > 0.05)
    played[played.argmax() + 1 :] &= rng.random(79 - played.argmax()) >= rng.choice([0, 0.1, 0.3])
    loose = np.maximum(starts + rng.normal(0, 0.006, 80), 0)
    return list(zip(loose[played], (lengths + np.minimum(starts, 0))[played], strict=True))


def _tune(rng: Generator, beat: float, keys: list[int], centre: float, values: tuple[float, ...], sung: bool) -> Part:
    home = place = int(np.searchsorted(keys, centre))
    gate, level = rng.choice([0.4, 0.8, 1, 1]), rng.uniform(0.55, 0.9)
    depth, speed, slide_s = rng.uniform(0, 0.6), rng.uniform(4.5, 7), rng.choice([1e-4, 0.02, 0.06, 0.1])
    notes: list[Note] = []
    bend = np.zeros(FRAMES)
    for start, length in _slots(rng, beat, values):
        place += int(rng.choice([-4, -2, -1, -1, 0, 1, 1, 2, 4])) + int((home - place) / 4)
        key = keys[place := min(max(place, 0), len(keys) - 1)]
        if sung:
            tail = bend[int(start * RATE / HOP) :]
            age = (np.arange(len(tail)) + 0.5) * HOP / RATE
            leap = np.clip(notes[-1].key - key, -4, 4) if notes else 0
            vibrato = depth * np.minimum(age / 0.3, 1) * np.sin(2 * np.pi * speed * age)
            tail[:] = vibrato + leap * np.exp(-age / slide_s) + rng.normal(0, 0.08)
        notes.append(Note(start, max(gate * length, 0.04), key, min(max(rng.normal(level, 0.1), 0.3), 1)))
    return Part(notes, bend)


def _chords(rng: Generator, beat: float, keys: list[int]) -> Part:
    home, gate = int(np.searchsorted(keys, rng.uniform(48, 66))), rng.choice([0.5, 1, 1])
    strum = rng.choice([0, 0, 0.02, beat / 4, beat / 2])
    notes = []
    for start, length in _slots(rng, beat, ((1, 2), (2, 4), (0.5, 1))[rng.integers(3)]):
        root = home + int(rng.integers(-3, 4))
        for late, degree in zip(strum * np.arange(rng.integers(2, 5)), (0, 2, 4, 7), strict=False):
            if late < gate * length:
                key = keys[min(root + degree, len(keys) - 1)]
                notes.append(Note(start + late, gate * length - late, key, rng.uniform(0.45, 0.8)))
    return Part(notes, np.zeros(FRAMES))


def _beat(rng: Generator, beat: float) -> Part:
    sixteenths = np.arange(rng.uniform(0, beat / 2), SECONDS, beat / 4)
    notes = []
    for key in (36, 38, *rng.choice(list(_PITCH_OF_DRUM)[2:], rng.integers(3), replace=False)):
        bar = rng.random(16) < rng.uniform(0.08, 0.3 if key < 42 else 0.6)
        bar[0 if key == 36 else 4] = True
        notes += [Note(at, 0.11, int(key), rng.uniform(0.55, 1)) for at in sixteenths[np.resize(bar, len(sixteenths))]]
    return Part(notes, np.zeros(FRAMES))


def separate_notes(rng: Generator, centre: float) -> Part:
    """One note or a few, each left to end, as in a folder of samples."""
    count = int(rng.choice([1, 1, 2, 3, 4]))
    slot_s, gate = SECONDS / count, rng.uniform(0.3, 0.9)
    keys = np.clip(np.sort(rng.normal(centre, 4, count)).round(), 28, 96)
    return Part([Note(n * slot_s, gate * slot_s, int(key), 0.75) for n, key in enumerate(keys)], np.zeros(FRAMES))


def random_score(rng: Generator, *, example: bool = False, centre: float | None = None) -> Score:
    """An `example` is what a user would bring to show a sound: mostly one line, and never with drums.

    `centre` is the key that the tune lies around.
    """
    beat, tonic, mode = 60 / rng.uniform(55, 170), rng.integers(12), _MODES[rng.choice(4, p=[0.4, 0.3, 0.2, 0.1])]
    keys = [key for key in range(28, 100) if (key - tonic) % 12 in mode]
    values = ((0.25, 0.5), (0.5, 0.5, 1), (0.5, 1, 2), (2, 4, 6))[rng.choice(4, p=[0.2, 0.33, 0.27, 0.2])]
    middle = rng.normal(66, 11) if centre is None else rng.normal(centre, 4)
    tune = _tune(rng, beat, keys, min(max(middle, 36), 90), values, rng.random() < 0.45)
    bass, chords = _tune(rng, beat, keys, rng.uniform(33, 46), (0.5, 1, 2), False), _chords(rng, beat, keys)
    line_ups: tuple[list[Part], ...] = ([tune], [chords], [tune, chords], [tune, chords, bass], [])
    parts = line_ups[rng.choice(5, p=[0.75, 0.1, 0.1, 0.05, 0] if example else [0.38, 0.12, 0.17, 0.27, 0.06])]
    detune = rng.uniform(-0.5, 0.5) * (rng.random() < 0.4)
    drummed = not parts or (not example and len(parts) > 1 and rng.random() < 0.45)
    return Score([Part(part.notes, part.bend + detune) for part in parts], _beat(rng, beat) if drummed else None)
