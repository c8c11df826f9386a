"""The note, hit and drum networks, as functions of their weights.

The same code runs on numpy arrays here and on torch tensors in the training recipe: `xp` is the array library.
Arrays are (channels, ..., frames), so that a shift in time copies whole rows. A live network looks only back. It takes
many frames at once, or one at a time with a `Past`, and gives the same answers.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from retimbre.score.features import BINS, BINS_PER_KEY, BOTTOM_KEY, KEYS, LOWEST_KEY

Array = Any
Weights = Mapping[str, Array]
Past = defaultdict[str, deque[Any]]
"""Each layer's latest inputs, newest first."""
WEIGHTS_FOLDER = Path(__file__).with_name("weights")
HARMONICS = (1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10)
"""Multiples of a key's frequency that it looks at. The fractions show whether a lower key explains it better."""
RIVALS = (-28, -24, -19, -12, -7, -2, -1, 1, 2, 12, 19)
"""Semitones to the keys that compete with a key for the same partials."""
NOTE_DILATIONS = (1, 2, 4, 8, 1)
HIT_DILATIONS = (1, 2, 4, 8, 16, 1)
LIVE_HIT_DILATIONS = (1, 3, 9, 27)
DRUM_DILATIONS = (1, 2, 4, 8, 16, 2)
DRUMS = ("kick", "snare", "hat")
_OFFSETS = np.rint(12 * BINS_PER_KEY * np.log2(HARMONICS)).astype(int)[:, None] + np.arange(-1, 2)
_TAPS = (_OFFSETS.reshape(-1, 1) + BINS_PER_KEY * (LOWEST_KEY - BOTTOM_KEY + np.arange(KEYS))).clip(0, BINS)


@functools.cache
def shipped_weights(name: str) -> Weights:
    stored = load_file(WEIGHTS_FOLDER / f"{name}.safetensors")
    return {key: array.astype(np.float32) for key, array in stored.items()}


def _linear(weights: Weights, name: str, x: Array) -> Array:
    y = weights[name] @ x.reshape(len(x), -1)
    y += weights[f"{name}.bias"]
    return y.reshape(-1, *x.shape[1:])


def _relu(x: Array) -> Array:
    return np.maximum(x, 0, out=x) if isinstance(x, np.ndarray) else x.relu_()


def _rms_norm(xp: ModuleType, x: Array) -> Array:
    return x * (xp.einsum("c...,c...->...", x, x) / len(x) + 1e-4) ** -0.5


def _lags(dilation: int, *, live: bool) -> tuple[int, int, int]:
    return dilation, 0, 2 * dilation if live else -dilation


def _recalled(past: deque[Any], newest: Any, lags: tuple[int, ...]) -> list[Any]:
    """The first frame stands for those before it."""
    past.appendleft(newest)
    if len(past) > max(lags) + 1:
        past.pop()
    return [past[min(lag, len(past) - 1)] for lag in lags]


def _in_time(xp: ModuleType, x: Array, lags: tuple[int, ...], past: deque[Any] | None = None) -> list[Array]:
    """The taps of a convolution over frames. One that looks ahead has zeros past the ends."""
    if past is not None:
        return _recalled(past, x, lags)
    reach, frames = max(lags), x.shape[-1]
    edge = xp.broadcast_to(x[..., :1] * (min(lags) >= 0), (*x.shape[:-1], reach))
    padded = xp.concatenate([edge, x, edge], -1)
    return [padded[..., reach - lag : reach - lag + frames] for lag in lags]


def _in_pitch(xp: ModuleType, x: Array) -> list[Array]:
    """For each key, its rivals' channels, and the highest over all keys."""
    reach = -min(RIVALS)
    edge = xp.zeros_like(x[:, :reach])
    padded = xp.concatenate([edge, x, edge], 1)
    loudest = xp.broadcast_to(xp.amax(x, 1)[:, None], x.shape)
    return [*(padded[:, reach + step : reach + step + KEYS] for step in RIVALS), loudest]


def _residual(xp: ModuleType, weights: Weights, block: int, x: Array, inputs: list[Array]) -> Array:
    return x + _linear(weights, f"{block}.out", _relu(_linear(weights, f"{block}.mix", xp.concatenate(inputs))))


def note_logits(xp: ModuleType, weights: Weights, picture: Array) -> Array:
    """(3, BINS, batch, frames) of `note_picture`, normalized -> (2, KEYS, batch, frames): sounding, and starting.

    Harmonic stacking (Bittner et al., 2017) makes it the same network at every key, but for a learned offset.
    """
    padded = xp.concatenate([picture, xp.zeros_like(picture[:, :1])], 1) * 3 - 1
    stacked = padded[:, _TAPS.ravel().tolist()].reshape(-1, KEYS, *picture.shape[2:])
    x = _linear(weights, "second", _relu(_linear(weights, "first", stacked))) + weights["keys"]
    for block, dilation in enumerate(NOTE_DILATIONS):
        h = _rms_norm(xp, x)
        inputs = _in_time(xp, h, _lags(dilation, live=False)) + _in_pitch(xp, _linear(weights, f"{block}.tell", h))
        x = _residual(xp, weights, block, x, inputs)
    return _linear(weights, "last", _rms_norm(xp, x))


def hit_logits(xp: ModuleType, weights: Weights, picture: Array) -> Array:
    """(HIT_BANDS, batch, frames) of `hit_picture`, normalized -> (1 + len(DRUMS), batch, frames): any, then each."""
    return _over_time(xp, weights, _with_slopes(xp, picture), HIT_DILATIONS)


def live_hit_logits(xp: ModuleType, weights: Weights, picture: Array, past: Past | None = None) -> Array:
    """The same from `live_hit_picture`, for a hit LIVE_HIT_DELAY before."""
    now, *earlier = _in_time(xp, picture, (0, 2, 5), None if past is None else past["picture"])
    inputs = [now * 2 - 1, *((now - one) * 6 for one in earlier)]
    return _over_time(xp, weights, inputs, LIVE_HIT_DILATIONS, live=True, past=past)


def drum_logits(xp: ModuleType, weights: Weights, picture: Array, cues: Array, bank: Array) -> Array:
    """The fields of a `separation.View` -> (bins, batch, frames): the drums' share of each bin.

    It works on bands, and gives each an offset and a weight for every cue. The cues then tell its bins apart.
    """
    x = _over_time(xp, weights, [*_with_slopes(xp, picture[0]), *picture[1:]], DRUM_DILATIONS)
    offsets, *slopes = ((bank.T @ one).reshape(cues.shape[1:]) for one in x.reshape(1 + len(cues), len(bank), -1))
    return sum((slope * cue for slope, cue in zip(slopes, cues, strict=True)), offsets)


def _with_slopes(xp: ModuleType, picture: Array) -> list[Array]:
    before, now, after = _in_time(xp, picture, (1, 0, -1))
    return [now * 2 - 1, (now - before) * 8, (after - now) * 8]


def _over_time(
    xp: ModuleType,
    weights: Weights,
    inputs: list[Array],
    dilations: tuple[int, ...],
    *,
    live: bool = False,
    past: Past | None = None,
) -> Array:
    x = _linear(weights, "second", _relu(_linear(weights, "first", xp.concatenate(inputs))))
    for block, dilation in enumerate(dilations):
        taps = _in_time(xp, _rms_norm(xp, x), _lags(dilation, live=live), None if past is None else past[str(block)])
        x = x + _linear(weights, f"{block}.out", _relu(_linear(weights, f"{block}.mix", xp.concatenate(taps))))
    return _linear(weights, "last", _rms_norm(xp, x))
