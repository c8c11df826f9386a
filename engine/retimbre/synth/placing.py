"""`width`: the gains with which a voice's mid and side signals go to two channels."""

import math

from retimbre.dsp.jit import jitable
from retimbre.dsp.stereo import FULL_SIDE, MOST_WIDENING
from retimbre.score.events import DRUM, KIND, MIX, Kind, Rows

_KICK = 0  # which stays in the middle
_WHOLE_PAN = 0.5  # the width from which sounds are panned as in the clip. Under it they draw together.


@jitable
def widened(row: Rows, width: float, side: int, channel: int) -> float:
    """The gain of a signal in a channel. From `width` 0 down to -1, it goes over to the row's own.

    The side signal cancels in mono, so the mid signal gives way only where the two would be too loud together.
    """
    left, right = math.hypot(row[MIX], row[MIX + 2]), math.hypot(row[MIX + 1], row[MIX + 3])
    given, sign = max(width, 0), 1 - 2 * channel
    spread = 0.0 if int(row[KIND]) == Kind.HIT and int(row[DRUM]) == _KICK else FULL_SIDE * given
    gain = (left + right) / 2 + sign * min(given / _WHOLE_PAN, 1) * (left - right) / 2
    gain *= math.sqrt(min(MOST_WIDENING / (1 + spread**2), 1)) * (sign * spread if side else 1)
    return float(gain + max(-width, 0) * (row[MIX + 2 * side + channel] - gain))
