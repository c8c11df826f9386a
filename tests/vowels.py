"""Made-up speech, and plain sounds to put it on. All have an RMS of 0.1."""

import numpy as np

from sounds import RATE

AH, EE, OO = (750, 1200, 2900), (300, 2300, 3000), (320, 800, 2400)
"""Formants, in hertz."""
SYLLABLE_S = 0.4


def _leveled(samples):
    return (samples * (0.1 / samples.std())).astype(np.float32)


def _harmonics(hertz, amplitude_at, seconds, rate):
    times, partials = np.arange(round(seconds * rate)) / rate, np.arange(hertz, min(8000, rate / 2), hertz)
    return sum(amplitude_at(one) * np.sin(2 * np.pi * one * times) for one in partials if amplitude_at(one))


def tone(pitches_hz, seconds, rate=RATE, slope=1, harmonics=999):
    def note(hertz):
        return _harmonics(hertz, lambda at: (at < hertz * (harmonics + 0.5)) * (hertz / at) ** slope, seconds, rate)

    return _leveled(sum(map(note, pitches_hz)))


def vowel(hertz, formants, seconds, rate=RATE):
    def amplitude_at(at):
        return sum(1 / (1 + ((at - one) / 90) ** 2) * (300 / one) ** 0.7 for one in formants) + 0.002

    return _leveled(_harmonics(hertz, amplitude_at, seconds, rate))


def syllables(hertz, vowels):
    """One note for each vowel, with a short rest after it."""
    times = np.arange(round(SYLLABLE_S * RATE)) / RATE
    edges = np.interp(times, [0, 0.02, SYLLABLE_S - 0.06, SYLLABLE_S - 0.04], [0, 1, 1, 0]).astype(np.float32)
    return np.concatenate([vowel(hertz, one, SYLLABLE_S) * edges for one in vowels])


def hiss(seconds, rate=RATE):
    """An "s"."""
    count = round(seconds * rate)
    spectrum = np.fft.rfft(np.random.default_rng(1).standard_normal(count))
    return _leveled(np.fft.irfft(spectrum / (1 + ((np.fft.rfftfreq(count, 1 / rate) - 6500) / 1500) ** 4), count))


def power_near(samples, hertz, rate=RATE):
    """In dB, within 200 Hz."""
    power = np.abs(np.fft.rfft(samples * np.hanning(len(samples)))) ** 2
    return 10 * np.log10(power[np.abs(np.fft.rfftfreq(len(samples), 1 / rate) - hertz) < 200].sum() / len(samples) ** 2)
