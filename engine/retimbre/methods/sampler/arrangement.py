"""Choosing which notes to play, and in what octave."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retimbre.dsp.spectrum import TINY
from retimbre.score.model import STEP_S, Note

BASS_KEY = 47.5  # Notes under it are a bass line, where they play alone or beneath the others.
_REACH = 6  # semitones that a melody may lie outside the example's range before it moves
_LOWEST_KEY, _HIGHEST_KEY = 42, 108  # that a move may reach: lower, chords turn to mud
_HEIGHT_DB = 0.5  # for each semitone: of two notes, the higher is taken for the lead unless it is this much softer


def _frames(note: Note) -> slice:
    return slice(round(note.start / STEP_S), round(note.start / STEP_S) + max(round(note.length / STEP_S), 1))


def thinned(notes: Sequence[Note], voices: int) -> list[Note]:
    """At most `voices` notes at a time. A new note takes the place of the least prominent, if it stands out more."""
    kept: list[Note] = []
    sounding: list[int] = []

    def prominence(note: Note, time: float) -> float:
        level = note.level[min(round((time - note.start) / STEP_S), len(note.level) - 1) :][:8].max()
        return float(20 * np.log10(level * note.confidence + TINY) + _HEIGHT_DB * min(note.key, 84))

    for note in notes:
        sounding = [index for index in sounding if kept[index].end > note.start]
        if len(sounding) >= voices:
            ending = [index for index in sounding if kept[index].end < note.start + min(0.08, note.length / 2)]
            weakest = min(ending or sounding, key=lambda index: prominence(kept[index], note.start))
            if not ending and prominence(kept[weakest], note.start) > prominence(note, note.start):
                continue
            sounding.remove(weakest)
            kept[weakest] = kept[weakest].ended_at(note.start)
        sounding.append(len(kept))
        kept.append(note)
    return [note for note in kept if note.length > 2 * STEP_S * (not note.written)]


def _centre(notes: Sequence[Note]) -> float:
    return float(np.average([note.key for note in notes], weights=[np.sqrt(n.energy * n.length) for n in notes]))


def bass_line(notes: Sequence[Note]) -> set[Note]:
    """The low notes, unless they are only the bottom of a melody that reaches higher."""
    low, high = [n for n in notes if n.key < BASS_KEY], [n for n in notes if n.key >= BASS_KEY]
    if not low or not high:
        return set(low)
    above = np.zeros(_frames(max(notes, key=lambda note: note.end)).stop + 2, bool)
    for note in high:
        above[_frames(note)] = True
    if np.average([above[_frames(note)].mean() for note in low], weights=[note.length for note in low]) > 0.5:
        return set(low)
    return set(notes) if _centre(notes) < BASS_KEY - 2 else set()


def octaves_toward(melody: Sequence[Note], keys: Sequence[float]) -> int:
    """The fewest octaves that bring a melody within reach of the recorded `keys`. It never becomes a bass line."""
    if not melody:
        return 0
    centre = _centre(melody)
    away = np.clip(centre, max(min(keys), BASS_KEY + 1), max(*keys, BASS_KEY + 1)) - centre
    octaves = int(np.sign(away) * max(np.ceil((abs(away) - _REACH) / 12), 0))
    low, high = np.percentile([note.key for note in melody], [10, 95])
    return int(np.clip(octaves, min(-((low - _LOWEST_KEY) // 12), 0), max((_HIGHEST_KEY - high) // 12, 0)))


def moved(note: Note, semitones: float) -> Note:
    slurred_from = None if note.slurred_from is None else note.slurred_from + semitones
    return replace(note, key=note.key + semitones, slurred_from=slurred_from) if semitones else note
