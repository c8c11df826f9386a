"""How much of a model's change in level reaches the draft: the shape of each note, but not the phrasing."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.framing import LEAD
from retimbre.dsp.mel import FRAMES

_RANGE_DB = (-12, 9)
_PHRASE_FRAMES, _NOTE_FRAMES = 25, 10  # standard deviations, at 100 frames a second
_STEADY_DB = 1.5  # Where the draft moves by less than this, it holds a note, and a moving gain would be flutter.
_EDGE_FRAMES = 30


def level_gains(drafted: DiskBuffer, styled: DiskBuffer, cut_edges: tuple[bool, bool]) -> NDArray[np.float64]:
    """In dB, for each frame of the two mel spectrograms. `cut_edges` is whether sound goes on before and after them."""
    smooth = partial(gaussian_filter1d, mode="wrap" if drafted.loop else "nearest")
    had, wanted = (
        np.concatenate([np.square(block, dtype=np.float64).sum(1) for block in mel.blocks(FRAMES)])
        for mel in (drafted, styled)
    )
    floor = 1e-9 * had.max() + 1e-300
    levels, gains = 10 * np.log10(had + floor), (10 * np.log10((wanted + floor) / (had + floor))).clip(*_RANGE_DB)
    gains *= -np.expm1(-smooth((levels - smooth(levels, _NOTE_FRAMES)) ** 2, _NOTE_FRAMES) / _STEADY_DB**2)
    before, after = (smooth(power + floor, _PHRASE_FRAMES) for power in (had, had * 10 ** (gains / 10)))
    gains -= 10 * np.log10(after / before)
    if not drafted.loop:  # a model takes a cut for a note's start or end
        for cut, positions in zip(cut_edges, (np.arange(len(gains)), np.arange(len(gains))[::-1]), strict=True):
            gains *= np.interp(positions, (LEAD + _EDGE_FRAMES / 2, LEAD + _EDGE_FRAMES), (1 - cut, 1))
    return np.asarray(gains)
