"""Test signals, real recordings where they are present, and measurements that do not use the product's code."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from retimbre.synth import demo_melody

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
