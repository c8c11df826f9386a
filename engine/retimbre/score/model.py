"""The score: what was played, when, how loud and where, apart from what it sounded like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import TINY, Floats, key_of

STEP_S = 0.02
"""Between the note network's frames."""
CONFIDENT = 0.5
"""A note that the network is less sure of is likely to be a stray one."""
LEAST_STEP = 0.6
"""Semitones between two notes. A smaller step is a drift, or the other side of a vibrato."""
TOGETHER_S = 0.05
"""Starts and ends that lie nearer than this are heard as one moment."""
RING_S = 2.0
"""The longest that a note is followed into a rest."""
AUDIBLE_RING = 3e-5
"""Of a note's highest power, down to which it is followed."""
_AGREED = 0.3  # the length of the mean of the keys' fractions, as points on a circle
_MOVING_PAN = 0.15  # A sound whose gain in a channel strays further is moving.
_MOSTLY = 0.95  # of a clip, from which it is named as one kind
_NARROW = 0.003  # of the power, in the side signal
BAND_STEP_S = 0.01  # between the hit network's frames
GRAIN_S = 0.00125  # fine enough to show the dip before an attack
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
    """`bend` (semitones from `key`) and `level` (RMS) have a point each `step`, and may go on past the note's end."""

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
    step: float = STEP_S

    @property
    def end(self) -> float:
        return self.start + self.length

    @property
    def peak(self) -> float:
        return float(self.level.max())

    @property
    def energy(self) -> float:
        return float(self.level @ self.level) * self.step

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
    heard_power: Floats
    """Each frame's, as the ear weighs it."""
    unexplained: Floats
    spread: Floats
    power: Floats
    """The clip's plain mean square in each GRAIN_S, with no window to blur it."""
    silences: list[list[float]]
    """The start and the end of each stretch of digital silence."""
    line_share: float = 0
    """Of its length, that was heard as a single line."""
    heard_loud: float = 0
    """An edited score keeps the `loud` that was heard, so that an edit to one note leaves the others as they are."""

    @property
    def heard_as(self) -> str:
        """In the words of the setting `hear`."""
        if self.line_share > _MOSTLY:
            return "line"
        others = "chords" if len(self.confident_notes()) >= len(self.hits) / 4 else "drums"
        return others if self.line_share < 1 - _MOSTLY else f"line and {others}"

    @cached_property
    def loud(self) -> float:
        """The level of its loud notes, or else of its loud hits."""
        levels = [note.peak for note in self.confident_notes()] or [hit.level for hit in self.hits] or [1]
        return self.heard_loud or float(np.percentile(levels, 90))

    @cached_property
    def brightness(self) -> float:
        """The centroid of its spectrum, as a MIDI key."""
        return float(np.average(key_of(BAND_CENTRES_HZ), weights=self.bands.sum((0, 1)) + TINY))

    def confident_notes(self, least: float = CONFIDENT) -> list[Note]:
        return [note for note in self.notes if note.confidence >= least]


def placement_of(covariance: Floats, spread: Floats, *, clear: bool) -> Placement:
    """From (points, channels, channels). Only a sound that is `clear` of others is believed to move."""
    channels = covariance.diagonal(axis1=1, axis2=2) + TINY
    still = np.sqrt(channels.sum(0, keepdims=True) / channels.sum())
    if clear and len(spread.T) > 1:
        near = smoothed(channels, 1) + 0.01 * channels.max() * still**2
        moving = np.sqrt(near / near.sum(1, keepdims=True))
        if np.average(np.abs(moving - still).max(1), weights=channels.sum(1)) > _MOVING_PAN:
            return Placement(moving, spread)
    return Placement(still, spread)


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
