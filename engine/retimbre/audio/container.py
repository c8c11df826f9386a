"""What the decoders do not tell of a file's structure: its metadata chunks, and whether all its audio is there."""

import io
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import BinaryIO, Literal

State = Literal["whole", "cut", "unfinished", "empty"]
_KEPT = re.compile(b"fmt |bext|acid|smpl|inst|cue |LIST|COMM|MARK|INST|basc|pakt|uuid")
_MOST_CHUNKS = 10_000  # that are looked at, so that a damaged file cannot hold a render up
_MOST_BYTES = 2**20  # that are read of one chunk
_SLACK_BYTES = 1024  # Many programs write a size that is a little off.
_TAG_BYTES = 2**14  # Less than this after the audio is a tag or padding, whatever it holds.


@dataclass(frozen=True)
class _Layout:
    """`header` unpacks to a chunk's name and size, of which `counted` bytes are the header's own."""

    kind: str
    first: int
    header: str
    alignment: int = 2
    counted: int = 0


_LAYOUTS = {
    rb"(RIFF|RF64|BW64)....WAVE": _Layout("WAV", 12, "<4sI"),
    rb"RIFX....WAVE": _Layout("RIFX", 12, ">4sI"),
    rb"FORM....AIF[FC]": _Layout("AIFF", 12, ">4sI"),
    rb"riff.{20}wave": _Layout("W64", 40, "<4s12xQ", 8, 24),
    rb"caff": _Layout("CAF", 8, ">4sQ", 1),
}


@dataclass(frozen=True)
class Container:
    """`kind` is empty for any other format. It is `unfinished` if audio follows the end that its header states."""

    kind: str = ""
    state: State = "whole"
    chunks: dict[bytes, bytes] = field(default_factory=dict)
    """By name. That of a LIST or a uuid goes on with the first four bytes in it."""
    links: tuple[range, ...] = ()
    """The bytes of each Ogg stream in it."""


class Part(io.RawIOBase):
    """A range of a file's bytes, as a file."""

    def __init__(self, file: BinaryIO, span: range) -> None:
        self._file, self._span, self._at = file, span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, len(self._span))[whence], 0)
        return self._at

    def read(self, size: int = -1) -> bytes:
        wanted = self._span[self._at :][: None if size < 0 else size]
        self._at += len(wanted)
        return _read(self._file, wanted.start, len(wanted))

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def container_of(file: BinaryIO) -> Container:
    end, head, start = file.seek(0, os.SEEK_END), _read(file, 0, 10), 0
    if head.startswith(b"ID3"):
        start = 10 + sum(byte << shift for byte, shift in zip(head[6:], (21, 14, 7, 0), strict=False))
    head = _read(file, start, 40)
    if head.startswith(b"OggS"):
        return _ogg(file, start, end)
    layout = next((layout for magic, layout in _LAYOUTS.items() if re.match(magic, head, re.DOTALL)), None)
    if not layout:
        return Container("FLAC" if head.startswith(b"fLaC") else "")
    chunks: dict[bytes, bytes] = {}
    audio, following = range(0), False
    for name, body in islice(_chunks(file, layout, start + layout.first, end), _MOST_CHUNKS):
        following = bool(audio.start) and (following or body.stop <= end + _SLACK_BYTES)
        if name in (b"data", b"SSND") and not audio.start:
            audio = body
        elif _KEPT.match(name):
            data = _read(file, body.start, min(body.stop - body.start, _MOST_BYTES))
            chunks.setdefault(name + data[:4] if name in (b"LIST", b"uuid") else name, data)
    if audio.start and _read(file, audio.start, 5) == b"OggS\0":  # as FL Studio's samples are
        return replace(_ogg(file, audio.start, min(audio.stop, end)), kind=layout.kind, chunks=chunks)
    return Container(layout.kind, _state(file, layout, audio, end, following) if audio.start else "whole", chunks)


def _read(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def _chunks(file: BinaryIO, layout: _Layout, at: int, end: int) -> Iterator[tuple[bytes, range]]:
    """Each one's name and bytes, until something else comes."""
    width, long_size = struct.calcsize(layout.header), None
    while at + width <= end:
        name, size = struct.unpack(layout.header, _read(file, at, width))
        if not re.fullmatch(rb"[ -~]{4}", name) or size < layout.counted:
            return
        if name == b"ds64":
            long_size = int.from_bytes(_read(file, at + width + 8, 8), "little")
        size = long_size if name == b"data" and long_size is not None else size - layout.counted
        yield name, range(at + width, at + width + size)
        at += width + size
        unpadded = at < end and re.match(rb"[A-Za-z]", _read(file, at, 1))  # some programs leave the pad byte out
        at += 0 if unpadded else -size % layout.alignment


def _state(file: BinaryIO, layout: _Layout, audio: range, end: int, chunks_follow: bool) -> State:
    size = audio.stop - audio.start
    if audio.stop > end + _SLACK_BYTES:
        piped = 0x7F000000 <= size <= 0x80000000 or 0xFFFF0000 <= size < 2**32 or size > 2**62  # their placeholders
        return "whole" if piped else "cut"
    if layout.kind == "AIFF" and size <= 8:  # written to a pipe, which libsndfile knows
        return "whole"
    if not chunks_follow and end - audio.stop > (_TAG_BYTES if size else 0):
        file.seek(audio.stop)
        blocks = (block.strip(b"\0") for block in iter(lambda: file.read(_MOST_BYTES), b""))
        if (rest := next(filter(None, blocks), None)) and not rest.startswith((b"ID3", b"TAG", b"APETAGEX")):
            return "unfinished"
    return "whole" if size else "empty"


def _ogg(file: BinaryIO, at: int, end: int) -> Container:
    """A recording may stop after any whole page. Only after a stream's last page may something else come."""
    begins, ends = 2, 4
    starts, flags = [at], begins
    while at < end and len(page := _read(file, at, 27 + 255)) >= 27 and page.startswith(b"OggS"):
        if page[5] & begins and not flags & begins:
            starts.append(at)
        flags, at = page[5], at + 27 + page[26] + sum(page[27 : 27 + page[26]])
    whole = at == end or (at < end and flags & ends)
    return Container("OGG", "whole" if whole else "cut", links=tuple(map(range, starts, [*starts[1:], min(at, end)])))
