"""The gain that keeps the clip's groove and its silences in the sum of the voices."""

import numpy as np

from retimbre.dsp.spectrum import TINY, Floats
from retimbre.methods.sampler.unit import RATE
from retimbre.score.model import GRAIN_S, Score

GAIN_HOP = 63
_GAIN_S = GAIN_HOP / RATE
_EXPOSED = 3.0  # the rise in power at an attack from which the dip before it is part of the groove
_BEFORE_S, _AFTER_S = (-0.025, -0.002), (0, 0.025)
_CHOKE_S = np.array([-0.08, -0.027, -0.001, 0])  # when the gain starts to fall, is down, starts to rise and is back
_SLIGHT = 0.9  # a gain over which a dip does no good
_DAMPING_S = 0.085
_TAIL_FADE = 0.4  # of a tail


def _dip(gains: Floats, times: np.ndarray, depth: float) -> None:
    first, last = (min(max(int(time / _GAIN_S) + 1, 0), len(gains)) for time in (times[0], times[-1]))
    shape = np.interp(np.arange(first, last) * _GAIN_S, times, [0, 1, 1, 0])
    np.minimum(gains[first:last], (1 + (depth**0.5 - 1) * shape) ** 2, out=gains[first:last])


def _around(power: Floats, step_s: float, time: float) -> list[float]:
    spans = (
        power[round((time + start) / step_s) : round((time + end) / step_s)] for start, end in (_BEFORE_S, _AFTER_S)
    )
    return [float(span.sum()) / max(len(span), 1) + TINY for span in spans]


def groove(played: Floats, score: Score, *, follow: float, tail_s: float) -> Floats:
    """A point each GAIN_HOP, given the power that was `played` in each.

    Whatever rings is choked ahead of an attack, to the clip's own level there, so that the attack keeps its punch.
    It is damped where the clip is silent, unless it is ringing into a tail.
    """
    gains = np.ones(len(played) + 1, np.float32)
    attacks = [*((hit.start, 1.0) for hit in score.hits), *((note.start, follow) for note in score.notes)]
    for start, share in [] if score.written else attacks:
        if start > -_BEFORE_S[0]:
            (before, after), (had, got) = _around(score.power, GRAIN_S, start), _around(played, _GAIN_S, start)
            if after > _EXPOSED * before and (depth := (before / after * got / had) ** (share / 2)) < _SLIGHT:
                _dip(gains, start + _CHOKE_S, depth)
    for start, end in score.silences:
        last = end >= score.seconds
        if end - start > _DAMPING_S + 0.01 and not (tail_s and last):
            _dip(gains, np.array([start, start + _DAMPING_S, end + last - 0.003, end + last]), 0)
    if (extra := len(played) * _GAIN_S - score.seconds) > 0.02:
        _dip(gains, score.seconds + extra * np.array([1 - _TAIL_FADE, 1, 2, 3]), 0)
    return gains
