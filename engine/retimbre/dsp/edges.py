"""What makes a region's ends click or thump, and its cure: fades, a DC offset, and a step where a loop joins."""

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import DiskBuffer, Samples

_OFFSET_WINDOW_S = 0.2  # A Hann window this long lets no audible bass into a mean.
_OFFSET_WINDOWS = 32  # from all through a signal, which must agree
_LEAST_OFFSET = 1e-3  # of the peak
_SEAM_S = 0.002  # short enough to leave a downbeat its attack
_SEAM_SURPRISE = 2  # times the largest prediction error just before the seam
_LEAST_STEP = 1e-4  # of the peak; a smaller one is rounding
_PREDICTION_ORDER = 32  # enough for 16 partials
_PREDICTION_S = 0.05  # before a seam, to which the predictor is fitted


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
        np.array([signal.read(start, start + size).T for start in starts], order="C"),
        np.hanning(size).astype(np.float32),
    )
    means = np.sort(windows @ (hann / hann.sum()), axis=0)
    low, middle, high = (means[quarter * len(means) // 4] for quarter in (1, 2, 3))
    peaks = np.abs(windows).max(2)
    lasting = (np.abs(middle) > np.maximum(2 * (high - low), _LEAST_OFFSET * peaks.max(0))) & peaks.all(0)
    return np.where(lasting, middle, 0).astype(np.float32)


def heal_seam(loop: DiskBuffer, rate: int) -> None:
    """Where a loop's start does not follow from its end, crossfade it from what the end would go on to be."""
    count = round(_SEAM_S * rate)
    past, head = loop.read(-round(_PREDICTION_S * rate), 0).astype(np.float64), loop.read(0, count)
    for before, after in zip(past.T, head.T, strict=True):
        whitening = _burg(before)
        errors = np.abs(np.convolve(np.append(before, after), whitening, "valid"))
        if errors[-count:].max() > max(_SEAM_SURPRISE * errors[:-count].max(), _LEAST_STEP * np.abs(before).max()):
            after += (1 - fade_in(count)[:, 0]) * (continued(before, count) - after)
    loop.write(0, head)


def crossfaded(first: Samples, second: Samples) -> Samples:
    """From one to the other, at a power that is steady however alike the two are."""
    alike = max(float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-20)), 0)
    rise = np.sin(np.linspace(0, np.pi / 2, len(first), dtype=np.float32))[:, None] ** 2
    return np.asarray((second * rise + first * (1 - rise)) / np.sqrt(1 - 2 * (1 - alike) * rise * (1 - rise)))


def continued(samples: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """What they would go on to be, by linear prediction."""
    order, weights = _PREDICTION_ORDER, -_burg(samples)[:0:-1]
    predicted = np.append(samples[-order:], np.zeros(count))
    for at in range(count):
        predicted[at + order] = predicted[at : at + order] @ weights
    return predicted[order:]


def _burg(samples: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (order + 1,) prediction error filter by Burg's method, whose inverse is always stable."""
    forward, backward, whitening = samples[1:], samples[:-1], np.ones(1)
    floor = 1e-12 * (samples @ samples) + 1e-300  # keeps the fit from chasing rounding noise
    for _ in range(_PREDICTION_ORDER):
        taper = np.hanning(len(forward))  # without it, the phase at the ends biases the frequencies
        reflection = -2 * (taper @ (forward * backward)) / (taper @ (forward**2 + backward**2) + floor)
        whitening = np.append(whitening, 0) + reflection * np.append(0, whitening[::-1])
        forward, backward = (forward + reflection * backward)[1:], (backward + reflection * forward)[:-1]
    return whitening
