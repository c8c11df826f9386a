"""Strokes that ring at a pitch of their own: toms, bells and blocks, which are too short to be heard as notes."""

import numpy as np
import scipy.fft

from retimbre.corpus.noise import peak_gains, thump_gains
from retimbre.corpus.unit import FRAME_S, HOP, RATE, SHORTEST_S, Segment, Stroke, level_of
from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import TINY, Floats, decibels, ear_weights, hertz_of, key_of, power_of

_SIZE = 2**15
_HERTZ = np.fft.rfftfreq(_SIZE, 1 / RATE)
_STRIKE_S = 0.015  # of noise, before a stroke's ring
_RINGING = 0.4  # of the power after the strike, in its strongest partial
_LEAST_CYCLES = 6  # in which it may fall by 30 dB, and still have a pitch
_LOWEST_HZ = 35  # of a ring: a deep kick's
_HIGHEST_HZ = 7000  # Above it, a partial is a cymbal's and has no pitch.


def strongest_partial(signal: Floats) -> tuple[float, float]:
    """Its key, and its share of the power as the ear weighs it."""
    body = signal[:_SIZE] * np.minimum(np.arange(len(signal[:_SIZE]))[::-1] / (_STRIKE_S * RATE), 1)
    power = power_of(scipy.fft.rfft(body, _SIZE)) * ear_weights(_HERTZ) + TINY
    peak = _HERTZ[np.argmax(power * ((_HERTZ > _LOWEST_HZ) & (_HERTZ < _HIGHEST_HZ)))]
    return float(key_of(peak)), float(power[np.abs(_HERTZ - peak) < 15 + 0.02 * peak].sum() / power.sum())


def ring_of(stroke: Stroke) -> Segment | None:
    """The stroke as a struck note on its strongest partial, if that stands out and dies away from the start."""
    key, share = strongest_partial(stroke.audio[0, round(_STRIKE_S * RATE) :])
    contour = decibels(level_of(stroke.audio))
    seconds = np.flatnonzero(contour > contour.max() - 30)[-1] * FRAME_S
    peak_s = contour.argmax() * FRAME_S
    if share < _RINGING or peak_s > SHORTEST_S or seconds < max(_LEAST_CYCLES / hertz_of(key), SHORTEST_S):
        return None
    bend = np.zeros(stroke.audio.shape[1] // HOP)
    decay, before = float(max(-30 / seconds, -60)), stroke.audio[:, :1]
    return Segment(stroke.audio, key, bend, before, share, decay=decay, example=stroke.example, start=stroke.start)


def without_ring(audio: Floats) -> Floats:
    """A stroke to start any note with: it has no resonance to clash with the note, and no thump under it."""
    spectrum = scipy.fft.rfft(audio[:, : _SIZE // 2], _SIZE)
    power = smoothed(power_of(spectrum[0]), 12) + TINY
    gains = peak_gains(power, 400) * thump_gains(_HERTZ)
    length = min(audio.shape[1], _SIZE // 2)
    ramp = np.arange(length)
    edges = np.minimum(np.minimum(ramp / 16, 3 * ramp[::-1] / length), 1)
    return np.asarray(scipy.fft.irfft(spectrum * gains)[:, :length] * edges, np.float32)
