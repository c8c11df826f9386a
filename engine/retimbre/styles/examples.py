"""A style's example recordings, gathered from files, folders and arrays into the form that a preset stores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO, Annotated

import numpy as np
import soxr
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from retimbre.audio.buffer import BLOCK, IN_MEMORY_BYTES, DiskBuffer, Samples, peak_of, spans
from retimbre.audio.decode import Source, name_of, open_audio
from retimbre.audio.folders import Listing, audio_in, some_of
from retimbre.audio.metadata import FORWARD, Metadata
from retimbre.audio.names import is_folder
from retimbre.dsp.stereo import polarity
from retimbre.errors import RetimbreError, printable, writing_to
from retimbre.styles.corrections import Correction
from retimbre.styles.pins import Pin
from retimbre.system.progress import Tick, no_progress, part

EXAMPLE_RATE = 44_100
MAX_EXAMPLE_SECONDS = 20 * 60
MAX_EXAMPLES = 2000
_MOST_EXPLAINED = 3  # of the files that could not be read
_SILENT = 10 ** (-70 / 20)  # of the loudest example's peak: what is left of dither, and softer than any pianissimo


class SampleLoop(BaseModel):
    """A sample's sustain loop in frames at EXAMPLE_RATE, which resampling leaves fractional. `mode` is a `Loop`'s."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    start: Annotated[float, Field(ge=0)]
    stop: float
    mode: Annotated[int, Field(ge=0, le=2)] = FORWARD


@dataclass(frozen=True, eq=False)
class Example:
    """16-bit PCM at EXAMPLE_RATE, with its peak at full scale: (frames,) if mono, and (frames, 2) if stereo.

    `peak` is the amplitude that full scale stands for, as it was recorded; presets before version 5 have none.
    `root` (a MIDI key, with its fine tuning) and `loop` are those that a sampler's file states.
    """

    name: str
    pcm: NDArray[np.int16]
    corrections: tuple[Correction, ...] = ()
    peak: float | None = None
    root: float | None = None
    loop: SampleLoop | None = None
    pins: tuple[Pin, ...] = ()

    @property
    def channels(self) -> int:
        return self.pcm.ndim

    @property
    def samples(self) -> Samples:
        """(frames, channels)."""
        return self.pcm.reshape(-1, self.channels).astype(np.float32) / np.float32(32768)

    @property
    def mono(self) -> Samples:
        """(frames,), with its peak at full scale. A channel in opposite polarity is turned over, so nothing cancels."""
        if self.channels == 1:
            return np.divide(self.pcm, 32768, dtype=np.float32)
        parts = [self.pcm[start:stop] for start, stop in spans(len(self.pcm), BLOCK)]
        signs = polarity(sum((np.matmul(one.T, one, dtype=np.float64) for one in parts), np.zeros((2, 2))))
        summed = np.empty(len(self.pcm), np.float32)
        for index, one in enumerate(parts):
            summed[index * BLOCK :][: len(one)] = one @ signs
        summed *= max(int(self.pcm.max()), -int(self.pcm.min())) / 32768 / max(peak_of([summed]), 1e-9)
        return summed

    @property
    def seconds(self) -> float:
        return len(self.pcm) / EXAMPLE_RATE


@dataclass(frozen=True)
class Trimmed:
    """An example for training, from `start` to `end` in seconds."""

    path: Path
    start: float = 0
    end: float | None = None


def gather(
    sources: Sequence[Source | Trimmed], scratch: Path | None = None, tick: Tick = no_progress
) -> tuple[tuple[Example, ...], list[str]]:
    """Return the examples, and remarks on what was left out. A file that does not decode is an error if it was named.

    Long examples stay on disk, mapped from a nameless file in `scratch` or else the system's temporary folder.
    """
    listing, scratch = Listing(), scratch or Path(gettempdir())
    found = [one for source in sources for one in _expanded(source, listing)]
    if len(found) > MAX_EXAMPLES:
        raise RetimbreError("too_long", f"A style takes at most {MAX_EXAMPLES} clips, not {len(found)}. Choose fewer.")
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    stored, room_s = list[tuple[str, tuple[int, ...], Example]](), float(MAX_EXAMPLE_SECONDS)
    with writing_to(scratch), SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(scratch)) as store:
        for index, (clip, named) in enumerate(found):
            source, own = clip.path if isinstance(clip, Trimmed) else clip, part(tick, index, len(found))
            try:
                with _resampled(clip, room_s, scratch, part(own, 0, 2)) as (audio, root, loop):
                    shape, peak = _store(audio, store, part(own, 1, 2))
            except RetimbreError as error:
                if named or error.code not in ("bad_audio", "not_found") or not isinstance(source, Path):
                    raise
                listing.unreadable[source] = error
                continue
            name = printable(name_of(source))[:200]
            stored.append((source.name, shape, Example(name, np.zeros(0, np.int16), (), peak, root, loop)))
            room_s -= shape[0] / EXAMPLE_RATE
        parts = np.split(_stored(store), np.cumsum([np.prod(shape) for _, shape, _ in stored], dtype=int))
    examples, floor = [], _SILENT * max((example.peak or 0 for *_, example in stored), default=0)
    for (file_name, shape, example), pcm in zip(stored, parts, strict=False):
        if example.peak and example.peak > floor:
            examples.append(replace(example, pcm=pcm.reshape(shape)))
        else:
            listing.leave_out("silent", file_name)
    errors = list(listing.unreadable.values())
    if not examples:
        silent = some_of(listing.left_out.get("silent", []))
        problem = f"The example is silent ({silent}). Choose a clip that has the sound in it."
        raise errors[0] if errors else RetimbreError("bad_audio", problem)
    for path in list(listing.unreadable)[_MOST_EXPLAINED:]:
        listing.leave_out("also unreadable", path.name)
    return tuple(examples), [f"Left out: {error}" for error in errors[:_MOST_EXPLAINED]] + listing.remarks


def _expanded(source: Source | Trimmed, listing: Listing) -> list[tuple[Source | Trimmed, bool]]:
    """The clips that a source stands for, each with whether the user named it."""
    if isinstance(source, Trimmed) and not source.start and source.end is None:
        source = source.path
    if isinstance(source, Path) and is_folder(source):
        return [(file, False) for file in audio_in(source, listing)]
    return [(source, True)]


@contextmanager
def _resampled(
    clip: Source | Trimmed, room_s: float, scratch: Path, tick: Tick
) -> Iterator[tuple[DiskBuffer, float | None, SampleLoop | None]]:
    """At EXAMPLE_RATE, with its root and loop. No more of a long file is read than the part that is wanted."""
    source, start, end = (clip.path, clip.start, clip.end) if isinstance(clip, Trimmed) else (clip, 0, None)
    too_long = RetimbreError(
        "too_long",
        f"With {source.name}, the examples last over {MAX_EXAMPLE_SECONDS // 60} minutes. "
        "Choose fewer or shorter ones: a few seconds are enough.",
    )
    with open_audio(source) as stream, DiskBuffer(stream.channels, scratch) as audio:
        stop_s = min(end or stream.seconds, stream.seconds)
        if stop_s - start > room_s:
            raise too_long
        resampler, at = soxr.ResampleStream(stream.rate, EXAMPLE_RATE, stream.channels), 0
        first, last = round(start * stream.rate), 2**62 if end is None else round(end * stream.rate)
        for block in stream.blocks:
            audio.append(resampler.resample_chunk(np.ascontiguousarray(block[max(first - at, 0) : last - at])))
            if len(audio) > room_s * EXAMPLE_RATE:  # a header need not state the length
                raise too_long
            if (at := at + len(block)) >= last:
                break
            tick(min(at / stream.rate / max(stop_s, 1), 1))
        if min(at, last) <= first:
            raise RetimbreError("bad_setting", f"{source} has no audio in that region. Choose another start or end.")
        audio.append(resampler.resample_chunk(np.zeros((0, stream.channels), np.float32), last=True))
        metadata = stream.metadata.cut(first, min(at, last) - first)
        yield audio, metadata.root, _loop_of(metadata, EXAMPLE_RATE / stream.rate, len(audio))


def _loop_of(metadata: Metadata, ratio: float, frames: int) -> SampleLoop | None:
    """The first is the one that sustains a note. Modes above 2 are their makers' own."""
    for loop in metadata.loops:
        if loop.mode <= 2 and (start := loop.start * ratio) < (stop := min(loop.stop * ratio, frames)):
            return SampleLoop(start=start, stop=stop, mode=loop.mode)
    return None


def _store(audio: DiskBuffer, store: IO[bytes], tick: Tick) -> tuple[tuple[int, ...], float]:
    """Append it as an example's PCM, and return its shape and the peak that it had. Of silence, nothing is stored.

    Channels after the second go equally to left and right, and two that come out the same are one.
    """

    def blocks(lap: int) -> Iterator[Samples]:
        return (audio.read(start, stop) for start, stop in spans(len(audio), BLOCK, part(tick, lap, 4)))

    def folded(lap: int) -> Iterator[Samples]:
        return blocks(lap) if audio.width <= 2 else (block @ fold for block in blocks(lap))

    def pcm(lap: int) -> Iterator[NDArray[np.int16]]:
        return (np.round(block / peak * 32767).astype(np.int16) for block in folded(lap))

    if audio.width > 2:
        signs = polarity(sum((block.T @ block for block in blocks(0)), np.zeros((audio.width,) * 2)))
        fold = signs[:, None] * np.array([[1, 0], [0, 1], *[[0.5, 0.5]] * (audio.width - 2)], np.float32)
    if not (peak := np.float32(peak_of(folded(1)))):
        return (0,), 0
    mono = audio.width == 1 or all(np.array_equal(*block.T) for block in pcm(2))
    for block in pcm(3):
        store.write((block[:, 0] if mono else block).tobytes())
    return (len(audio),) if mono else (len(audio), 2), float(peak)


def _stored(store: IO[bytes]) -> NDArray[np.int16]:
    if store.tell() > IN_MEMORY_BYTES:
        store.flush()
        return np.asarray(np.memmap(store, np.int16, "r"))
    store.seek(0)
    return np.frombuffer(bytearray(store.read()), np.int16)
