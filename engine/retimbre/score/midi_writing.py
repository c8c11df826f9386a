"""A score as a Standard MIDI File."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass

import mido
import numpy as np

from retimbre.audio.metadata import Tempo
from retimbre.dsp.spectrum import Floats
from retimbre.score.general_midi import DRUM_CHANNEL, DRUM_KEYS, is_key_of
from retimbre.score.midi_reading import USUAL_BPM
from retimbre.score.model import STEP_S, Hit, Note, Score, tuning_of

_TICKS_PER_BEAT = 960
_DRUM_S = 0.05
_USUAL_BEND_RANGE = 2  # semitones: General MIDI's, which the file therefore need not set
_NOTE_CHANNELS = [channel for channel in range(16) if channel != DRUM_CHANNEL]
_LEGATO_S = 0.1  # A note that overlaps the next by less ends where that starts, so that a line stays on one channel.
_SAME_BEND = 0.05  # semitones
_Timed = tuple[float, mido.Message]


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


def _struck(channel: int, key: int, start: float, end: float, level: float) -> Iterator[_Timed]:
    """`level` is relative to the loudest. Amplitude goes with the square of velocity, as General MIDI recommends."""
    yield start, mido.Message("note_on", channel=channel, note=key, velocity=max(round(127 * level**0.5), 1))
    yield end, mido.Message("note_off", channel=channel, note=key)


def _key_of(hit: Hit) -> int:
    return round(hit.key) if is_key_of(hit.drum, hit.key) else DRUM_KEYS[hit.drum]


def _channel_messages(channel: int, notes: list[_Written], loudest: float, seconds: float) -> Iterator[_Timed]:
    bend_range = max(math.ceil(max(np.abs(note.bends).max() for note in notes)), _USUAL_BEND_RANGE)
    if bend_range > _USUAL_BEND_RANGE:
        for control, value in ((101, 0), (100, 0), (6, bend_range), (38, 0), (101, 127), (100, 127)):
            yield 0, mido.Message("control_change", channel=channel, control=control, value=value)
    wheel, busy_until = 0, 0.0
    for note in notes:
        if note.start >= busy_until:
            for point, pitch in enumerate(np.rint(note.bends / bend_range * 8192).clip(-8192, 8191).tolist()):
                if pitch != wheel:
                    wheel = int(pitch)
                    yield note.start + point * note.step, mido.Message("pitchwheel", channel=channel, pitch=wheel)
        busy_until = max(busy_until, note.end)
        yield from _struck(channel, note.key, note.start, note.end, note.level / loudest)
    if wheel:  # as late as it can be, so that the last note rings out in tune
        yield max(seconds, busy_until), mido.Message("pitchwheel", channel=channel, pitch=0)


def _track(name: str, messages: list[_Timed], seconds: float, ticks_per_s: float) -> mido.MidiTrack:
    track, now = mido.MidiTrack([mido.MetaMessage("track_name", name=name)]), 0
    for time, message in sorted(messages, key=lambda timed: timed[0]):
        track.append(message.copy(time=round(time * ticks_per_s) - now))
        now += track[-1].time
    track.append(mido.MetaMessage("end_of_track", time=max(round(seconds * ticks_per_s) - now, 0)))
    return track


def midi_of(score: Score, tempo: Tempo | None = None) -> bytes:
    return midi_of_sounds(score.confident_notes(), score.hits, score.seconds, tempo)


def midi_of_sounds(notes: list[Note], hits: list[Hit], seconds: float, tempo: Tempo | None) -> bytes:
    """Format 1, with a track of notes and a track of drums. With no `tempo`, it states none."""
    loudest = max([note.peak for note in notes] + [hit.level for hit in hits], default=1)
    pitched = [
        message
        for channel, own in _by_channel(notes).items()
        for message in _channel_messages(channel, own, loudest, seconds)
    ]
    drums = [
        message
        for hit in hits
        for message in _struck(DRUM_CHANNEL, _key_of(hit), hit.start, hit.start + _DRUM_S, hit.level / loudest)
    ]
    beat_us = min(mido.bpm2tempo(tempo.bpm if tempo else USUAL_BPM), 2**24 - 1)
    ticks_per_s = _TICKS_PER_BEAT * 1e6 / beat_us
    tracks = [_track(name, part, seconds, ticks_per_s) for name, part in (("Notes", pitched), ("Drums", drums))]
    if tempo:
        tracks[0].insert(0, mido.MetaMessage("set_tempo", tempo=beat_us))
        if 0 < tempo.meter[0] < 256 and tempo.meter[1].bit_count() == 1:
            tracks[0].insert(
                0, mido.MetaMessage("time_signature", numerator=tempo.meter[0], denominator=tempo.meter[1])
            )
    mido.MidiFile(ticks_per_beat=_TICKS_PER_BEAT, tracks=tracks).save(file=(data := io.BytesIO()))
    return data.getvalue()
