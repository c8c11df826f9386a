"""Noise from an example's own audio or from its spectrum. Its loops are seamless, and at an RMS of 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from retimbre.corpus.unit import HOP, RATE, level_of
from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import TINY, Floats, ear_weights, istft, key_of, noise_floor, power_of, stft

_WINDOW = 2048  # samples: 46 ms
_LENGTH = 2**17  # samples of a synthesized loop: 3 s, so that it is not heard to go round
_HERTZ = np.fft.rfftfreq(_WINDOW, 1 / RATE)
_ROOM_WINDOW = 8192  # long, or what leaks between the partials of a clean note would be taken for hiss
_MELODY_HZ = 700  # under which a melody's fundamentals lie
_JOIN = 1024  # samples, over which a recording goes over to synthesized noise
_CHANCE_PEAKS = 8  # independent bins to average over
_PEAK = 2.5  # times the geometric mean of the power around it, over which a bin is no longer noise
THUMP_HZ = 140
"""Over a kick's body, and under a snare's. Noise under it would only take the room of a mix's bass."""
MOST_PEAK = 8.0
"""Over a sound's RMS. A sharper click would take the headroom of the whole render."""


def peak_gains(power: NDArray[Any], bins: int) -> NDArray[Any]:
    """The amplitudes that press a spectrum's peaks down to the noise of so many `bins` around them."""
    return np.asarray(np.sqrt(np.minimum(_PEAK * noise_floor(power, bins) / power, 1)))


def thump_gains(hertz: NDArray[Any]) -> NDArray[Any]:
    """The amplitudes of a high-pass at THUMP_HZ."""
    return np.asarray(hertz**2 / (hertz**2 + THUMP_HZ**2))


def without_peaks(audio: Floats, window: int = 1024) -> Floats:
    """Audio that keeps its spectral envelope and its changes in time, but has no pitch."""
    spectra = stft(audio, window, window // 4)
    power = uniform_filter1d(power_of(spectra[0]), 5, axis=0).clip(TINY)
    return istft(spectra * peak_gains(power, window // 64 + 1), window // 4, audio.shape[1])


def extended(audio: Floats, start: int, extra: int) -> Floats:
    """`audio` with `extra` more samples of noise, which has the spectrum and the level that it has from `start` on."""
    model, fade = audio[:, start:], min(_JOIN, audio.shape[1] - start)
    size = scipy.fft.next_fast_len(max(model.shape[1], extra + fade), True)
    spectrum = scipy.fft.rfft(model * np.hanning(model.shape[1] + 2)[1:-1], size)
    # A short stretch of noise has chance peaks in its spectrum, which would ring as pitches in a long one.
    power = uniform_filter1d(power_of(spectrum), _CHANCE_PEAKS * size // model.shape[1], mode="reflect").clip(0)
    noise = scipy.fft.irfft(np.sqrt(power) * np.exp(2j * np.pi * np.random.default_rng(0).random(power.shape)), size)
    noise *= np.sqrt(np.square(model).mean(1, keepdims=True) / (np.square(noise).mean(1, keepdims=True) + TINY))
    turn = np.linspace(0, np.pi / 2, fade)
    join = audio[:, -fade:] * np.cos(turn) + noise[:, :fade] * np.sin(turn)
    return np.concatenate([audio[:, :-fade], join, noise[:, fade : fade + extra]], 1, dtype=np.float32)


def _finished(spectrum: NDArray[Any], length: int) -> Floats:
    noise = scipy.fft.irfft(spectrum * thump_gains(scipy.fft.rfftfreq(length, 1 / RATE)), length)
    return np.asarray(noise / (noise[0].std() + TINY), np.float32)


def _synthesized(keys: NDArray[Any], amplitudes: NDArray[Any]) -> Floats:
    bin_keys = key_of(scipy.fft.rfftfreq(_LENGTH, 1 / RATE))
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random((2, len(bin_keys)), np.float32))
    return _finished(np.interp(bin_keys, keys, amplitudes) * phases, _LENGTH)


def _spectra(recordings: Sequence[Floats], window: int = _WINDOW) -> Floats:
    return np.concatenate([power_of(stft(audio[0], window, window // 2)) for audio in recordings])


def looped(pieces: Sequence[Floats]) -> Floats:
    """The pieces joined by crossfades, without their slow changes of level, or a hum that would clash with notes."""
    fade = min(RATE // 10, min(piece.shape[1] for piece in pieces) // 4)
    rising, noise = np.sin(np.linspace(0, np.pi / 2, fade, dtype=np.float32)), np.zeros((2, fade), np.float32)
    for piece in pieces:
        level = level_of(piece, 0.4)
        piece = piece[:, : len(level) * HOP] * np.repeat((level + 0.02 * level.max()) ** -0.5, HOP).astype(np.float32)
        piece[:, :fade] = piece[:, :fade] * rising + noise[:, -fade:] * rising[::-1]
        noise = np.concatenate([noise[:, :-fade], piece], 1)
    length = scipy.fft.prev_fast_len(noise.shape[1] - fade, True)
    noise[:, :fade] += noise[:, length : length + fade] * rising[::-1]
    peaks = maximum_filter1d(np.abs(noise[:, :length]).max(0), HOP + 1, mode="wrap") / (noise[0].std() + TINY)
    spectrum = scipy.fft.rfft(noise[:, :length] / uniform_filter1d(np.maximum(peaks / MOST_PEAK, 1), HOP, mode="wrap"))
    power = smoothed(power_of(spectrum[0]), 3 * length / RATE) + TINY
    return _finished(spectrum * peak_gains(power, 120 * length // RATE), length)


def shaped_noise(recordings: Sequence[Floats]) -> Floats:
    """Noise with the recordings' spectral envelope, smoothed over half an octave so that it has none of their pitch."""
    keys, power = np.arange(136.0), smoothed(_spectra(recordings).sum(0), 1.5)
    return _synthesized(keys, smoothed(np.sqrt(np.interp(keys, key_of(_HERTZ), power)), 3))


def masking_of(noise: Floats) -> float:
    """The share of a noise's power, as the ear weighs it, that lies among the fundamentals of a melody."""
    power = _spectra([noise]).sum(0) * ear_weights(_HERTZ) + TINY
    return float(power[_HERTZ < _MELODY_HZ].sum() / power.sum())


def background(recordings: Sequence[Floats]) -> tuple[Floats, float]:
    """What lies between the recordings' partials, as a steady noise, and its level beside theirs."""
    power, hertz = _spectra(recordings, _ROOM_WINDOW) + TINY, np.fft.rfftfreq(_ROOM_WINDOW, 1 / RATE)
    floor = np.median(power * peak_gains(power, 31) ** 2, axis=0)
    floor = 2 * noise_floor(floor, 9)  # the mean of noise lies above its median, and above its geometric mean
    level = float(np.sqrt(floor @ ear_weights(hertz) / (power @ ear_weights(hertz)).mean()))
    return _synthesized(key_of(hertz), np.sqrt(floor)), level
