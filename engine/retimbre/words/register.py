"""What `words` means for the melody's octave."""

import math

_HIGHEST_KEY = 62  # of a melody's centre: above it, harmonics lie too far apart to draw a vowel
_FREED_KEYS = 24  # by which that limit rises as `words` falls to 0
_OTHER_VOICE = 9  # semitones. Two phrases by one singer may lie a fifth apart, where men and women lie an octave.


def legible_octaves(octaves: int, centre_key: float, words: float) -> int:
    """The part of a move by `octaves` that leaves the words clear. A move down always does."""
    if not words:
        return octaves
    return min(octaves, max(math.floor((_HIGHEST_KEY + _FREED_KEYS * (1 - words) - centre_key) / 12), 0))


def singers_octaves(centre_key: float, singers_key: float) -> int:
    """The move toward a singer's own range, of which the example shows only a part. Two octaves would lose words."""
    away = singers_key - centre_key
    return 0 if abs(away) < _OTHER_VOICE else int(math.copysign(1, away))
