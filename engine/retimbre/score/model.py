"""The score: what was played, when, how loud and where, apart from what it sounded like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from retimbre.dsp.spectrum import TINY, Floats

STEP_S = 0.02
"""Between the points of a note's curves."""
CONFIDENT = 0.6
"""A note that the network is less sure of is likely to be a stray one."""
ANY_WIDTH = np.array([[1, 1], [0, 0]], np.float32)
"""The `spread` of what is written and was not heard: the instrument puts its own in its place."""
_AGREED = 0.3  # the length of the mean of the keys' fractions, as points on a circle
_NARROW = 0.003  # of the power, in the side signal
BAND_STEP_S, GRAIN_S = 0.01, 0.00125
BAND_CENTRES_HZ = (60, 160, 400, 900, 1800, 3500, 6500, 11_000)


@dataclass(frozen=True, eq=False, slots=True)
class Placement:
    """Where a sound is among the channels.

    `pan` is (points, channels) of amplitude, with unit power at each point; one point stands for a still sound.
    `spread` is (2, channels): how each channel mixes the sound's mid and side signals, which sets the width.
    """

    pan: Floats
    spread: Floats

    @property
    def sides(self) -> int:
        """2 if it has width, and 1 if a mid signal is all that it needs."""
        return 1 + int(np.square(self.spread[1] * self.pan).sum(1).max() > _NARROW)


@dataclass(frozen=True, eq=False, slots=True)
class Note:
    """`bend` (semitones from `key`) and `level` (RMS) have a point each STEP_S, and may go on past the note's end."""

    start: float
    length: float
    key: float
    bend: Floats
    level: Floats
    placement: Placement
    confidence: float = 1.0
    share: float = 1.0
    """Of the clip's power while it sounds: near 1 in a solo."""
    slurred_from: float | None = None
    """The key of the note that runs into this one with no new attack."""
    written: bool = False
    """Whether it is from MIDI and was not heard. Its curves are then controllers, to be followed exactly."""

    @property
    def end(self) -> float:
        return self.start + self.length

    @property
    def peak(self) -> float:
        return float(self.level.max())

    @property
    def energy(self) -> float:
        return float(self.level @ self.level) * STEP_S

    def ended_at(self, time: float) -> "Note":
        points = round((time - self.start) / STEP_S) + 1
        return replace(self, length=time - self.start, bend=self.bend[:points], level=self.level[:points])

    def tied_to(self, other: "Note", length: float) -> "Note":
        """One note, of this `length`, whose curves go on with the other's."""
        bend, level = np.r_[self.bend, other.bend + (other.key - self.key)], np.r_[self.level, other.level]
        return replace(self, length=length, bend=bend, level=level)


@dataclass(frozen=True, eq=False, slots=True)
class Hit:
    """`drum` indexes `networks.DRUMS`. `level` is the RMS of its first 40 ms, and it takes `length` to fall 20 dB."""

    start: float
    length: float
    drum: int
    level: float
    key: float
    """Where its strongest resonance lies."""
    placement: Placement


@dataclass(frozen=True, eq=False)
class Score:
    """Notes and hits are in order of their start, in seconds.

    `bands` is the whole clip's power, (frames of BAND_STEP_S, channels, BAND_CENTRES_HZ). `unexplained` is the share of
    each frame that no note or hit accounts for, and `spread` is the whole clip's, as in a `Placement`.
    """

    seconds: float
    notes: list[Note]
    hits: list[Hit]
    bands: Floats
    unexplained: Floats
    spread: Floats
    power: Floats
    """The clip's plain mean square in each GRAIN_S, with no window to blur it."""
    silences: list[list[float]]
    """The start and the end of each stretch of digital silence."""
    written: bool = False
    """Whether it is from MIDI. It then has no `power`, and the instrument decides its `bands` and its width."""
    loud: float | None = None
    """The level of the whole file's loud notes, if it is a part of one."""

    def confident_notes(self, least: float = CONFIDENT) -> list[Note]:
        return [note for note in self.notes if note.confidence >= least]


def tuning_of(notes: Sequence[Note]) -> float:
    """How far their keys lie from those of A = 440 Hz, in semitones. It is 0 where they agree on no tuning."""
    if not notes:
        return 0
    keys, weights = np.array([(note.key, note.energy * note.share + TINY) for note in notes]).T
    agreement = np.average(np.exp(2j * np.pi * keys), weights=weights)
    return float(np.angle(agreement)) / (2 * np.pi) if abs(agreement) > _AGREED else 0


def spread_of(covariance: np.ndarray) -> Floats:
    """(..., channels, channels) -> (..., 2, channels), from the two leading principal components."""
    values, vectors = np.linalg.eigh(covariance)
    axes = (vectors * np.sqrt(np.maximum(values, 0))[..., None, :])[..., ::-1].swapaxes(-1, -2)
    axes = np.concatenate([axes, np.zeros_like(axes)], -2)[..., :2, :]
    # An eigenvector's sign is arbitrary. Fixing it keeps notes in the same place in the same polarity.
    axes *= np.where(axes @ np.linspace(1.5, 1, axes.shape[-1]) < 0, -1, 1)[..., None]
    axes[..., 0, :] += 1e-15
    return np.asarray(axes / np.linalg.norm(axes, axis=-2, keepdims=True), np.float32)
