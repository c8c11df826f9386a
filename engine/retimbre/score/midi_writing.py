"""A score as a Standard MIDI File.

A long clip has a million bends. As objects they would take seconds, and each pass of the garbage collector over them
would stall the window. So messages are the rows of an array.
"""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.metadata import Tempo
from retimbre.dsp.spectrum import Floats
from retimbre.score.general_midi import DRUM_CHANNEL, DRUM_KEYS, is_key_of
from retimbre.score.interpreter import CHANNELS, CONTROL, NOTE_OFF, NOTE_ON, PITCH_BEND, WIDEST_BEND_RANGE
from retimbre.score.midi_file import END_OF_TRACK, META, METER, TEMPO
from retimbre.score.midi_reading import USUAL_BPM
from retimbre.score.model import STEP_S, Hit, Note, Score, tuning_of

_TICKS_PER_BEAT = 960  # as most DAWs count
_TRACK_NAME = 0x03  # a kind of meta event
_DRUM_S = 0.05  # for which a drum's key is held
_RELEASE_VELOCITY = 64  # MIDI's value for none in particular
_USUAL_BEND_RANGE = 2  # semitones: General MIDI's, which the file therefore need not set
_NOTE_CHANNELS = [channel for channel in range(CHANNELS) if channel != DRUM_CHANNEL]
_LEGATO_S = 0.1  # A note that overlaps the next by less ends where that starts, so that a line stays on one channel.
_SAME_BEND = 0.05  # semitones to each side, which is hardly heard
_Messages = NDArray[np.float64]
"""A row for each: its time in seconds, its status, and its two data bytes."""


@dataclass(frozen=True, eq=False)
class _Written:
    start: float
    end: float
    key: int
    bends: Floats
    level: float
    step: float

    def fits_beside(self, other: "_Written") -> bool:
        """Whether one pitch wheel serves both."""
        return bool(np.ptp(np.r_[self.bends, other.bends]) < 2 * _SAME_BEND)


def _written(notes: list[Note]) -> Iterator[_Written]:
    """Keys are rounded in the clip's own tuning, so that a melody between two keys is not split across them."""
    starts, tuning = np.array([note.start for note in notes]), tuning_of(notes)
    keys = np.array([min(max(round(note.key - tuning), 0), 127) for note in notes])
    for index, note in enumerate(notes):
        later = slice(index + 1, int(starts.searchsorted(note.end)))
        takes_over = (starts[later] > max(note.end - _LEGATO_S, note.start + STEP_S)) | (keys[later] == keys[index])
        end = float(starts[later][takes_over].min(initial=note.end))
        bends = note.key - keys[index] + note.bend[: max(int((end - note.start) / note.step), 1)]
        yield _Written(note.start, end, int(keys[index]), bends, note.peak, note.step)


def _by_channel(notes: list[Note]) -> dict[int, list[_Written]]:
    """A pitch bend moves a whole channel. So each note takes the first whose other notes, if any, bend as it does."""
    channels: dict[int, list[_Written]] = {channel: [] for channel in _NOTE_CHANNELS}
    sounding = {channel: list[_Written]() for channel in _NOTE_CHANNELS}
    for note in _written(notes):
        sounding = {channel: [one for one in own if one.end > note.start] for channel, own in sounding.items()}
        free = (channel for channel, own in sounding.items() if all(map(note.fits_beside, own)))
        channel = next(free, _NOTE_CHANNELS[-1])
        channels[channel].append(note)
        sounding[channel].append(note)
    return {channel: own for channel, own in channels.items() if own}


def _struck(channel: int, key: int, start: float, end: float, level: float) -> _Messages:
    """`level` is relative to the loudest. Amplitude goes with the square of velocity, as General MIDI recommends."""
    velocity = max(round(127 * level**0.5), 1)
    return np.array([(start, NOTE_ON + channel, key, velocity), (end, NOTE_OFF + channel, key, _RELEASE_VELOCITY)])


def _bent(channel: int, times: NDArray[np.floating], wheel: NDArray[np.floating]) -> _Messages:
    """`wheel` is from -8192 to 8191."""
    high, low = np.divmod(wheel + 8192, 128)
    return np.stack([times, np.full(len(times), PITCH_BEND + channel), low, high], 1)


def _key_of(hit: Hit) -> int:
    return round(hit.key) if is_key_of(hit.drum, hit.key) else DRUM_KEYS[hit.drum]


def _channel_messages(channel: int, notes: list[_Written], loudest: float, seconds: float) -> Iterator[_Messages]:
    widest = math.ceil(max(np.abs(note.bends).max() for note in notes))
    if (bend_range := min(max(widest, _USUAL_BEND_RANGE), WIDEST_BEND_RANGE)) > _USUAL_BEND_RANGE:
        controls = ((101, 0), (100, 0), (6, bend_range), (38, 0), (101, 127), (100, 127))  # registered parameter 0
        yield np.array([(0.0, CONTROL + channel, *control) for control in controls])
    rests_at, busy_until = 0.0, 0.0
    for note in notes:
        if note.start >= busy_until:
            wheel = np.rint(note.bends / bend_range * 8192).clip(-8192, 8191)
            points, rests_at = np.flatnonzero(np.diff(wheel, prepend=rests_at)), wheel[-1]
            yield _bent(channel, note.start + points * note.step, wheel[points])
        busy_until = max(busy_until, note.end)
        yield _struck(channel, note.key, note.start, note.end, note.level / loudest)
    if rests_at:  # as late as it can be, so that the last note rings out in tune
        yield _bent(channel, np.array([max(seconds, busy_until)]), np.zeros(1))


def _encoded(deltas: NDArray[np.int64], messages: NDArray[np.uint8]) -> bytes:
    """Each of (count, 3) bytes, after its ticks as a variable-length number. A status that runs on is left out."""
    groups = deltas[:, None] >> np.array([21, 14, 7, 0])
    data = np.c_[(groups & 0x7F | [0x80, 0x80, 0x80, 0]).astype(np.uint8), messages]
    needed = np.ones(data.shape, bool)
    needed[:, :3], needed[1:, 4] = groups[:, :3] > 0, messages[1:, 0] != messages[:-1, 0]
    return bytes(data[needed].data)


def _meta(kind: int, data: bytes) -> bytes:
    """At the track's start."""
    return bytes([0, META, kind, len(data)]) + data


def _track(metas: bytes, parts: list[_Messages], seconds: float, ticks_per_s: float) -> bytes:
    rows = np.concatenate([np.zeros((0, 4)), *parts])
    end = max(seconds, rows[:, 0].max(initial=0))
    rows = np.r_[rows[rows[:, 0].argsort(stable=True)], [[end, META, END_OF_TRACK, 0]]]
    deltas = np.diff(np.rint(rows[:, 0] * ticks_per_s).astype(np.int64), prepend=0)
    body = metas + _encoded(deltas, rows[:, 1:].astype(np.uint8))
    return b"MTrk" + len(body).to_bytes(4) + body


def _tempo_metas(tempo: Tempo, beat_us: int) -> bytes:
    (beats, unit), clocks_a_beat, thirty_seconds_a_beat = tempo.meter, 24, 8
    metas = _meta(TEMPO, beat_us.to_bytes(3))
    if 0 < beats < 256 and unit.bit_count() == 1:
        return _meta(METER, bytes([beats, unit.bit_length() - 1, clocks_a_beat, thirty_seconds_a_beat])) + metas
    return metas


def midi_of(score: Score, tempo: Tempo | None = None) -> bytes:
    return midi_of_sounds(score.confident_notes(), score.hits, score.seconds, tempo)


def midi_of_sounds(notes: list[Note], hits: list[Hit], seconds: float, tempo: Tempo | None) -> bytes:
    """Format 1, with a track of notes and a track of drums. With no `tempo`, it states none."""
    loudest = max([note.peak for note in notes] + [hit.level for hit in hits], default=1)
    pitched = [
        part
        for channel, own in _by_channel(notes).items()
        for part in _channel_messages(channel, own, loudest, seconds)
    ]
    drums = [_struck(DRUM_CHANNEL, _key_of(hit), hit.start, hit.start + _DRUM_S, hit.level / loudest) for hit in hits]
    beat_us = min(round(6e7 / (tempo.bpm if tempo else USUAL_BPM)), 2**24 - 1)
    stated, ticks_per_s = _tempo_metas(tempo, beat_us) if tempo else b"", _TICKS_PER_BEAT * 1e6 / beat_us
    return (
        struct.pack(">4sIHHH", b"MThd", 6, 1, 2, _TICKS_PER_BEAT)
        + _track(stated + _meta(_TRACK_NAME, b"Notes"), pitched, seconds, ticks_per_s)
        + _track(_meta(_TRACK_NAME, b"Drums"), drums, seconds, ticks_per_s)
    )
