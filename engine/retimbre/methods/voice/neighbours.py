"""Pairing unpaired recordings: for each moment of one singer, the moments where the other makes the same sound."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.methods.voice.formants import cepstra_of

_COEFFICIENTS = 10  # enough to tell vowels apart, and too few to tell singers apart
_CONTEXT = (-8, -4, 0, 4, 8)  # frames
_NEIGHBOURS = 4  # whose mean a frame is paired with
_HUB_NEIGHBOURS = 8  # whose mean similarity says how far a frame is near to everything
_MOST_FRAMES = 4096  # on each side of a table of similarities


def nearest_frames(heard: Tensor, wanted: Tensor) -> Tensor:
    """For each frame of `heard`, the mean of the nearest frames of `wanted`. All are (POINTS, frames) of formants.

    A frame that is near to everything is marked down (cross-domain similarity local scaling: Conneau et al., 2018),
    so that the pairs reach all of the singer's sounds.
    """
    queries, keys = _descriptions(heard), _thinned(_descriptions(wanted))
    hubness = (_thinned(queries) @ keys.T).topk(_HUB_NEIGHBOURS, 0).values.mean(0)
    nearest = torch.cat(
        [(part @ keys.T - hubness / 2).topk(_NEIGHBOURS).indices for part in queries.split(_MOST_FRAMES)]
    )
    return _thinned(wanted.T)[nearest].mean(1).T


def _descriptions(formants: Tensor) -> Tensor:
    """(frames, features) of length 1: how the formants around each frame differ from the singer's average."""
    cepstra = cepstra_of(formants - formants.mean(1, keepdim=True), _COEFFICIENTS)
    return functional.normalize(torch.cat([cepstra.roll(frames, 1) for frames in _CONTEXT]).T)


def _thinned(rows: Tensor) -> Tensor:
    """Neighbouring frames are nearly one, so at most every other is kept."""
    return rows[:: max(2, math.ceil(len(rows) / _MOST_FRAMES))]
