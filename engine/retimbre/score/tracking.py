"""From the note network's probabilities to tracks: which key each note is on, frame by frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.series import local_maxima, runs_of
from retimbre.dsp.spectrum import Floats
from retimbre.score.features import LOWEST_KEY

_HEARD = 0.25  # the probability of a note or an onset from which it is followed
_RESTRUCK = 0.5  # and of an onset that cuts a note in two
_LEAST_FRAMES = 2  # of a note with a clear onset
_LEAST_UNSTRUCK_FRAMES = 4  # of any other
_GAP_FRAMES = 3  # that two runs which are one note may lie apart, or overlap


@dataclass
class Track:
    """`onset` is in frames, and fractional. `attack` is the probability that the note is newly struck."""

    first: int
    keys: list[int]
    onset: float
    attack: float
    confidence: float

    @property
    def last(self) -> int:
        return self.first + len(self.keys)

    def extend(self, other: "Track") -> None:
        own, others = len(self.keys), len(other.keys)
        self.confidence = (self.confidence * own + other.confidence * others) / (own + others)
        if other.last > self.last:
            kept = max((self.last + other.first) // 2 - self.first, 1)
            self.keys = (self.keys + self.keys[-1:] * _GAP_FRAMES)[:kept]
            self.keys += other.keys[-1:] * (other.last - self.last)


def ridges(probabilities: NDArray[np.floating]) -> Floats:
    """Of (keys, ...). A pitch between two keys splits its probability, so the likelier takes its weak neighbour's."""
    own = probabilities.astype(np.float32)
    padded = np.concatenate([edge := np.zeros_like(own[:1]), own, edge])
    beside = np.maximum(padded[:-2], padded[2:])
    return np.where(own + beside > 1.25, own, np.where(own >= beside, np.minimum(own + beside, 1), 0))


def _runs(activations: NDArray[np.float16], row: int) -> list[Track]:
    sounding, starting = (ridges(one[max(row - 1, 0) : row + 2])[min(row, 1)] for one in activations)
    onsets = local_maxima(starting, _HEARD, 2)
    on = sounding > _HEARD
    on[onsets] = True
    tracks = []
    for first, last in runs_of(on):
        inside = onsets[slice(*np.searchsorted(onsets, [first, last]))]
        cuts = [int(at) for at in inside if first + 2 < at < last - _LEAST_FRAMES and starting[at] > _RESTRUCK]
        for start, stop in zip([first, *cuts], [*cuts, last], strict=True):
            at = start + int(starting[start : min(start + 3, stop)].argmax())
            around = np.arange(max(at - 1, 0), min(at + 2, len(on)))
            struck = starting[at] > _HEARD
            onset = float(around @ starting[around] / starting[around].sum()) if struck else start
            start = min(max(start, round(onset)), stop - 1)
            confidence = float(np.sort(sounding[start:stop])[(stop - start) // 2 :].mean())
            tracks.append(Track(start, [LOWEST_KEY + row] * (stop - start), onset, float(starting[at]), confidence))
    return tracks


def tracks_of(activations: NDArray[np.float16]) -> list[Track]:
    """A slide or a vibrato that crosses to the next key with no new attack stays one track."""
    rows = np.flatnonzero(activations[0].max(1) > _HEARD / 2)
    tracks: list[Track] = []
    recent: list[Track] = []
    for run in sorted((run for row in rows for run in _runs(activations, int(row))), key=lambda run: run.first):
        recent = [track for track in recent if track.last + _GAP_FRAMES >= run.first]
        near = [t for t in recent if abs(t.keys[-1] - run.keys[0]) <= 1 and t.last - run.first <= _GAP_FRAMES]
        if near and run.attack < _HEARD:
            min(near, key=lambda track: abs(track.keys[-1] - run.keys[0])).extend(run)
        else:
            tracks.append(run)
            recent.append(run)
    return [t for t in tracks if len(t.keys) >= (_LEAST_FRAMES if t.attack > _RESTRUCK else _LEAST_UNSTRUCK_FRAMES)]
