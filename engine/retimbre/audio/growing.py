"""A WAV that is written as its audio arrives, and is a whole file after every write."""

import errno
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retimbre.audio import tags
from retimbre.audio.buffer import Samples
from retimbre.audio.metadata import Metadata
from retimbre.errors import RetimbreError, writing_to
from retimbre.system.files import publish, temporary_in, unlimited

_FLOAT = 3  # WAV's format tag
_FRAME_BYTES = 4
MOST_FRAMES = 500_000_000
"""Its sizes then fit in 31 bits, which every program can read."""


class GrowingWav:
    """Mono and float, under the first of `names` that is free. Its metadata lies ahead of its audio."""

    def __init__(self, folder: Path, names: Iterable[str], rate: int, metadata: Metadata) -> None:
        self._rate, self._metadata, self.frames = rate, metadata, 0
        with temporary_in(folder) as temporary:
            temporary.write_bytes(self._header())
            self.path = publish(temporary, (folder / name for name in names))
        with writing_to(self.path):
            self._file = unlimited(self.path).open("rb+", buffering=0)

    def append(self, samples: Samples) -> None:
        """(frames,). The header never states audio that is not there, even when the disk fills up."""
        if self.frames + len(samples) > MOST_FRAMES:
            raise RetimbreError("too_long", f"{self.path} is as long as a WAV can be. Start another recording.")
        data, end = samples.astype("<f4").tobytes(), len(self._header()) + self.frames * _FRAME_BYTES
        with writing_to(self.path):
            self._file.seek(end)
            if self._file.write(data) != len(data):
                self._file.truncate(end)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self.frames += len(samples)
            self._file.seek(0)
            self._file.write(self._header())

    def sync(self) -> None:
        """Have it outlast a power cut too."""
        with writing_to(self.path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        """One that got no audio is removed."""
        with self._file, suppress(OSError):
            os.fsync(self._file.fileno())
        if not self.frames:
            with suppress(OSError):
                unlimited(self.path).unlink()

    def _header(self) -> bytes:
        rate, size = self._rate, self.frames * _FRAME_BYTES
        chunks = (
            struct.pack("<4sIHHIIHHH", b"fmt ", 18, _FLOAT, 1, rate, rate * _FRAME_BYTES, _FRAME_BYTES, 32, 0)
            + struct.pack("<4sII", b"fact", 4, self.frames)
            + tags.wav_chunks(self._metadata.lasting(self.frames / rate), rate)
            + struct.pack("<4sI", b"data", size)
        )
        return struct.pack("<4sI4s", b"RIFF", 4 + len(chunks) + size, b"WAVE") + chunks
