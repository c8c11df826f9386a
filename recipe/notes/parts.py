"""Random line-ups for the note network: solos, chorales, bass lines and bands."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from recipe.notes.playing import STEP_S, strummed
from recipe.scores import SECONDS, Note, Part, random_score

FRAMES = 512
_MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])


def _moved(part: Part, semitones: int) -> Part:
    return Part([replace(note, key=note.key + semitones) for note in part.notes], part.bend)


def _around(part: Part, centre: float) -> Part:
    keys = [note.key for note in part.notes] or [60]
    return _moved(part, int(np.clip(round(centre - np.median(keys)), 21 - min(keys), 108 - max(keys))))


def pedalled(part: Part) -> Part:
    """Each note rings for three times its length, or until its key is struck again."""

    def length(note: Note) -> float:
        again = [other.start - note.start for other in part.notes if other.key == note.key and other.start > note.start]
        return min([3 * note.length, *again])

    return Part([replace(note, length=length(note)) for note in part.notes], np.full(FRAMES, part.bend.mean()))


def expressive(rng: Generator, part: Part) -> Part:
    """A singer's or a fretless player's pitch: scoops, falls, a wandering centre, and an uneven vibrato."""
    bend = gaussian_filter1d(rng.normal(0, rng.uniform(0.1, 0.8), FRAMES), 7)
    depth, previous = rng.uniform(0, 0.95), None
    phase = np.cumsum(rng.uniform(4.5, 7) + gaussian_filter1d(rng.normal(0, 3, FRAMES), 12)) * 2 * np.pi * STEP_S
    for note in part.notes:
        span = slice(int(note.start / STEP_S), int((note.start + note.length) / STEP_S))
        age = np.arange(len(bend[span])) * STEP_S
        joined = previous is not None and note.start - previous.start - previous.length < 0.05
        scoop = np.clip(previous.key - note.key, -5, 5) * 0.6 if previous and joined else rng.normal(-0.6, 0.8)
        bend[span] += scoop * np.exp(-age / rng.uniform(0.01, 0.06)) + rng.normal(0, 0.1)
        bend[span] += rng.normal(-0.2, 0.5) * np.exp((age - note.length) / 0.03)
        bend[span] += depth * np.minimum(age / rng.uniform(0.05, 0.5), 1) * np.sin(phase[span])
        previous = note
    return Part(part.notes, bend)


def _chorale(rng: Generator) -> list[Part]:
    """Four voices on the notes of triads, with passing notes, doublings and ties."""
    tonic, beat = rng.integers(12), rng.uniform(0.3, 1.2)
    starts = np.arange(-rng.uniform(0, beat), SECONDS, beat)
    roots, parts = rng.integers(7, size=len(starts)), []
    for centre in np.array([45, 56, 63, 70]) + rng.integers(-8, 9):
        notes, key, gate = list[Note](), centre, rng.choice([0.85, 0.95, 1])
        for start, root in zip(starts, roots, strict=True):
            tones = (tonic + _MAJOR[(root + np.array([0, 2, 4])) % 7] + 12 * np.arange(2, 8)[:, None]).ravel()
            key = int(tones[np.abs(tones - (key + centre) / 2 + rng.normal(0, 1.5, len(tones))).argmin()])
            played = [key, key + int(rng.choice([-2, -1, 1, 2]))][: 1 + (rng.random() < 0.2)]
            for index, each in enumerate(played):
                at, length = start + index * beat / 2 + rng.normal(0, 0.012), gate * beat / len(played)
                if at + length > 0.06 and at < SECONDS:
                    notes.append(Note(max(at, 0), length + min(at, 0), each, rng.uniform(0.55, 0.9)))
        parts.append(Part(notes, np.full(FRAMES, rng.normal(0, 0.06))))
    return parts


def _line(rng: Generator) -> Part:
    while len(parts := random_score(rng).parts) < 3:
        pass
    return parts[0]


def melody(rng: Generator, centre: float) -> Part:
    return _around(_line(rng), centre)


def bass_line(rng: Generator, lowest: int = 23) -> Part:
    return _around(_line(rng), rng.uniform(lowest, 44))


def random_parts(rng: Generator) -> list[Part]:
    """What the pitched instruments of one clip play. It may be nothing."""
    kind = rng.choice(8, p=[0.13, 0.05, 0.23, 0.2, 0.13, 0.06, 0.12, 0.08])
    if kind == 0:
        parts = [_around(_line(rng), np.clip(rng.normal(65, 14), 36, 100))]
    elif kind == 1:
        parts = [bass_line(rng)]
    elif kind == 2:
        parts = _chorale(rng)
    elif kind == 3:
        parts = [*random_score(rng).parts[:2], _around(_line(rng), rng.uniform(28, 46))]
        parts += [_moved(parts[0], int(rng.choice([-12, 12, -5, 7, -3])))] * (rng.random() < 0.3)
    elif kind > 5:
        parts = [strummed(rng, power=kind == 7)]
        parts += [bass_line(rng), _line(rng)][: rng.choice(3, p=[0.55, 0.25, 0.2])]
    else:
        parts = random_score(rng).parts if kind == 4 else []
    # A recording a quarter tone off has no right key, so the parts stay a little nearer than that.
    tuning = rng.uniform(-0.4, 0.4) * (rng.random() < 0.4)
    return [replace(part, bend=part.bend - np.median(part.bend) + tuning + rng.normal(0, 0.04)) for part in parts]
