"""`Metadata` as each format spells it: WAV's chunks, AIFF's chunks, an Apple Loop's strings, and text tags."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from retimbre.audio.container import Container
from retimbre.audio.metadata import FORWARD, Cue, Loop, Metadata, Tempo
from retimbre.settings import number_in

Fields = dict[str, Any]
B_FORMAT = bytes.fromhex("2107d3118644c8c1ca000000")  # how the GUID of an ambisonic file's sample format ends
_BEXT = "<256s32s32s18sQH254x"
_ACID = "<IHHfIHHf"
_BASC = ">IIHHHHH"
_SMPL = "<9I"
_SMPL_LOOP = "<6I"
_CUE = "<II4sIII"
_INST = ">BbBBBBh6H"
_ONE_SHOT = 1  # among ACID's flags
_HAS_KEY = 2
_APPLE_LOOP = b"uuid" + bytes.fromhex("29819273")
_SCALES = {"minor": 1, "major": 2, "neither": 3, "both": 4}
_MIDDLE_C = 60
_MOST_MARKERS = 32_000  # that AIFF can number
_MOST_CHAPTERS = 1000  # that FLAC can number


def from_chunks(container: Container, seconds: float) -> Fields:
    """The fields of `Metadata` that a file of that length has. A chunk that is malformed is passed over."""
    chunks = {} if container.kind == "RIFX" else container.chunks
    readers: dict[bytes, Callable[[bytes], Fields]] = {
        b"fmt ": _read_format,
        b"bext": _read_bext,
        b"acid": _read_acid,
        b"inst": lambda data: _root(struct.unpack_from("Bb", data)),
        b"smpl": _read_smpl,
        b"cue ": lambda data: _read_cues(data, chunks.get(b"LISTadtl", b"")),
        b"INST": lambda data: _root(struct.unpack_from("Bb", data)),
        b"MARK": lambda data: _read_markers(data, chunks.get(b"INST", b"")),
        b"basc": lambda data: _read_basc(data, seconds),
        _APPLE_LOOP: lambda data: _read_apple_loop(data, seconds),
    }
    fields: Fields = {}
    for name, read in readers.items():
        with suppress(struct.error, ValueError):
            fields |= read(chunks[name]) if name in chunks else {}
    return fields


def from_text(tags: Mapping[str, str], seconds: float) -> Fields:
    """From the tags of FLAC, Ogg, MP3 and MP4."""
    numbers = {name.upper(): number for name, text in tags.items() if 0 <= (number := number_in(text)) < 2**53}
    fields: Fields = {"time_reference": int(numbers["TIME_REFERENCE"])} if "TIME_REFERENCE" in numbers else {}
    if _is_tempo(bpm := numbers.get("BPM") or numbers.get("TBPM") or numbers.get("TMPO", 0)):
        fields["tempo"] = Tempo(bpm).lasting(seconds)
    if "LOOPSTART" in numbers and (length := int(numbers.get("LOOPLENGTH", 0))):
        fields["loops"] = (Loop(int(numbers["LOOPSTART"]), int(numbers["LOOPSTART"]) + length),)
    return fields


def wav_chunks(metadata: Metadata, rate: int) -> bytes:
    """All but the speakers, which are in the format chunk."""
    chunks = {}
    if metadata.time_reference is not None:
        chunks[b"bext"] = struct.pack(_BEXT, b"", b"Retimbre", b"", metadata.origination, metadata.time_reference, 1)
    if metadata.tempo or metadata.key:
        tempo = metadata.tempo or Tempo(0, one_shot=True)
        flags = tempo.acid_flags | (_ONE_SHOT if tempo.one_shot else 0) | (_HAS_KEY if metadata.key else 0)
        key = metadata.key or _MIDDLE_C
        chunks[b"acid"] = struct.pack(_ACID, flags, key, 0x8000, 0, tempo.beats, *tempo.meter[::-1], tempo.bpm)
    cues = list(enumerate(metadata.cues, 1))
    if metadata.root or metadata.loops:
        note, fraction = divmod(round((metadata.root or _MIDDLE_C) * 2**32), 2**32)
        chunks[b"smpl"] = struct.pack(_SMPL, 0, 0, round(1e9 / rate), note, fraction, 0, 0, len(metadata.loops), 0)
        for number, loop in enumerate(metadata.loops, len(cues) + 1):
            chunks[b"smpl"] += struct.pack(_SMPL_LOOP, number, loop.mode, loop.start, loop.stop - 1, 0, loop.plays)
    if cues:
        points = (struct.pack(_CUE, number, cue.frame, b"data", 0, 0, cue.frame) for number, cue in cues)
        chunks[b"cue "] = struct.pack("<I", len(cues)) + b"".join(points)
    texts = [_chunk("<", b"ltxt", struct.pack("<II4s8x", n, cue.length, b"rgn ")) for n, cue in cues if cue.length]
    texts += [_chunk("<", b"labl", struct.pack("<I", n) + cue.label + b"\0") for n, cue in cues if cue.label]
    if texts:
        chunks[b"LIST"] = b"adtl" + b"".join(texts)
    return b"".join(_chunk("<", *chunk) for chunk in chunks.items())


def aiff_chunks(metadata: Metadata, channels: int) -> bytes:
    chunks, loops = {}, _aiff_loops(metadata)
    marks = [*metadata.cues[:_MOST_MARKERS], *(Cue(frame) for loop in loops for frame in (loop.start, loop.stop))]
    if marks:
        chunks[b"MARK"] = struct.pack(">H", len(marks)) + b"".join(
            struct.pack(f">HI{min(len(mark.label), 255) // 2 * 2 + 2}p", number, mark.frame, mark.label)
            for number, mark in enumerate(marks, 1)
        )
    if metadata.root or loops:
        root, first = metadata.root or _MIDDLE_C, len(marks) - 2 * len(loops) + 1
        spans = [number for n, loop in enumerate(loops) for number in (loop.mode + 1, first + 2 * n, first + 2 * n + 1)]
        note, cents = round(root), round(100 * (round(root) - root))
        chunks[b"INST"] = struct.pack(_INST, note, cents, 0, 127, 1, 127, 0, *(spans + [0] * 6)[:6])
    if metadata.tempo or metadata.key:
        tempo = metadata.tempo or Tempo(0, one_shot=True)
        basc = (1, tempo.beats, metadata.key or 0, metadata.scale, *tempo.meter, 2 if tempo.one_shot else 1)
        chunks[b"basc"] = struct.pack(_BASC, *basc).ljust(84, b"\0")
    if not metadata.has_usual_speakers(channels):
        by_mask, discrete = 1 << 16, 147 << 16 | channels  # Core Audio's layout tags
        chunks[b"CHAN"] = struct.pack(">III", by_mask if (mask := metadata.mask(channels)) else discrete, mask, 0)
    return b"".join(_chunk(">", *chunk) for chunk in chunks.items())


def vorbis_comments(metadata: Metadata, rate: int, channels: int) -> list[bytes]:
    fields: Fields = {"TIME_REFERENCE": metadata.time_reference, "BPM": metadata.tempo and f"{metadata.tempo.bpm:g}"}
    for loop in _flac_loops(metadata):
        fields |= {"LOOPSTART": loop.start, "LOOPLENGTH": loop.stop - loop.start}
    for number, cue in enumerate(metadata.cues[:_MOST_CHAPTERS]):
        seconds, ms = divmod(round(1000 * cue.frame / rate), 1000)
        fields[f"CHAPTER{number:03}"] = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{ms:03}"
        fields[f"CHAPTER{number:03}NAME"] = cue.label.decode(errors="replace") or None
    if not metadata.has_usual_speakers(channels):
        fields["WAVEFORMATEXTENSIBLE_CHANNEL_MASK"] = f"0x{metadata.mask(channels):04X}"
    return [f"{name}={value}".encode() for name, value in fields.items() if value is not None]


def left_out(metadata: Metadata, kind: str) -> list[str]:
    """What a format has no place for, in words."""
    aiff, flac = kind == "AIFF", kind == "FLAC"
    loops = _aiff_loops(metadata) if aiff else _flac_loops(metadata) if flac else metadata.loops
    lost = {
        "time stamp": aiff and metadata.time_reference is not None,
        "tempo": aiff and metadata.tempo and not metadata.tempo.beats,
        "root note": flac and (metadata.root or metadata.key),
        "loops": len(loops) < len(metadata.loops),
        "regions' lengths": (aiff or flac) and any(cue.length for cue in metadata.cues),
        "last cues": (aiff or flac) and len(metadata.cues) > (_MOST_MARKERS if aiff else _MOST_CHAPTERS),
        "ambisonic format": (aiff or flac) and metadata.b_format,
    }
    return [name for name, gone in lost.items() if gone]


def _chunk(order: str, name: bytes, body: bytes) -> bytes:
    return name + struct.pack(order + "I", len(body)) + body + bytes(len(body) % 2)


def _aiff_loops(metadata: Metadata) -> list[Loop]:
    """Its sustain loop and its release loop. Neither can run backward."""
    return [loop for loop in metadata.loops if loop.mode < 2][:2]


def _flac_loops(metadata: Metadata) -> list[Loop]:
    return [loop for loop in metadata.loops if loop.mode == FORWARD][:1]


def _records(layout: str, data: bytes, count: int) -> Iterator[tuple[Any, ...]]:
    size = struct.calcsize(layout)
    return struct.iter_unpack(layout, data[: size * min(count, len(data) // size)])


def _is_tempo(bpm: float) -> bool:
    return 1 <= bpm < 10_000


def _root(note_and_cents: tuple[int, ...]) -> Fields:
    """The cents are those that a sampler adds to play it in tune. Note 0 is how programs leave it unset."""
    root = note_and_cents[0] - note_and_cents[1] / 100
    return {"root": root} if 1 <= root <= 127 else {}


def _key(note: int) -> Fields:
    return {"key": note} if 0 < note < 128 else {}


def _tempo(beats: int, meter: tuple[int, int], seconds: float, *, one_shot: bool = False) -> Fields:
    bpm = 60 * beats / seconds if seconds else 0
    return {"tempo": Tempo(round(bpm, 3), beats, meter, one_shot)} if _is_tempo(bpm) else {}


def _read_format(data: bytes) -> Fields:
    tag, mask, guid = struct.unpack_from("<H18xI4x12s", data)
    return {"speakers": mask, "b_format": guid == B_FORMAT} if tag == 0xFFFE else {}


def _read_bext(data: bytes) -> Fields:
    origination, reference = struct.unpack_from("<320x18sQ", data)
    return {"origination": origination, "time_reference": reference} if reference < 2**63 else {}


def _read_acid(data: bytes) -> Fields:
    flags, key, _, _, beats, unit, count, bpm = struct.unpack_from(_ACID, data)
    tempo = Tempo(bpm, beats, (count, unit), bool(flags & _ONE_SHOT), flags & ~(_ONE_SHOT | _HAS_KEY))
    return ({"tempo": tempo} if _is_tempo(bpm) else {}) | (_key(key) if flags & _HAS_KEY else {})


def _read_smpl(data: bytes) -> Fields:
    *_, note, fraction, _, _, count, _ = struct.unpack_from(_SMPL, data)
    records = _records(_SMPL_LOOP, data[struct.calcsize(_SMPL) :], count)
    loops = tuple(Loop(start, last + 1, mode, plays) for _, mode, start, last, _, plays in records)
    return {"loops": loops} | (
        {"root": note + fraction / 2**32} if 0 < note + math.ceil(fraction / 2**32) < 128 else {}
    )


def _read_cues(data: bytes, texts: bytes) -> Fields:
    labels, lengths, at = {}, {}, 4
    while at + 12 <= len(texts):
        name, size, number = struct.unpack_from("<4sII", texts, at)
        body, at = texts[at + 12 : at + 8 + size], at + 8 + size + size % 2
        if name == b"labl":
            labels[number] = body.partition(b"\0")[0]
        elif name == b"ltxt":
            lengths[number] = int.from_bytes(body[:4], "little")
    points = _records(_CUE, data[4:], int.from_bytes(data[:4], "little"))
    return {
        "cues": tuple(
            Cue(frame or position, labels.get(n, b""), lengths.get(n, 0)) for n, position, *_, frame in points
        )
    }


def _read_markers(data: bytes, instrument: bytes) -> Fields:
    marks, at = {}, 2
    for _ in range(int.from_bytes(data[:2])):
        number, frame, size = struct.unpack_from(">HIB", data, at)
        marks[number], at = Cue(frame, data[at + 7 : at + 7 + size]), at + 8 + size // 2 * 2
    spans = [span for span in _records(">3H", instrument[8:], 2) if span[0] in (1, 2) and {*span[1:]} <= marks.keys()]
    loops = tuple(Loop(marks[start].frame, marks[stop].frame, mode - 1) for mode, start, stop in spans)
    cues = tuple(cue for number, cue in marks.items() if not any(number in span[1:] for span in spans))
    return {"cues": cues, "loops": loops}


def _read_basc(data: bytes, seconds: float) -> Fields:
    """Its kind is 1 for a loop and 2 for a one-shot, as JUCE reads it. libsndfile's log calls 1 a one-shot."""
    _, beats, key, scale, count, unit, kind = struct.unpack_from(_BASC, data)
    return _tempo(beats, (count, unit), seconds, one_shot=kind == 2) | _key(key) | {"scale": scale}


def _read_apple_loop(data: bytes, seconds: float) -> Fields:
    strings = data[20:].decode(errors="replace").split("\0")
    info = dict(zip(strings[::2], strings[1::2], strict=False))
    count, unit = (int(number) % 2**16 for number in info.get("time signature", "4/4").split("/"))
    fields = _tempo(int(info.get("beat count", 0)), (count, unit), seconds)
    if (key := info.get("key signature", "")) and key[0] in "ABCDEFG":
        fields |= _key(48 + "C.D.EF.G.A.B".index(key[0]) + key.count("#") - key.count("b"))
    return fields | {"scale": _SCALES.get(info.get("key type", ""), _SCALES["neither"])}
