"""Spectral envelopes with the pitch taken out."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.spectrum import TINY, Floats, ear_weights
from retimbre.words.scale import HERTZ, POINTS, SPACING_HZ, TOP_HZ, Curves

HOP_S = 0.005  # between two envelopes, which follows a consonant
_WINDOW_S = 0.036  # three periods of a low voice
_CAUSAL_FALL = 0.2  # of a live window, which leans toward its newest samples
_LOWEST_HZ = 65  # of a voice's pitch
_HIGHEST_HZ = 1100  # of a voice's pitch
_PITCH_BAND_HZ = 4000  # Above it, a voice's harmonics are too blurred to tell its period.
_TAPER_LEFT = 0.4  # of the window's taper in an autocorrelation, so that a period wins over its multiples
_LEAST_TAPER = 0.15  # that is divided out, or noise at a long lag would pass for a period
_HIGH_HZ = 250  # Above it the taper is too slight for that, and a pitch is favoured by this power of it:
_FAVOUR = 0.1
_UNVOICED_HZ = 160  # the width over which the spectrum of a sound with no pitch is averaged
_NOISY = 0.3  # the autocorrelation of noise, at the most
_PERIODIC = 0.55  # that of a voiced sound, at the least


class Frames(NamedTuple):
    """`density` is power for each hertz, and `voicing` runs from 0 for noise to 1."""

    density: Curves
    voicing: NDArray[np.float64]
    pitch_hz: NDArray[np.float64]


class Analyser:
    """A `causal` one describes the end of each window, and any other its middle."""

    def __init__(self, rate: float, *, causal: bool) -> None:
        self.hop, self.size = max(round(HOP_S * rate), 1), round(_WINDOW_S * rate)
        self.fall = round(self.size * (_CAUSAL_FALL if causal else 0.5))
        """The samples from the window's peak to its end."""
        phases = np.interp(np.arange(self.size) + 0.5, [0, self.size - self.fall, self.size], [0, np.pi / 2, np.pi])
        self._fft = 2 * scipy.fft.next_fast_len(round((self.size + rate / _LOWEST_HZ) / 2), True)
        self._bin_hz, window = rate / self._fft, np.sin(phases) ** 2
        self._window = (window * np.sqrt(2 / self._fft / (window @ window))).astype(np.float32)
        self._bins = min(self._fft // 2, int(1.1 * TOP_HZ / self._bin_hz))
        self.rumble = slice(round(_LOWEST_HZ / self._bin_hz))
        """The bins under any voice."""
        self.widths_hz = SPACING_HZ * (rate / 2 > HERTZ)
        """What each point stands for, so that a density times these is a power."""
        self.ear = self.widths_hz * ear_weights(HERTZ)

        hertz = np.arange(min(int(_PITCH_BAND_HZ / self._bin_hz), self._bins)) * self._bin_hz
        self._pitch_band = np.interp(hertz, [0, _LOWEST_HZ, _PITCH_BAND_HZ], [0, 1, 0]).astype(np.float32)
        self._lags = 2 * scipy.fft.next_fast_len(round(2 * _PITCH_BAND_HZ / self._bin_hz), True)
        lag_rate = self._lags * self._bin_hz
        pitches = lag_rate / np.maximum(np.arange(int(lag_rate / _LOWEST_HZ)), 1)
        own = np.fft.irfft(np.abs(np.fft.rfft(window, self._fft)[: len(hertz)]), self._lags)[: len(pitches)]
        taper = np.maximum(own / own[0], _LEAST_TAPER)
        favour = np.maximum(pitches / _HIGH_HZ, 1) ** _FAVOUR * (pitches < _HIGHEST_HZ)
        self._periods = np.c_[np.minimum(pitches, _HIGHEST_HZ), taper, taper ** (_TAPER_LEFT - 1) * favour]

    def spectra(self, windows: Floats) -> Floats:
        """(..., size) of samples -> (..., bins) of power, which add to the mean square."""
        padded = np.zeros((*windows.shape[:-1], self._fft), np.float32)
        np.multiply(windows, self._window, out=padded[..., : self.size])
        spectra = scipy.fft.rfft(padded)[..., : self._bins]
        return np.asarray(np.square(spectra.real) + np.square(spectra.imag))

    def frames(self, spectra: Floats, harmonics: NDArray[np.float64] | None = None) -> Frames:
        """(count, bins) -> their envelopes. Averaging over a harmonic's width takes the pitch out (Morise, 2015).

        `harmonics` has, for each, how many are averaged instead of one. The pitch is from the autocorrelation of the
        magnitudes, in which one strong formant cannot pass for it.
        """
        magnitudes = np.zeros((len(spectra), self._lags // 2 + 1), np.complex64)
        magnitudes[:, : len(self._pitch_band)] = np.sqrt(spectra[:, : len(self._pitch_band)]) * self._pitch_band
        frames = Frames(np.empty((len(spectra), POINTS)), np.empty(len(spectra)), np.empty(len(spectra)))
        harmonics = np.ones(len(spectra)) if harmonics is None else harmonics
        _describe(spectra, scipy.fft.irfft(magnitudes), self._periods, self._bin_hz, harmonics, *frames)
        return frames


@functools.cache
def analyser_for(rate: float, *, causal: bool) -> Analyser:
    return Analyser(rate, causal=causal)


@jitable
def _pitch(products: Floats, periods: NDArray[np.float64]) -> tuple[float, float]:
    """In hertz, and its voicing. A row of `periods` has a lag's pitch, its taper and its weight."""
    best, turned, highest = 0, False, 0.0
    for lag in range(len(periods)):
        turned = turned or products[lag] < 0  # past the peak at lag 0
        if turned and products[lag] * periods[lag, 2] > highest:
            best, highest = lag, products[lag] * periods[lag, 2]
    periodicity = products[best] / products[0] / periods[best, 1] if best else 0.0
    return periods[best, 0], min(max((periodicity - _NOISY) / (_PERIODIC - _NOISY), 0), 1)


@compiled
def _describe(
    spectra: Floats,
    products: Floats,
    periods: NDArray[np.float64],
    bin_hz: float,
    harmonics: NDArray[np.float64],
    density: Curves,
    voicing: NDArray[np.float64],
    pitch_hz: NDArray[np.float64],
) -> None:
    for n in range(len(spectra)):
        pitch_hz[n], voicing[n] = _pitch(products[n], periods)
        width_hz, power = harmonics[n] * (_UNVOICED_HZ + voicing[n] * (pitch_hz[n] - _UNVOICED_HZ)), spectra[n]
        for point in range(POINTS):
            width = min(max(width_hz, SPACING_HZ[point]) / bin_hz, len(power) - 1)
            low = max(HERTZ[point] / bin_hz - width / 2, voicing[n] * pitch_hz[n] / 2 / bin_hz) + 0.5
            low, total = min(low, len(power) - 1 - width), 0.0
            for at in range(int(low), int(low + width) + 1):
                total += power[at] * (min(at + 1, low + width) - max(at, low))
            density[n, point] = total / (width * bin_hz) + TINY
