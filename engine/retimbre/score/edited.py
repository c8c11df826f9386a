"""Between a score that was heard and its note list, which is edited and then takes the place of its notes and hits."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from retimbre.dsp.series import runs_of
from retimbre.dsp.spectrum import TINY
from retimbre.score.model import CONFIDENT, GRAIN_S, STEP_S, Hit, Note, Placement, Score, tuning_of
from retimbre.score.note_curves import BEND, LEVEL, PAN
from retimbre.score.note_list import PITCHED, ROW, SHORTEST_S, NoteList
from retimbre.score.transcribe import joined_at_seam, power_of_notes

_LEGATO_S = 0.09  # between a note's start and the end of one that can run into it
_GLIDE_S = 0.05  # on each side of a slur, over which the pitch is led to a note that has moved
_LONGEST_GLIDE = 4  # semitones. Past that, the pitch leaps.


def note_list_of(score: Score, least_confidence: float = CONFIDENT) -> NoteList:
    """The sounds that are played, in order of their start."""
    notes, channels = score.confident_notes(least_confidence), score.spread.shape[1]
    sounds: list[Note | Hit] = sorted([*notes, *score.hits], key=lambda one: one.start)
    rows, curves, first = np.zeros(len(sounds), ROW), [np.zeros((0, PAN + channels))], 0
    for index, one in enumerate(sounds):
        if isinstance(one, Note):
            slur = np.nan if one.slurred_from is None else one.key - one.slurred_from
            points, step, drum = np.c_[one.bend, one.level], one.step, PITCHED
        else:
            points, slur, step, drum = np.array([[0, one.level]]), np.nan, STEP_S, one.drum
        curves.append(np.c_[points, one.placement.pan.take(np.arange(len(points)), 0, mode="clip")])
        rows[index] = (one.start, one.length, one.key, 1, slur, one.length, step, drum, first, len(points))
        first += len(points)
    spreads = np.array([one.placement.spread for one in sounds], np.float32).reshape(-1, 2, channels)
    return NoteList(rows, np.concatenate(curves, dtype=np.float32), spreads, score.seconds, tuning_of(notes))


def sounds_in(edited: NoteList, start: float, end: float) -> tuple[list[Note], list[Hit]]:
    """Those of a region, in order and in its own time. A note that sounds at either end of it is cut there."""
    rows, notes, hits = edited.rows, list[Note](), list[Hit]()
    inside = (rows["start"] < end) & ((rows["start"] >= start) | (edited.pitched & (edited.ends > start + SHORTEST_S)))
    for index in sorted(np.flatnonzero(inside).tolist(), key=rows["start"].__getitem__):
        (began, length, key, level, slur, _, step, drum, *_), curves = rows[index].tolist(), edited.curves_of(index)
        if began < start:
            curves, length = curves[min(round((start - began) / step), len(curves) - 1) :], length - (start - began)
        time, levels = max(began - start, 0), np.maximum(curves[:, LEVEL] * np.float32(level), np.float32(TINY))
        placement = Placement(curves[:, PAN:], edited.spreads[index])
        if drum != PITCHED:
            hits.append(Hit(time, length, drum, float(levels[0]), key, placement))
            continue
        length, before = length if end >= edited.seconds else min(length, end - start - time), key - slur
        note = Note(time, length, key, curves[:, BEND].copy(), levels, placement, step=step)
        notes.append(note if np.isnan(before) else replace(note, slurred_from=before))
    return list(_slurred(notes)), hits


def _slurred(notes: Sequence[Note]) -> Iterator[Note]:
    """A slur lasts while a note still runs into it. If their interval has changed, their glide follows, in place."""
    ends = np.array([note.end for note in notes])
    order = ends.argsort()
    ends = ends[order]
    for note in notes:
        near = order[slice(*ends.searchsorted([note.start - _LEGATO_S, note.start + _LEGATO_S]))].tolist()
        if (was := note.slurred_from) is None or not (near := [at for at in near if notes[at].start < note.start]):
            yield note if was is None else replace(note, slurred_from=None)
            continue
        before = min((notes[at] for at in near), key=lambda one: abs(one.key - was) + abs(one.end - note.start))
        if (change := float(np.clip(was - before.key, -_LONGEST_GLIDE, _LONGEST_GLIDE))) and abs(change) > 1e-6:
            for one, away, side in ((before, before.length, 1), (note, 0, -1)):
                closeness = 1 - side * (away - np.arange(len(one.bend)) * one.step) / min(_GLIDE_S, one.length / 2)
                one.bend[:] += side * change / 2 * closeness.clip(0, 1)
        yield replace(note, slurred_from=before.key)


def edited_score(heard: Score, edited: NoteList, start: float, *, loop: bool) -> Score:
    """The score of a region from `start` on. What is neither a note nor a hit stays as it was `heard`."""
    notes, hits = sounds_in(edited, start, start + heard.seconds)
    if edited.spreads.shape[2] != (channels := heard.spread.shape[1]):
        middle = Placement(np.full((1, channels), channels**-0.5, np.float32), heard.spread)
        notes, hits = (
            [replace(one, placement=middle) for one in notes],
            [replace(one, placement=middle) for one in hits],
        )
    if loop:
        notes = joined_at_seam(notes, heard.seconds)
    had, has = (power_of_notes(own, len(heard.heard_power)) for own in (heard.confident_notes(), notes))
    noise = heard.unexplained * heard.heard_power
    power = np.maximum(heard.heard_power + (has - had), noise)
    unexplained = np.where(has == had, heard.unexplained, noise / (power + np.float32(TINY)))
    rest = replace(heard, heard_power=power, unexplained=unexplained, silences=_silences(heard, [*notes, *hits]))
    return replace(rest, notes=notes, hits=hits, heard_loud=heard.loud)


def _silences(heard: Score, sounds: Sequence[Note | Hit]) -> list[list[float]]:
    """The clip's, less where a sound has been put."""
    own: list[Note | Hit] = [*heard.notes, *heard.hits]
    unmoved, silent = {(one.start, one.length) for one in own}, np.zeros(len(heard.power), bool)
    for first, last in heard.silences:
        silent[round(first / GRAIN_S) : round(last / GRAIN_S)] = True
    for one in sounds:
        if (one.start, one.length) not in unmoved:
            silent[max(round((one.start - STEP_S) / GRAIN_S), 0) : round((one.start + one.length) / GRAIN_S)] = False
    return [[first * GRAIN_S, last * GRAIN_S] for first, last in runs_of(silent)]
