"""Seeded scores whose every note is known: a melody, and a four-part chorale."""

import itertools
from dataclasses import dataclass

import numpy as np

_MAJOR = (0, 2, 4, 5, 7, 9, 11)
_LEAD_IN_S = 0.1  # before the first note
_RING_S = 0.2  # after the last
_BEATS = (0.5, 0.5, 0.5, 1, 1, 2)  # a note's length, drawn evenly from these
_STEPS = (-2, -1, 0, 1, 1, 1, 1, 2, 2, 4)  # of the scale to the next note, likewise
_VOICE_RANGES = ((40, 57), (50, 65), (55, 72), (62, 79))


@dataclass(frozen=True)
class PlayedNote:
    """Times in seconds, a MIDI key that may be fractional, and a linear gain."""

    start: float
    length: float
    key: float
    gain: float = 1.0


def melody(low: int, high: int, seconds: float, seed: int) -> list[PlayedNote]:
    """A random walk up and down a major scale between two keys, at 90 to 140 beats a minute, with some rests."""
    random = np.random.default_rng(seed)
    tonic, beat = random.integers(12), 60 / random.uniform(90, 140)
    scale = [key for key in range(low, high + 1) if (key - tonic) % 12 in _MAJOR]
    notes: list[PlayedNote] = []
    time, top, degree = _LEAD_IN_S, len(scale) - 1, int(random.integers(2 * len(scale)))
    while time + (span := beat * float(random.choice(_BEATS))) <= seconds - _RING_S:
        if not notes or random.random() > 0.1:
            key = scale[abs(degree % max(2 * top, 1) - top)]
            notes.append(PlayedNote(time, span * float(random.choice((0.7, 0.9, 1))), key, _gain(random)))
        time, degree = time + span, degree + int(random.choice(_STEPS))
    return notes


def chorale(seconds: float, seed: int) -> list[list[PlayedNote]]:
    """Bass, tenor, alto and soprano on random diatonic triads, with the least movement and no unison."""
    random = np.random.default_rng(seed)
    tonic, beat = random.integers(12), 60 / random.uniform(60, 100)
    voices: list[list[PlayedNote]] = [[] for _ in _VOICE_RANGES]
    time, chord = _LEAD_IN_S, tuple(int(random.integers(*span)) for span in _VOICE_RANGES)
    while time + (span := beat * float(random.choice((1, 1, 1, 2)))) <= seconds - _RING_S:
        root = random.integers(6)
        triad = {(tonic + _MAJOR[(root + third) % 7]) % 12 for third in (0, 2, 4)}
        choices = ([key for key in range(low, high + 1) if key % 12 in triad] for low, high in _VOICE_RANGES)
        voicings = [
            keys
            for keys in itertools.product(*choices)
            if min(np.diff(keys)) > 0
            and {key % 12 for key in keys} == triad
            and keys[0] % 12 == (tonic + _MAJOR[root]) % 12
        ]
        chord = voicings[np.abs(np.subtract(voicings, chord)).sum(1).argmin()]
        for voice, key in zip(voices, chord, strict=True):
            voice.append(PlayedNote(time, 0.95 * span, key, _gain(random)))
        time += span
    return voices


def _gain(random: np.random.Generator) -> float:
    return float(10 ** (random.uniform(-6, 0) / 20))
