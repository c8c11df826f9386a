"""Short-time spectra, and the units that they are read in."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import uniform_filter1d

Floats = NDArray[np.float32]
TINY = 1e-20  # -200 dB as a power, which keeps a logarithm or a ratio finite


def hertz_of(key: ArrayLike) -> Any:
    """MIDI key, which may be fractional -> hertz."""
    return 440 * 2 ** ((np.asarray(key) - 69) / 12)


def key_of(hertz: ArrayLike) -> Any:
    return 69 + 12 * np.log2(np.maximum(hertz, 1e-3) / 440)


def decibels(power: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(10 * np.log10(power + TINY))


def ear_weights(hertz: NDArray[Any]) -> Floats:
    """Power weights for loudness: a shelf that takes 12 dB off the bass, level there so that a bass line stays even."""
    return np.asarray((hertz**2 + 110**2) / (hertz**2 + 440**2), np.float32)


def ear_filter(rate: float) -> NDArray[np.float64]:
    """The same shelf, as a second-order section."""
    zero, pole = np.exp(-2 * np.pi * np.array([110, 440]) / rate)
    gain = (1 + pole) / (1 + zero)
    return np.array([[gain, -gain * zero, 0, 1, -pole, 0]])


@functools.cache
def hann(size: int) -> Floats:
    """The periodic Hann window, which peaks at `size // 2`."""
    return np.hanning(size + 1)[:-1].astype(np.float32)


def stft(audio: NDArray[Any], window: int, hop: int, *, centred: bool = True) -> NDArray[np.complex64]:
    """(..., samples) -> (..., frames, bins), where a sine of amplitude 1 reads 1."""
    padded = np.pad(audio, [(0, 0)] * (audio.ndim - 1) + [(window // 2,) * 2]) if centred else audio
    frames = sliding_window_view(np.ascontiguousarray(padded, np.float32), window, axis=-1)[..., ::hop, :]
    return np.asarray(scipy.fft.rfft(frames * (hann(window) * (4 / window)), overwrite_x=True))


def istft(spectra: NDArray[Any], hop: int, length: int) -> Floats:
    """The inverse of `stft`, by weighted overlap-add. The window is a whole number of hops, and at least two."""
    frames = scipy.fft.irfft(spectra)
    *leading, count, window = frames.shape
    laps = window // hop
    pieces = (frames * (hann(window) * (window / 4))).reshape(*leading, count, laps, hop)
    total, weight = np.zeros((*leading, count + laps, hop), np.float32), np.zeros((count + laps, hop), np.float32)
    for lap, taper in enumerate(hann(window).reshape(laps, hop)):
        total[..., lap : lap + count, :] += pieces[..., lap, :]
        weight[lap : lap + count] += taper**2
    total /= np.maximum(weight, 1e-3)
    return total.reshape(*leading, -1)[..., window // 2 : window // 2 + length]


def power_of(spectra: NDArray[Any]) -> Floats:
    return np.asarray(np.square(np.abs(spectra)))


def parabolic_peak(left: Floats, middle: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The offset in bins, and the power, of the top of a parabola through the logs of three bins' power."""
    left, middle, right = (np.log(power + TINY) for power in (left, middle, right))
    offset = np.clip(0.5 * (left - right) / np.minimum(left - 2 * middle + right, -1e-9), -0.5, 0.5)
    return offset, np.exp(middle - 0.25 * (left - right) * offset)


def spectral_peaks(power: Floats, floor_db: float) -> tuple[NDArray[np.intp], NDArray[Any], Floats]:
    """The frame, fractional bin and power of each local maximum within `floor_db` of its frame's highest."""
    middle, floor = power[:, 1:-1], power.max(1, keepdims=True) * np.float32(10 ** (floor_db / 10))
    frames, bins = np.nonzero((middle > power[:, :-2]) & (middle >= power[:, 2:]) & (middle > floor))
    offset, height = parabolic_peak(*(power[frames, bins + side] for side in range(3)))
    return frames, bins + 1 + offset, height


def band_weights(hertz: NDArray[Any], centres_hz: Sequence[float]) -> Floats:
    """(bands, bins) of triangles on a log scale, which add to 1 at every frequency."""
    positions, centres = np.log(np.maximum(hertz, 1)), np.log(centres_hz)
    return np.array([np.interp(positions, centres, row) for row in np.eye(len(centres))], np.float32)


def noise_floor(power: NDArray[Any], bins: int) -> NDArray[Any]:
    """The level between the peaks, along the last axis: a geometric mean over `bins`, which peaks hardly raise."""
    return np.asarray(np.exp(uniform_filter1d(np.log(power + TINY), bins, mode="nearest")))
