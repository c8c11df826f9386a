"""Spectral envelopes with the pitch taken out, on one mel scale for every rate."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from retimbre.dsp.spectrum import TINY, ear_weights

Curves = NDArray[np.float64]
"""(..., POINTS): a value at each of HERTZ."""
POINTS = 64
_TOP_HZ = 16_000
_MEL_HZ = 700  # where the mel scale turns from linear to logarithmic
HERTZ = _MEL_HZ * np.expm1((np.arange(POINTS) + 0.5) / POINTS * np.log1p(_TOP_HZ / _MEL_HZ))
_SPACING_HZ = np.gradient(HERTZ)
HOP_S = 0.005
_WINDOW_S = 0.036  # three periods of a low voice
_CAUSAL_FALL = 0.2  # of a live window, which leans toward its newest samples
_PITCH_HZ = (65, 1100)
_PITCH_BAND_HZ = 4000  # Above it, a voice's harmonics are too blurred to tell its period.
_TAPER_LEFT = 0.4  # of the window's taper in an autocorrelation, so that a period wins over its multiples
_LEAST_TAPER = 0.15
_HIGH_HZ = 250  # Above it the taper is too slight for that, and a pitch is favoured by this power of it:
_FAVOUR = 0.1
_UNVOICED_HZ = 160  # the width over which the spectrum of a sound with no pitch is averaged
_PERIODICITY = (0.3, 0.55)  # of noise at most, and of a voiced sound at least


class Frames(NamedTuple):
    """`density` is power for each hertz, and `voicing` runs from 0 for noise to 1."""

    density: Curves
    voicing: NDArray[np.float64]
    pitch_hz: NDArray[np.float64]


def transformed(rows: NDArray[np.floating], matrix: NDArray[np.floating]) -> NDArray[np.float64]:
    """`rows @ matrix`, row by row, so that a row's last bits do not depend on how many others there are."""
    return np.asarray((rows[..., None, :] @ matrix)[..., 0, :])


def smoother(points: float) -> NDArray[np.float64]:
    """The matrix of a Gaussian average along a curve."""
    weights = np.exp(-0.5 * np.square((np.arange(POINTS)[:, None] - np.arange(POINTS)) / points))
    return np.asarray(weights / weights.sum(0))


class Analyser:
    """A `causal` one describes the end of each window, and any other its middle."""

    def __init__(self, rate: float, *, causal: bool) -> None:
        self.hop, self.size = round(HOP_S * rate), round(_WINDOW_S * rate)
        self.fall = round(self.size * (_CAUSAL_FALL if causal else 0.5))
        """The samples from the window's peak to its end."""
        phases = np.interp(np.arange(self.size) + 0.5, [0, self.size - self.fall, self.size], [0, np.pi / 2, np.pi])
        self._fft = 2 * scipy.fft.next_fast_len(round((self.size + rate / _PITCH_HZ[0]) / 2), True)
        self._bin_hz, window = rate / self._fft, np.sin(phases) ** 2
        self._window = (window * np.sqrt(2 / self._fft / (window @ window))).astype(np.float32)
        self._bins = min(self._fft // 2, int(1.1 * _TOP_HZ / self._bin_hz))
        self.widths_hz = _SPACING_HZ * (rate / 2 > HERTZ)
        """What each point stands for, so that a density times these is a power."""
        self.ear = self.widths_hz * ear_weights(HERTZ)

        self._lags = 2 * scipy.fft.next_fast_len(round(2 * _PITCH_BAND_HZ / self._bin_hz), True)
        lag_rate = self._lags * self._bin_hz
        self._periods = slice(int(lag_rate / _PITCH_HZ[1]), int(lag_rate / _PITCH_HZ[0]))
        self._pitches_hz = lag_rate / np.arange(self._periods.start, self._periods.stop)
        hertz = np.arange(min(int(_PITCH_BAND_HZ / self._bin_hz), self._bins)) * self._bin_hz
        self._pitch_band = np.interp(hertz, [0, _PITCH_HZ[0], _PITCH_BAND_HZ], [0, 1, 0]).astype(np.float32)
        own = np.fft.irfft(np.abs(np.fft.rfft(window, self._fft)[: len(hertz)]), self._lags)
        self._taper = np.maximum(own[self._periods] / own[0], _LEAST_TAPER)
        self._preference = self._taper ** (_TAPER_LEFT - 1) * np.maximum(self._pitches_hz / _HIGH_HZ, 1) ** _FAVOUR

    def spectra(self, windows: NDArray[np.float32]) -> NDArray[np.float32]:
        """(..., size) of samples -> (..., bins) of power, which add to the mean square."""
        spectra = scipy.fft.rfft(windows * self._window, self._fft)[..., : self._bins]
        return np.asarray(np.square(spectra.real) + np.square(spectra.imag))

    def frames(self, spectra: NDArray[np.float32], harmonics: NDArray[np.float64] | float = 1) -> Frames:
        """Averaging over the width of a harmonic, or of several `harmonics`, takes the pitch out (Morise, 2015)."""
        pitch_hz, voicing = self._pitch(spectra)
        width_hz = harmonics * (_UNVOICED_HZ + voicing * (pitch_hz - _UNVOICED_HZ))
        reach = np.maximum(width_hz[..., None], _SPACING_HZ) / self._bin_hz / 2
        centres = np.maximum(HERTZ / self._bin_hz, reach + (voicing * pitch_hz / 2 / self._bin_hz)[..., None])
        places = np.minimum(centres + 0.5, self._bins - 1 - reach) + np.multiply.outer((-1, 1), reach)
        whole = places.astype(np.intp)
        indices = whole + self._bins * np.arange(voicing.size).reshape(*voicing.shape, 1)
        below = spectra.cumsum(-1, dtype=np.float64).take(indices) - spectra.take(indices) * (1 + whole - places)
        return Frames(np.maximum(below[1] - below[0], 0) / (2 * self._bin_hz * reach) + TINY, voicing, pitch_hz)

    def _pitch(self, spectra: NDArray[np.float32]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """By the autocorrelation of the magnitudes, in which one strong formant cannot pass for a pitch."""
        magnitudes = np.sqrt(spectra[..., : len(self._pitch_band)]) * self._pitch_band
        products = scipy.fft.irfft(magnitudes, self._lags)
        turned = np.logical_or.accumulate(products[..., : self._periods.stop] < 0, -1)  # past the peak at lag 0
        likeness = products[..., self._periods] * turned[..., self._periods] * self._preference
        best = likeness.argmax(-1)
        periodicity = likeness.max(-1) / (products[..., 0] + TINY) / self._taper[best] ** _TAPER_LEFT
        voicing = (periodicity - _PERIODICITY[0]) / (_PERIODICITY[1] - _PERIODICITY[0])
        return self._pitches_hz[best], np.minimum(np.maximum(voicing, 0), 1)


@functools.cache
def analyser_for(rate: float, *, causal: bool) -> Analyser:
    return Analyser(rate, causal=causal)
