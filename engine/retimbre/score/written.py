"""A score from a MIDI sequence, in stereo."""

import functools
import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from retimbre.dsp.spectrum import Floats
from retimbre.score.events import MAX_VOICES, Event, Kind
from retimbre.score.general_midi import drum_of, pan_gains
from retimbre.score.midi_reading import MidiSequence, notes_in
from retimbre.score.model import ANY_WIDTH, STEP_S, Hit, Note, Placement, Score

_SHORTEST_S = 0.005  # A note that is stolen or cut off sooner than this is left out.
_DRUM_LEVELS = (1.0, 0.9, 0.4)  # beside a note of the same velocity: kick, snare and hat


def _placed(pans: Floats) -> Placement:
    return Placement(pan_gains(pans), ANY_WIDTH)


@functools.cache
def placed_at(pan: float) -> Placement:
    """From -1 at the left to 1 at the right."""
    return _placed(np.array([pan], np.float32))


def _notes(events: list[Event], start: float, end: float) -> Iterator[Note]:
    """A note that sounds at `start` begins there."""
    rows = defaultdict[int, list[tuple[float, ...]]](list)
    for event in events:
        if event.kind in (Kind.START, Kind.MOVE):
            rows[event.part].append((event.time, event.bend, event.gain, event.pan))
    parts = {part: np.array(own).T.copy() for part, own in rows.items()}
    for note, last in notes_in(events):
        if (
            note.kind == Kind.HIT
            or note.time >= end
            or last < max(start, note.time) + _SHORTEST_S * (note.time < start)
        ):
            continue
        first = max(note.time, start)
        length = max(min(last, end) - first, STEP_S)
        times = np.minimum(first + np.arange(round(length / STEP_S) + 1) * STEP_S, max(last - 1e-6, first))
        bend, gain, pan = parts[note.part][1:, parts[note.part][0].searchsorted(times, "right") - 1].astype(np.float32)
        if gain.any():
            placement = _placed(pan) if np.ptp(pan) else placed_at(float(pan[0]))
            level = gain * np.float32(note.level)
            yield Note(first - start, length, note.key + float(bend[0]), bend - bend[0], level, placement, written=True)


def hit_of(key: int, start: float, level: float, pan: float) -> Hit:
    """For a key of the drum channel. `level` is that of a note with the same velocity."""
    drum, length = drum_of(key)
    return Hit(start, length, drum, level * _DRUM_LEVELS[drum], key, placed_at(pan))


def _within_voices(notes: list[Note]) -> tuple[list[Note], int]:
    """Past MAX_VOICES, a new note takes the voice of the one that would end first. Also how many were cut so."""
    sounding: list[tuple[float, int]] = []
    stolen = 0
    for index, note in enumerate(notes):
        if len(sounding) == MAX_VOICES and (oldest := heapq.heappop(sounding))[0] > note.start:
            notes[oldest[1]], stolen = notes[oldest[1]].ended_at(note.start), stolen + 1
        heapq.heappush(sounding, (note.end, index))
    return [note for note in notes if note.length >= _SHORTEST_S], stolen


def written_score(sequence: MidiSequence, start: float, end: float, *, drums: bool = True) -> tuple[Score, list[str]]:
    """From `start` to `end` in seconds, with notes for the user."""
    notes, stolen = _within_voices(sorted(_notes(sequence.events, start, end), key=lambda note: note.start))
    last = end if end < sequence.seconds else np.inf  # a drum on the file's last tick, with no length, still sounds
    hits = [
        hit_of(int(one.key), one.time - start, one.level * one.gain, one.pan)
        for one in sequence.events
        if drums and one.kind == Kind.HIT and start <= one.time < last and one.gain
    ]
    remarks = list(sequence.remarks)
    if stolen:
        remarks.append(f"{stolen} of the notes were cut short, to keep within {MAX_VOICES} voices.")
    loud = np.percentile([one.level * one.gain for one, _ in notes_in(sequence.events)], 80)
    return replace(score_with(notes, hits, end - start), loud=float(loud)), remarks


def score_with(notes: list[Note], hits: list[Hit], seconds: float) -> Score:
    nothing = np.zeros(0, np.float32)
    return Score(seconds, notes, hits, nothing, nothing, ANY_WIDTH, nothing, [], written=True)
