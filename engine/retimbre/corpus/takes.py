"""Takes: a unit or a stroke as audio at a steady pitch and level, with what gives it those back."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import scipy.fft
import soxr
from numpy.typing import NDArray

from retimbre.corpus.additive import resynthesized
from retimbre.corpus.unit import FRAME_S, HOP, LONG_LOOP_S, RATE, Stroke, Unit, level_of
from retimbre.dsp.spectrum import TINY, Floats, decibels, ear_weights, hertz_of, power_of

OVERSAMPLING = 2
"""Cubic interpolation is clean only well under the Nyquist frequency."""
GRID_STEP = 2  # semitones
GRID = np.arange(22.0, 137, GRID_STEP)
"""The MIDI keys, from 29 Hz to 21 kHz, at which spectra are described."""
_STRUCK_S = 2.0  # A struck sound is made this long, so that it has grown dull before it loops.
_JOIN_FRAMES = 12  # over which a recording goes over to its partials
_SLACK = 0.1  # of a cycle, by which a take may start early and not half a cycle late
_DESCRIBED_S = 0.8  # from a take's start, which is what most notes play of it


class Role(IntEnum):
    HELD = 0
    STRUCK = 1
    STROKE = 2
    NOISE = 3


@dataclass(frozen=True, eq=False)
class Take:
    """`audio` is (2, samples) of mid and side, oversampled. Times `scale`, it has a level of 1 as the ear weighs it.

    `contour` in dB and `vibrato` in semitones have a value for each frame, and it loops from frame `loop` on.
    `spectrum` is its power at each point of GRID, and `envelope` is that in dB for each hertz, without its pitch.
    """

    role: Role
    key: float
    audio: NDArray[np.int16]
    scale: float
    contour: Floats
    vibrato: Floats
    loop: int
    spectrum: Floats
    envelope: Floats
    lag_s: float = 0
    """The delay that makes its fundamental start as a sine does, so that the styles of a blend agree on it."""


def spectrum_and_envelope(signal: Floats, key: float) -> tuple[Floats, Floats]:
    """Averaging over one harmonic's width takes the pitch out of the envelope (as in Morise, 2015)."""
    size = scipy.fft.next_fast_len(max(len(signal), RATE // 4), True)
    ages = np.arange(len(signal), dtype=np.float32)
    taper = np.sin(np.pi / 2 * np.minimum(np.minimum((ages + 1) / (8 * HOP), 4 * (1 - ages / len(signal))), 1)) ** 2
    power = power_of(scipy.fft.rfft(signal * taper, size)) + TINY
    above = power[::-1].cumsum(dtype=np.float64)[::-1] / power.sum(dtype=np.float64)

    def between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        return np.asarray(np.subtract(*np.interp(np.array([low, high]) * size / RATE, np.arange(len(above)), above)))

    centres = hertz_of(np.maximum(GRID, key))
    reach = np.maximum(hertz_of(key) / 2, centres / 12)
    spectrum = between(hertz_of(GRID - GRID_STEP / 2), hertz_of(GRID + GRID_STEP / 2)) + TINY
    envelope = decibels(between(centres - reach, centres + reach) / reach + 1e-12)
    return spectrum.astype(np.float32), envelope.astype(np.float32)


def _take(role: Role, key: float, audio: Floats, contour: Floats, vibrato: Floats, loop: int) -> Take:
    described = audio[0, : round(_DESCRIBED_S * RATE) if role != Role.NOISE else None]
    spectrum, envelope = spectrum_and_envelope(described, key)
    oversampled = soxr.resample(audio.T, 1, OVERSAMPLING).T
    peak = float(np.abs(oversampled).max()) + TINY
    pcm = np.rint(oversampled * np.float32(32767 / peak)).astype(np.int16, "C")
    scale = peak / 32767 / float(spectrum @ ear_weights(hertz_of(GRID))) ** 0.5
    return Take(role, key, pcm, scale, contour, vibrato, loop, spectrum, envelope)


def note_take(unit: Unit, key: float | None = None) -> Take:
    """The unit at another key, or else as it was recorded. Its partials carry a short recording on."""
    count = max(
        len(unit.contour), unit.loop + round(LONG_LOOP_S / FRAME_S), 0 if unit.held else round(_STRUCK_S / FRAME_S)
    )
    if key is not None or unit.recording is None:
        audio = resynthesized(unit, unit.key if key is None else key, 0, count)
    elif count > len(unit.contour):
        first = max(len(unit.contour) - _JOIN_FRAMES, 0)
        audio = np.concatenate([unit.recording[:, : first * HOP], resynthesized(unit, unit.key, first, count)], 1)
        own = unit.recording[:, first * HOP :]
        joined = audio[:, first * HOP :][:, : own.shape[1]]
        joined += (own - joined) * np.linspace(1, 0, own.shape[1], dtype=np.float32)
    else:
        audio = unit.recording
    frames = np.arange(count + 1)
    loop = unit.loop if unit.held else count - round(LONG_LOOP_S / FRAME_S)
    role, vibrato = Role.HELD if unit.held else Role.STRUCK, unit.bend[unit.frames_at(frames)[0]]
    key, start = unit.key if key is None else key, audio[0, : round(_DESCRIBED_S / 4 * RATE)]
    cycles = np.arange(len(start)) * hertz_of(key) / RATE
    turns = (np.angle(start @ np.exp(-2j * np.pi * cycles)) / (2 * np.pi) + 0.25 + _SLACK) % 1
    take = _take(role, key, audio if turns < 0.5 else -audio, unit.contour_at(frames), vibrato, loop)
    return replace(take, lag_s=float((turns % 0.5 - _SLACK) / hertz_of(key)))


def stroke_take(stroke: Stroke) -> Take:
    """It keeps its own decay, which its contour only describes."""
    audio = np.pad(stroke.audio, ((0, 0), (0, HOP - stroke.audio.shape[1] % HOP)))
    level = level_of(audio, 0.04)
    contour = decibels(np.r_[level, level[-1]] / level.max()).astype(np.float32)
    return _take(Role.STROKE, GRID[0], audio / np.float32(level.max() ** 0.5), contour, 0 * contour, 0)


def noise_take(noise: Floats) -> Take:
    """Its key is the middle of its spectrum."""
    flat = np.zeros(noise.shape[1] // HOP + 1, np.float32)
    take = _take(Role.NOISE, GRID[0], noise, flat, flat, 0)
    return replace(take, key=float(np.average(GRID, weights=take.spectrum * ear_weights(hertz_of(GRID)))))
