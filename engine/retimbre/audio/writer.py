"""Writing audio into an open file: libsndfile encodes it, and then gets the metadata that it cannot write."""

import errno
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from soundfile import SoundFile, SoundFileError

from retimbre.audio import tags
from retimbre.audio.buffer import Samples
from retimbre.audio.metadata import Metadata
from retimbre.errors import RetimbreError

_SUBTYPES = {16: "PCM_16", 24: "PCM_24", 32: "FLOAT"}
_RIFF_LIMIT_BYTES = 2**32 - 2**23
_RESERVED = b"license="  # the FLAC comment whose room ours take


@dataclass(frozen=True)
class Audio:
    """What to write. `seed` is for the dither, which takes no sample past the amplitude `ceiling`."""

    blocks: Iterable[Samples]
    rate: int
    channels: int
    frames: int
    comment: str
    metadata: Metadata = field(default_factory=Metadata)
    seed: int = 0
    ceiling: float = 1.0


def dithered(blocks: Iterable[Samples], bits: int, seed: int, ceiling: float) -> Iterator[NDArray[np.int32]]:
    """Round to `bits` with triangular dither, into the top bits of int32.

    A sample that needs no rounding gets none, so silence stays silent, and what passed through dry stays exact.
    """
    random, scale = np.random.default_rng(seed), 2 ** (bits - 1)
    most = int(min(ceiling, 1) * scale)
    for block in blocks:
        exact = block.astype(np.float64) * scale
        rounded = np.rint(exact + random.triangular(-1, 0, 1, block.shape) * (exact != np.rint(exact)))
        yield rounded.clip(-most, min(most, scale - 1)).astype(np.int32) << 32 - bits


def write_audio(file: BinaryIO, audio: Audio, kind: str, bits: int) -> None:
    """`kind` is WAV, AIFF or FLAC, and `file` is empty and unbuffered. 32 bits are float."""
    metadata, channels = audio.metadata, audio.channels
    container = _container(audio, kind, bits)
    comments = [b"ENCODER=Retimbre", *tags.vorbis_comments(metadata, audio.rate, channels)] if kind == "FLAC" else []
    fields = b"".join(struct.pack("<I", len(comment)) + comment for comment in comments)
    blocks: Iterable[NDArray[Any]] = audio.blocks
    try:
        with SoundFile(file.fileno(), "w", audio.rate, channels, _SUBTYPES[bits], None, container, False) as sound:
            sound.software = "Retimbre"
            if audio.comment:
                sound.comment = audio.comment
            if fields:
                sound.license = "-" * (len(fields) - 4 - len(_RESERVED))
            for block in blocks if bits == 32 else dithered(blocks, bits, audio.seed, audio.ceiling):
                sound.write(block)
        file.seek(0)
        with SoundFile(file.fileno(), closefd=False) as sound:
            whole = sound.frames == audio.frames  # a failed last flush raises nothing
    except (SoundFileError, AssertionError):  # soundfile asserts on a short write
        whole = False
    if not whole:
        raise _full()
    if container in ("WAVEX", "RF64"):
        file.seek(0)
        mask_at = file.read(128).index(b"fmt ") + 28
        _put(file, mask_at, struct.pack("<I", metadata.mask(channels)))
        _put(file, mask_at + 8, tags.B_FORMAT if metadata.b_format else b"")
    if fields:
        _fill_reserved(file, fields, len(comments))
    else:
        chunks = tags.wav_chunks(metadata, audio.rate) if kind == "WAV" else tags.aiff_chunks(metadata, channels)
        end = file.seek(0, os.SEEK_END)
        _put(file, end, bytes(end % 2) + chunks)
        at, layout = (20, "<Q") if container == "RF64" else (4, "<I" if kind == "WAV" else ">I")
        _put(file, at, struct.pack(layout, end + end % 2 + len(chunks) - 8))


def _container(audio: Audio, kind: str, bits: int) -> str:
    large = audio.frames * audio.channels * bits // 8 > _RIFF_LIMIT_BYTES
    if kind == "AIFF" and large:
        raise RetimbreError("bad_output", "An AIFF file cannot hold more than 4 GB. Write .wav instead.")
    if kind == "FLAC" and audio.channels > 8:
        raise RetimbreError("bad_output", f"A FLAC file cannot hold {audio.channels} channels. Write .wav instead.")
    if kind != "WAV":
        return kind
    return "RF64" if large else "WAV" if audio.metadata.has_usual_speakers(audio.channels) else "WAVEX"


def _fill_reserved(file: BinaryIO, fields: bytes, count: int) -> None:
    """Put `count` comments in the place of the reserved one, which takes just as many bytes."""
    block = 42  # after the magic number and STREAMINFO
    file.seek(block)
    body = file.read(int.from_bytes(file.read(4)[1:]))
    count_at = 4 + int.from_bytes(body[:4], "little")
    others = int.from_bytes(body[count_at : count_at + 4], "little")
    _put(file, block + 4 + count_at, struct.pack("<I", others - 1 + count))
    _put(file, block + body.rindex(_RESERVED), fields)


def _put(file: BinaryIO, at: int, data: bytes) -> None:
    file.seek(at)
    if file.write(data) != len(data):
        raise _full()


def _full() -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
