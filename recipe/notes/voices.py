"""Sounds that General MIDI fonts lack: a singer with words, and the synthesizers of dance music."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from recipe.instruments import Player, harmonics, log_uniform, synthesizer, unit
from recipe.notes.parts import FRAMES
from recipe.scores import SAMPLES, Part, Signal
from retimbre.dsp.spectrum import hertz_of, istft, stft
from retimbre.score.features import RATE

_HOP = SAMPLES // FRAMES
_ORDERS = np.arange(1, 201)
_FORMANT_RANGES_HZ = np.array([(270, 850), (750, 2400), (2300, 3200), (3300, 4300)])


def _per_sample(curve: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.interp(np.arange(SAMPLES) / _HOP, np.arange(len(curve)), curve))


def vocalist(rng: Generator) -> Player:
    """One unbroken glottal source under moving formants, so notes join with no attack, as sung ones do."""
    size, slope, breath = rng.uniform(0.9, 1.25), rng.uniform(0.8, 2.2), log_uniform(rng, 0.003, 0.12)

    def play(part: Part) -> Signal:
        keys, level, hiss = np.full(FRAMES, 60.0), np.zeros(FRAMES), np.zeros(FRAMES)
        formants = np.tile(_FORMANT_RANGES_HZ.mean(1), (FRAMES + 1, 1))
        for note in part.notes:
            first, last = (int(time * RATE / _HOP) for time in (note.start, note.start + note.length))
            keys[first:], level[first : last + 1] = note.key, note.velocity**2
            for at in (first, rng.integers(first, last + 20)):
                formants[at:] = size * rng.uniform(*_FORMANT_RANGES_HZ.T)
            if rng.random() < 0.5:  # a consonant comes just before the beat
                consonant = slice(max(first - rng.integers(2, 9), 0), first)
                level[consonant] *= rng.choice([0, 0.3])
                hiss[consonant] = rng.choice([0, 0.05, 0.3]) * note.velocity**2
        hertz = hertz_of(keys + part.bend + rng.normal(0, 0.03, FRAMES))
        source = harmonics(_ORDERS**-slope, np.percentile(hertz, 95), np.cumsum(_per_sample(hertz)) / RATE)
        level = gaussian_filter1d(level, rng.uniform(0.8, 2.5)) * np.exp(gaussian_filter1d(rng.normal(0, 1, FRAMES), 6))
        bins = np.arange(2 * _HOP + 1, dtype=np.float32) * RATE / (4 * _HOP)
        centres = gaussian_filter1d(formants, 2.5, axis=0).T[..., None].astype(np.float32)
        tract = 1 + sum(rng.uniform(3, 14) / (1 + ((bins - centre) / (50 + 0.04 * centre)) ** 2) for centre in centres)
        noise = rng.standard_normal(SAMPLES + 1)
        voiced = unit(
            istft(stft((source + breath * noise[1:]) * _per_sample(level), 4 * _HOP, _HOP) * tract, _HOP, SAMPLES)
        )
        return unit(voiced + np.diff(noise) * _per_sample(gaussian_filter1d(hiss, 1)))

    return play


def additive(rng: Generator) -> Player:
    """A steady tone of a few harmonics, as from an organ or a signal generator."""
    levels = _ORDERS ** -rng.uniform(0.5, 2) * (rng.choice([1, 3, 4, 6, 8, 12, 200]) >= _ORDERS)
    decay_s = float(rng.choice([0.5, 2, 99, 99]))
    return synthesizer(
        lambda hertz, phase, age: harmonics(levels, hertz, phase + rng.random()) * np.exp(-age / decay_s),
        log_uniform(rng, 0.002, 0.03),
        log_uniform(rng, 0.003, 0.03),
    )


def subtractive(rng: Generator) -> Player:
    """A sine, saw or pulse under a resonant low-pass that closes, perhaps in detuned unison or with a kick of pitch."""
    shape = (
        _ORDERS**-6.0,
        1 / _ORDERS,
        1 / _ORDERS,
        np.abs(np.sin(np.pi * _ORDERS * rng.choice([0.5, 0.2]))) / _ORDERS,
    )
    levels, cutoff, resonance = shape[rng.integers(4)], log_uniform(rng, 1.5, 60), rng.choice([0, 0, 2, 5])
    opening, sweep_s, decay_s = rng.choice([1, 2, 6]), log_uniform(rng, 0.03, 0.4), float(rng.choice([0.3, 1, 99, 99]))
    unison = 1 + rng.uniform(0.003, 0.016) * np.array([0] if rng.random() < 0.6 else [-1, -0.4, 0, 0.5, 1])
    punch = rng.choice([0, 0, 0, 0.01])

    def tone(hertz: float, phase: NDArray[np.float64], age: Signal) -> NDArray[Any]:
        phase = phase + punch * hertz * (1 - np.exp(-age / 0.015)) + rng.uniform(0, 500)

        def wave(corner: float) -> NDArray[Any]:
            gains = 1 / np.sqrt(1 + (_ORDERS / corner) ** 6) + resonance / (1 + (6 * np.log(_ORDERS / corner)) ** 2)
            return np.asarray(sum(harmonics(levels * gains, hertz, phase * ratio) for ratio in unison))

        closed = wave(cutoff)
        swept = closed if opening == 1 else closed + (wave(cutoff * opening) - closed) * np.exp(-age / sweep_s)
        return np.asarray(swept * np.exp(-age / decay_s))

    return synthesizer(tone, float(rng.choice([0.001, 0.004, 0.01, 0.1])), log_uniform(rng, 0.005, 0.08))
