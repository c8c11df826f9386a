"""Random sounds that have no tune of their own: beds of noise, chirps and knocks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from recipe.instruments import log_uniform, unit
from recipe.scores import SAMPLES, SECONDS, Signal
from retimbre.dsp.mel import FRAMES, HOP, RATE

_HERTZ = np.fft.rfftfreq(SAMPLES, 1 / RATE)
_OCTAVES = np.log2(1 + _HERTZ / 100)
Maker = Callable[[], Signal]
"""Each call makes another of its kind."""


def filtered(audio: NDArray[Any], gains: NDArray[Any]) -> Signal:
    return unit(np.fft.irfft(np.fft.rfft(audio) * gains))


def random_colour(rng: Generator, spread_db: float, tilt_db: float) -> NDArray[Any]:
    """A smooth random gain for each bin. `tilt_db` is the slope for each octave."""
    knots = np.interp(_OCTAVES, np.linspace(0, _OCTAVES[-1], 9), rng.normal(0, spread_db, 9))
    return np.asarray(10 ** ((knots + tilt_db * _OCTAVES) / 20))


def level_of(audio: Signal) -> Signal:
    frames = np.sqrt(np.square(audio).reshape(FRAMES, HOP).mean(1))
    return unit(np.interp(np.arange(SAMPLES), (np.arange(FRAMES) + 0.5) * HOP, gaussian_filter1d(frames, 1)))


def _wander(rng: Generator, per_second: float) -> NDArray[Any]:
    count = int(per_second * SECONDS) + 2
    return np.asarray(np.interp(np.arange(SAMPLES), np.linspace(0, SAMPLES, count), rng.standard_normal(count)))


def noise_bed(rng: Generator) -> Maker:
    """Wind, surf or static: coloured noise that swells, and may crackle."""
    colour = random_colour(rng, 7, rng.uniform(-7, 2))
    swell, speed = rng.uniform(0, 1), log_uniform(rng, 0.7, 25)
    crackle, density = rng.choice([0, 0.3, 1]), log_uniform(rng, 3, 150) / RATE
    crackle_colour = random_colour(rng, 6, rng.uniform(-2, 3))

    def example() -> Signal:
        bed = filtered(rng.standard_normal(SAMPLES) * np.exp(swell * _wander(rng, speed)), colour)
        pops = (rng.random(SAMPLES) < density) * rng.lognormal(0, 1.2, SAMPLES)
        return unit(bed + crackle * filtered(pops, crackle_colour))

    return example


def _chirps(rng: Generator) -> Maker:
    """A bird's call or a drip: a nearly pure tone that glides and trills."""
    centre, length_s, glide = log_uniform(rng, 600, 5500), log_uniform(rng, 0.04, 0.3), rng.normal(0, 0.35)
    trill, speed, overtone = rng.choice([0, 0.03, 0.1]), rng.uniform(15, 70), rng.choice([0, 0.05, 0.25])

    def grain() -> Signal:
        age = np.arange(int(length_s * rng.uniform(0.6, 1.5) * RATE)) / RATE
        way = age / age[-1]
        octaves = (glide + rng.normal(0, 0.2)) * (way - 0.5) + trill * np.sin(2 * np.pi * speed * age)
        pitch = np.minimum(centre * rng.lognormal(0, 0.2) * 2**octaves, 11_000)
        angle = 2 * np.pi * pitch.cumsum() / RATE
        wave = np.sin(angle) + overtone * (2 * pitch < 12_000) * np.sin(2 * angle)
        return np.asarray(wave * np.abs(np.sin(np.pi * way**0.7)), np.float32)

    return grain


def _knocks(rng: Generator) -> Maker:
    """A tick or a drum: a burst of noise and a few damped modes."""
    modes = log_uniform(rng, 70, 2500) * np.cumsum([1, *rng.uniform(0.3, 1.2, 4)])
    levels, ring_s, rattle_s = rng.uniform(0.1, 1, 5), log_uniform(rng, 0.008, 0.2), log_uniform(rng, 0.003, 0.06)
    rattle, age = log_uniform(rng, 0.1, 2), np.arange(int(6 * max(ring_s, rattle_s) * RATE)) / RATE
    ring = (levels * (modes < 12e3)) @ np.sin(2 * np.pi * modes[:, None] * age) * np.exp(-age / ring_s)
    return lambda: np.asarray(ring + rattle * rng.standard_normal(len(age)) * np.exp(-age / rattle_s), np.float32)


def grains(rng: Generator) -> Maker:
    """Chirps or knocks over a quiet bed."""
    chirping = rng.random() < 0.55
    grain, gap_s = (
        (_chirps(rng), log_uniform(rng, 0.07, 0.35)) if chirping else (_knocks(rng), log_uniform(rng, 0.1, 0.9))
    )
    looseness, bed, bed_level = rng.choice([0.02, 0.3, 0.7]), noise_bed(rng), log_uniform(rng, 0.005, 0.5)

    def example() -> Signal:
        audio, at = np.zeros(SAMPLES, np.float32), rng.uniform(0, gap_s)
        while at < SECONDS:
            sound = grain()[: SAMPLES - int(at * RATE)]
            audio[int(at * RATE) :][: len(sound)] += rng.lognormal(0, 0.3) * sound
            at += gap_s * rng.lognormal(0, looseness)
        return unit(unit(audio) + bed_level * bed())

    return example
