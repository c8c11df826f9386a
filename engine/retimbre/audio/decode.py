"""Audio files and arrays as checked streams of blocks."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import BLOCK, Samples
from retimbre.audio.container import Container, container_of
from retimbre.audio.decoded import Decoded, damaged
from retimbre.audio.libsndfile import with_libsndfile
from retimbre.audio.names import CLIP_SUFFIXES, is_folder, is_midi
from retimbre.errors import RetimbreError, cannot_read
from retimbre.settings import MAX_SECONDS
from retimbre.system.files import unlimited

MAX_CHANNELS = 16
MIN_RATE = 4000
MAX_RATE = 384_000
MAX_SAMPLE = 1e6  # 120 dB over full scale


@dataclass(frozen=True, eq=False)
class Clip:
    """Audio in memory: floats shaped (frames,) or (frames, channels), as soundfile reads them."""

    samples: NDArray[np.floating[Any]]
    rate: int
    name: str = "clip"


Source = Path | Clip


def name_of(source: Source) -> str:
    """Only a clip's suffix is no part of its name: the folder `Dr. Who 2.0` keeps its dots."""
    if isinstance(source, Clip):
        return source.name
    return source.stem if source.suffix.lower() in CLIP_SUFFIXES and not is_folder(source) else source.name


@contextmanager
def open_audio(source: Source) -> Iterator[Decoded]:
    """Refuse what is past a limit from the header alone, and what is damaged as the blocks are read."""
    label = source.name if isinstance(source, Clip) else str(source)
    with _open(source) as stream:
        if not 1 <= stream.channels <= MAX_CHANNELS:
            cure = "Shape it (frames, channels)." if isinstance(source, Clip) else "Export fewer at a time."
            raise RetimbreError(
                "bad_audio", f"{label} has {stream.channels} channels, and the limit is {MAX_CHANNELS}. {cure}"
            )
        if not MIN_RATE <= stream.rate <= MAX_RATE:
            raise RetimbreError(
                "bad_audio", f"{label} is at {stream.rate} Hz. Export it at {MIN_RATE} to {MAX_RATE} Hz."
            )
        _check_length(label, stream.seconds)
        yield replace(stream, blocks=_checked(label, stream))


def read_audio(source: Source) -> Clip:
    """The whole of a source in memory, shaped (frames, channels)."""
    with open_audio(source) as stream:
        return Clip(np.concatenate(list(stream.blocks)), stream.rate, name_of(source))


def _check_length(label: str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise RetimbreError("too_long", f"{label} is longer than {MAX_SECONDS // 3600} hours. Split it into parts.")


def _checked(label: str, stream: Decoded) -> Iterator[Samples]:
    frames = 0
    for block in filter(len, stream.blocks):
        if not (np.abs(block) <= MAX_SAMPLE).all():
            raise RetimbreError(
                "bad_audio", f"{label} holds samples that are NaN, infinite or absurdly large. Export it again."
            )
        frames += len(block)
        _check_length(label, frames / stream.rate)
        yield block
    if not frames:
        raise RetimbreError("bad_audio", f"{label} holds no audio. Export it again.")


@contextmanager
def _open(source: Source) -> Iterator[Decoded]:
    if isinstance(source, Clip):
        yield _from_array(source)
        return
    try:
        if not stat.S_ISREG(unlimited(source).stat().st_mode):
            raise RetimbreError("not_found", f"{source} is not a regular file. Give the path of an audio file.")
        file = unlimited(source).open("rb", buffering=0)
        container = container_of(file)
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
            raise cannot_read(source, error) from error
        raise RetimbreError("not_found", f"{source} does not exist. Give the path of an audio file.") from error
    with file, _decoded(source, file, container) as stream:
        yield stream


@contextmanager
def _decoded(path: Path, file: BinaryIO, container: Container) -> Iterator[Decoded]:
    """The content decides, never the name: libsndfile reads WAV, AIFF, FLAC and Vorbis, and FFmpeg the rest."""
    if container.state == "empty" or not os.fstat(file.fileno()).st_size:
        raise RetimbreError("bad_audio", f"{path} holds no audio: it is empty. Export it again.")
    if container.state == "cut" or (container.state == "unfinished" and container.kind not in ("WAV", "W64")):
        raise damaged(path)
    if container.chunks.get(b"COMM", b"")[18:22] == b"able":
        raise RetimbreError(
            "bad_audio",
            f"{path} is protected Ableton content, which only Live can read. Bounce it in Live: put it in the "
            "Arrangement and choose Consolidate, or use Export Audio/Video, and give the new file.",
        )
    with with_libsndfile(path, file, container) as stream:
        if stream:
            yield stream
            return
    from retimbre.audio.ffmpeg import with_ffmpeg  # slow to import

    with with_ffmpeg(path, file, container) as stream:
        if not stream and is_midi(path):
            raise RetimbreError("bad_audio", f"{path} is MIDI, which has no sound of its own. Give audio here.")
        if not stream:
            raise RetimbreError(
                "bad_audio", f"{path} is not audio, or is too damaged to decode. Export it as WAV or FLAC."
            )
        yield stream


def _from_array(clip: Clip) -> Decoded:
    samples = np.asarray(clip.samples)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise RetimbreError(
            "bad_audio",
            f"{clip.name} is {samples.dtype} shaped {samples.shape}. Give floats shaped (frames, channels).",
        )
    rows = samples[:, None] if samples.ndim == 1 else samples
    blocks = (rows[start : start + BLOCK].astype(np.float32) for start in range(0, len(rows), BLOCK))
    return Decoded(int(clip.rate), rows.shape[1], len(rows) / max(clip.rate, 1), blocks)
