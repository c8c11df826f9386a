"""A score as a Standard MIDI File."""

import io
from collections.abc import Iterator

import mido
import numpy as np

from retimbre.score.controllers import DRUM_CHANNEL, DRUM_KEYS
from retimbre.score.model import STEP_S, Note, Score

_TICKS_PER_BEAT, _TICKS_PER_S = 960, 1920  # at 120 beats a minute, which a file has unless it says otherwise
_DRUM_S = 0.05
_BEND_RANGE = 2  # semitones: General MIDI's usual one, which the file therefore need not set
_Event = tuple[float, mido.Message]


def _struck(channel: int, key: int, start: float, end: float, level: float) -> Iterator[_Event]:
    """`level` is relative to the loudest. Amplitude goes with the square of velocity, as General MIDI recommends."""
    yield start, mido.Message("note_on", channel=channel, note=key, velocity=max(round(127 * level**0.5), 1))
    yield end, mido.Message("note_off", channel=channel, note=key)


def _note_events(notes: list[Note], loudest: float) -> Iterator[_Event]:
    """All on channel 1, to be easy to edit. A pitch bend moves a whole channel, so only a single line gets bends."""
    starts, keys = np.array([note.start for note in notes]), np.array([round(note.key) for note in notes])
    single = all(note.end < following + 0.1 for note, following in zip(notes, starts[1:], strict=False))
    for index, note in enumerate(notes):
        later = slice(index + 1, int(starts.searchsorted(note.end)))
        end = float(starts[later][single | (keys[later] == keys[index])].min(initial=note.end))
        if single:
            bends = (note.key - keys[index] + note.bend[: max(int((end - note.start) / STEP_S), 1)]) / _BEND_RANGE
            for point, pitch in enumerate(np.rint(bends * 8192).clip(-8192, 8191).astype(int).tolist()):
                yield note.start + point * STEP_S, mido.Message("pitchwheel", pitch=pitch)
        yield from _struck(0, int(keys[index]), note.start, end, note.peak / loudest)


def _track(name: str, events: list[_Event], seconds: float) -> mido.MidiTrack:
    track, now = mido.MidiTrack([mido.MetaMessage("track_name", name=name)]), 0
    for time, message in sorted(events, key=lambda event: event[0]):
        track.append(message.copy(time=round(time * _TICKS_PER_S) - now))
        now += track[-1].time
    track.append(mido.MetaMessage("end_of_track", time=max(round(seconds * _TICKS_PER_S) - now, 0)))
    return track


def midi_of(score: Score) -> bytes:
    """Format 1, with a track of notes and a track of drums."""
    notes = score.confident_notes()
    loudest = max([note.peak for note in notes] + [hit.level for hit in score.hits], default=1)
    drums = [
        event
        for hit in score.hits
        for event in _struck(DRUM_CHANNEL, DRUM_KEYS[hit.drum], hit.start, hit.start + _DRUM_S, hit.level / loudest)
    ]
    parts = {"Notes": list(_note_events(notes, loudest)), "Drums": drums}
    tracks = [_track(name, events, score.seconds) for name, events in parts.items()]
    tracks[0].insert(0, mido.MetaMessage("set_tempo"))
    mido.MidiFile(ticks_per_beat=_TICKS_PER_BEAT, tracks=tracks).save(file=(data := io.BytesIO()))
    return data.getvalue()
