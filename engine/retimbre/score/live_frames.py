"""The frames on which the live networks listen."""

from collections.abc import Iterator

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.score.features import RANGE_DB, RATE

_FALL_DB_PER_S = 2.0  # of the reference: slow enough to keep a rest's noise far under it
SILENT = 1e-7
"""The power of a frame, 70 dB under full scale, below which nothing starts."""
_SILENT_DB = 10 * np.log10(SILENT).item()


class LiveFrames:
    """Cuts blocks of any size into frames on a fixed grid. `size` and `hop` are at RATE, but nothing is resampled."""

    def __init__(self, rate: int, channels: int, size: int, hop: int) -> None:
        self._rate, self._hop = rate, hop
        self._audio = np.zeros((channels, round(size * rate / RATE)), np.float32)
        self._frames, self._samples, self._reference_db = 0, 0, _SILENT_DB
        self._loud, self._loud_s = 0.0, 0.0

    def _end(self, frame: int) -> int:
        return frame * self._hop * self._rate // RATE

    def ending_in(self, block: Samples) -> Iterator[tuple[float, Floats]]:
        """The time in seconds at which each ends, and its (channels, samples), which the next one overwrites."""
        while len(block):
            end = self._end(self._frames + 1)
            due, step = end - self._samples, end - self._end(self._frames)
            if due == step:
                self._audio[:, :-step] = self._audio[:, step:]
            piece, block = block[:due], block[due:]
            self._audio[:, -due:][:, : len(piece)] = piece.T
            self._samples += len(piece)
            if self._samples == end:
                self._frames += 1
                yield end / self._rate, self._audio

    def loud(self, level: float) -> float:
        """The running level of loud sounds, now that one has this `level`."""
        now_s = self._samples / self._rate
        fallen = self._loud * 10 ** (_FALL_DB_PER_S * (self._loud_s - now_s) / 20)
        self._loud, self._loud_s = max(level, fallen, TINY), now_s
        return self._loud

    def normalized(self, spectrogram: Floats) -> Floats:
        """One frame's in dB -> 0 to 1 over the RANGE_DB under the loudest bin of late."""
        fallen = self._reference_db - _FALL_DB_PER_S * self._hop / RATE
        self._reference_db = max(float(spectrogram.max()), fallen, _SILENT_DB)
        return np.asarray(np.maximum((spectrogram - self._reference_db) / RANGE_DB + 1, 0))
