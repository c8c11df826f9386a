"""A MIDI file as timed events."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

from retimbre.score.events import Event, Kind
from retimbre.score.interpreter import NOTE_OFF, NOTE_ON, Interpreter
from retimbre.score.midi_file import META, METER, TEMPO, MidiFile, refused
from retimbre.settings import MAX_SECONDS

USUAL_BPM = 120  # the standard's, for a file that states none
STUCK_S = 8.0
"""The longest that a note sounds if nothing ever releases it."""
MAX_NOTE_HOURS = 24
"""Of all notes' lengths together."""
_LATE_END_S = 60  # An end mark further than this from the last note is a mistake, and not a rest.
_DROP_FRAME = 29  # how a header spells 29.97 frames a second


@dataclass(frozen=True)
class MidiSequence:
    """Each note that starts also ends. `bpm` is None where the tempo changes, or is not known.

    `seconds` is its length, and `stated_s` is that too unless its end mark comes far too late.
    """

    events: list[Event]
    seconds: float
    stated_s: float
    bpm: float | None
    meter: tuple[int, int]
    remarks: list[str]


def sequence_of(file: MidiFile, *, bpm: float | None = None, kit: bool = False) -> MidiSequence:
    """`bpm` is for a file that states no tempo, and `kit` is the `Interpreter`'s."""
    tempos = {tick: float(beat) for tick, data in _metas(file, TEMPO, 3) if (beat := int.from_bytes(data[:3]))}
    remarks = ["The file is damaged or cut off, so only what could be read is played."] if file.damaged else []
    in_beats = not file.division >> 15
    if bpm and (tempos or not in_beats):
        remarks.append("The file has its own timing, so tempo is left out.")
    elif not bpm and not tempos and in_beats:
        remarks.append(f"The file states no tempo, so it plays at {USUAL_BPM} BPM. Give another with tempo.")
    tempos = tempos or ({0: 6e7 / bpm} if bpm and in_beats else {})
    *times, stated_s = _seconds(file, tempos)
    events = _interpreted(file, times, kit)
    stuck = _unreleased(events)
    events += [Event(min(one.time + STUCK_S, stated_s), Kind.END, one.part, one.key) for one in stuck]
    events.sort(key=attrgetter("time"))
    if stuck:
        remarks.append(f"{len(stuck)} of the notes had no end, and sound for {STUCK_S:g} s at the most.")
    last_s = max(end for _, end in notes_in(events))
    seconds = stated_s if stated_s - last_s < _LATE_END_S else last_s
    if seconds > MAX_SECONDS:
        raise refused(file.path, f"is longer than {MAX_SECONDS // 3600} hours. Split it into parts.", "too_long")
    if sum(end - start.time for start, end in notes_in(events)) > MAX_NOTE_HOURS * 3600:
        problem = f"has notes that last over {MAX_NOTE_HOURS} hours together, the limit. Export a part of it."
        raise refused(file.path, problem, "too_long")
    steady = 0 in tempos and len(set(tempos.values())) == 1
    meters = ((data[0], 2 ** data[1]) for _, data in _metas(file, METER, 2))
    meter = next((one for one in meters if 0 < min(one) <= max(one) <= 64), (4, 4))
    steady_bpm = round(6e7 / tempos[0], 3) if steady else None
    return MidiSequence(events, seconds, min(stated_s, MAX_SECONDS), steady_bpm, meter, remarks)


def notes_in(events: list[Event]) -> Iterator[tuple[Event, float]]:
    """Each start or hit with the time of its end, in the order of their ends. One that never ends has infinity."""
    sounding: dict[tuple[int, float], Event] = {}
    for event in events:
        if event.kind == Kind.START:
            sounding[event.part, event.key] = event
        elif event.kind == Kind.HIT:
            yield event, event.time
        elif event.kind == Kind.END and (event.part, event.key) in sounding:
            yield sounding.pop((event.part, event.key)), event.time
        elif event.kind == Kind.MUTE:
            yield from ((sounding.pop(name), event.time) for name in list(sounding) if name[0] == event.part)
    yield from ((start, float("inf")) for start in sounding.values())


def _unreleased(events: list[Event]) -> list[Event]:
    return [start for start, end in notes_in(events) if end == float("inf")]


def _metas(file: MidiFile, kind: int, least_bytes: int) -> Iterator[tuple[int, bytes]]:
    head = bytes([META, kind])
    return ((tick, one[2:]) for tick, _, one in file.messages if one.startswith(head) and len(one) >= 2 + least_bytes)


def _seconds(file: MidiFile, tempos: dict[int, float]) -> Iterator[float]:
    """The time of each message, and then of the file's end. `tempos` are microseconds a beat, by tick."""
    if file.division >> 15:
        frames = 256 - (file.division >> 8)
        tick_s, tempos = 1 / ((30 / 1.001 if frames == _DROP_FRAME else frames) * (file.division & 0xFF)), {}
    else:
        tick_s = 60 / USUAL_BPM / file.division
    since_tick, since_s = 0, 0.0
    for tick in (*(tick for tick, _, _ in file.messages), file.end):
        yield (seconds := since_s + (tick - since_tick) * tick_s)
        if tick in tempos:
            since_tick, since_s, tick_s = tick, seconds, tempos[tick] / 1e6 / file.division


def _interpreted(file: MidiFile, times: list[float], kit: bool) -> list[Event]:
    """Where a key is struck more often than it is released, each strike also releases the one before."""
    surplus = Counter[tuple[int, int, int]]()
    for _, port, message in file.messages:
        if message[0] & 0xF0 in (NOTE_ON, NOTE_OFF):
            surplus[port, message[0] & 15, message[1]] += 1 if message[0] >= NOTE_ON and message[2] else -1
    ports = {port: Interpreter(port, kit=kit) for port in {port for _, port, _ in file.messages}}
    events = []
    for time, (_, port, message) in zip(times, file.messages, strict=True):
        if message[0] & 0xF0 == NOTE_ON and message[2] and surplus[port, message[0] & 15, message[1]] > 0:
            events += ports[port].take((message[0], message[1], 0), time)
        events += ports[port].take(message, time)
    return events
