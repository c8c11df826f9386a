"""A note's curves as one array, with a column for its bend, one for its level, and then its gain in each channel."""

import numpy as np
from numpy.typing import NDArray

BEND, LEVEL, PAN = range(3)
Curves = NDArray[np.float32]
_EDGE_S = 0.08  # of a note's start and of its end, which keep their speed at any length
_VIBRATO_S = 0.18  # about one cycle, so that an average over it leaves the slides
_LEAST_CYCLES = 1.5  # A shorter note has no vibrato to go on with.
_CREST = 1.5  # of a vibrato, over its median: a little more than a sine has
_SAME_NOTE = 1.0  # semitones from the median, within which a pitch is the note's own


def resized(curves: Curves, held: float, length: float, step: float) -> Curves:
    """Those of a note of the length `held`, for one of `length`. The middle is stretched, but for its vibrato."""
    old, new = min(max(round(held / step), 1), len(curves)), max(round(length / step), 1)
    edge = min(round(_EDGE_S / step), old // 3, new // 3)
    middle = np.linspace(edge, old - edge - 1, new - 2 * edge)
    positions = np.r_[np.arange(edge), middle, np.arange(old - edge, len(curves))]
    below, share = positions.astype(np.intp), (positions % 1)[:, None]
    stretched = curves[below] * (1 - share) + curves[np.minimum(below + 1, len(curves) - 1)] * share
    bend, cycle = curves[edge : old - edge, BEND], 2 * round(_VIBRATO_S / step / 2)
    if len(bend) >= _LEAST_CYCLES * cycle and bend.any():
        stretched[edge : new - edge, BEND] = _with_vibrato(bend, middle - edge, cycle)
    return np.asarray(stretched, np.float32)


def _with_vibrato(bend: Curves, positions: NDArray[np.floating], cycle: int) -> NDArray[np.floating]:
    """Its slides are read at those positions, and its vibrato goes on at its own rate, of about `cycle` points."""
    fast = bend - np.convolve(np.pad(bend, cycle // 2, "reflect"), np.full(cycle + 1, 1 / (cycle + 1)), "valid")
    depth = _CREST * np.median(np.abs(fast))
    vibrato = fast.clip(-depth, depth)  # a scoop or a consonant's dip is not repeated
    own = np.interp(positions, np.arange(len(bend)), bend - vibrato) + _continued(vibrato, len(positions), cycle)
    meets = np.linspace(1, 0, min(len(own), cycle // 2 + 1))[::-1]  # so that it runs into the release
    own[len(own) - len(meets) :] += meets * (bend[-1] - own[-1])
    return np.asarray(own)


def _continued(vibrato: Curves, points: int, cycle: int) -> Curves:
    """It goes to and fro between a crest of its first cycle and one of its last, where a turn is no break in phase."""
    cycle = max(min(cycle, len(vibrato) // 2), 1)
    first, last = np.abs(vibrato[:cycle]).argmax(), len(vibrato) - cycle + np.abs(vibrato[-cycle:]).argmax()
    return np.concatenate([vibrato[:first], np.pad(vibrato[first : last + 1], (0, points), "reflect")])[:points]


def centre_of(curves: Curves) -> float:
    """The bend at which a note is heard. A vibrato's median leans to one side, so this is the mean around it."""
    bend, power = curves[:, BEND], np.square(curves[:, LEVEL], dtype=np.float64) + 1e-30
    near = np.abs(bend - np.quantile(bend, 0.5, method="inverted_cdf", weights=power)) < _SAME_NOTE
    return float(np.average(bend[near], weights=power[near]))
