"""A score from a MIDI sequence, in stereo."""

import functools
import heapq
from collections.abc import Iterator

import numpy as np

from retimbre.dsp.spectrum import Floats
from retimbre.score.controllers import DRUM_CHANNEL, MAX_VOICES, amplitude_of, drum_of, pan_gains
from retimbre.score.midi_reading import STUCK_S, Channel, MidiSequence
from retimbre.score.model import ANY_WIDTH, STEP_S, Hit, Note, Placement, Score

_SHORTEST_S = 0.005  # A note that is stolen or cut off sooner than this is left out.
_DRUM_LEVELS = (1.0, 0.9, 0.4)  # beside a note of the same velocity: kick, snare and hat


def _placed(pans: Floats) -> Placement:
    return Placement(pan_gains(pans), ANY_WIDTH)


@functools.cache
def placed_at(pan: float) -> Placement:
    """From -1 at the left to 1 at the right."""
    return _placed(np.array([pan], np.float32))


def _notes(channel: Channel, start: float, end: float) -> Iterator[Note]:
    """A note that sounds at `start` begins there."""
    for first, last, key, velocity in channel.notes.tolist():
        if first >= end or (first < start and last < start + _SHORTEST_S):
            continue
        first = max(first, start)
        length = max(min(last, end) - first, STEP_S)
        points = round(length / STEP_S) + 1
        bend, gain, pan = (one.along(first, points, STEP_S) for one in (channel.bend, channel.gain, channel.pan))
        if gain.any():
            placement = _placed(pan) if pan.strides[0] else placed_at(float(pan[0]))
            level = gain * np.float32(amplitude_of(velocity))
            yield Note(first - start, length, key + float(bend[0]), bend - bend[0], level, placement, written=True)


def hit_of(key: int, start: float, level: float, pan: float) -> Hit:
    """For a key of the drum channel. `level` is that of a note with the same velocity."""
    drum, length = drum_of(key)
    return Hit(start, length, drum, level * _DRUM_LEVELS[drum], key, placed_at(pan))


def _hits(channel: Channel, start: float, end: float) -> Iterator[Hit]:
    for time, _, key, velocity in channel.notes.tolist():
        if start <= time < end and (level := amplitude_of(velocity) * float(channel.gain.at(time))):
            yield hit_of(int(key), time - start, level, float(channel.pan.at(time)))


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
    pitched = [channel for number, channel in sequence.channels.items() if number != DRUM_CHANNEL]
    notes = sorted((note for channel in pitched for note in _notes(channel, start, end)), key=lambda note: note.start)
    notes, stolen = _within_voices(notes)
    kit = sequence.channels.get(DRUM_CHANNEL) if drums else None
    # A drum on the file's last tick, with no length, still sounds.
    hits = (
        sorted(_hits(kit, start, end if end < sequence.seconds else np.inf), key=lambda hit: hit.start) if kit else []
    )
    remarks = []
    if stuck := sum(channel.stuck for channel in pitched):
        remarks.append(f"{stuck} of the notes had no end, and sound for {STUCK_S:g} s at the most.")
    if stolen:
        remarks.append(f"{stolen} of the notes were cut short, to keep within {MAX_VOICES} voices.")
    return score_with(notes, hits, end - start), remarks


def score_with(notes: list[Note], hits: list[Hit], seconds: float) -> Score:
    nothing = np.zeros(0, np.float32)
    return Score(seconds, notes, hits, nothing, nothing, ANY_WIDTH, nothing, [], written=True)
