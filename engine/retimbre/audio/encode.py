"""Where a result goes, and writing it there."""

import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retimbre.audio import tags
from retimbre.audio.buffer import Samples, peak_of
from retimbre.audio.decode import open_audio
from retimbre.audio.folders import recipe_in, refuse_inputs
from retimbre.audio.names import AUDIO_SUFFIXES, is_folder
from retimbre.audio.writer import Audio, write_audio
from retimbre.errors import RetimbreError, printable, writing_to
from retimbre.system.files import already_exists, publish, temporary_in, unlimited

_FORMATS = {".wav": "WAV", ".flac": "FLAC", ".aif": "AIFF", ".aiff": "AIFF"}
_PORTABLE_BYTES = 140  # with a style's 100, a number and a suffix, that is within a name's 255
_INTEGER_CEILING = 10 ** (-0.1 / 20)


def names_a_file(output: Path) -> bool:
    """An output with an audio suffix is a file; any other is a folder."""
    return output.suffix.lower() in AUDIO_SUFFIXES and not is_folder(output)


def slug(name: str) -> str:
    """A piece of a file name: any language's letters and digits, with no space or punctuation."""
    kept = "".join(c if unicodedata.category(c)[0] in "LNM" or c in "_+#" else "-" for c in name)
    short = unicodedata.normalize("NFC", kept).encode()[:100].decode(errors="ignore")
    return re.sub("-+", "-", short).strip("-") or "untitled"


def portable(name: str) -> str:
    """A piece of a file name that stays as near to `name` as every system allows. Of a long one, it is the end."""
    kept = re.sub(r'[<>:"/\\|?*]', "-", printable(name)).encode()[-_PORTABLE_BYTES:].decode(errors="ignore")
    return kept.lstrip(".- ") or "untitled"


@dataclass(frozen=True)
class Saved:
    """`peak` is an amplitude."""

    path: Path
    peak: float
    remarks: list[str]


@dataclass(frozen=True)
class Destination:
    """A named file, or the next free `<stem>_<n>.wav` in a folder. Without `bits`, WAV is float and the others 24."""

    output: Path
    stem: str
    replace: bool = False
    bits: int | None = None

    @property
    def folder(self) -> Path:
        return self.output.parent if names_a_file(self.output) else self.output

    @property
    def format(self) -> str:
        return _FORMATS[self.output.suffix.lower()] if names_a_file(self.output) else "WAV"

    @property
    def depth(self) -> int:
        return self.bits or (32 if self.format == "WAV" else 24)

    def check(self, sources: Iterable[Path]) -> None:
        """Fail before the work rather than after it."""
        with writing_to(self.output):
            if names_a_file(self.output):
                if self.output.suffix.lower() not in _FORMATS:
                    raise _cannot_write(self.output)
                if self.format == "FLAC" and self.depth == 32:
                    raise RetimbreError("bad_output", "A FLAC file cannot hold 32-bit float. Give 24 bits, or .wav.")
                refuse_inputs(self.output, sources)
                if os.path.lexists(unlimited(self.output)) and not self.replace:
                    raise already_exists(self.output)
            elif unlimited(self.output).is_file():
                raise RetimbreError("bad_output", f"{self.output} is a file. Give a folder, or a name ending in .wav.")
        with temporary_in(self.folder) as temporary:
            temporary.touch(exist_ok=False)

    def write(self, blocks: Iterable[Samples], *, rate: int, channels: int, frames: int, comment: str) -> Path:
        """For audio within full scale that has no metadata."""
        return self.save(Audio(blocks, rate, channels, frames, comment), 1).path

    def save(self, audio: Audio, peak: float) -> Saved:
        """Audio whose `peak` would clip is turned down."""
        remarks = []
        if peak > 1 and self.depth < 32:
            gain = _INTEGER_CEILING / peak
            remarks.append(
                f"Turned down by {-20 * math.log10(gain):.1f} dB so as not to clip. A 32-bit .wav keeps its level."
            )
            audio, peak = replace(audio, blocks=(block * np.float32(gain) for block in audio.blocks)), peak * gain
        if lost := tags.left_out(audio.metadata, self.format):
            remarks.append(f"{self.format} has no place for the clip's {', '.join(lost)}. A .wav has.")
        with temporary_in(self.folder) as temporary:
            with temporary.open("xb+", buffering=0) as file:
                write_audio(file, audio, self.format, self.depth)
            path, moved = self.finish(temporary)
        return Saved(path, peak, remarks + moved)

    def finish(self, temporary: Path) -> tuple[Path, list[str]]:
        """Name a finished temporary file. If a DAW holds the one to replace, as on Windows, it goes beside it."""
        if not names_a_file(self.output):
            return publish(temporary, _numbered(self.output / f"{self.stem}.wav")), []
        try:
            return publish(temporary, [self.output], replace=self.replace), []
        except OSError as error:
            if not self.replace or not os.path.lexists(unlimited(self.output)):
                raise
            path = publish(temporary, _numbered(self.output))
            return path, [
                f"Could not replace {self.output.name} ({error.strerror}), so this is {path.name}. "
                "Another program may have it open."
            ]


def save_as(source: Path, path: Path, *, bits: int | None = None, replace: bool = False) -> tuple[Path, list[str]]:
    """Copy audio into the format that `path` names, with its metadata. Return where it went, and any remarks."""
    if path.suffix.lower() not in _FORMATS or is_folder(path):
        raise _cannot_write(path)
    destination = Destination(path.absolute(), path.stem, replace, bits=bits)
    destination.check([source])
    with open_audio(source) as stream:
        sizes_and_peaks = [(len(block), peak_of([block])) for block in stream.blocks]
    frames, peak = sum(size for size, _ in sizes_and_peaks), max(peak for _, peak in sizes_and_peaks)
    with open_audio(source) as stream:
        metadata = stream.metadata.cut(0, frames)
        audio = Audio(stream.blocks, stream.rate, stream.channels, frames, recipe_in(source) or "", metadata)
        saved = destination.save(audio, peak)
    return saved.path, saved.remarks


def _cannot_write(path: Path) -> RetimbreError:
    return RetimbreError("bad_output", f"Cannot write {path.name}. Give a name that ends in {', '.join(_FORMATS)}.")


def _numbered(path: Path) -> Iterator[Path]:
    return (path.with_stem(f"{path.stem}_{n}") for n in itertools.count(1))
