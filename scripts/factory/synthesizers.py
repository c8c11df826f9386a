"""The pitched synthetic sounds. Each is a `ToneSource`: it takes a pitch in hertz and the note's age in seconds."""

from collections.abc import Callable

import numpy as np
from scipy.special import j1

from factory.signals import drift, noise
from retimbre.demo import RATE, Wave, partials

Formants = tuple[tuple[float, float, float], ...]
_TOP_HZ = 16_000
# Centre in hertz, bandwidth in hertz and gain in dB of each resonance of an open vowel, in a low and in a high voice.
_LOW_AH = ((650, 110, 0), (1080, 120, -5), (2650, 170, -13), (2950, 200, -14), (3400, 250, -26))
_HIGH_AH = ((820, 130, 0), (1180, 140, -4), (2850, 200, -18), (3700, 260, -22), (4900, 300, -38))
NEUTRAL_VOWEL = ((500, 260, 0), (1450, 420, -12), (2700, 520, -16), (3700, 700, -24), (7500, 2200, -42))
"""Its resonances are broad, so that any other vowel can be drawn on it."""


def _rng(hertz: float, side: int = 0) -> np.random.Generator:
    return np.random.default_rng([round(hertz), side])


def _oscillator(
    rng: np.random.Generator, hertz: float, cents: Wave, level: Callable[[int, Wave], Wave | float]
) -> Wave:
    """Additive synthesis along a pitch curve. `level` takes a harmonic's number and its frequency."""
    pitch = hertz * 2 ** (cents / 1200)
    phase = 2 * np.pi * (np.cumsum(pitch) / RATE + rng.random())
    return sum((level(n, n * pitch) * np.sin(n * phase) for n in range(1, int(_TOP_HZ / hertz) + 1)), 0 * cents)


def _lowpass(hertz: Wave | float, cutoff: Wave | float, q: float = 0.7) -> Wave:
    """The gain of a two-pole low-pass filter."""
    ratio = np.asarray(hertz / cutoff)
    return np.asarray(((1 - ratio**2) ** 2 + (ratio / q) ** 2) ** -0.5)


def _swell(age: Wave, seconds: float) -> Wave:
    return 1 - np.exp(-age / seconds)


def glass(hertz: float, age: Wave) -> Wave:
    return partials(hertz, age, (1, 2.76, 5.4, 8.93), lambda n: n**-0.7 * np.exp(-age * 2.5 * n**0.6))


def supersaw(hertz: float, age: Wave) -> Wave:
    detuned = (hertz * 2 ** (cents / 1200) for cents in (-17, -7, 0, 8, 15))
    return sum((partials(pitch, age + 1, range(1, 80), lambda n: 1 / n) for pitch in detuned), 0 * age)


def square(hertz: float, age: Wave) -> Wave:
    return partials(hertz, age, range(1, 80, 2), lambda n: 1 / n)


def drawbars(hertz: float, age: Wave) -> Wave:
    return partials(hertz, age, (1, 2, 3, 4, 6, 8), lambda n: n**-0.4 * (1 + 0.15 * np.sin(2 * np.pi * 6.5 * age + n)))


def flute(hertz: float, age: Wave) -> Wave:
    """A few harmonics with a late vibrato, a puff at the start, and breath that the tube colours."""
    rng = _rng(hertz)
    vibrato = np.sin(2 * np.pi * 5.1 * age) * _swell(age, 0.35)

    def level(n: int, frequency: Wave) -> Wave:
        wobble = 1 + 0.07 * min(n, 5) * vibrato + 0.03 * drift(rng, age, 6)
        return np.asarray(
            n**-1.3 * (1 if n % 2 else 0.7) * _lowpass(frequency, 1500 + hertz) * wobble * _swell(age, 0.01 * (1 + n))
        )

    tone = _oscillator(rng, hertz, 11 * vibrato + 2 * drift(rng, age, 3), level)
    tube = sum(noise(rng, len(age), n * hertz * 0.93, n * hertz * 1.07, 1) / n for n in range(1, 6))
    breath = 0.022 * tube + 0.02 * noise(rng, len(age), 1200, 6500, 1)
    return np.asarray(tone + breath * (1 + 3 * np.exp(-age / 0.04)))


def brass(hertz: float, age: Wave) -> Wave:
    """Three sawtooths under a filter that opens quickly and then settles."""
    rng, cutoff = _rng(hertz), 1.2 * hertz + 3600 * _swell(age, 0.04) * (0.55 + 0.45 * np.exp(-age / 0.25))
    scoop = -25 * np.exp(-age / 0.025)
    saws = (
        gain * _oscillator(rng, hertz, scoop + cents, lambda n, frequency: _lowpass(frequency, cutoff, 1.1) / n)
        for cents, gain in ((0, 1), (-7, 0.35), (7, 0.35))
    )
    return sum(saws, 0 * age)


def pad(hertz: float, age: Wave, side: int) -> Wave:
    """A pulse whose width drifts, and two detuned sawtooths, all low-passed. Each `side` drifts in its own way."""
    rng, cutoff = _rng(hertz, side), 700 + 2.5 * hertz
    width = 0.4 + 0.06 * drift(rng, age, 0.7)
    pulse = _oscillator(
        _rng(hertz),
        hertz,
        0 * age,
        lambda n, frequency: 1.6 * np.sin(np.pi * n * width) * _lowpass(frequency, cutoff) / n,
    )
    saws = (
        _oscillator(rng, hertz, cents + 2 * drift(rng, age, 1), lambda n, frequency: _lowpass(frequency, cutoff) / n)
        for cents in (-9, 9)
    )
    return (pulse + 0.45 * sum(saws, 0 * age)) * _swell(age, 0.07)


def choir(hertz: float, age: Wave, side: int, vowel: Formants = ()) -> Wave:
    """Seven singers on one vowel, or on "aah", each with their own vibrato, drift and length of vocal tract."""
    rng, formants = _rng(hertz, side), vowel or (_LOW_AH if hertz < 250 else _HIGH_AH)

    def singer(cents: float, gain: float) -> Wave:
        size = rng.uniform(0.93, 1.07)

        def level(n: int, frequency: Wave) -> Wave:
            peaks = (10 ** (db / 20) / (1 + ((frequency * size - at) / width) ** 2) for at, width, db in formants)
            return sum(peaks, 0.45 * n**-1.5 + 0 * frequency)

        vibrato = rng.uniform(8, 20) * np.sin(2 * np.pi * (rng.uniform(4.8, 6.1) * age + rng.random()))
        pitch = cents + vibrato + 4 * drift(rng, age, 2) + 2 * drift(rng, age, 14)
        return gain * _oscillator(rng, hertz, pitch, level) * _swell(age, rng.uniform(0.03, 0.07))

    voices = sum((singer(cents, 1 if cents else 2) for cents in (-10, -6, -3, 0, 3, 6, 10)), 0 * age)
    breath = sum(10 ** (db / 40) * noise(rng, len(age), at - width, at + width, 1) for at, width, db in formants)
    return np.asarray(voices / voices.std() + 0.02 * breath * _swell(age, 0.03))


def robot(hertz: float, age: Wave) -> Wave:
    """A narrow pulse with weak even harmonics, through a short comb, which rings like a metal box."""

    def level(n: int, frequency: Wave) -> Wave:
        comb = np.abs(1 - 0.6 * np.exp(-2j * np.pi * frequency / 1900)) ** -1
        return np.asarray((1 if n % 2 else 0.3) * n**-0.6 * comb * _lowpass(frequency, 7000))

    return _oscillator(_rng(hertz), hertz, 0 * age, level)


def talkbox(hertz: float, age: Wave) -> Wave:
    """A sawtooth with a late vibrato, through a horn's driver and a hose, which pass only the middle."""
    vibrato = 22 * np.sin(2 * np.pi * 5.8 * age) * _swell(np.maximum(age - 0.2, 0), 0.2)

    def level(n: int, frequency: Wave) -> Wave:
        return np.asarray(_lowpass(380, frequency, 0.9) * _lowpass(frequency, 3200, 1.6) / n**0.8)

    return _oscillator(_rng(hertz), hertz, vibrato, level)


def tine_piano(hertz: float, age: Wave) -> Wave:
    """FM synthesis: a body that mellows as it decays, and the short ping of the tine."""
    phase, decay = 2 * np.pi * hertz * age, (hertz / 260) ** 0.5
    index = (0.7 + 1.7 * np.exp(-age / 0.35)) / decay**0.7
    body = np.sin(phase + index * np.sin(phase + 0.8)) - j1(index) * np.sin(0.8)  # the second term cancels its DC
    ping = partials(hertz, age, (7, 13, 15), lambda n: 0.7 / n * np.exp(-age * (5 + n)))
    return np.asarray((body + ping) * np.exp(-age * 1.3 * decay))


def marimba(hertz: float, age: Wave) -> Wave:
    """A bar tuned to 1, 4 and 10 times its pitch, and the knock of the mallet."""
    rate = 4.2 * (hertz / 260) ** 0.55
    modes = partials(
        hertz, age, (1, 4, 10, 18.2), lambda n: n**-0.45 * _lowpass(n * hertz, 2800) * np.exp(-age * rate * n**0.85)
    )
    return modes + 0.2 * noise(_rng(hertz), len(age), 250, 2200) * np.exp(-age / 0.007)


def harp(hertz: float, age: Wave) -> Wave:
    """A string plucked near its middle by a soft finger, whose upper partials die first."""

    def level(n: float) -> Wave:
        rate = 1.3 * (hertz / 260) ** 0.5 + (n * hertz / 620) ** 1.2
        beating = 1 + 0.12 * np.cos(2 * np.pi * 0.6 * n * age)
        return np.asarray(
            abs(np.sin(np.pi * 0.29 * n)) * n**-1.25 * _lowpass(n * hertz, 4500) * np.exp(-age * rate) * beating
        )

    return partials(hertz, age, range(1, 50), level) + 0.08 * noise(_rng(hertz), len(age), 120, 1500) * np.exp(
        -age / 0.012
    )


def sub_bass(hertz: float, age: Wave) -> Wave:
    """A decaying sine driven into saturation, so that small speakers show it too."""
    sine = np.sin(2 * np.pi * hertz * age) * np.exp(-age * 1.1)
    return np.asarray(np.tanh(2 * sine + 0.25 * (sine**2 - np.exp(-age * 2.2) / 2)) * np.exp(-age * 0.6))


def squelch(hertz: float, age: Wave) -> Wave:
    """A sawtooth under a resonant filter that closes."""
    cutoff = 3 * hertz + 3000 * np.exp(-age / 0.11)

    def level(n: int, frequency: Wave) -> Wave:
        return _lowpass(frequency, cutoff, 5) * _lowpass(frequency, 2.5 * cutoff) / n

    return _oscillator(_rng(hertz), hertz, 0 * age, level) * np.exp(-age * 1.6)
