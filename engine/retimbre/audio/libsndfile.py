"""Decoding by libsndfile, which is quick to load, and exact to the frame where it can be trusted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from soundfile import SoundFile, SoundFileError

from retimbre.audio import tags
from retimbre.audio.buffer import BLOCK, Samples
from retimbre.audio.container import Container, Part
from retimbre.audio.decoded import Decoded, badly_joined, damaged
from retimbre.audio.metadata import Metadata

# Where Vorbis keeps each of WAV's channels, by their count
_VORBIS_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}


@contextmanager
def with_libsndfile(path: Path, file: BinaryIO, container: Container) -> Iterator[Decoded | None]:
    """None for what it cannot open, or misreads: a length that no header states, and Opus's and AIFF's speakers."""
    if container.kind not in ("WAV", "RIFX", "AIFF", "FLAC", "OGG") or container.state != "whole":
        yield None
        return
    parts = [Part(file, link) for link in container.links]
    tagged = _tagged(path, file, container) if parts or container.kind == "FLAC" else Metadata()
    try:
        file.seek(0)
        sound = SoundFile(parts[0]) if parts else SoundFile(file.fileno(), closefd=False)
    except SoundFileError:
        yield None
        return
    with sound:
        rate, channels, seconds = sound.samplerate, sound.channels, sound.frames / sound.samplerate
        unknown_length = sound.subtype.startswith("MPEG") or sound.frames > 2**62
        if unknown_length or sound.subtype == "OPUS" or (sound.format == "AIFF" and channels > 2):
            yield None
            return
        order = _VORBIS_ORDER.get(channels, slice(None)) if parts else slice(None)
        blocks = (block[:, order] for block in _chained(path, sound, parts[1:]))
        yield Decoded(rate, channels, seconds, blocks, replace(tagged, **tags.from_chunks(container, seconds)))


def _tagged(path: Path, file: BinaryIO, container: Container) -> Metadata:
    """Of FLAC and Vorbis, libsndfile tells neither the speakers nor any tag but a few."""
    from retimbre.audio.ffmpeg import with_ffmpeg

    with with_ffmpeg(path, file, container) as stream:
        return stream.metadata if stream else Metadata()


def _chained(path: Path, first: SoundFile, others: list[Part]) -> Iterator[Samples]:
    try:
        yield from _blocks(path, first)
        for part in others:
            with SoundFile(part) as sound:
                if (sound.samplerate, sound.channels) != (first.samplerate, first.channels):
                    raise badly_joined(path)
                yield from _blocks(path, sound)
    except SoundFileError as error:
        raise damaged(path) from error


def _blocks(path: Path, sound: SoundFile) -> Iterator[Samples]:
    frames = 0
    while len(block := sound.read(BLOCK, "float32", always_2d=True)):
        frames += len(block)
        yield block
    if frames < sound.frames or "reports a hole" in sound.extra_info:  # it skips a bad Ogg page, and only logs that
        raise damaged(path)
