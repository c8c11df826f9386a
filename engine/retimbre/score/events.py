"""Events: all that a performance is, whether it was heard in audio, read from a file or played on keys."""

from enum import IntEnum
from typing import NamedTuple

MAX_VOICES = 64
MAX_NOTES = 100_000


class Kind(IntEnum):
    START = 0
    """A note starts."""
    MOVE = 1
    """All notes of a part take a new bend, gain and pan."""
    END = 2
    """A note is released."""
    MUTE = 3
    """All of a part's sound stops at once."""
    HIT = 4
    """A drum is struck. Its key is that of General MIDI's drum set."""


class Event(NamedTuple):
    """A start and a hit also carry the bend, the gain and the pan that their part has."""

    time: float
    """In seconds."""
    kind: Kind
    part: int
    """Notes of one part move together, as those of a MIDI channel do."""
    key: float = 0
    """With `part`, it names the note."""
    level: float = 0
    """An amplitude."""
    bend: float = 0
    """In semitones."""
    gain: float = 1
    pan: float = 0
    """From -1 at the left to 1 at the right."""
