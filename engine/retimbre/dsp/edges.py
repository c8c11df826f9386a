"""What makes a region's ends click or thump, and its cure: fades, a DC offset, and a step where a loop joins."""

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import DiskBuffer, Samples

_OFFSET_WINDOW_S, _OFFSET_WINDOWS = 0.2, 32  # a Hann window this long lets no audible bass into a mean
_LEAST_OFFSET = 1e-3  # of the peak
_SEAM_S = 0.002  # short enough to leave a downbeat its attack
_PREDICTION_ORDER, _PREDICTION_S = 32, 0.05


def fade_in(length: int) -> Samples:
    """(length, 1) of a raised cosine that starts at 0."""
    return (np.sin(np.pi / 2 * np.arange(length) / max(length, 1)) ** 2).astype(np.float32)[:, None]


def fade_edges(signal: DiskBuffer, first: int, last: int) -> None:
    """Fade so many frames in from silence, and out to it."""
    signal.write(0, signal.read(0, first) * fade_in(first))
    signal.write(len(signal) - last, signal.read(len(signal) - last, len(signal)) * fade_in(last)[::-1])


def dc_offset(signal: DiskBuffer, rate: int) -> Samples:
    """(channels,) of the offset that lasts throughout. A sound that only leans one way for a while has none."""
    size = min(round(_OFFSET_WINDOW_S * rate), len(signal) // 2)
    if size < rate / 100:
        return np.zeros(signal.width, np.float32)
    starts = np.linspace(0, len(signal) - size, min(_OFFSET_WINDOWS, 2 * len(signal) // size)).astype(int)
    windows, hann = (
        np.stack([signal.read(start, start + size).T for start in starts]),
        np.hanning(size).astype(np.float32),
    )
    low, middle, high = np.percentile(windows @ (hann / hann.sum()), (25, 50, 75), axis=0)
    peaks = np.abs(windows).max(2)
    lasting = (np.abs(middle) > np.maximum(2 * (high - low), _LEAST_OFFSET * peaks.max(0))) & peaks.all(0)
    return np.where(lasting, middle, 0).astype(np.float32)


def heal_seam(loop: DiskBuffer, rate: int) -> None:
    """Crossfade a loop's start from what its end would go on to be. A loop that already joins hardly changes."""
    count = round(_SEAM_S * rate)
    past = loop.read(len(loop) - round(_PREDICTION_S * rate), len(loop))
    predicted = np.stack([extrapolate(channel.astype(np.float64), count) for channel in past.T], 1)
    loop.write(0, predicted + fade_in(count) * (loop.read(0, count) - predicted))


def extrapolate(past: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """The next `count` samples by linear prediction, with the stable filter that Burg's method finds."""
    forward, backward, filter_ = past[1:], past[:-1], np.ones(1)
    floor = 1e-12 * (past @ past) + 1e-300  # keeps the fit from chasing rounding noise
    for _ in range(_PREDICTION_ORDER):
        taper = np.hanning(len(forward))  # without it, the phase at the ends biases the frequencies
        reflection = -2 * (taper @ (forward * backward)) / (taper @ (forward**2 + backward**2) + floor)
        filter_ = np.append(filter_, 0) + reflection * np.append(0, filter_[::-1])
        forward, backward = (forward + reflection * backward)[1:], (backward + reflection * forward)[:-1]
    samples = np.append(past[-_PREDICTION_ORDER:], np.zeros(count))
    for at in range(count):
        samples[at + _PREDICTION_ORDER] = -samples[at : at + _PREDICTION_ORDER] @ filter_[:0:-1]
    return samples[_PREDICTION_ORDER:]
