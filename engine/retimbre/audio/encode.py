"""Where a result goes, and writing it there."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import soundfile

from retimbre.audio.buffer import Samples
from retimbre.audio.decode import AUDIO_SUFFIXES
from retimbre.errors import RetimbreError, writing_to
from retimbre.files import already_exists, created, draft_in, publish

_FORMATS = {".wav": "WAV", ".flac": "FLAC", ".aif": "AIFF", ".aiff": "AIFF"}
_RIFF_LIMIT_BYTES = 2**32 - 2**20


def names_a_file(output: Path) -> bool:
    """An output with an audio suffix is a file; any other is a folder."""
    return output.suffix.lower() in AUDIO_SUFFIXES and not os.path.isdir(output)  # noqa: PTH112


def slug(name: str) -> str:
    """A piece of a file name: any language's letters and digits, with no space or punctuation."""
    kept = "".join(c if unicodedata.category(c)[0] in "LNM" or c in "_+#" else "-" for c in name)
    short = unicodedata.normalize("NFC", kept).encode()[:100].decode(errors="ignore")
    return re.sub("-+", "-", short).strip("-") or "untitled"


@dataclass(frozen=True)
class Destination:
    """A named file, or the next free `<stem>_<n>.wav` in a folder."""

    output: Path
    stem: str
    replace: bool = False
    private: bool = False

    @property
    def folder(self) -> Path:
        return self.output.parent if names_a_file(self.output) else self.output

    @property
    def format(self) -> str:
        return _FORMATS[self.output.suffix.lower()] if names_a_file(self.output) else "WAV"

    @property
    def is_float(self) -> bool:
        """WAV is 32-bit float, and so cannot clip. The others are 24-bit integer."""
        return self.format == "WAV"

    def check(self, sources: Iterable[Path]) -> None:
        """Fail before the work rather than after it."""
        with writing_to(self.output):
            if names_a_file(self.output):
                if self.output.suffix.lower() not in _FORMATS:
                    raise RetimbreError(
                        "bad_output", f"Cannot write {self.output.suffix} files. Use {', '.join(_FORMATS)}."
                    )
                if self.output.exists() and any(map(self._is_in, sources)):
                    raise RetimbreError(
                        "bad_output", f"{self.output} is an input of this render. Choose another name for the result."
                    )
                if os.path.lexists(self.output) and not self.replace:
                    raise already_exists(self.output)
            elif self.output.is_file():
                raise RetimbreError("bad_output", f"{self.output} is a file. Give a folder, or a name ending in .wav.")
        with draft_in(self.folder) as draft, created(draft, private=self.private):
            pass

    def write(self, blocks: Iterable[Samples], *, rate: int, channels: int, frames: int, comment: str) -> Path:
        kind = self.format
        if frames * channels * (4 if self.is_float else 3) > _RIFF_LIMIT_BYTES and kind != "FLAC":
            if kind == "AIFF":
                raise RetimbreError("bad_output", "An AIFF file cannot hold more than 4 GB. Write .wav instead.")
            kind = "RF64"
        elif kind == "WAV" and channels > 2:
            kind = "WAVEX"
        if kind == "FLAC" and channels > 8:
            raise RetimbreError("bad_output", f"A FLAC file cannot hold {channels} channels. Write .wav instead.")
        subtype = "FLOAT" if self.is_float else "PCM_24"
        with draft_in(self.folder) as draft:
            try:
                with created(draft, private=self.private) as file:
                    with soundfile.SoundFile(file.fileno(), "w", rate, channels, subtype, None, kind, False) as sound:
                        sound.software, sound.comment = "Retimbre", comment
                        for block in blocks:
                            sound.write(block)
                    file.seek(0)
                    with soundfile.SoundFile(file.fileno(), closefd=False) as sound:
                        whole = sound.frames == frames  # a failed last flush raises nothing
            except (soundfile.SoundFileError, AssertionError):  # soundfile asserts on a short write
                whole = False
            if not whole:
                raise RetimbreError("disk_full", f"There is no room left for {self.output}. Free some space.")
            return publish(draft, self._names(), replace=self.replace and names_a_file(self.output))

    def _is_in(self, source: Path) -> bool:
        return source.exists() and (
            self.output.samefile(source) or self.output.resolve().is_relative_to(source.resolve())
        )

    def _names(self) -> Iterator[Path]:
        if names_a_file(self.output):
            return iter([self.output])
        return (self.output / f"{self.stem}_{n}.wav" for n in itertools.count(1))
