"""The synth as a stage: events in, and blocks of audio out. It knows no device and no file."""

from collections.abc import Sequence

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.corpus.bank import Bank
from retimbre.score.events import MIX, TIME, Event, Kind, Rows, in_order, rows_of
from retimbre.settings import Settings
from retimbre.synth.equalizer import AIR_TAPS, TICK, equalizer_for
from retimbre.synth.player import play
from retimbre.synth.state import DIALS, LEFT_OUT, Phase, new_state


def dial(time: float, name: str, value: float | None, ramp: float = 0) -> Event:
    """`name` is a setting's, or `weight` for the synth's share of the power in a blend."""
    return Event(time, Kind.DIAL, key=DIALS.index(name), level=LEFT_OUT if value is None else value, ramp=ramp)


class Synth:
    """It plays one style. Any size of block gives the same samples, `latency` frames after their events.

    With a `share` of (n, count), it follows every note but sounds only each count-th. So several make one, in parallel.
    """

    latency = TICK + AIR_TAPS // 2

    def __init__(
        self,
        bank: Bank,
        rate: float,
        channels: int,
        settings: Settings,
        weight: float = 1,
        share: tuple[int, int] = (0, 1),
    ) -> None:
        self.bank, self.rate, self.channels = bank, rate, channels
        self._seed, self._share, self._equalizer = settings.seed, share, equalizer_for(rate)
        values = (weight if name == "weight" else getattr(settings, name) for name in DIALS)
        self._dials = [LEFT_OUT if value is None else value for value in values]
        self.reset()

    def reset(self) -> None:
        self.frames = 0
        """How many it has given. Events are timed from the first."""
        self._state = new_state(self.rate, self.channels, self._seed, self._dials, self._share)
        self._waiting = np.zeros((0, MIX + 2 * self.channels))
        self._ready = np.zeros((self.channels, TICK), np.float32)

    @property
    def sounding(self) -> int:
        """The count of voices, with those that fade out."""
        return int(np.count_nonzero(self._state.voices["phase"] != Phase.FREE))

    @property
    def stolen(self) -> int:
        """How many notes have been cut short, for want of a voice."""
        return int(self._state.scalars["stolen"][0])

    def send(self, events: Rows | Sequence[Event]) -> None:
        """One whose time has passed acts at once."""
        rows = events if isinstance(events, np.ndarray) else rows_of(events, self.channels)
        waiting = np.concatenate([self._waiting, rows])
        self._waiting = in_order(waiting) if (np.diff(waiting[:, TIME]) < 0).any() else waiting

    def process(self, frames: int) -> Samples:
        """The next (frames, channels)."""
        ticks = (self.frames + frames) // TICK - self.frames // TICK
        fresh = np.zeros((self.channels, ticks * TICK), np.float32)
        self._waiting = self._waiting[play(self.bank, self._state, self._equalizer, self._waiting, fresh) :]
        block = np.concatenate([self._ready, fresh], 1)
        self._ready, self.frames = block[:, frames:], self.frames + frames
        return block[:, :frames].T
