"""Finding a sound's partials, and following each one's amplitude and phase."""

from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from retimbre.corpus.unit import FRAME_S, HOP, MOST_HARMONICS, RATE, TOP_HZ, Partials
from retimbre.dsp.series import local_maxima, smoothed
from retimbre.dsp.spectrum import TINY, Floats, noise_floor, parabolic_peak, power_of

DEPTH = 1e-7
"""Of power: a partial this far under the strongest is not there."""
DRIFT_FRAMES = 0.09 / FRAME_S
"""A change of pitch that is slower than this is drift, and a faster one is vibrato."""
_MOST_OVERTONES = 48  # beside the harmonics, which bounds the time that a bell takes
_CLEAR_PEAK = 25  # of power, over the floor around it
PITCH_HARMONICS = 4
"""The low ones, which decide a pitch."""
_WAVER_S = 0.03  # over which a measured bend is smoothed: well under a cycle of vibrato
_SETTLE_S = 0.1  # before it, a thump or a scratch would pull the measured pitch


class Spectrum:
    """Of the start of a note whose root is near `root_hz`: long enough to resolve it, and before a strike has died."""

    def __init__(self, signal: Floats, root_hz: float, *, struck: bool) -> None:
        body = signal[: round(max(0.4, 16 / root_hz) * RATE)]
        self._size, self._root_hz, self._struck = 2 ** int(np.log2(len(body)) + 2), root_hz, struck
        self._power, self._bin_hz = self._power_of(body), RATE / self._size
        self._floor = noise_floor(self._power, round(max(root_hz, 200) / self._bin_hz))
        self._clear = self._power > np.maximum(_CLEAR_PEAK * self._floor, DEPTH * self._power.max())

    def _power_of(self, signal: Floats) -> Floats:
        taper = np.hanning(len(signal) + 2)[1:-1].astype(np.float32)
        return power_of(scipy.fft.rfft(signal * (taper / taper.sum()), self._size))

    def harmonics(self) -> NDArray[np.float64]:
        """In hertz. A stiff string's run sharp, so each of a struck sound's is sought from the last."""
        count = min(max(int(TOP_HZ / self._root_hz), 1), MOST_HARMONICS)
        if not self._struck:
            return self._root_hz * np.arange(1.0, count + 1)
        bins, spacing = [0.0], self._root_hz / self._bin_hz
        while len(bins) <= count and (expected := bins[-1] + spacing) * self._bin_hz < max(TOP_HZ, self._root_hz + 1):
            reach = max(min(0.025 * expected, 0.2 * spacing), 1)
            low = max(round(expected - reach), 1)
            if self._clear[peak := low + int(self._power[low : round(expected + reach) + 1].argmax())]:
                found = peak + float(parabolic_peak(*self._power[peak - 1 : peak + 2])[0])
                spacing += 0.2 * (found - expected)
                expected = found
            bins.append(expected)
        return np.array([position * self._bin_hz for position in bins[1:]])

    def overtones(self, harmonics: NDArray[np.float64], before: Floats) -> NDArray[np.float64]:
        """The other partials of a bell or a drum, strongest first. What rang `before` it is not its own."""
        earlier = maximum_filter1d(self._power_of(before), round(8 / self._bin_hz) + 1)
        peaks = local_maxima(self._power * (self._clear & (self._power > 3 * earlier)), 0, round(15 / self._bin_hz))
        hertz = peaks[np.argsort(-self._power[peaks])] * self._bin_hz
        apart = np.abs(hertz[:, None] - harmonics).min(1) > 0.1 * self._root_hz
        return np.asarray(hertz[apart & (hertz > 0.4 * self._root_hz) & (hertz < TOP_HZ)][:_MOST_OVERTONES])

    def purity(self, harmonics: NDArray[np.float64]) -> float:
        """The share of the power that stands out at the harmonics."""
        excess = np.maximum(self._power - 4 * self._floor, 0).cumsum()
        reach = np.minimum(0.25 * self._root_hz, 10 + 0.015 * harmonics)
        low, high = (
            np.minimum((harmonics + side) / self._bin_hz, len(excess) - 1).astype(int) for side in (-reach, reach)
        )
        return float((excess[high] - excess[low]).sum() / (self._power[low[0] // 2 :].sum() + TINY))


def band_envelopes(
    spectrum: NDArray[Any], hertz: NDArray[Any], responses: NDArray[Any]
) -> tuple[NDArray[np.complex64], NDArray[np.intp]]:
    """Heterodyne (..., bins) at each frequency, through (partials, frames) of frequency response in FFT order.

    Returns the complex envelopes, (..., partials, frames), and the bins that were read for each.
    """
    count = responses.shape[1]
    centres = hertz * count * FRAME_S
    bins = (np.rint(centres)[:, None] + scipy.fft.fftfreq(count, 1 / count)).astype(np.intp)
    inside = (bins > 0) & (bins < spectrum.shape[-1])
    envelopes = scipy.fft.ifft(spectrum[..., bins * inside] * (responses * inside).astype(np.complex64) * (2 / HOP))
    drift = ((np.rint(centres) - centres)[:, None] * np.arange(count) * (2 * np.pi / count)).astype(np.float32)
    return envelopes * (np.cos(drift) + 1j * np.sin(drift)), bins * inside


def separated(audio: Floats, hertz: NDArray[Any], widths: NDArray[Any]) -> tuple[NDArray[np.complex64], Floats]:
    """The complex envelope of each band, which reaches its width in hertz to each side, and the audio without them."""
    count = scipy.fft.next_fast_len(audio.shape[1] // HOP + 32, True)
    spectrum = scipy.fft.rfft(audio, count * HOP)
    away = (np.abs(scipy.fft.fftfreq(count, FRAME_S)) / widths[:, None]).astype(np.float32)
    responses = np.sin(np.pi / 2 * np.clip(1.5 - away, 0, 1)) ** 2
    envelopes, bins = band_envelopes(spectrum, hertz, responses)
    # Each filter blurs the cut at the note's start. Dividing by its step response gives the attack back.
    steps = scipy.fft.ifft(responses * scipy.fft.fft(np.arange(count) <= audio.shape[1] // HOP)).real
    envelopes /= np.maximum(steps, 0.5).astype(np.float32)
    taken = np.minimum(np.bincount(bins.ravel(), responses.ravel(), spectrum.shape[1]), 1).astype(np.float32)
    return envelopes, scipy.fft.irfft(spectrum * (1 - taken))[:, : audio.shape[1]]


def _steps(envelopes: NDArray[np.complex64]) -> tuple[Floats, Floats]:
    """How far each phase advances in each frame, and how far that can be trusted."""
    ages = np.arange(1, envelopes.shape[1], dtype=np.float32) * np.float32(FRAME_S / _SETTLE_S)
    settled = np.minimum(ages, 1) ** 4 / (1 + (ages / 3) ** 4)  # and a note is judged by its start
    turns = envelopes[:, 1:] * envelopes[:, :-1].conj()
    return np.angle(turns), np.abs(turns) * settled + TINY


def wavering(envelopes: NDArray[np.complex64], hertz: NDArray[Any]) -> NDArray[Any]:
    """In semitones for each frame: the bend that these partials share."""
    steps, weights = _steps(envelopes)
    errors = np.average(steps / (2 * np.pi * FRAME_S * hertz[:, None]), 0, weights * hertz[:, None])
    errors -= np.average(errors, weights=weights.sum(0))
    return np.asarray(12 * np.log2(1 + smoothed(errors, _WAVER_S / FRAME_S, weights.sum(0)).clip(-0.2, 0.2)))


def partials_of(envelopes: NDArray[np.complex64], hertz: NDArray[Any], series: int) -> tuple[Partials, float]:
    """From complex envelopes, (1 or 2, partials, frames), with the root that they turn out to have in hertz.

    Each partial's mean frequency is measured and taken out of its phase.
    """
    mid = envelopes[0]
    amplitudes, (steps, settled), low = np.abs(mid), _steps(mid), slice(min(series, PITCH_HARMONICS))
    steps -= (offsets := np.average(steps, 1, settled, keepdims=True))
    phases = np.concatenate([np.angle(mid[:, :1]), steps], 1).cumsum(1)
    hertz, orders = hertz + offsets[:, 0] / (2 * np.pi * FRAME_S), np.arange(1, len(hertz) + 1)
    root_hz = float(np.average((hertz / orders)[low], weights=settled[low].sum(1) * orders[low]))
    side = (envelopes[1] * mid.conj() / (amplitudes + TINY)).T.astype(np.complex64, "C") if len(envelopes) > 1 else None
    amplitudes, phases = (one.T.astype(np.float32, "C") for one in (amplitudes, phases))
    return Partials(hertz / root_hz, series, amplitudes, phases, side), root_hz
