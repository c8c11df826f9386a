"""Synthetic performances whose notes are known, and plain measurements of what comes back."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.signal import hilbert

from retimbre import Clip
from sounds import RATE, band, noise

FIXTURES = Path(__file__).parent / "sampler" / "fixtures"


def hertz(key):
    return 440 * 2 ** ((key - 69) / 12)


def tone(key, seconds, *, harmonics=12, vibrato=0.0, decay=0.0, bend=0.0):
    """A saw-like note. `vibrato` and `bend` are in semitones, and `decay` in dB a second."""
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(hertz(key + bend + vibrato * np.sin(2 * np.pi * 5.5 * time))) / RATE
    wave = sum(np.sin(n * phase) / n for n in range(1, harmonics + 1) if n * hertz(key) < 19_000)
    edges = np.minimum(np.minimum(time / 0.003, time[::-1] / 0.01), 1)
    return (0.2 * wave * edges * 10 ** (-decay * time / 20)).astype(np.float32)


def line(keys, length=0.45, rest=0.05, **sound):
    return np.concatenate([np.pad(tone(key, length, **sound), (0, round(rest * RATE))) for key in keys])


def drum(name, seed=0):
    time = np.arange(RATE // 4) / RATE
    hiss = 20 * noise(0.25, seed=seed)
    wave = {
        "kick": np.sin(2 * np.pi * np.cumsum(55 + 90 * np.exp(-time / 0.015)) / RATE) * np.exp(-time / 0.05),
        "snare": (0.4 * np.sin(2 * np.pi * 190 * time) + 0.5 * band(hiss, 300, 7000)) * np.exp(-time / 0.035),
        "hat": 0.25 * band(hiss, 6000, 16_000) * np.exp(-time / 0.015),
    }[name]
    return (0.6 * wave).astype(np.float32)


def beat(names):
    """A hit every quarter second, from a quarter second in, over a faint floor."""
    hits = np.concatenate([np.zeros(RATE // 4, np.float32), *(drum(name, seed) for seed, name in enumerate(names))])
    return hits + 0.002 * noise(len(hits) / RATE)


def clip(samples, name="clip"):
    return Clip(samples, RATE, name)


def between(samples, start, end):
    return samples[round(start * RATE) : round(end * RATE)]


def cents_from(samples, key):
    """How far the best-fitting harmonic series within a tone and a half lies from a key."""
    size = 2**19
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)), size)) ** 2
    cents = np.arange(-150, 151)
    fits = sum(power[np.rint(n * hertz(key + cents / 100) * size / RATE).astype(int)] for n in (1, 2, 3))
    return np.average(cents, weights=np.where(fits > 0.05 * fits.max(), fits, 0))


def pitch_curve(samples, key):
    """The fundamental's distance from a key in cents, each 10 ms."""
    phase = np.unwrap(np.angle(hilbert(band(samples, 0.8 * hertz(key), 1.25 * hertz(key)))))[:: RATE // 100]
    return 1200 * np.log2(np.maximum(np.diff(phase), 1e-9) * 100 / (2 * np.pi) / hertz(key))


def centroid_hz(samples):
    power = np.abs(np.fft.rfft(samples)) ** 2
    return np.average(np.fft.rfftfreq(len(samples), 1 / RATE), weights=power)


def in_blocks(stream, audio, sizes, events):
    """Play blocks of these sizes, and then the rest. An event is a frame, and settings or a message."""
    blocks = []
    for start, stop in pairwise([0, *np.minimum(np.cumsum(sizes), len(audio)), len(audio)]):
        for frame, what in events:
            if start <= frame < stop:
                stream.set(frame - start, **what) if isinstance(what, dict) else stream.send(what, frame - start)
        blocks.append(stream.process(audio[start:stop]))
    return np.concatenate(blocks)
