"""Lasting ambience in a stream's input, played as a drone."""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.live.plan import Row, as_kind
from retimbre.score.ambience import FADE_S, FLOOR_PERCENT, LASTING_S, drone_level, drone_part, drone_starts
from retimbre.score.events import GAIN, KIND, LEVEL, PART, SWELL, TIME, Event, Kind, rows_of

_HOP_S = 0.04  # less than a pause between syllables
_SILENT = 10 ** (-55 / 20)  # RMS. Until a note has shown what is loud, an input under this is a quiet room.
_EXPLAINED = 0.1  # of a hop's power. Notes that have this much leave no ambience.
_STRAY = 0.2  # of the hops, that may have notes: a listener hears a few in any noise
_FORGET_DB_PER_S = 0.2  # by which the level of loud notes falls, so that the room stays silent through a long rest
_LEAST_RING_S = 0.3  # in which a note that is no longer followed falls by 20 dB


class Ambience:
    """It follows what the listener's sounds leave unexplained, on a grid from the stream's frame `first`."""

    def __init__(self, rate: int, channels: int, first: int) -> None:
        self._rate, self._channels, self._hop, self._frames = rate, channels, round(_HOP_S * rate), first
        self._waiting = np.zeros((0, channels), np.float32)
        self._rows = deque[Row]()
        self._levels = np.zeros(round(LASTING_S / _HOP_S))
        self._played = deque([True] * len(self._levels), len(self._levels))
        """For each hop, whether notes explain it."""
        self._explained = self._loud = self._level = 0.0

    def process(self, block: Samples, rows: list[Row]) -> list[Row]:
        """The drone's moves in this block. `rows` are the listener's for it, in order."""
        self._rows += rows
        audio, moves = np.concatenate([self._waiting, block]), list[Row]()
        while len(audio) > self._hop:  # A move lies on the frame after its hop, which must be this block's.
            hop, audio, self._frames = audio[: self._hop], audio[self._hop :], self._frames + self._hop
            power, before = float(np.square(hop, dtype=np.float64).mean(0).sum()), self._level
            if self._follow(power) or before:
                time = self._frames / self._rate
                move = Event(time, Kind.MOVE, ramp=_HOP_S, gain=self._level)
                moves += rows_of([move], self._channels).tolist()
        self._waiting = audio
        return moves

    def _follow(self, power: float) -> float:
        """The drone's level after a hop of this power."""
        levels = dict[float, float]()
        while self._rows and round(self._rows[0][TIME] * self._rate) < self._frames:
            if (row := self._rows.popleft())[KIND] in (Kind.START, Kind.HIT, Kind.MOVE):
                level = row[GAIN] * 10 ** (row[SWELL] / 20) * (row[LEVEL] or 1)  # a chord's moves state none
                levels[row[PART]] = max(levels.get(row[PART], 0), level)
        self._explained = max(math.hypot(*levels.values()), self._explained * 0.1 ** (_HOP_S / _LEAST_RING_S))
        self._loud = max(self._explained, self._loud * 10 ** (-_FORGET_DB_PER_S * _HOP_S / 20))
        self._levels = np.r_[self._levels[1:], math.sqrt(power)]
        self._played.append(self._explained**2 >= _EXPLAINED * power)
        floor = np.sort(self._levels)[len(self._levels) * FLOOR_PERCENT // 100]
        rms = np.square(self._levels).mean() ** 0.5
        is_ambience = floor > _SILENT and sum(self._played) <= _STRAY * len(self._levels)
        wanted = float(drone_level(self._levels[-1], floor, rms, self._loud)) if is_ambience else 0
        self._level += (wanted - self._level) * 2 * _HOP_S / FADE_S
        if self._level <= _SILENT / 30:
            self._level = 0.0
        return self._level


class Drone:
    """The chord on which one style plays those moves."""

    def __init__(self) -> None:
        self._keys: Sequence[int] = ()
        self._number, self._last = 0, list[Row]()

    def take(self, moves: list[Row], keys: Sequence[int]) -> list[Row]:
        rows = []
        for move in moves:
            wanted = keys if move[GAIN] else ()
            if is_new := wanted != self._keys:
                rows += self.ending(move[TIME])
                self._keys, self._number = wanted, self._number + 1
            if self._keys:
                self._last = [move := move.copy()]
                move[PART] = drone_part(self._number)
                rows += [*(drone_starts(np.array(move), keys).tolist() if is_new else ()), move]
        return rows

    def ending(self, time: float) -> list[Row]:
        """The event that fades the chord out, if one sounds."""
        rows, self._last, self._keys = [as_kind(last, Kind.MUTE, time, FADE_S) for last in self._last], [], ()
        return rows
