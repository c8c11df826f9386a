"""Audio files and arrays as checked streams of blocks."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from retimbre.audio.buffer import BLOCK, Samples
from retimbre.errors import RetimbreError
from retimbre.settings import MAX_SECONDS

# MP3 is here because libsndfile stops early in a variable-rate file that has no length header.
FFMPEG_SUFFIXES = frozenset({".aac", ".ape", ".m4a", ".mka", ".mov", ".mp3", ".mp4", ".webm", ".wma", ".wv"})
AUDIO_SUFFIXES = FFMPEG_SUFFIXES | {
    ".aif", ".aifc", ".aiff", ".au", ".bwf", ".caf", ".flac", ".oga", ".ogg", ".opus", ".rf64", ".w64", ".wav", ".wave",
}  # fmt: skip
MAX_CHANNELS, MIN_RATE, MAX_RATE = 16, 4000, 384_000
MAX_SAMPLE = 1e6  # 120 dB over full scale


@dataclass(frozen=True, eq=False)
class Clip:
    """Audio in memory: floats shaped (frames,) or (frames, channels), as soundfile reads them."""

    samples: NDArray[np.floating[Any]]
    rate: int
    name: str = "clip"


Source = Path | Clip


@dataclass(frozen=True)
class Stream:
    """`seconds` is what the header says; only `blocks` knows for certain."""

    rate: int
    channels: int
    seconds: float
    blocks: Iterator[Samples]


def name_of(source: Source) -> str:
    return source.name if isinstance(source, Clip) else source.stem


def kind_of_input(source: Source) -> str:
    """As a method's row names it: "audio" or "midi"."""
    return "midi" if isinstance(source, Path) and source.suffix.lower() in (".mid", ".midi") else "audio"


@contextmanager
def open_audio(source: Source) -> Iterator[Stream]:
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
        yield Stream(stream.rate, stream.channels, stream.seconds, _checked(label, stream))


def read_audio(source: Source) -> Clip:
    """The whole of a source in memory, shaped (frames, channels)."""
    with open_audio(source) as stream:
        return Clip(np.concatenate(list(stream.blocks)), stream.rate, name_of(source))


def _check_length(label: str, seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise RetimbreError("too_long", f"{label} is longer than {MAX_SECONDS // 3600} hours. Split it into parts.")


def _checked(label: str, stream: Stream) -> Iterator[Samples]:
    frames = 0
    for block in stream.blocks:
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
def _open(source: Source) -> Iterator[Stream]:
    if isinstance(source, Clip):
        yield _from_array(source)
        return
    if not os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        problem = "is not a regular file" if os.path.exists(source) else "does not exist"  # noqa: PTH110
        raise RetimbreError("not_found", f"{source} {problem}. Give the path of an audio file.")
    try:
        file = source.open("rb")
    except OSError as error:
        raise RetimbreError("bad_audio", f"Cannot read {source}: {error.strerror}. Check its permissions.") from error
    with file:
        if not os.fstat(file.fileno()).st_size:
            raise RetimbreError("bad_audio", f"{source} is empty. Export it again.")
        with (_with_ffmpeg if source.suffix.lower() in FFMPEG_SUFFIXES else _with_libsndfile)(source, file) as stream:
            yield stream


def _from_array(clip: Clip) -> Stream:
    samples = np.asarray(clip.samples)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2):
        raise RetimbreError(
            "bad_audio",
            f"{clip.name} is {samples.dtype} shaped {samples.shape}. Give floats shaped (frames, channels).",
        )
    rows = samples[:, None] if samples.ndim == 1 else samples
    blocks = (rows[start : start + BLOCK].astype(np.float32) for start in range(0, len(rows), BLOCK))
    return Stream(int(clip.rate), rows.shape[1], len(rows) / max(clip.rate, 1), blocks)


def _not_audio(path: Path) -> RetimbreError:
    kind = path.suffix[1:].upper() + " " if path.suffix.lower() in AUDIO_SUFFIXES else ""
    return RetimbreError("bad_audio", f"{path} is not {kind}audio that can be decoded. Export it as WAV or FLAC.")


def _damaged(path: Path) -> RetimbreError:
    return RetimbreError("bad_audio", f"{path} is damaged or cut short, and does not decode whole. Export it again.")


def _logged_damage(log: str) -> bool:
    """libsndfile skips a hole in an Ogg file, and stops where a file is cut off, and says so only in its log.

    A length that is a little off, or is the placeholder of a program that wrote to a pipe, is no damage.
    """
    lengths = re.findall(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", log, re.MULTILINE)
    cut_ogg = "lacks an end-of-stream bit" in log and "Junk after the last page" in log
    return (
        cut_ogg or "reports a hole" in log or any(int(real) + 1024 < int(said) < 0x7F000000 for said, real in lengths)
    )


@contextmanager
def _with_libsndfile(path: Path, file: BinaryIO) -> Iterator[Stream]:
    try:
        sound = soundfile.SoundFile(file.fileno(), closefd=False)
    except soundfile.SoundFileError as error:
        raise _not_audio(path) from error

    def blocks() -> Iterator[Samples]:
        frames = 0
        try:
            while len(block := sound.read(BLOCK, "float32", always_2d=True)):
                frames += len(block)
                yield block
        except soundfile.SoundFileError as error:
            raise _damaged(path) from error
        if frames < sound.frames or _logged_damage(sound.extra_info):
            raise _damaged(path)

    with sound:
        yield Stream(sound.samplerate, sound.channels, sound.frames / sound.samplerate, blocks())


@contextmanager
def _with_ffmpeg(path: Path, file: BinaryIO) -> Iterator[Stream]:
    import av

    try:  # with no protocol allowed, a playlist in disguise cannot open other files or the network
        container = av.open(file, "r", options={"protocol_whitelist": "none"}, metadata_errors="replace")
    except (av.FFmpegError, OSError) as error:
        raise _not_audio(path) from error
    with container:
        track = next(iter(container.streams.audio), None)
        if track is None or track.codec_context is None or not track.rate:
            raise _not_audio(path)
        rate, channels, seconds = track.rate, track.channels, (container.duration or 0) / av.time_base

        def blocks() -> Iterator[Samples]:
            frames, to_floats = 0, av.AudioResampler("flt", rate=rate)
            try:
                for frame in container.decode(track):
                    for floats in to_floats.resample(frame):
                        frames += floats.samples
                        yield np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, channels)
            except (av.FFmpegError, ValueError) as error:
                if not seconds or frames / rate < seconds - 0.5:  # after the end, it is only a tag or padding
                    raise _damaged(path) from error

        yield Stream(rate, channels, seconds, blocks())
