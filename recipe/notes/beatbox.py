"""A beatboxer: the plosives and fricatives that stand for drums, one at a time, with breaths and humming between."""

from typing import Any

import numpy as np
import scipy.fft
from numpy.random import Generator
from numpy.typing import NDArray

from recipe.instruments import harmonics, log_uniform, unit
from recipe.notes.drums import Beat, sixteenths, trimmed
from recipe.scores import SAMPLES, Signal
from retimbre.score.features import RATE

_AGE = np.arange(8192) / RATE
_HERTZ = np.fft.rfftfreq(len(_AGE), 1 / RATE) + 1


def _noise(rng: Generator, low_hz: float, high_hz: float) -> Signal:
    """Turbulence in a band, through a few resonances of the mouth."""
    gains = (
        1 / np.hypot(1, (low_hz / _HERTZ) ** rng.uniform(1.5, 4)) / np.hypot(1, (_HERTZ / high_hz) ** rng.uniform(1, 3))
    )
    for _ in range(3):
        gains *= 1 + rng.uniform(0, 3) / (1 + (8 * np.log(_HERTZ / log_uniform(rng, low_hz, high_hz))) ** 2)
    return unit(scipy.fft.irfft(scipy.fft.rfft(rng.standard_normal(len(_AGE))) * gains))


def _envelope(attack_s: float, decay_s: float, delay_s: float = 0) -> NDArray[Any]:
    return np.asarray(np.clip((_AGE - delay_s) / attack_s, 0, 1) * np.exp(np.minimum(delay_s - _AGE, 0) / decay_s))


def _pop(rng: Generator, hertz: float, decay_s: float, starts: tuple[float, float] = (0.8, 1.5)) -> NDArray[Any]:
    """A cavity that rings as it opens. It glides to `hertz`, from a multiple of that between `starts`."""
    glide = 1 + (rng.uniform(*starts) - 1) * np.exp(-_AGE / log_uniform(rng, 0.005, 0.03))
    wave = np.sin(2 * np.pi * hertz * glide.cumsum() / RATE)
    return np.asarray(np.tanh(wave * rng.uniform(0.5, 3)) * _envelope(log_uniform(rng, 2e-4, 0.004), decay_s))


def _voiced(rng: Generator, hertz: float) -> Signal:
    orders, formant_hz = np.arange(1, 201), rng.uniform(250, 800)
    levels = orders ** -rng.uniform(1.3, 3) * (1 + 5 / (1 + ((orders * hertz - formant_hz) / 90) ** 2))
    return harmonics(levels, hertz, hertz * _AGE * (1 + rng.normal(-0.15, 0.15) * _AGE))


def _kick(rng: Generator) -> NDArray[Any]:
    """A "b" or a "d": the lips' thump and puff, perhaps with the voice or a little air after it."""
    thump = _pop(rng, log_uniform(rng, 50, 190), log_uniform(rng, 0.012, 0.08))
    puff = _noise(rng, 40, log_uniform(rng, 150, 1200)) * _envelope(0.001, log_uniform(rng, 0.006, 0.04))
    click = _noise(rng, 500, log_uniform(rng, 2000, 12_000)) * _envelope(2e-4, log_uniform(rng, 0.001, 0.04))
    voice = _voiced(rng, log_uniform(rng, 60, 190)) * _envelope(
        0.01, log_uniform(rng, 0.03, 0.15), rng.uniform(0, 0.02)
    )
    gains = 1, log_uniform(rng, 0.05, 1.2), log_uniform(rng, 0.005, 0.25), rng.uniform(0, 0.6) * (rng.random() < 0.4)
    flaps = np.exp(-(_AGE * rng.uniform(35, 90) % 1) * 5) * _envelope(0.002, rng.uniform(0.05, 0.25))
    buzz = _noise(rng, 60, log_uniform(rng, 500, 2500)) * flaps * rng.uniform(0.1, 0.8) * (rng.random() < 0.2)
    return np.asarray(np.dot(gains, [thump, puff, click, voice]) + buzz)


def _snare(rng: Generator) -> NDArray[Any]:
    """A "pf" or "psh", a "k" or "ka", or a pop of the tongue or the cheek."""
    kind, decay_s = rng.choice(3, p=[0.38, 0.38, 0.24]), log_uniform(rng, 0.02, 0.12)
    if kind == 0:
        lips = _pop(rng, log_uniform(rng, 110, 350), log_uniform(rng, 0.004, 0.025)) * log_uniform(rng, 0.3, 3)
        air = _noise(rng, log_uniform(rng, 300, 1800), log_uniform(rng, 3000, 10_000))
        return np.asarray(lips + air * (_envelope(log_uniform(rng, 5e-4, 0.015), decay_s) + _envelope(3e-4, 0.004)))
    burst = _noise(rng, low_hz := log_uniform(rng, 600, 2000), low_hz * rng.uniform(1.3, 3))
    burst = burst * _envelope(log_uniform(rng, 2e-4, 0.003), log_uniform(rng, 0.003, 0.02))
    if kind == 2:
        ring = _pop(rng, log_uniform(rng, 500, 1600), log_uniform(rng, 0.003, 0.02), (0.45, 1.1))
        return np.asarray(ring + burst * log_uniform(rng, 0.005, 0.5) + _envelope(5e-4, 0.003) * rng.uniform(0, 0.6))
    air = _noise(rng, log_uniform(rng, 500, 1800), log_uniform(rng, 2500, 7000)) * log_uniform(rng, 0.15, 1.5)
    vowel = _voiced(rng, log_uniform(rng, 90, 260)) * _envelope(0.02, 0.07, rng.uniform(0.02, 0.06))
    return np.asarray(
        burst + air * _envelope(log_uniform(rng, 0.002, 0.02), decay_s) + vowel * 0.5 * (rng.random() < 0.2)
    )


def _hat(rng: Generator) -> NDArray[Any]:
    """A "t", "ts" or "ch"."""
    hiss = _noise(rng, log_uniform(rng, 2800, 8000), log_uniform(rng, 7000, 14_000))
    tongue = _noise(rng, log_uniform(rng, 200, 3000), 8000) * _envelope(2e-4, log_uniform(rng, 0.001, 0.006))
    hiss = hiss + _noise(rng, 300, 4000) * log_uniform(rng, 0.01, 0.25)
    hiss = hiss * _envelope(log_uniform(rng, 3e-4, 0.012), log_uniform(rng, 0.008, 0.1))
    return np.asarray(hiss + log_uniform(rng, 0.03, 0.7) * tongue)


def _wind(rng: Generator) -> NDArray[Any]:
    """The gust that follows a consonant to a close microphone."""
    gust = _envelope(rng.uniform(0.004, 0.02), rng.uniform(0.008, 0.05), rng.uniform(0, 0.04))
    return np.asarray(_noise(rng, 30, log_uniform(rng, 60, 200)) * gust)


def _between(rng: Generator, hum_hz: float) -> NDArray[Any]:
    """A breath or a hummed note, which swells too slowly for a hit."""
    sound = _voiced(rng, hum_hz) * 3 if rng.random() < 0.5 else _noise(rng, 500, log_uniform(rng, 1500, 5000))
    return np.asarray(sound * _envelope(rng.uniform(0.03, 0.12), 0.2) * log_uniform(rng, 0.005, 0.15))


def beatbox(rng: Generator) -> Beat:
    audio, hits, hum_hz = np.zeros(SAMPLES, np.float32), list[tuple[float, int]](), log_uniform(rng, 70, 220)
    grid = sixteenths(rng)[:: rng.choice([1, 1, 2])]
    starts = np.maximum(grid + rng.normal(0, 0.008, len(grid)), 0)[rng.random(len(grid)) < rng.uniform(0.5, 1)]
    levels = [log_uniform(rng, *limits) for limits in ((0.5, 1.3), (0.25, 1.1), (0.04, 0.5))]
    closeness = log_uniform(rng, 0.3, 7) * (rng.random() < 0.6)
    for at in starts.tolist():
        if (drum := int(rng.choice(4, p=[0.3, 0.25, 0.33, 0.12]))) < len(levels):
            sound = trimmed(unit((_kick, _snare, _hat)[drum](rng))) * levels[drum] * rng.lognormal(0, 0.3)
            sound += _wind(rng)[: len(sound)] * min(sound[: RATE // 20].std(), 0.25) * closeness * rng.uniform(0.3, 1.5)
            hits.append((at, drum))
        else:
            sound = _between(rng, hum_hz * 2 ** (rng.integers(6) / 12))
        closed = audio[max(round((at - rng.uniform(0.01, 0.06)) * RATE), 0) :][: len(_AGE)]  # the mouth shuts first
        closed *= np.exp(-_AGE[: len(closed)] / 0.012)
        if rng.random() < 0.25:  # the lips or the tongue part
            smack = audio[max(round((at - rng.uniform(0.003, 0.03)) * RATE), 0) :][: len(_AGE)]
            smack += (
                _noise(rng, 800, 8000) * _envelope(2e-4, 0.002) * sound[:1000].std() * log_uniform(rng, 0.01, 0.12)
            )[: len(smack)]
        span = audio[round(at * RATE) :][: len(sound)]
        span += (sound * np.minimum(np.arange(len(sound))[::-1] / 2000, 1))[: len(span)]
    return unit(audio), hits
