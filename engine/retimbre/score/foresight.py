"""The full look-ahead: a live listener's events are held back, and each note is revised by what followed its start."""

import math
from bisect import bisect_left
from operator import itemgetter

import numpy as np
from scipy.ndimage import uniform_filter1d

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import hertz_of
from retimbre.score.events import (
    ATTACK,
    BEND,
    GAIN,
    KEY,
    KIND,
    LEVEL,
    MIX,
    PART,
    SLIDE,
    SLUR,
    SWELL,
    TIME,
    VIBRATO,
    Kind,
    Rows,
)
from retimbre.score.listener import Listener

_HORIZON_S = 0.15  # of a note that are heard before it is played, in which most have reached their pitch and level
_BACK_S = 0.0625  # by which a start may move back, to where its sound began
_SLIP = 3  # semitones from a note's key, past which an early pitch was the tracker's and not the player's
_SPOKEN = 0.7  # of a note's peak, at which its attack is over
_HARMONICS = 4  # by which a note's onset is found
_PERIODS = 2  # over which they are measured
_Row = list[float]
_time_of = itemgetter(TIME)


class Foresight:
    """A `Listener` over another, whose notes each have a part of their own. Hits are only delayed.

    Its notes start when their sounds did, at the pitch and with the peak that they go on to have.
    """

    def __init__(self, listener: Listener, rate: int, channels: int) -> None:
        self._listener, self._rate, self._channels = listener, rate, channels
        self._wait = round((_HORIZON_S + _BACK_S) * rate)
        self.latency = listener.latency + self._wait
        self.reset()

    def reset(self) -> None:
        self._listener.reset()
        self._frames, self._audio = 0, np.zeros(2 * self.latency, np.float32)
        self._held: list[_Row] = []
        """In order of time, by the other listener's clock."""
        self._undecided: list[_Row] = []

    def process(self, block: Samples) -> Rows:
        rows = self._listener.process(block).tolist()
        self._audio = np.concatenate([self._audio[-2 * self.latency :], block[:, 0] + block[:, -1]])
        self._frames += len(block)
        self._held += rows
        self._undecided += [row for row in rows if row[KIND] == Kind.START]
        while self._undecided and (self._undecided[0][TIME] + _HORIZON_S) * self._rate < self._frames:
            self._revise(self._undecided.pop(0))
        due = bisect_left(self._held, (self._frames - self._wait) / self._rate, key=_time_of)
        played, self._held = np.reshape(self._held[:due], (-1, MIX + 2 * self._channels)), self._held[due:]
        played[:, TIME] += self._wait / self._rate
        return played

    def _revise(self, start: _Row) -> None:
        """It reads no event past its horizon, so any size of block gives the same."""
        first, last = (
            bisect_left(self._held, start[TIME] + span, key=_time_of) for span in (-_BACK_S, _HORIZON_S - 1e-6)
        )
        near = self._held[first:last]
        own = [row for row in near if row[PART] == start[PART] and row[KIND] != Kind.END]
        end = next((row for row in near if row[PART] == start[PART] and row[KIND] == Kind.END), None)
        sounding = [row for row in own if not end or row[TIME] < end[TIME]] or [start]
        key = start[KEY] + sounding[-1][BEND]
        _settle(start, key, own + self._move_back(start, key, near))
        self._held[first:last] = sorted(near, key=lambda row: (row[TIME], row is not start and row[KIND] != Kind.END))

    def _move_back(self, start: _Row, key: float, near: list[_Row]) -> list[_Row]:
        """Return the moves that it takes over from the note before."""
        heard_at = start[TIME]
        if not start[SLUR]:
            start[TIME] = min(self._onset(heard_at, key), heard_at)
            return []
        if not (end := next((row for row in near if row[KIND] == Kind.END and row[TIME] == heard_at), None)):
            return []
        before = [row for row in near if row[PART] == end[PART] and row[TIME] <= heard_at and row is not end]
        taken = []
        for row in reversed(before):
            if row[KIND] == Kind.START or abs(_pitch(row) - key) > abs(_pitch(row) - row[KEY] - row[BEND]):
                break
            taken.append(row)
        for row in taken:
            _give(row, start)
        if taken:
            start[TIME] = end[TIME] = taken[-1][TIME]
            start[BEND:] = taken[-1][BEND:]
        return taken

    def _onset(self, heard_at: float, key: float) -> float:
        """When the note's harmonics were half way up to where they were when it was heard, by the listener's clock."""
        period, lag = self._rate / hertz_of(key), self._listener.latency
        window = min(round(_PERIODS * period), self.latency // 4)
        last = round(heard_at * self._rate)
        first = last - lag - math.floor(_BACK_S * self._rate) + 1
        offset = len(self._audio) - self._frames
        audio = self._audio[offset + first - window : offset + last + window]
        turns = np.exp(-2j * np.pi / period * np.arange(1, _HARMONICS + 1)[:, None] * np.arange(len(audio)))
        level = np.linalg.norm(uniform_filter1d(audio * turns, window), axis=0)[window:-window]
        below = np.flatnonzero(level < (level[-1] + level.min()) / 2)
        return (first + int(below[-1]) + lag) / self._rate if len(below) else heard_at


def _pitch(row: _Row) -> float:
    return row[KEY] + row[BEND] + row[SLIDE] + row[VIBRATO]


def _give(row: _Row, start: _Row) -> None:
    """Make it a move of another note, at the same pitch and level."""
    row[SLIDE] += row[KEY] + row[BEND] - start[KEY] - start[BEND]
    row[GAIN] *= row[LEVEL] / start[LEVEL]
    row[KIND], row[PART], row[KEY], row[LEVEL], row[BEND] = (
        Kind.MOVE,
        start[PART],
        start[KEY],
        start[LEVEL],
        start[BEND],
    )


def _settle(start: _Row, key: float, own: list[_Row]) -> None:
    """Give a note's first events the key and the peak that it turned out to have."""
    levels = [row[GAIN] * 10 ** (row[SWELL] / 20) for row in own]
    peak = max(levels)
    for row, level in zip(own, levels, strict=True):
        slide = row[SLIDE] + start[KEY] + row[BEND] - key
        row[BEND], row[GAIN], row[SWELL] = key - start[KEY], peak, 20 * math.log10(level / peak + 1e-9)
        row[SLIDE], row[VIBRATO] = (slide, row[VIBRATO]) if abs(slide) < _SLIP + abs(start[SLUR]) / 2 else (0, 0)
    spoken = min(row[TIME] for row, level in zip(own, levels, strict=True) if level >= _SPOKEN * peak)
    start[ATTACK] = spoken - start[TIME]
