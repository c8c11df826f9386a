"""A style's example recordings, gathered from files, folders and arrays into the form that a preset stores."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import AUDIO_SUFFIXES, Clip, Source, name_of, open_audio
from retimbre.errors import RetimbreError, printable

EXAMPLE_RATE = 44_100
MAX_EXAMPLE_SECONDS = 20 * 60
MAX_EXAMPLES = 2000
_MAX_FOLDER_ENTRIES = 20_000
_SIDECARS = frozenset({".asd", ".reapeaks", ".reapindex"})  # what Live and Reaper leave beside a sample


@dataclass(frozen=True, eq=False)
class Example:
    """16-bit PCM at EXAMPLE_RATE, with its peak at full scale: (frames,) if mono, and (frames, 2) if stereo."""

    name: str
    pcm: NDArray[np.int16]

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
        samples = self.samples
        if self.channels == 1:
            return samples[:, 0]
        summed = samples @ _polarity(samples)
        return np.asarray(summed * (np.abs(samples).max() / max(np.abs(summed).max(), 1e-9)), np.float32)

    @property
    def seconds(self) -> float:
        return len(self.pcm) / EXAMPLE_RATE


@dataclass(frozen=True)
class Trimmed:
    """An example for training, from `start` to `end` in seconds."""

    path: Path
    start: float = 0
    end: float | None = None


def gather(sources: Sequence[Source | Trimmed]) -> tuple[tuple[Example, ...], list[str]]:
    """Return the examples, and notes on the files that were left out. A file that does not decode is an error."""
    found: list[Source] = []
    skipped: dict[str, list[str]] = {"not audio": [], "silent": []}
    for source in (_read_part(one) if isinstance(one, Trimmed) else one for one in sources):
        if isinstance(source, Path) and os.path.isdir(source):  # noqa: PTH112
            files = sorted(_walk(source))
            audio = [file for file in files if file.suffix.lower() in AUDIO_SUFFIXES]
            if not audio:
                raise RetimbreError("bad_audio", f"{source} holds no audio files. Give a folder that does.")
            found += audio
            skipped["not audio"] += [file.name for file in files if file.suffix.lower() not in AUDIO_SUFFIXES]
        else:
            found.append(source)
    if len(found) > MAX_EXAMPLES:
        raise RetimbreError("too_long", f"A style takes at most {MAX_EXAMPLES} clips, not {len(found)}. Choose fewer.")
    examples: list[Example] = []
    room = float(MAX_EXAMPLE_SECONDS)
    for source in found:
        samples = _read(source, room)
        if peak := np.abs(samples).max(initial=0):
            pcm = np.round(samples / peak * 32767).astype(np.int16)
            alike = np.array_equal(pcm[:, 0], pcm[:, -1])
            examples.append(Example(printable(name_of(source))[:200], pcm[:, 0].copy() if alike else pcm))
            room -= examples[-1].seconds
        else:
            skipped["silent"].append(source.name)
    if not examples:
        names = ", ".join(skipped["silent"][:3])
        raise RetimbreError("bad_audio", f"The example is silent ({names}). Choose a clip that has the sound in it.")
    return tuple(examples), [
        printable(f"Left out, {why}: {', '.join(names)}.") for why, names in skipped.items() if names
    ]


def _walk(folder: Path) -> Iterator[Path]:
    """Every file under a folder, but for hidden ones and sidecars."""

    def unreadable(error: OSError) -> None:
        raise RetimbreError("bad_audio", f"Cannot read {error.filename}: {error.strerror}. Check its permissions.")

    seen = 0
    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        seen += 1 + len(files)
        if seen > _MAX_FOLDER_ENTRIES:
            raise RetimbreError(
                "too_long", f"{folder} holds over {_MAX_FOLDER_ENTRIES} files. Choose a smaller folder."
            )
        folders[:] = [name for name in folders if not name.startswith(".")]
        visible = (Path(parent, name) for name in files if not name.startswith("."))
        yield from (file for file in visible if file.suffix.lower() not in _SIDECARS)


def _polarity(samples: Samples) -> Samples:
    """For each channel, the sign of its correlation with the loudest one."""
    products = samples.T @ samples
    return np.where(products[products.diagonal().argmax()] < 0, -1, 1).astype(np.float32)


def _read(source: Source, room_s: float) -> Samples:
    """(frames, 1 or 2) at EXAMPLE_RATE. Channels after the second go equally to left and right."""
    with open_audio(source) as stream:
        if stream.seconds > room_s:
            raise RetimbreError(
                "too_long",
                f"With {source.name}, the examples last over {MAX_EXAMPLE_SECONDS // 60} minutes. "
                "Choose fewer or shorter ones: a few seconds are enough.",
            )
        samples = np.concatenate(list(stream.blocks))
    if stream.channels > 2:
        samples *= _polarity(samples)
        samples = samples[:, :2] + samples[:, 2:].sum(1, keepdims=True) / 2
    return np.asarray(soxr.resample(samples, stream.rate, EXAMPLE_RATE), np.float32)


def _read_part(clip: Trimmed) -> Source:
    """Read no more of a long file than the part that is wanted."""
    if not clip.start and clip.end is None:
        return clip.path
    with open_audio(clip.path) as stream:
        if min(clip.end or stream.seconds, stream.seconds) - clip.start > MAX_EXAMPLE_SECONDS:
            minutes = MAX_EXAMPLE_SECONDS // 60
            raise RetimbreError("too_long", f"That part of {clip.path} lasts over {minutes} minutes. Trim it further.")
        first, last = round(clip.start * stream.rate), 2**62 if clip.end is None else round(clip.end * stream.rate)
        parts, at = [], 0
        for block in stream.blocks:
            if len(part := block[max(first - at, 0) : last - at]):
                parts.append(part)
            at += len(block)
            if at >= last:
                break
    if not parts:
        raise RetimbreError("bad_setting", f"{clip.path} has no audio in that region. Choose another start or end.")
    return Clip(np.concatenate(parts), stream.rate, clip.path.stem)
