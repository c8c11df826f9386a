"""A cascade of biquads on a stream, in block state-space form (Burrus, 1972).

Runs of samples go through one matrix product, and the states between runs through a prefix scan. That is faster than
`scipy.signal.sosfilt`, whose import alone would double the time of a short render.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples

_RUN = 64  # samples; the products' cost grows with it, and the scan's falls
_DECAYED = 1e-12  # a state that has fallen by this factor no longer counts


@functools.lru_cache(16)
def _matrices(sections: tuple[tuple[float, ...], ...]) -> tuple[NDArray[np.float64], list[NDArray[np.float64]]]:
    """Transposed direct form II, run once on each unit input and each unit state: the outputs, and the states."""
    order = 2 * len(sections)
    inputs, states = np.eye(_RUN + order, _RUN), np.eye(order, _RUN + order, _RUN)
    outputs, after = np.empty_like(inputs), [states.T.copy()]
    for at, value in enumerate(inputs.T):
        for (b0, b1, b2, _, a1, a2), state in zip(sections, states.reshape(len(sections), 2, -1), strict=True):
            output = b0 * value + state[0]
            state[:] = b1 * value - a1 * output + state[1], b2 * value - a2 * output
            value = output
        outputs[:, at] = value
        after.append(states.T.copy())
    return outputs, after


class Biquads:
    """`sections` is (count, 6), each `b0 b1 b2 1 a1 a2`, as scipy lays them out. The filter must be stable."""

    def __init__(self, sections: NDArray[np.float64], channels: int) -> None:
        outputs, after = _matrices(tuple(map(tuple, sections)))
        self._from_inputs, self._from_state = outputs[:_RUN].astype(np.float32), outputs[_RUN:]
        self._states_after = after
        """For each count of samples up to a run, the (run + order, order) map from inputs and state to the state."""
        self._state = np.zeros((channels, 2 * len(sections)))

    def __call__(self, block: Samples) -> Samples:
        """(frames, channels) -> the filter's output for them, shaped (channels, frames)."""
        frames, channels = block.shape
        count, rest = divmod(frames, _RUN)
        runs = np.zeros((channels, count + 1, _RUN), np.float32)
        runs.reshape(channels, -1)[:, :frames] = block.T
        to_state, carry = np.split(self._states_after[_RUN], [_RUN])
        starts = np.concatenate([self._state[:, None], runs[:, :-1] @ to_state.astype(np.float32)], 1)
        shift = 1
        while shift <= count and np.abs(carry).max() > _DECAYED:
            starts[:, shift:] += starts[:, :-shift] @ carry
            carry, shift = carry @ carry, 2 * shift
        self._state = np.concatenate([runs[:, -1], starts[:, -1]], 1) @ self._states_after[rest]
        outputs = runs @ self._from_inputs
        outputs += starts.astype(np.float32) @ self._from_state.astype(np.float32)
        return outputs.reshape(channels, -1)[:, :frames]
