"""A Standard MIDI File's messages, read as leniently as players read them.

mido refuses about one real file in ten, and loses the time of a meta event that it does not know.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from retimbre.errors import RetimbreError, cannot_read
from retimbre.score.events import MAX_NOTES
from retimbre.score.interpreter import NOTE_ON, SYSEX
from retimbre.system.files import unlimited

MAX_BYTES = 2**21
META = 0xFF  # the status of a meta event
_ESCAPE = 0xF7  # the status that continues a system exclusive message
# Kinds of meta event
TEMPO = 0x51
METER = 0x58
_PORT = 0x21
END_OF_TRACK = 0x2F
_DATA_BYTES = {0xF1: 1, 0xF2: 2, 0xF3: 1} | {status: 1 if 0xC0 <= status < 0xE0 else 2 for status in range(0x80, 0xF0)}
_SEVEN_BITS = bytes(min(value, 127) for value in range(256))
_CHUNK_NAME = re.compile(rb"[ -~]{4}\0", re.DOTALL)  # and the first byte of a length that is under the limit
Message = tuple[int, int, bytes]
"""A tick, a port and the message's bytes. A meta event is META, its type and its data."""


@dataclass(frozen=True)
class MidiFile:
    """`messages` are those of all tracks, in order. `division` is the header's, and `end` is the last tick."""

    path: Path
    messages: list[Message]
    division: int
    end: int
    damaged: bool


def refused(path: Path, problem: str, code: str = "bad_midi") -> RetimbreError:
    return RetimbreError(code, f"{path} {problem}")


def read_midi_file(path: Path) -> MidiFile:
    data = _bytes_of(path)
    if (start := data.find(b"MThd", 0, 160)) < 0:  # a RIFF or MacBinary wrapper comes first
        raise refused(path, f"is {'not a MIDI file' if data else 'empty'}. Export it again as a Standard MIDI File.")
    kind, count, division = (int.from_bytes(data[start + at : start + at + 2]) for at in (8, 10, 12))
    if not (division & 0xFF if division >> 15 else division):
        raise refused(path, "is damaged: it has no time base. Export it again.")
    tracks = [_track(chunk) for chunk in _track_chunks(data, start + 14)]
    notes = [sum(one[0] & 0xF0 == NOTE_ON and one[2] > 0 for *_, one in messages) for messages, _, _ in tracks]
    damaged = len(tracks) < count or not all(whole for _, _, whole in tracks)
    if not any(notes):
        raise refused(
            path, "is cut off before its first note." if damaged else "holds no notes. Export a clip with some."
        )
    if sum(notes) > MAX_NOTES:
        problem = f"has {sum(notes):,} notes, and the limit is {MAX_NOTES:,}. Export a part of it."
        raise refused(path, problem, "too_long")
    if kind == 2 and sum(map(bool, notes)) > 1:
        raise refused(path, "is of MIDI format 2, whose tracks are separate songs. Export it as format 0 or 1.")
    merged = sorted((one for messages, _, _ in tracks for one in messages), key=itemgetter(0))
    return MidiFile(path, merged, division, max(end for _, end, _ in tracks), damaged)


def _bytes_of(path: Path) -> bytes:
    if not os.path.isfile(unlimited(path)):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        raise refused(path, "does not exist. Give the path of a MIDI file.", "not_found")
    try:
        with unlimited(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise cannot_read(path, error) from error
    if len(data) > MAX_BYTES:
        raise refused(path, f"is over {MAX_BYTES >> 20} MB, the limit for MIDI. Export a part of it.", "too_long")
    return data


def _track_chunks(data: bytes, at: int) -> Iterator[bytes]:
    """A chunk's stated length is believed if a chunk or the file's end lies there. If not, it runs to the next."""
    while at + 8 <= len(data) and not data.startswith(b"MThd", at):
        named = _CHUNK_NAME.match(data, at)
        end = at + 8 + int.from_bytes(data[at + 4 : at + 8])
        if not named or not (end == len(data) or _CHUNK_NAME.match(data, end)):
            end = following if (following := data.find(b"MTrk", at + 1)) >= 0 else len(data)
        if data.startswith(b"MTrk", at):
            yield data[at + 8 : end]
        at = end


def _quantity(data: bytes, at: int) -> tuple[int, int]:
    """A variable-length number, of four bytes at the most, and the index after it."""
    number = 0
    for index in range(at, at + 4):
        number = number << 7 | data[index] & 0x7F
        if data[index] < 0x80:
            return number, index + 1
    raise IndexError


def _track(data: bytes) -> tuple[list[Message], int, bool]:
    """Its messages up to its end mark, its last tick, and whether it is whole."""
    messages: list[Message] = []
    at = tick = port = running = 0
    try:
        while at < len(data):
            delta, at = _quantity(data, at)
            status, at = (data[at], at + 1) if data[at] >= 0x80 else (running, at)
            if status in (META, SYSEX, _ESCAPE):
                head = data[at - 1 : at + 1] if status == META else bytes([status])
                size, at = _quantity(data, at + len(head) - 1)
                body = data[at : at + size]
            else:
                head, size = bytes([status]), _DATA_BYTES.get(status, 0)
                body = data[at : at + size].translate(_SEVEN_BITS)
                running = status if status < SYSEX else running
            if not status or len(body) < size:
                return messages, tick, False
            at, tick = at + size, tick + delta
            if head == bytes([META, END_OF_TRACK]):
                break
            if head == bytes([META, _PORT]) and body:
                port = body[0]
            messages.append((tick, port, head + body))
    except IndexError:
        return messages, tick, False
    return messages, tick, True
