"""The synth's per-sample loops."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.jit import jitable
from retimbre.dsp.spectrum import Floats
from retimbre.synth.equalizer import AIR_TAPS, SECTIONS, TICK, Equalizer

_HALF = np.float32(0.5)
RISE = (np.arange(1, TICK + 1) / TICK).astype(np.float32)
_SMOOTH_RISE = (np.sin(np.pi / 2 * RISE) ** 2).astype(np.float32)


@jitable
def dot(first: Floats, second: Floats) -> float:
    total = np.float32(0)
    for n in range(len(first)):
        total += first[n] * second[n]
    return total  # type: ignore[return-value]


@jitable
def add_product(out: Floats, weights: Floats, rows: Floats, first: int, stride: int) -> None:
    """Add each weight times its row, which starts `stride` after the last one's in flat `rows`. Four go at a time."""
    for k in range(0, len(weights) - 3, 4):
        a, b, c, d = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        at = first + k * stride
        one, two, three, four = rows[at:], rows[at + stride :], rows[at + 2 * stride :], rows[at + 3 * stride :]
        for n in range(len(out)):
            out[n] += a * one[n] + b * two[n] + c * three[n] + d * four[n]


@jitable
def fill(out: Floats, value: float) -> None:
    for n in range(len(out)):
        out[n] = value


@jitable
def read(audio: NDArray[np.int16], position: float, speed: float, acceleration: float, out: Floats) -> None:
    """By a Catmull-Rom spline. Outside the audio there is silence."""
    last = len(audio) - 3
    for n in range(len(out)):
        exact = position + n * (speed + n * acceleration / 2)
        whole = int(exact)
        if 1 <= whole <= last:
            t, at = np.float32(exact - whole), np.uint64(whole - 1)
            a, b = np.float32(audio[at]), np.float32(audio[at + np.uint64(1)])
            c, d = np.float32(audio[at + np.uint64(2)]), np.float32(audio[at + np.uint64(3)])
            cubic = (b - c) * np.float32(3) + d - a
            out[n] = b + _HALF * t * (c - a + t * (a - b - b + c - cubic + t * cubic))
        else:
            out[n] = 0


@jitable
def best_lag(model: Floats, other: Floats) -> tuple[int, float]:
    """Where in the longer signal the model fits best, and their correlation there."""
    size = len(model)
    energy, best, at = float(dot(other[:size], other)), -math.inf, 0
    for lag in range(len(other) - size):
        likeness = dot(model, other[lag:]) / math.sqrt(max(energy, 1))
        if likeness > best:
            best, at = likeness, lag
        energy += float(other[lag + size]) ** 2 - float(other[lag]) ** 2
    return at, min(max(best / math.sqrt(dot(model, model) + 1), 0), 1)


@jitable
def design(equalizer: Equalizer, curve: Floats, voice: Any, scratch: Floats) -> None:
    """Give a voice the filter for a smooth curve in dB."""
    points = len(curve)
    for n in range(points):
        gain, phase = math.exp(curve[n] * (math.log(10) / 20)), dot(equalizer.phases[n], curve)
        scratch[n], scratch[points + n] = gain * math.cos(phase), gain * math.sin(phase)
    fill(voice.response, 0)
    for n in range(2 * SECTIONS + 1):
        voice.weights[n] = dot(equalizer.fit[n], scratch)
    add_product(voice.response, voice.weights, equalizer.powers, 0, TICK)
    voice.response[0] += voice.weights[2 * SECTIONS]


@jitable
def filtered(equalizer: Equalizer, voice: Any, side: int, padded: Floats, out: Floats) -> None:
    """A tick, which `padded` has after TICK zeros. The sections' states ring on, and the rest is a convolution."""
    memory, weights, poles = voice.memory[side], voice.weights, equalizer.poles[0]
    fill(out, 0)
    add_product(out, voice.response, padded, TICK, -1)
    for low in range(SECTIONS):
        high = low + SECTIONS
        real = memory[low] * poles[low] - memory[high] * poles[high]
        imaginary = memory[low] * poles[high] + memory[high] * poles[low]
        voice.ringing[low] = weights[low] * real + weights[high] * imaginary
        voice.ringing[high] = weights[high] * real - weights[low] * imaginary
    add_product(out, voice.ringing, equalizer.powers, 0, TICK)


@jitable
def remember(equalizer: Equalizer, memory: Floats, tick: Floats) -> None:
    """Take the sections' states to the end of a tick."""
    poles = equalizer.poles[1]
    for low in range(SECTIONS):
        high = low + SECTIONS
        real, imaginary = memory[low], memory[high]
        memory[low], memory[high] = (
            real * poles[low] - imaginary * poles[high],
            real * poles[high] + imaginary * poles[low],
        )
        if abs(memory[low]) + abs(memory[high]) < 1e-9:  # denormal numbers are slow
            memory[low] = memory[high] = 0
    add_product(memory, tick[:TICK], equalizer.drive, 0, 2 * SECTIONS)


@jitable
def crossfade(out: Floats, other: Floats) -> None:
    for n in range(TICK):
        out[n] += (other[n] - out[n]) * _SMOOTH_RISE[n]


@jitable
def add_ramped(out: Floats, source: Floats, first: float, last: float) -> None:
    start, change = np.float32(first), np.float32(last - first)
    for n in range(TICK):
        out[n] += (start + change * RISE[n]) * source[n]


@jitable
def finish(
    equalizer: Equalizer, mix: Floats, gains: tuple[float, float], highs: tuple[float, float], out: Floats
) -> None:
    """One channel's tick, with its air at `highs`. Each pair is a value at the tick's start and at its end."""
    for n in range(TICK):
        sample = mix[n + AIR_TAPS // 2]
        if highs[0] < 1 or highs[1] < 1:
            sample += (dot(equalizer.air, mix[n:]) - sample) * (1 - highs[0] - (highs[1] - highs[0]) * RISE[n])
        out[n] += sample * (gains[0] + (gains[1] - gains[0]) * RISE[n])
    for n in range(len(mix)):
        mix[n] = mix[n + TICK] if n < AIR_TAPS - 1 else 0
