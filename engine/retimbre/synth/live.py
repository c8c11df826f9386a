"""Playing from keys: MIDI messages in, and blocks of audio out. It knows no device."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.corpus.bank import TAKE, Bank
from retimbre.corpus.unit import RATE
from retimbre.score.events import TIME, Kind, rows_of
from retimbre.score.interpreter import Interpreter
from retimbre.settings import Settings
from retimbre.synth.synth import Synth

LOOK_AHEAD = 32
"""Frames by which the limiter delays the sound."""
GAIN = 10 ** (-12 / 20)
"""Of a note at full velocity and volume, so that a chord has room."""
_CEILING = 10 ** (-0.3 / 20)
_RECOVERY_S = 0.25


class Patch(NamedTuple):
    """A style, ready for every key. Each bank has its share of the power, and `width` is as in `rows_of`."""

    banks: Sequence[tuple[Bank, float]]
    settings: Settings
    width: float
    kit: bool


def warm_up() -> None:
    """Load the compiled code, or compile it, which no audio thread can wait for."""
    nothing = Bank(np.zeros(1, TAKE), np.zeros((2, 2), np.int16), np.zeros((2, 2), np.float32), 0.0, 0.0, True, 0.0)
    Synth(nothing, RATE, 2, Settings()).process(Synth.latency)


class Limiter:
    """It knows each whole block, so a short look-ahead is enough for its gain to be down before any peak."""

    def __init__(self, rate: float) -> None:
        self._rate, self._gain, self._held = rate, 1.0, np.zeros((LOOK_AHEAD, 2), np.float32)

    def __call__(self, block: Samples) -> Samples:
        known, count = np.concatenate([self._held, block]), len(block)
        recovered = 1 - (1 - self._gain) * np.exp(-count / self._rate / _RECOVERY_S)
        gain = min(recovered, _CEILING / (float(np.abs(known).max()) + 1e-9))
        ramp = min(LOOK_AHEAD, count) if gain < self._gain else count
        gains = np.interp(np.arange(1, count + 1), [0, ramp], [self._gain, gain]).astype(np.float32)
        self._gain, self._held = gain, known[count:]
        return np.asarray(known[:count] * gains[:, None])


class LiveSynth:
    """In stereo. Call it from one thread."""

    latency = Synth.latency + LOOK_AHEAD

    def __init__(self, rate: float) -> None:
        self.rate, self._limiter, self._interpreter, self._width = rate, Limiter(rate), Interpreter(), 0.0
        self._playing: list[Synth] = []
        self._finishing: list[Synth] = []

    @property
    def sounding(self) -> int:
        return sum(synth.sounding for synth in self._playing + self._finishing)

    def load(self, patch: Patch) -> None:
        """Notes that sound finish in the style that they began in."""
        self._finishing += self._playing
        self._playing = [Synth(bank, self.rate, 2, patch.settings, weight) for bank, weight in patch.banks]
        self._interpreter.kit, self._width = patch.kit, patch.width

    def take(self, message: Any, at: int = 0) -> None:
        """A mido message, `at` frames into the next block."""
        if events := self._interpreter.take(message.bytes()):
            rows = rows_of(events, 2, self._width)
            begins = [event.kind in (Kind.START, Kind.HIT) for event in events]
            for synth in self._playing + self._finishing:
                rows[:, TIME] = (synth.frames + at) / self.rate
                synth.send(rows if synth in self._playing else rows[np.logical_not(begins)])

    def process(self, frames: int) -> Samples:
        """(frames, 2)."""
        block = np.zeros((frames, 2), np.float32)
        for synth in self._playing + self._finishing:
            block += synth.process(frames)
        self._finishing = [synth for synth in self._finishing if synth.sounding]
        return self._limiter(block * np.float32(GAIN))
