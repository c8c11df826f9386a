"""The spectrograms that the note and hit networks read. Their weights depend on every constant here."""

import functools

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.sparse import csr_array

from retimbre.dsp.spectrum import Floats, decibels, hann, hertz_of, key_of, spectral_peaks

RATE = 25_600  # Hz, at which the hops are whole milliseconds and powers of two
NOTE_HOP = 512  # samples: 20 ms
HIT_HOP = 256  # samples: 10 ms
LONG_WINDOW = 4096  # samples: 160 ms, which resolves the partials of 27 Hz
SHORT_WINDOW = 1024  # samples: 40 ms, which times an attack
LOWEST_KEY = 21  # a piano's
KEYS = 88  # a piano's
BOTTOM_KEY = 2  # of the spectrogram: a third of the lowest key's frequency
BINS_PER_KEY = 3
BINS = 375  # up to 12 kHz
HIT_BANDS = 64
HANN_BANDWIDTH = 3  # what a sine of unit RMS adds up to over all bins
RANGE_DB = 64  # under the reference, that the networks see
_SILENT_DB = -135  # A lower reference is silence.
REFERENCE_S = 2.0
"""Levels are taken relative to the loudest bin within this time, so a recording's gain does not matter."""
Window = tuple[int, int]
"""A live window's size, and how much of that is its fall, at RATE. A short fall hears the newest sound sooner."""
LIVE_NOTE_WINDOWS = (LONG_WINDOW, 1024), (SHORT_WINDOW, 384)
LIVE_NOTE_DELAY = 3  # frames from a sound to the live network's answer
LIVE_HIT_WINDOWS = (512, 64), (128, 48)  # 20 ms tells a kick from a snare; 5 ms places an attack
LIVE_HIT_HOP = 80  # 3.1 ms
LIVE_HIT_DELAY = 3.3  # frames, so that it has 9 to 12 ms of a hit to go by
LIVE_HIT_BANDS = (40, 16)  # through each window


def _triangles(centres_hz: NDArray[np.float64], window: int) -> csr_array:
    """A (bands, bins) filter bank. Each triangle reaches its neighbours, and is at least one bin wide."""
    centres = centres_hz[:, None] * window / RATE
    widths = np.maximum(np.gradient(centres, axis=0), 1)
    return csr_array(np.maximum(1 - np.abs(np.arange(window // 2 + 1) - centres) / widths, 0).astype(np.float32))


@functools.cache
def _key_bank(window: int) -> csr_array:
    return _triangles(hertz_of(BOTTOM_KEY + np.arange(BINS) / BINS_PER_KEY), window)


@functools.cache
def _hit_bank(bands: int, window: int) -> csr_array:
    return _triangles(np.geomspace(30 + 250, 12_000 + 250, bands) - 250, window)


@functools.cache
def _taper(window: Window, rate: int) -> Floats:
    """Two halves of Hann windows, scaled as `stft` scales its own."""
    size, fall = (round(frames * rate / RATE) for frames in window)
    return np.concatenate([hann(2 * (size - fall))[: size - fall], hann(2 * fall)[fall:]]) * np.float32(4 / size)


def latest_spectra(audio: Floats, window: Window, rate: int) -> NDArray[np.complex64]:
    """Of the end of (..., samples) at any rate -> (..., bins), with the bins that the window has at RATE."""
    taper, bins = _taper(window, rate), window[0] // 2 + 1
    spectra = scipy.fft.rfft(audio[..., -len(taper) :] * taper)[..., :bins]
    missing = np.zeros((*spectra.shape[:-1], bins - spectra.shape[-1]), np.complex64)
    return np.concatenate([spectra, missing], -1)


def _peak_spectrogram(long: Floats) -> Floats:
    """(BINS, frames) of power, with each spectral peak at its interpolated frequency. It is sharp in the bass too."""
    frames, bins, power = spectral_peaks(long[:, : LONG_WINDOW // 6], floor_db=-RANGE_DB)
    positions = np.clip((key_of(bins * RATE / LONG_WINDOW) - BOTTOM_KEY) * BINS_PER_KEY, 0, BINS - 2)
    below, above = positions.astype(int) * len(long) + frames, positions % 1
    cells = np.bincount(np.r_[below, below + len(long)], np.r_[(1 - above) ** 2 * power, above**2 * power])
    return np.pad(cells, (0, BINS * len(long) - len(cells))).reshape(BINS, -1).astype(np.float32)


def note_spectrogram(long: Floats, short: Floats) -> Floats:
    """Power spectra through both windows, (frames, bins) at NOTE_HOP -> (3, BINS, frames) in dB."""
    views = _key_bank(LONG_WINDOW) @ long.T, _key_bank(SHORT_WINDOW) @ short.T, _peak_spectrogram(long)
    return decibels(np.stack(views))


def hit_spectrogram(short: Floats) -> Floats:
    """Power spectra through the short window, (frames, bins) at HIT_HOP -> (HIT_BANDS, frames) in dB."""
    return decibels(_hit_bank(HIT_BANDS, SHORT_WINDOW) @ short.T)


def live_hit_spectrogram(*powers: Floats) -> Floats:
    """Power spectra through LIVE_HIT_WINDOWS, (frames, bins) -> (sum(LIVE_HIT_BANDS), frames) in dB."""
    views = zip(LIVE_HIT_BANDS, LIVE_HIT_WINDOWS, powers, strict=True)
    return decibels(np.concatenate([_hit_bank(bands, size) @ power.T for bands, (size, _), power in views]))


def normalized(spectrogram: Floats, hop: int) -> Floats:
    """(..., frames) in dB -> 0 to 1 over the RANGE_DB under the reference."""
    loudest = spectrogram.reshape(-1, spectrogram.shape[-1]).max(0)
    reference = maximum_filter1d(loudest, 2 * round(REFERENCE_S * RATE / hop) + 1, mode="nearest")
    return np.asarray(np.maximum((spectrogram - reference) / np.float32(RANGE_DB) + 1, 0) * (reference > _SILENT_DB))
