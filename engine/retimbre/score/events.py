"""Events: all that a performance is, whether it was heard in audio, read from a file or played on keys."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.score.general_midi import pan_gains

MAX_VOICES = 64  # that sound at once
MAX_NOTES = 100_000  # of a MIDI file
EVERY_PART = -1  # as an event's `part`
NO_ATTACK = 1e-6  # semitones, as a `slur`: a note with no attack, which comes from no other key
Rows = NDArray[np.float64]
"""Events as a table: a column for each field, then each channel's gain for a sound's mid signal, then for its side."""


class Kind(IntEnum):
    START = 0
    """A note starts."""
    MOVE = 1
    """All sounds of a part take new values of the fields from `bend` on."""
    END = 2
    """A note is released."""
    MUTE = 3
    """All of a part's sound fades out over `ramp`."""
    HIT = 4
    """A drum is struck."""
    NOISE = 5
    """A sound with no pitch starts. Its `bend` is how far its spectrum lies above the usual one."""
    DUCK = 6
    """What rings is turned down to `level` over `ramp`, and comes back after `length`."""
    DIAL = 7
    """The dial whose number is `key` goes to `level`."""
    AMBIENCE = 8
    """The whole clip's `level`, under which the example's background does not fall."""
    DRONE = 9
    """A note starts that holds its level, even on a sound that would die away."""


class Event(NamedTuple):
    """Times are in seconds, and pitches in semitones. A sound starts with the values that a move can then change."""

    time: float
    kind: Kind
    part: int = 0
    """Sounds of one part move together, as those of a MIDI channel do."""
    key: float = 0
    """With `part`, it names a note. For a hit, it is where the drum rings."""
    level: float = 0
    """How hard it is played: an amplitude, which is 1 for a loud note."""
    length: float = 0
    """If it is known, a note is then released by itself. A hit falls by 20 dB in it."""
    transpose: float = 0
    attack: float = 0
    """How long the note takes to speak."""
    slur: float = 0
    """The interval from the note that runs into this one with no new attack, or 0."""
    ring: float = 0
    """How much longer than usual it may ring."""
    tilt: float = 0
    """In dB for each octave."""
    drum: int = 0
    """An index in `networks.DRUMS`."""
    pad: int = 0
    """An index in `general_midi.PADS`, where keys have chosen one. Left at 0, a hit plays its drum's own."""
    ramp: float = 0
    """How long a change takes."""
    bend: float = 0
    gain: float = 1
    slide: float = 0
    """With `vibrato`, the part of the pitch that is expression, which `follow_pitch` scales."""
    vibrato: float = 0
    busy: float = 0
    """From 0 to 1: how far the player's vibrato takes the place of the example's."""
    transition: float = 0
    """From 0 to 1: how far the pitch is on its way from or to another note, which a struck sound does not follow."""
    swell: float = 0
    """In dB from the note's peak: the part of the level that is expression, which `follow_level` scales."""
    pan: float = 0
    """From -1 at the left to 1 at the right."""


TIME, KIND, PART, KEY, LEVEL, LENGTH, TRANSPOSE, ATTACK, SLUR, RING, TILT, DRUM, PAD, RAMP = range(14)
BEND, GAIN, SLIDE, VIBRATO, BUSY, TRANSITION, SWELL, PAN, MIX = range(14, len(Event._fields) + 1)


def rows_of(events: Sequence[Event], channels: int = 2, width: float = 0) -> Rows:
    """Each is placed by its `pan`, between the first two channels. `width` is the side's amplitude beside the mid's."""
    rows = np.zeros((len(events), MIX + 2 * channels))
    rows[:, :MIX] = np.reshape(events, (-1, MIX))
    if channels == 1:
        rows[:, MIX] = 1
    else:
        rows[:, MIX : MIX + 2] = gains = pan_gains(rows[:, PAN]) / np.hypot(1, width)
        rows[:, MIX + channels : MIX + channels + 2] = gains * [width, -width]
    return rows


def in_order(rows: Rows) -> Rows:
    """By time. Those at one time keep their order."""
    return rows[rows[:, TIME].argsort(stable=True)]
