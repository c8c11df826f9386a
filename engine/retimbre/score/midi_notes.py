"""Between MIDI's events and a note list. Each note takes along what its channel did while it sounded."""

from collections.abc import Iterator

import numpy as np

from retimbre.score.events import Event, Kind
from retimbre.score.general_midi import KIT_KEYS, is_key_of, pad_of, pan_gains
from retimbre.score.interpreter import as_hit
from retimbre.score.midi_reading import notes_in
from retimbre.score.note_curves import BEND, LEVEL, PAN
from retimbre.score.note_list import PITCHED, ROW, SHORTEST_S, NoteList

_STEP_S = 0.005  # between the points of a note whose channel moves
_STILL_STEP_S = 0.02  # of one whose channel does not


def note_list_from(events: list[Event], seconds: float) -> NoteList:
    """A row's level is the note's velocity, and its level curve the channel's volume."""
    states: dict[int, list[tuple[float, ...]]] = {}
    for event in events:
        if event.kind == Kind.MOVE:
            states.setdefault(event.part, []).append((event.time, event.bend, event.gain, event.pan))
    moves = {part: np.array(own) for part, own in states.items()}
    sounds = sorted(notes_in(events), key=lambda pair: pair[0].time)
    rows, curves, first = np.zeros(len(sounds), ROW), [np.zeros((0, 3))], 0
    for index, (one, end) in enumerate(sounds):
        own, points = moves.get(one.part, np.zeros((0, 4))), np.array([[one.bend, one.gain, one.pan]])
        length, drum = (one.length, one.drum) if one.kind == Kind.HIT else (min(end, seconds) - one.time, PITCHED)
        own = own[slice(*own[:, 0].searchsorted([one.time, min(end, seconds)]))]
        if len(own):
            times = one.time + np.arange(max(round(length / _STEP_S), 1)) * _STEP_S
            points = np.r_[points, own[:, 1:]][own[:, 0].searchsorted(times, "right")]
        step, held = (_STEP_S, length) if len(own) else (_STILL_STEP_S, _STILL_STEP_S)
        points[:, BEND] -= (offset := round(points[0, BEND]) if drum == PITCHED else 0)
        rows[index] = (one.time, length, one.key + offset, one.level, np.nan, held, step, drum, first, len(points))
        curves.append(points)
        first += len(points)
    points = np.concatenate(curves)
    spreads = np.tile(np.array([[1, 1], [0, 0]], np.float32), (len(rows), 1, 1))
    panned = np.c_[points[:, :PAN], pan_gains(points[:, PAN])].astype(np.float32)
    return NoteList(rows, panned, spreads, seconds or SHORTEST_S)  # a file may end on its only tick


def events_of(notes: NoteList, *, kit: bool) -> list[Event]:
    """In order, with a part for each sound. With `kit`, the keys of the drum set are hits."""
    events = (event for index in range(len(notes)) for event in _events_of(notes, index, kit=kit))
    return sorted(events, key=lambda event: event.time)


def _events_of(notes: NoteList, index: int, *, kit: bool) -> Iterator[Event]:
    start, length, key, level, _, _, step, drum, first, count = notes.rows[index].tolist()
    curves = notes.curves_of(index) if count > 1 else notes.curves[first : first + 1]
    pans = np.arctan2(curves[:, -1], curves[:, PAN]) * (4 / np.pi) - 1
    states = np.c_[curves[:, BEND], curves[:, LEVEL], pans][: max(round(length / step), 1)]
    bend, gain, pan = states[0].tolist()
    event = Event(start, Kind.START, index, key, level, bend=bend, gain=gain, pan=pan)
    if drum != PITCHED:
        yield event._replace(
            kind=Kind.HIT, drum=drum, pad=pad_of(round(key)) if is_key_of(drum, key) else 0, length=length
        )
    elif kit and round(key) in KIT_KEYS:
        yield as_hit(event)
    else:
        yield event
        for point in (np.flatnonzero(np.diff(states, axis=0).any(1)) + 1).tolist():
            bend, gain, pan = states[point].tolist()
            yield Event(start + point * step, Kind.MOVE, index, bend=bend, gain=gain, pan=pan)
        yield Event(start + length, Kind.END, index, key)
