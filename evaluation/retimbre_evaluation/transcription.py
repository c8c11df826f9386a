"""How well notes and hits were heard: the F-measures of MIREX's multi-pitch, note tracking and onset tasks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from retimbre_evaluation.parts import PlayedNote

FRAME_S = 0.01
KEY_TOLERANCE = 0.5  # semitones
ONSET_TOLERANCE_S = 0.05
HIT_TOLERANCE_S = 0.03
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Counts:
    """Add these up to pool several clips."""

    matched: int = 0
    true: int = 0
    heard: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.matched + other.matched, self.true + other.true, self.heard + other.heard)

    @property
    def precision(self) -> float:
        return self.matched / max(self.heard, 1)

    @property
    def recall(self) -> float:
        return self.matched / max(self.true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.true + self.heard, 1)


def frame_counts(true: Sequence[PlayedNote], heard: Sequence[PlayedNote]) -> Counts:
    """In each frame, the keys that sound at its centre are matched one to one."""

    def keys(notes: Sequence[PlayedNote], time: float) -> list[float]:
        return [note.key for note in notes if note.start <= time < note.start + note.length]

    end = max((note.start + note.length for note in (*true, *heard)), default=0)
    times = np.arange(FRAME_S / 2, end, FRAME_S).tolist()
    return sum((_matched(_within(keys(true, at), keys(heard, at), KEY_TOLERANCE)) for at in times), Counts())


def onset_counts(true: Sequence[PlayedNote], heard: Sequence[PlayedNote]) -> Counts:
    """Notes are matched one to one by start and key. Their ends are ignored."""
    on_time = _within([note.start for note in true], [note.start for note in heard], ONSET_TOLERANCE_S)
    return _matched(on_time & _within([note.key for note in true], [note.key for note in heard], KEY_TOLERANCE))


def hit_counts(true: Iterable[float], heard: Iterable[float]) -> Counts:
    """Times in seconds are matched one to one, after those that are closer than the tolerance have been merged."""
    return _matched(_within(_merged(true), _merged(heard), HIT_TOLERANCE_S))


def _merged(times: Iterable[float]) -> list[float]:
    """The first of each group stands for it."""
    kept: list[float] = []
    for time in sorted(times):
        if not kept or time - kept[-1] >= HIT_TOLERANCE_S - _ROUNDING:
            kept.append(time)
    return kept


def _within(true: Sequence[float], heard: Sequence[float], tolerance: float) -> NDArray[np.bool_]:
    return np.asarray(np.abs(np.subtract.outer(true, heard)) <= tolerance + _ROUNDING)


def _matched(allowed: NDArray[Any]) -> Counts:
    """The maximum bipartite matching of a (true, heard) matrix."""
    return Counts(int((maximum_bipartite_matching(csr_array(allowed)) >= 0).sum()), *allowed.shape)
