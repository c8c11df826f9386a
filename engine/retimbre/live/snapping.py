"""`scale` live: each note starts on a degree, and a heard one is drawn to its degree as its pitch becomes known."""

import math
from dataclasses import dataclass

from retimbre.live.plan import Row
from retimbre.score.events import BEND, KEY, KIND, MAX_VOICES, NO_ATTACK, PART, SLIDE, SLUR, TIME, TRANSPOSE, Kind
from retimbre.score.scales import Scale

_RETUNE_S = 0.06  # in which a pitch is drawn to its degree. Vibrato is faster, and passes.
_CENTRE_S = 0.12  # over which the pitch that chooses the degree is averaged: most of a cycle of vibrato
_HOLD = 0.22  # of a step, of hysteresis
_SETTLED_S = 0.25  # over which those three grow from nothing, so that a first guess gives way easily
_SLIDING = 0.5  # semitones from that average, past which the pitch is in a slide, and is left as it is


@dataclass
class _Note:
    """Pitches are keys, with the note's transposition. `correction` is what is added to the one that is heard."""

    scale: Scale
    key: float
    first_degree: float
    degree: float
    centre: float
    correction: float
    start_s: float
    moved_s: float
    is_slurred: bool
    bend: float = 0
    """The listener's last."""


class Snapper:
    """It takes events as a `RunningPlan` gives them. A note keeps the scale that it started in."""

    def __init__(self, *, heard: bool) -> None:
        self._heard = heard
        self._notes: dict[float, _Note] = {}
        """By part, the newest last."""

    def take(self, rows: list[Row], scale: Scale | None) -> list[Row]:
        if not scale and not self._notes:
            return rows
        rows = [row.copy() for row in rows]
        for row in rows:
            if row[KIND] == Kind.MOVE and (note := self._notes.get(row[PART])):
                _move(note, row)
            elif scale and row[KIND] == Kind.START and self._heard:
                self._start(row, scale)
            elif scale and row[KIND] in (Kind.START, Kind.HIT):
                key = row[KEY] + row[TRANSPOSE]
                row[TRANSPOSE if row[KIND] == Kind.START else KEY] += scale.snapped(key) - key
        return rows

    def _start(self, row: Row, scale: Scale) -> None:
        last, key = next(reversed(self._notes.values()), None), row[KEY] + row[TRANSPOSE]
        pitch = key + row[BEND] + row[SLIDE]
        degree = scale.snapped(pitch, last.degree if last else None)
        correction, time = degree - pitch, row[TIME]
        if last and row[SLUR]:  # The synth finds the note that it comes from by that note's bend as it was played.
            correction = last.correction
            row[SLUR] = row[SLUR] + last.bend - (last.degree - last.first_degree) or NO_ATTACK
        note = self._notes[row[PART]] = _Note(
            scale, key, degree, degree, pitch, correction, time, time, bool(row[SLUR])
        )
        row[TRANSPOSE] += degree - key
        _move(note, row)
        if len(self._notes) > 2 * MAX_VOICES:
            del self._notes[next(iter(self._notes))]


def _move(note: _Note, row: Row) -> None:
    """Make the row's bend that to the note's degree, and its slide the rest of the corrected pitch."""
    pitch, step_s = note.key + row[BEND] + row[SLIDE], row[TIME] - note.moved_s
    if step_s > 0:
        settled = min((row[TIME] - note.start_s) / _SETTLED_S, 1)
        note.centre += (pitch - note.centre) * -math.expm1(-step_s / (_CENTRE_S * settled))
        note.degree = note.scale.snapped(note.centre, note.degree, _HOLD * settled)
        if abs(pitch - note.centre) < _SLIDING:
            retune_s = _RETUNE_S * (1 if note.is_slurred else settled)
            note.correction += (note.degree - pitch - note.correction) * -math.expm1(-step_s / retune_s)
    note.moved_s, note.bend = row[TIME], row[BEND]
    row[BEND], row[SLIDE] = note.degree - note.first_degree, pitch + note.correction - note.degree
