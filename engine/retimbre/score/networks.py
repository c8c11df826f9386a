"""The note, hit, line and drum networks, as functions of their weights.

The same code runs on numpy arrays here and on torch tensors in the training recipe: `xp` is the array library.
Arrays are (channels, ..., frames), so that a shift in time copies whole rows. A live network looks only back. It takes
many frames at once, or one at a time with a `Past`, and gives the same answers.
"""

import functools
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import expit

from retimbre.score.features import BINS, BINS_PER_KEY, BOTTOM_KEY, KEYS, LOWEST_KEY

Array = Any
Weights = Mapping[str, Array]
Past = defaultdict[str, deque[Any]]
"""Each layer's latest inputs, newest first."""
WEIGHTS_FOLDER = Path(__file__).with_name("weights")
HARMONICS = (1 / 3, 1 / 2, 2 / 3, 1, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10)
"""Multiples of a key's frequency that it looks at. The fractions show whether a lower key explains it better."""
COMPETITORS = (-28, -24, -19, -12, -7, -2, -1, 1, 2, 12, 19)
"""Semitones to the keys that compete with a key for the same partials."""
CANDIDATES = 20
"""The keys of each frame that the note network looks into. All 88 would take three times as long."""
NEAR_DILATION = 2  # frames to each side, in which a key's chance counts toward its being a candidate
NOTE_DILATIONS = (1, 2, 4, 8, 1)
HIT_DILATIONS = (1, 2, 4, 8, 16, 1)
LIVE_HIT_DILATIONS = (1, 3, 9, 27)
LINE_DILATIONS = (1, 2, 4, 8, 16, 32)
DRUM_DILATIONS = (1, 2, 4, 8, 16, 2)
DRUMS = ("kick", "snare", "hat")
_RULED_OUT = -12.0  # the logit of a key that is no candidate
_OFFSETS = np.rint(12 * BINS_PER_KEY * np.log2(HARMONICS)).astype(int)[:, None] + np.arange(-1, 2)
_BINS = (_OFFSETS.reshape(-1, 1) + BINS_PER_KEY * (LOWEST_KEY - BOTTOM_KEY + np.arange(KEYS))).clip(0, BINS)
_TAPS = np.concatenate([_BINS + view * (BINS + 1) for view in range(3)])
_COMPETITOR_KEYS = np.arange(KEYS + 1)[:, None] + COMPETITORS
_COMPETITOR_KEYS[(_COMPETITOR_KEYS < 0) | (_COMPETITOR_KEYS > KEYS)] = _COMPETITOR_KEYS[KEYS] = KEYS


@functools.cache
def shipped_weights(name: str) -> Weights:
    stored = load_file(WEIGHTS_FOLDER / f"{name}.safetensors")
    return {key: array.astype(np.float32) for key, array in stored.items()}


def _linear(weights: Weights, name: str, x: Array) -> Array:
    y = weights[name] @ x.reshape(len(x), -1)
    y += weights[f"{name}.bias"]
    return y.reshape(-1, *x.shape[1:])


def _linear_rows(weights: Weights, name: str, x: Array) -> Array:
    y = x @ weights[name].T
    y += weights[f"{name}.bias"].T
    return y


def _relu(x: Array) -> Array:
    return np.maximum(x, 0, out=x) if isinstance(x, np.ndarray) else x.relu_()


def _rows(x: Array, indices: NDArray[np.intp]) -> Array:
    """For each row of `indices`, the rows of `x` that it names, side by side."""
    if isinstance(x, np.ndarray):
        return x.take(indices, 0, mode="clip").reshape(len(indices), -1)
    return x.index_select(0, x.new_tensor(indices.ravel()).long()).reshape(len(indices), -1)


def _rms_norm(xp: ModuleType, x: Array, axis: int = 0) -> Array:
    squares = xp.einsum("c...,c...->..." if axis == 0 else "rc,rc->r", x, x) if xp is np else (x * x).sum(axis)
    scale = (squares / x.shape[axis] + 1e-4) ** -0.5
    return x * (scale if axis == 0 else scale[:, None])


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
    edge = xp.broadcast_to(x[..., :1] if min(lags) >= 0 else xp.zeros_like(x[..., :1]), (*x.shape[:-1], reach))
    padded = xp.concatenate([edge, x, edge], -1)
    return [padded[..., reach - lag : reach - lag + frames] for lag in lags]


@dataclass(frozen=True)
class _Cells:
    """The note network's rows: for each frame its CANDIDATES, and then one more that stands for every other key.

    `keys` is (batch, frames, CANDIDATES + 1), with KEYS for that last one. `rows` is (batch, frames, KEYS + 1).
    """

    keys: NDArray[np.intp]
    rows: NDArray[np.intp]

    @classmethod
    def likeliest(cls, chances: NDArray[Any]) -> "_Cells":
        """Of (batch, frames, KEYS)."""
        keys = chances.argpartition(-CANDIDATES)[..., -CANDIDATES - 1 :][..., ::-1].copy()
        keys[..., -1] = KEYS
        own = np.arange(keys.size).reshape(keys.shape)
        rows = own[..., -1:].repeat(KEYS + 1, -1)
        np.put_along_axis(rows, keys, own, -1)
        return cls(keys, rows)

    def in_time(self, lags: tuple[int, ...]) -> NDArray[np.intp]:
        """(rows, lags): the row of the same key, that many frames before."""
        batch, frames, _ = self.keys.shape
        at = (np.arange(frames)[:, None] - lags).clip(0, frames - 1) + frames * np.arange(batch)[:, None, None]
        return np.reshape(self.rows.take(at[:, :, None] * (KEYS + 1) + self.keys[..., None]), (-1, len(lags)))

    def competitors(self) -> NDArray[np.intp]:
        """(rows, COMPETITORS)."""
        starts = np.arange(0, self.rows.size, KEYS + 1).reshape(*self.keys.shape[:2], 1, 1)
        return self.rows.take(starts + _COMPETITOR_KEYS[self.keys]).reshape(-1, len(COMPETITORS))


def note_logits(
    xp: ModuleType, weights: Weights, spectrogram: Array, *, live: bool = False, past: Past | None = None
) -> Array:
    """(3, BINS, batch, frames) of normalized `note_spectrogram` -> (3, KEYS, batch, frames): sounding, starting, near.

    Harmonic stacking (Bittner et al., 2017) makes it the same network at every key, but for a learned offset. The first
    layer says which keys may have a note near that frame, and the others work on the likeliest of those alone.
    """
    hidden, near = _first_look(xp, weights, spectrogram)
    chances = expit(near if xp is np else near.detach().numpy())
    around = _in_time(np, chances, _lags(NEAR_DILATION, live=live), None if past is None else past["near"])
    cells = _Cells.likeliest(np.moveaxis(np.sum(around, 0), 0, -1))
    frames, competitors = cells.rows[..., 0].size, cells.competitors()
    keys = cells.keys.reshape(frames, -1)
    chosen = _rows(hidden.reshape(KEYS * frames, -1), keys[:, :-1] * frames + np.arange(frames)[:, None])
    offsets = weights["keys"][..., 0, 0].T
    x = _linear_rows(weights, "second", xp.concatenate([chosen, hidden.mean(0)], 1).reshape(keys.size, -1))
    x = x + _rows(xp.concatenate([offsets, offsets.mean(0)[None]]), keys.ravel())
    for block, dilation in enumerate(NOTE_DILATIONS):
        h, lags = _rms_norm(xp, x, 1), _lags(dilation, live=live)
        if past is None:
            inputs = [_rows(h, cells.in_time(lags))]
        else:
            inputs = [one[keys[0]] for one in _recalled(past[str(block)], h[cells.rows[0, 0]], lags)]
        projection = _linear_rows(weights, f"{block}.tell", h)
        loudest = xp.amax(projection.reshape(frames, CANDIDATES + 1, -1), 1)
        inputs += [_rows(projection, competitors), _rows(loudest, np.arange(frames).repeat(CANDIDATES + 1))]
        mixed = _relu(_linear_rows(weights, f"{block}.mix", xp.concatenate(inputs, 1)))
        x = x + _linear_rows(weights, f"{block}.out", mixed)
    logits = _linear_rows(weights, "last", _rms_norm(xp, x, 1))
    logits[CANDIDATES :: CANDIDATES + 1] = _RULED_OUT
    logits = _rows(logits, np.moveaxis(cells.rows[..., :KEYS], -1, 0).ravel())
    return xp.concatenate([logits.T.reshape(2, *near.shape), near[None]])


def _first_look(xp: ModuleType, weights: Weights, spectrogram: Array) -> tuple[Array, Array]:
    """The first layer's (KEYS, batch * frames, channels), and the logits of (KEYS, batch, frames) for a note near."""
    padded = xp.concatenate([spectrogram, xp.zeros_like(spectrogram[:, :1])], 1) * 3 - 1
    stacked = _rows(padded.reshape(3 * (BINS + 1), -1), _TAPS)
    hidden = _relu(_linear_rows(weights, "first", stacked.T))
    near = _linear_rows(weights, "near", hidden).reshape(KEYS, *spectrogram.shape[2:])
    return hidden.reshape(KEYS, -1, hidden.shape[1]), near


def hit_logits(xp: ModuleType, weights: Weights, spectrogram: Array) -> Array:
    """(HIT_BANDS, batch, frames) of normalized `hit_spectrogram` -> (1 + len(DRUMS), batch, frames): any, then each."""
    return _over_time(xp, weights, _with_slopes(xp, spectrogram), HIT_DILATIONS)


def live_hit_logits(xp: ModuleType, weights: Weights, spectrogram: Array, past: Past | None = None) -> Array:
    """The same from `live_hit_spectrogram`, for a hit LIVE_HIT_DELAY before."""
    now, *earlier = _in_time(xp, spectrogram, (0, 2, 5), None if past is None else past["spectrogram"])
    inputs = [now * 2 - 1, *((now - one) * 6 for one in earlier)]
    return _over_time(xp, weights, inputs, LIVE_HIT_DILATIONS, live=True, past=past)


def line_logits(xp: ModuleType, weights: Weights, cues: Array) -> Array:
    """(CUES, batch, frames) of `cues_of` -> (1, batch, frames): that a single line is all there is."""
    return _over_time(xp, weights, [cues], LINE_DILATIONS)


def drum_logits(xp: ModuleType, weights: Weights, spectrogram: Array, cues: Array, bank: Array) -> Array:
    """The fields of a `separation.View` -> (bins, batch, frames): the drums' share of each bin.

    It works on bands, and gives each an offset and a weight for every cue. The cues then tell its bins apart.
    """
    x = _over_time(xp, weights, [*_with_slopes(xp, spectrogram[0]), *spectrogram[1:]], DRUM_DILATIONS)
    offsets, *slopes = ((bank.T @ one).reshape(cues.shape[1:]) for one in x.reshape(1 + len(cues), len(bank), -1))
    return sum((slope * cue for slope, cue in zip(slopes, cues, strict=True)), offsets)


def _with_slopes(xp: ModuleType, spectrogram: Array) -> list[Array]:
    before, now, after = _in_time(xp, spectrogram, (1, 0, -1))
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
