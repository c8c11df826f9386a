"""A Standard MIDI File as timed events for each channel, with the pedal and the controllers worked out."""

import io
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mido
import numpy as np
from mido.midifiles import meta
from numpy.typing import NDArray

from retimbre.errors import RetimbreError, cannot_read
from retimbre.files import unlimited
from retimbre.score.controllers import ALL_NOTES_OFF, MAX_NOTES, Controllers
from retimbre.settings import MAX_SECONDS

MAX_BYTES = 2**21
STUCK_S = 8.0
"""The longest that a note sounds if nothing ever releases it."""
Times = NDArray[np.float64]


class MetaSpec_key_signature(meta.MetaSpec_key_signature):  # type: ignore[misc]
    """In place of mido's own, which refuses a whole file for a key that it does not know. Keys change no sound."""

    def decode(self, message: mido.MetaMessage, data: list[int]) -> None:
        with suppress(meta.KeySignatureError):
            super().decode(message, data)


@dataclass(frozen=True)
class Steps:
    """A value that changes at rising `times`, the first of which is before the file starts."""

    times: Times
    values: Times

    def at(self, times: Times | float) -> Any:
        return self.values[self.times.searchsorted(times, "right") - 1]

    def along(self, start: float, points: int, step_s: float) -> NDArray[np.float32]:
        """Where it stays the same all along, the points share their memory."""
        first, last = self.times.searchsorted([start, start + (points - 1) * step_s], "right")
        if first == last:
            return np.broadcast_to(np.float32(self.values[first - 1]), points)
        return np.asarray(self.at(start + np.arange(points) * step_s), np.float32)


@dataclass(frozen=True)
class Channel:
    """`notes` has a row of start, end, key and velocity for each. The steps are as `Controllers` gives them."""

    notes: Times
    bend: Steps
    gain: Steps
    pan: Steps
    stuck: int


@dataclass(frozen=True)
class MidiSequence:
    """`bpm` is None where the tempo changes, or is not stated."""

    seconds: float
    channels: dict[int, Channel]
    bpm: float | None
    meter: tuple[int, int]


def _refused(path: Path, problem: str, code: str = "bad_midi") -> RetimbreError:
    return RetimbreError(code, f"{path} {problem}")


def _parsed(path: Path) -> mido.MidiFile:
    if not os.path.isfile(unlimited(path)):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        raise _refused(path, "does not exist. Give the path of a MIDI file.", "not_found")
    try:
        with unlimited(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise cannot_read(path, error) from error
    if len(data) > MAX_BYTES:
        raise _refused(path, f"is over {MAX_BYTES >> 20} MB, the limit for MIDI. Export a part of it.", "too_long")
    if (start := data.find(b"MThd", 0, 160)) < 0:  # a RIFF or MacBinary wrapper comes first
        raise _refused(path, f"is {'not a MIDI file' if data else 'empty'}. Export it again as a Standard MIDI File.")
    meta.add_meta_spec(MetaSpec_key_signature)
    try:
        midi = mido.MidiFile(file=io.BytesIO(data[start:]), clip=True)
    except (EOFError, OSError, ValueError, LookupError, TypeError, struct.error) as error:
        raise _refused(
            path, f"is {'cut off' if isinstance(error, EOFError) else 'damaged'}. Export it again."
        ) from error
    if midi.type == 2:
        raise _refused(path, "is of MIDI format 2, whose tracks are separate songs. Export it as format 0 or 1.")
    if not (midi.ticks_per_beat if midi.ticks_per_beat >= 0 else midi.ticks_per_beat & 0xFF):
        raise _refused(path, "is damaged: it has no time base. Export it again.")
    return midi


def _timed(midi: mido.MidiFile) -> Iterator[tuple[float, Any]]:
    """All tracks' messages in order, each with its time in seconds. A negative division counts SMPTE frames."""
    messages = [message for track in midi.tracks for message in track]
    ticks = np.concatenate(
        [[], *(np.cumsum([message.time for message in track], dtype=float) for track in midi.tracks)]
    )
    division = midi.ticks_per_beat
    tick_s = 0.5 / division if division > 0 else 1 / (-(division >> 8) * (division & 0xFF))
    since_tick, since_s, order = 0.0, 0.0, ticks.argsort(stable=True)
    for index, tick in zip(order.tolist(), ticks[order].tolist(), strict=True):
        yield (seconds := since_s + (tick - since_tick) * tick_s), messages[index]
        if messages[index].type == "set_tempo" and division > 0:
            since_tick, since_s, tick_s = tick, seconds, messages[index].tempo / 1e6 / division


def _next(times: Times, after: Times, side: Any = "right") -> Times:
    return np.append(times, np.inf)[times.searchsorted(after, side)]


def _channel(events: list[tuple[float, Any]], seconds: float) -> Channel:
    controllers, cuts = Controllers(), list[float]()
    states = [(-1.0, controllers.bend, controllers.gain, controllers.pan, controllers.sustain)]
    ons, offs = defaultdict[int, list[tuple[float, int]]](list), defaultdict[int, list[float]](list)
    for time, message in events:
        if message.type == "note_on" and message.velocity:
            ons[message.note].append((time, message.velocity))
        elif message.type in ("note_on", "note_off"):
            offs[message.note].append(time)
        elif message.type == "control_change" and message.control in ALL_NOTES_OFF:
            cuts.append(time)
        elif controllers.take(message):
            states.append((time, controllers.bend, controllers.gain, controllers.pan, controllers.sustain))
    times, *values = np.array(states).T
    bend, gain, pan, pedal = (
        Steps(times[kept], one[kept]) for one in values for kept in [np.diff(one, prepend=np.inf) != 0]
    )
    notes, stuck = [np.zeros((0, 4))], 0
    for key, struck in ons.items():
        (starts, velocities), ends = np.array(struck).T, np.array(offs[key])
        # Where they pair up, the oldest note takes each release. Where not, a release ends whatever sounds.
        ends = ends if len(ends) == len(starts) and (ends >= starts).all() else _next(ends, starts)
        ends = np.minimum(ends, _next(np.array(cuts), starts))
        never = np.isinf(ends) & np.isinf(following := np.append(starts[1:], np.inf))
        ends = np.where(np.isinf(ends), starts + STUCK_S, ends)
        ends = np.where(pedal.at(ends), _next(pedal.times[pedal.values == 0], ends), ends)
        rows = np.stack([starts, np.minimum(np.minimum(ends, following), seconds), 0 * starts + key, velocities], 1)
        notes.append(rows[following > starts])
        stuck += int(never.sum())
    return Channel(np.concatenate(notes), bend, gain, pan, stuck)


def read_midi(path: Path) -> MidiSequence:
    """Formats 0 and 1."""
    events, tempos, meters = (
        defaultdict[int, list[tuple[float, Any]]](list),
        dict[float, int](),
        list[tuple[int, int]](),
    )
    seconds, count = 0.0, 0
    for seconds, message in _timed(_parsed(path)):
        if message.type in ("note_on", "note_off", "control_change", "pitchwheel"):
            events[message.channel].append((seconds, message))
            count += message.type == "note_on" and message.velocity > 0
        elif message.type == "set_tempo":
            tempos[seconds] = message.tempo
        elif message.type == "time_signature":
            meters.append((message.numerator, message.denominator))
    if seconds > MAX_SECONDS:
        raise _refused(path, f"is longer than {MAX_SECONDS // 3600} hours. Split it into parts.", "too_long")
    if count > MAX_NOTES:
        raise _refused(path, f"has {count:,} notes, and the limit is {MAX_NOTES:,}. Export a part of it.", "too_long")
    if not count:
        raise _refused(path, "holds no notes. Export a clip that has some.")
    steady = tempos.get(0) and len(set(tempos.values())) == 1
    return MidiSequence(
        seconds,
        {number: _channel(messages, seconds) for number, messages in events.items()},
        round(6e7 / tempos[0], 3) if steady else None,
        meters[0] if meters and 0 < min(meters[0]) <= max(meters[0]) <= 64 else (4, 4),
    )
