"""Filters, noise and editing, shared by the factory's sounds. Time is the first axis."""

from collections.abc import Iterable

import numpy as np
from scipy.signal import butter, sosfilt

from retimbre.demo import RATE, Wave


def clock(seconds: float) -> Wave:
    return np.arange(round(seconds * RATE)) / RATE


def bandpassed(samples: Wave, low_hz: float, high_hz: float, order: int = 2) -> Wave:
    return np.asarray(sosfilt(butter(order, (low_hz, high_hz), "bandpass", fs=RATE, output="sos"), samples, axis=0))


def highpassed(samples: Wave, hertz: float, rate: int = RATE) -> Wave:
    return np.asarray(sosfilt(butter(4, hertz, "highpass", fs=rate, output="sos"), samples, axis=0))


def noise(rng: np.random.Generator, frames: int, low_hz: float, high_hz: float, order: int = 2) -> Wave:
    """A band of white noise, with an RMS of 1."""
    band = bandpassed(rng.standard_normal(frames), low_hz, high_hz, order)
    return np.asarray(band / band.std())


def drift(rng: np.random.Generator, age: Wave, hertz: float) -> Wave:
    """A smooth random curve with an RMS of about 1, which changes at around `hertz`."""
    rates, phases = hertz * rng.uniform(0.4, 1.6, (4, 1)), rng.random((4, 1))
    return np.asarray(np.sin(2 * np.pi * (rates * age + phases)).sum(0) / 2**0.5)


def faded(samples: Wave, seconds: float, fade_s: float) -> Wave:
    """The first `seconds`, the last `fade_s` of them under a raised cosine."""
    kept = samples[: round(seconds * RATE)]
    fade = np.sin(np.pi / 2 * np.minimum(np.arange(len(kept))[::-1] / (fade_s * RATE), 1)) ** 2
    return np.asarray((kept.T * fade).T)


def in_sequence(sounds: Iterable[Wave], rest_s: float = 0.08) -> Wave:
    """One after another, with a rest before each."""
    return np.concatenate([part for one in sounds for part in (np.zeros((round(rest_s * RATE), *one.shape[1:])), one)])
