"""A loop with two sides, as samples. It knows no audio device."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import BLOCK, Samples, peak_of, spans
from retimbre_gui.playback.sound import Sound, power_of

_CROSSFADE_S = 0.01
_LEAST_POWER = 0.25  # Two sounds that cancel are made up by 6 dB at the most.
Span = tuple[float, float]
"""Start and end, in seconds."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A sound laid over another from frame `first` on, with the gain that makes it as loud as what it covers.

    Their `correlation`, as the loudness meter hears it, and the peak of their average foretell any mix of the two.
    """

    sound: Sound
    first: int
    gain: float
    correlation: float = 0.0
    average_peak: float = 0.0

    def make_up(self, mix: float) -> float:
        """The gain that gives every mix the same loudness, as a render does."""
        power = (1 - mix) ** 2 + mix**2 + 2 * mix * (1 - mix) * self.correlation
        return math.sqrt(1 / max(power, _LEAST_POWER))

    def peak(self, mix: float, covered_peak: float) -> float:
        """An upper bound, since the peak is convex in the mix."""
        known = (covered_peak, self.average_peak, self.sound.peak * self.gain)
        return float(np.interp(mix, (0, 0.5, 1), known)) * self.make_up(mix)


def patch_over(under: Sound, sound: Sound, start: float) -> Patch:
    first = min(round(start * under.rate), len(under.samples) - 1)
    covered = under.samples[first : first + len(sound.samples)]
    wanted, present = under.power(first, first + len(covered)), sound.power()
    gain = (wanted / present) ** 0.5 if wanted and present else 1.0

    def average() -> Iterator[Samples]:
        for start, stop in spans(len(covered), BLOCK):
            yield (covered[start:stop] + sound.samples[start:stop] * np.float32(gain)) * np.float32(0.5)

    correlation = min(2 * power_of(average(), under.rate) / wanted - 1, 1) if wanted and present else 1
    return Patch(sound, first, gain, correlation, peak_of(average()))


_Blend = tuple[Patch | None, float, bool]
"""The patch, the mix, and whether side B is heard."""


class ABLoop:
    """Side A is `sound`, and side B is the same with `patch` laid over it by `mix`. Both run from one position.

    The audio thread calls `read`, and the window the rest. Any change of what is heard is a short crossfade.
    """

    def __init__(self, sound: Sound) -> None:
        self.sound = sound
        self.patch: Patch | None = None
        self.on_b = False
        self.mix = 1.0
        self._first, self._last, self._frame = 0, len(sound.samples), 0
        self._fade: tuple[_Blend, _Blend] | None = None
        self._faded, self._peaks = 1.0, np.zeros(2, np.float32)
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
        wanted = (self.patch, self.mix, self.on_b)
        old, new = self._fade or (wanted, wanted)
        if self._faded >= 1 and wanted != new:
            old, new, self._faded = new, wanted, 0.0
        self._fade = (old, new)
        out, headroom = self._blended(frames, new)
        with self._lock:
            self._peaks = np.maximum(self._peaks, np.abs(out).max(0))
        out /= headroom
        if self._faded < 1:
            shares = (self._faded + np.arange(1, count + 1) / (_CROSSFADE_S * self.sound.rate)).clip(0, 1)
            before, self._faded = np.divide(*self._blended(frames, old)), float(shares[-1])
            out = before + (out - before) * shares[:, None].astype(np.float32)
        return out

    def take_peaks(self) -> Samples:
        """The left and the right peak since the last call, before anything was turned down for listening."""
        with self._lock:
            peaks, self._peaks = self._peaks, np.zeros(2, np.float32)
        return peaks

    def _blended(self, frames: NDArray[np.intp], blend: _Blend) -> tuple[Samples, np.float32]:
        """Those frames, and what to divide them by: both sides go down together, rather than one clip."""
        (patch, mix, on_b), out, peak = blend, self.sound.samples[frames], self.sound.peak
        if patch and on_b:
            covered = (frames >= patch.first) & (frames < patch.first + len(patch.sound.samples))
            wet = patch.sound.samples[frames[covered] - patch.first] * patch.gain
            out[covered] = (out[covered] * (1 - mix) + wet * mix) * patch.make_up(mix)
        return out, np.float32(max(peak, patch.peak(mix, peak) if patch else 0, 1))

    def _go(self, frame: int) -> None:
        self._frame = frame if self._first <= frame < self._last else self._first
