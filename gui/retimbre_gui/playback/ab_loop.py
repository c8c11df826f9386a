"""A loop with two sides, as samples. It knows no audio device."""

import threading
from dataclasses import dataclass

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre_gui.playback.sound import Sound

_CROSSFADE_S = 0.01
Span = tuple[float, float]
"""Start and end, in seconds."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A sound laid over another from frame `first` on, with the gain that makes it as loud as what it covers."""

    sound: Sound
    first: int
    gain: float


def patch_over(under: Sound, sound: Sound, start: float) -> Patch:
    first = min(round(start * under.rate), len(under.samples) - 1)
    wanted, present = under.power(first, first + len(sound.samples)), sound.power()
    return Patch(sound, first, (wanted / present) ** 0.5 if wanted and present else 1.0)


class ABLoop:
    """Side A is `sound`, and side B is the same with `patch` laid over it. Both run from one position.

    The audio thread calls `read`, and the window the rest.
    """

    def __init__(self, sound: Sound) -> None:
        self.sound = sound
        self.patch: Patch | None = None
        self.on_b = False
        self._first, self._last, self._frame, self._share = 0, len(sound.samples), 0, 0.0
        self._lock = threading.Lock()

    @property
    def position(self) -> float:
        return self._frame / self.sound.rate

    def loop(self, span: Span | None) -> None:
        """Loop a part, or with None the whole. The position stays if it is inside."""
        frames = len(self.sound.samples)
        first, last = (round(time * self.sound.rate) for time in span) if span else (0, frames)
        with self._lock:
            self._first = min(first, frames - 1)
            self._last = min(max(last, self._first + 1), frames)
            self._go(self._frame)

    def seek(self, seconds: float) -> None:
        with self._lock:
            self._go(round(seconds * self.sound.rate))

    def read(self, count: int) -> Samples:
        with self._lock:
            run = self._first + (self._frame - self._first + np.arange(count + 1)) % (self._last - self._first)
            frames, self._frame = run[:-1], int(run[-1])
        out, peak, patch = self.sound.samples[frames], self.sound.peak, self.patch
        if patch:
            step = (1 if self.on_b else -1) / (_CROSSFADE_S * self.sound.rate)
            shares = (self._share + step * np.arange(1, count + 1)).clip(0, 1)
            self._share = float(shares[-1])
            covered = (frames >= patch.first) & (frames < patch.first + len(patch.sound.samples))
            over = patch.sound.samples[frames[covered] - patch.first] * patch.gain
            out[covered] += (over - out[covered]) * shares[covered, None]
            peak = max(peak, patch.sound.peak * patch.gain)
        return out / np.float32(max(peak, 1))  # both sides go down together, rather than one clip

    def _go(self, frame: int) -> None:
        self._frame = frame if self._first <= frame < self._last else self._first
