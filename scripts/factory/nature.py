"""Birds and a brook: short recordings, filled out by synthesis."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import fftconvolve

from factory.signals import clock, drift, faded, highpassed, in_sequence, noise
from factory.sources import fluid_gs, musescore
from retimbre.demo import RATE, Wave

_BIRDS_RUMBLE_HZ = 900  # none of these birds sings lower
_WOOD_DECAY_S = 0.06  # of the reflections from trees
_WOOD_GAIN = 0.12
_LEAVES_GAIN = 0.002  # 54 dB under the birds' peaks
_BUBBLES_A_SECOND = 3000  # so dense that the sampler takes none of them for a bird
_BUBBLE_RANGE_HZ = (400, 9000)  # radii from 8 mm to 0.35 mm
_BUBBLE_RISE = 0.1  # van den Doel's figure, for how fast the pitch rises as a bubble nears the surface
_GURGLES_A_SECOND = 2.5
_GURGLE_S = 0.05  # the mean delay of a gurgle's bubbles
_SPLASH_S = 0.06  # the decay of the spray that starts a gurgle
_SPLASH_GAIN = 1.5  # of the bubbles' RMS
_RIVER_GAIN = 1.0  # of the bubbles' RMS


def _syllable(seconds: float, contour_hz: Sequence[float]) -> Wave:
    """A whistle that glides through those pitches, with the weak harmonics that a songbird's throat lets by."""
    share = clock(seconds) / seconds
    knots = np.linspace(0, 1, len(contour_hz))
    hertz = np.polyval(np.polyfit(knots, contour_hz, len(contour_hz) - 1), share)
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    return np.asarray((np.sin(phase) + 0.04 * np.sin(2 * phase) + 0.01 * np.sin(3 * phase)) * np.sin(np.pi * share))


def _song(rng: np.random.Generator, count: int, seconds: float, rest_s: float, contour_hz: Sequence[float]) -> Wave:
    """One syllable several times, never quite the same, and louder toward the middle."""
    syllables = [
        gain * _syllable(seconds * rng.uniform(0.9, 1.1), [hertz * rng.uniform(0.98, 1.02) for hertz in contour_hz])
        for gain in np.sin(np.linspace(0.6, 2.3, count))
    ]
    dry = np.pad(in_sequence(syllables, rest_s), (0, RATE // 5))
    age = clock(0.3)
    wood = rng.standard_normal(len(age)) * np.exp(-age / _WOOD_DECAY_S)
    return np.asarray(dry + _WOOD_GAIN * fftconvolve(dry, wood / np.linalg.norm(wood))[: len(dry)])


def birds() -> Wave:
    """Two recorded birds in turn with four synthetic ones, over a faint rustle."""
    rng = np.random.default_rng(4)
    whistle, chirps = faded(musescore("Bird").resampled(), 0.9, 0.3), fluid_gs("Bird2(L)").resampled()
    songs = (
        0.7 * _song(rng, 4, 0.11, 0.09, (2300, 3100, 3300, 2700)),
        whistle / np.abs(whistle).max(),
        0.5 * _song(rng, 9, 0.045, 0.035, (4600, 3700, 3300)),
        0.8 * faded(chirps, 0.65, 0.1) / np.abs(chirps).max(),
        0.8 * _song(rng, 3, 0.16, 0.1, (1900, 2350, 2300, 2050)),
        0.6 * _song(rng, 5, 0.08, 0.07, (2800, 3000, 3900)),
    )
    sound = highpassed(in_sequence(songs), _BIRDS_RUMBLE_HZ)
    return faded(sound + _LEAVES_GAIN * noise(rng, len(sound), 1000, 8000, 1), len(sound) / RATE, 0.05)


def _bubble(hertz: float) -> Wave:
    """A damped sine that rises (van den Doel, 2005)."""
    damping = 0.043 * hertz + 0.0014 * hertz**1.5
    age = clock(7 / damping)
    return np.asarray(np.sin(2 * np.pi * hertz * age * (1 + _BUBBLE_RISE * damping * age / 2)) * np.exp(-damping * age))


def _crackle(rng: np.random.Generator, frames: int) -> Wave:
    """Noise that comes in droplets, with an RMS of 1."""
    crackle = noise(rng, frames, 700, 7000, 1) * noise(rng, frames, 40, 300) ** 2
    return np.asarray(crackle / crackle.std())


def brook(seconds: float) -> Wave:
    """Bubbles, half of them in the gurgles after splashes, over a recorded river. Large ones are rare and loud."""
    rng, age = np.random.default_rng(5), clock(seconds)
    count = round(_BUBBLES_A_SECOND * seconds / 2)
    gurgles = rng.uniform(0, seconds, round(_GURGLES_A_SECOND * seconds))
    times = [*rng.uniform(0, seconds, count), *(rng.choice(gurgles, count) + rng.exponential(_GURGLE_S, count))]
    low_hz, high_hz = _BUBBLE_RANGE_HZ
    sound = np.zeros(len(age) + RATE)
    for time in times:
        hertz = low_hz * (high_hz / low_hz) ** rng.random() ** 0.6
        bubble = rng.random() ** 3 * (low_hz / hertz) ** 0.45 * _bubble(hertz)
        sound[round(time * RATE) :][: len(bubble)] += bubble
    sound = sound[: len(age)]
    river = highpassed(fluid_gs("River").resampled(more_s=seconds), 150)[: len(age)]
    flow = _RIVER_GAIN * sound.std() * 1.3 ** drift(rng, age, 0.8)
    splashes = sum(rng.uniform(0.3, 1) * np.exp(-np.where(age < at, np.inf, age - at) / _SPLASH_S) for at in gurgles)
    spray = _SPLASH_GAIN * sound.std() * splashes * _crackle(rng, len(age))
    sound += spray + flow * river / river.std()
    return faded(sound / np.abs(sound).max(), seconds, 0.02)
