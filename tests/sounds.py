"""Test signals, real recordings where they are present, and measurements that do not use the product's code."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, correlate, hilbert, sosfiltfilt

from retimbre.demo import demo_melody

SHARED = Path(__file__).parents[2] / "shared"
AUDIO = SHARED / "audio"
needs_audio = pytest.mark.skipif(not AUDIO.is_dir(), reason="the recordings in ../shared/audio are absent")
RATE = 44_100


def melody(seconds=2.0):
    return np.resize(demo_melody().samples, round(seconds * RATE))


def note(hertz, seconds, rate=RATE, harmonics=8):
    time = np.arange(round(seconds * rate)) / rate
    audible = [n for n in range(1, harmonics + 1) if n * hertz < rate / 2]
    return (0.2 * sum(np.sin(2 * np.pi * n * hertz * time) / n for n in audible)).astype(np.float32)


def noise(seconds, channels=None, seed=0, rate=RATE):
    shape = (round(seconds * rate), channels) if channels else round(seconds * rate)
    return np.random.default_rng(seed).normal(0, 0.05, shape).astype(np.float32)


def save(path, samples, rate=RATE, subtype="FLOAT"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype if path.suffix.lower() == ".wav" else None)
    return path


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)) + 1e-30)


def envelope(samples, size):
    """The level in dB of each run of `size` frames."""
    return np.array([decibels(samples[at : at + size]) for at in range(0, len(samples) - size + 1, size)])


def singing(low_hz, formants, seconds=6, seed=0, rate=RATE):
    """A made-up singer: random notes from `low_hz` up, with vibrato, in phrases, through resonances at `formants`."""
    random, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    index = (time / 0.5).astype(int)
    pitch = low_hz * 2 ** (random.integers(0, 6, index[-1] + 1)[index] / 12 + 0.01 * np.sin(2 * np.pi * 5 * time))
    vowel, phase = random.uniform(0.9, 1.1, index[-1] + 1)[index], 2 * np.pi * np.cumsum(pitch) / rate
    voice = sum(
        np.sin(n * phase) * (0.02 + sum(1 / (1 + ((n * pitch - at * vowel) / 150) ** 2) for at in formants)) / n**0.5
        for n in range(1, round(5000 / low_hz))
    )
    return (0.1 * voice * np.clip(20 * (1.55 - time % 2), 0, 1) * np.clip(20 * (time % 2), 0, 1)).astype(np.float32)


def strongest_hz(samples, rate=RATE, under=None):
    spectrum = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), 4 * rate))
    return spectrum[: under and 4 * under].argmax() / 4


def band(samples, low, high):
    return sosfiltfilt(butter(8, (low, high), "bandpass", fs=RATE, output="sos"), samples, axis=0)


def roughness(samples):
    """The largest sample above 12 kHz, where these notes have nothing and a click has much."""
    return np.abs(band(samples, 12_000, 20_000))[2000:-2000].max()


def lag_ms(first, second, rate):
    curves = [np.abs(hilbert(x)) for x in (first, second)]
    return (correlate(*(curve - curve.mean() for curve in curves)).argmax() - len(first) + 1) / rate * 1000
