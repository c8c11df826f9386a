"""The synthetic sounds that have no pitch: a drum machine, and weather."""

import numpy as np
from scipy.signal import istft, stft

from factory.signals import bandpassed, clock, drift, faded, highpassed, noise
from retimbre.demo import RATE, Wave, partials

_METAL_HZ = (205, 304, 370, 523, 540, 800)  # square waves with no common pitch, which together sound like a cymbal


def _swept_sine(age: Wave, hertz: float, sweep_hz: float, sweep_s: float) -> Wave:
    return np.asarray(np.sin(2 * np.pi * np.cumsum(hertz + sweep_hz * np.exp(-age / sweep_s)) / RATE))


def drum_machine() -> list[Wave]:
    """A kick, a snare, a clap and two hats, made as an analogue drum machine makes them."""
    rng, age = np.random.default_rng(0), clock(0.5)

    def hiss(low_hz: float, high_hz: float, decay_s: float) -> Wave:
        return noise(rng, len(age), low_hz, high_hz) * np.exp(-age / decay_s)

    def hat(decay_s: float) -> Wave:
        metal = sum((partials(hertz, age, range(1, 80, 2), lambda n: 1 / n) for hertz in _METAL_HZ), 0 * age)
        metal = highpassed(metal, 7000)
        return np.asarray(0.12 * (metal / metal.std() * np.exp(-age / decay_s) + hiss(7000, 16_000, decay_s)))

    kick = np.tanh(1.8 * _swept_sine(age, 50, 170, 0.014) * np.exp(-age / 0.11)) + 0.1 * hiss(1000, 5000, 0.003)
    snare = 0.45 * _swept_sine(age, 185, 90, 0.01) * np.exp(-age / 0.035) + 0.28 * hiss(900, 9000, 0.05)
    bursts = np.where(age < 0.03, np.exp(-(age % 0.01) / 0.004), np.exp(-(age - 0.03) / 0.04))
    clap = 0.3 * noise(rng, len(age), 850, 2600, 1) * bursts
    return [faded(*one, 0.05) for one in ((kick, 0.5), (snare, 0.3), (clap, 0.3), (hat(0.018), 0.2), (hat(0.03), 0.25))]


def rain(seconds: float, side: int) -> Wave:
    """Drops of many sizes at random times: a tick each, and for some the rising ring of a bubble."""
    rng, age = np.random.default_rng([1, side]), clock(0.04)
    frames = round(seconds * RATE)
    sound = np.zeros(frames + len(age))
    for start in rng.integers(0, frames, round(260 * seconds)):
        size, hertz = min(rng.pareto(2.2), 6), np.exp(rng.uniform(np.log(900), np.log(6500)))
        tick = bandpassed(rng.standard_normal(len(age)) * np.exp(-age / 0.0012), hertz / 1.5, hertz * 2, 1)
        bubble = np.sin(2 * np.pi * hertz * age * (1 + 5 * age)) * np.exp(-age * (90 + hertz / 25))
        sound[start : start + len(age)] += size * (tick + 0.35 * (rng.random() < 0.2) * bubble)
    return sound[:frames] + 0.035 * noise(rng, frames, 500, 7000, 1)


def wind(seconds: float, side: int) -> Wave:
    """Noise through two resonances that rise with each gust."""
    white = np.random.default_rng([2, side]).standard_normal(round(seconds * RATE))
    hertz, times, spectra = stft(white, RATE, nperseg=2048)
    gust, octaves = drift(np.random.default_rng(3), times, 0.45), np.log2(hertz[:, None] / 520 + 1e-6)
    howl = sum(gain / (1 + ((octaves - at - 0.2 * gust) / 0.13) ** 2) for at, gain in ((0, 1), (1.15, 0.35)))
    gains = (howl + 0.4 / (1 + np.abs(octaves / 1.3) ** 3)) * 1.3**gust
    return np.asarray(istft(spectra * gains, RATE, nperseg=2048)[1][: len(white)])
