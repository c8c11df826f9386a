"""The pitch of a single line: a normalized difference function (de Cheveigne and Kawahara, 2002), then Viterbi."""

import math
from typing import Any, NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from retimbre.audio.biquads import Biquads
from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.spectrum import Floats, hertz_of
from retimbre.score.features import RATE

HOP = 256  # 10 ms
MARGIN = 8 * HOP
"""The samples that a frame needs on each side."""
KEYS = np.arange(20, 102, 0.25)
DECIMATION = 2  # of the coarse search
LAGS = int(RATE / hertz_of(KEYS[0]) / DECIMATION) + 4
STEP_COST = 0.01  # for each quarter of a semitone that the pitch moves in a frame
LEAP_COST = 0.6  # the most that any move costs
_PERIODS = RATE / hertz_of(KEYS)
_LEAST_WINDOW = 320  # samples: 12.5 ms. A longer period has a longer window, so a high note is placed more sharply.
_OCTAVE_COST = 0.35  # for a period of which a shorter one already explains the signal
_UNPITCHED = 0.7  # the cost above which no period is worse than another
_TOP_HZ = 2500  # Above it, breath and bow noise would outweigh the harmonics.
_BOTTOM_HZ = 25  # under the lowest of KEYS
Energy = NDArray[np.float64]
"""The running sum of a signal's power, from 0."""
Framing = tuple[int, float, int]
"""A sample at RATE, the share of each window that lies before it, and the length of the least window."""


class PitchTrack(NamedTuple):
    """For each frame: a MIDI key, and the share of the power that does not repeat at that pitch."""

    keys: Floats
    aperiodicity: Floats
    fundamental: Floats
    """The share of the power in harmonics 1 and 7. A chord repeats too, but at a pitch that has neither."""
    power: Floats
    """The one that was given, over whole periods, so that it has no ripple."""
    treble: Floats
    """The same of the signal's slope."""


def band_pass(rate: float) -> NDArray[np.float64]:
    """Butterworth sections, by the bilinear transform."""
    high, low = np.tan(np.pi * np.array([_BOTTOM_HZ, _TOP_HZ]) / rate)
    rows = [[1, -2, 1, high], [low**2, 2 * low**2, low**2, low]]
    sections = np.array(
        [[*zeros, 1 + 2**0.5 * k + k * k, 2 * (k * k - 1), 1 - 2**0.5 * k + k * k] for *zeros, k in rows]
    )
    return np.asarray(sections / sections[:, 3:4])


def track_pitch(mono: Floats, weighted_power: Floats) -> PitchTrack:
    """Both are at RATE, with MARGIN before the first frame and after the last. The second has each sample's power."""
    low = np.ascontiguousarray(Biquads(band_pass(RATE), 1)(mono[:, None] / (np.abs(mono).max() or 1))[0], np.float32)
    coarse, count = soxr.resample(low, DECIMATION, 1, "LQ"), (len(mono) - 2 * MARGIN) // HOP
    costs, rows = np.empty((count, len(KEYS)), np.float32), np.empty((len(PitchTrack._fields), count), np.float32)
    _costs(coarse, _energy(coarse**2), np.empty(LAGS, np.float32), costs)
    powers = np.stack([_energy(weighted_power), _energy(np.diff(mono, prepend=mono[0]) ** 2)])
    _refine(low, _energy(low**2), powers, cheapest_path(costs, step=STEP_COST, leap=LEAP_COST), rows)
    return PitchTrack(*rows)


def cheapest_path(costs: NDArray[np.floating], *, step: float, leap: float) -> NDArray[np.intp]:
    """Through (frames, states), by Viterbi. A move costs `step` for each state that it crosses, up to `leap`."""
    path, totals = np.empty(len(costs), np.intp), np.zeros(costs.shape[1], np.float32)
    moves = np.float32(step), np.float32(leap)
    _viterbi(np.ascontiguousarray(costs, np.float32), moves, np.empty(costs.shape, np.int16), totals, path)
    return path


def _energy(power: Floats) -> Energy:
    _accumulate(power, energy := np.empty(len(power) + 1))
    return energy


@compiled
def _accumulate(power: Floats, energy: Energy) -> None:
    total = energy[0] = 0.0
    for n in range(len(power)):
        total = energy[n + 1] = total + power[n]


@jitable
def _difference(signal: Floats, energy: Energy, framing: Framing, lag: int, window: int) -> float:
    """0 where the signal repeats after `lag`, and 1 for noise. A change of level does not count."""
    first = framing[0] - int(framing[1] * (window + lag))
    earlier, later, product = signal[first : first + window], signal[first + lag : first + lag + window], np.float32(0)
    for n in range(window):
        product += earlier[n] * later[n]
    both = (energy[first + window] - energy[first]) * (energy[first + lag + window] - energy[first + lag])
    return float(1 - product / math.sqrt(both + 1e-20))


@jitable
def key_costs(coarse: Floats, energy: Energy, framing: Framing, differences: Floats, cost: Floats) -> None:
    """Fill `cost` for each of KEYS, from a signal at RATE / DECIMATION. `differences` is scratch for LAGS."""
    differences[0], total, framing = 1, 0.0, (framing[0] // DECIMATION, framing[1], framing[2] // DECIMATION)
    for lag in range(1, LAGS):
        difference = _difference(coarse, energy, framing, lag, max(framing[2], lag + lag // 4))
        total += difference
        differences[lag] = difference / min(total / lag + 1e-9, 1)
    for index in range(len(cost)):
        period = _PERIODS[index] / DECIMATION
        lag = int(period + 0.5)
        before, at, after, away = differences[lag - 1], differences[lag], differences[lag + 1], period - lag
        dip = at + away * (after - before + away * (after - 2 * at + before)) / 2
        cost[index] = min(max(dip - 2 / period**2, 0), 1)  # a parabola falls short of a dip that few lags span
    shorter = 1.0  # the deepest dip so far, from the shortest period on
    for index in range(len(cost) - 1, -1, -1):
        differences[index] = cost[index]
        if index + 13 < len(cost):
            shorter = min(shorter, differences[index + 12])
        doubt = min(max(1 - (shorter - cost[index]) / (0.03 + 0.5 * cost[index]), 0), 1)
        cost[index] = min(cost[index] + _OCTAVE_COST * doubt, _UNPITCHED)


@jitable
def viterbi_step(cost: Floats, moves: tuple[Any, Any], source: NDArray[np.int16], now: Floats, best: int) -> int:
    """Take the totals `now` a frame on, and return the best state. A move's cost is linear, so two sweeps will do."""
    (step, leap), least = moves, now[best]
    for state in range(len(now)):
        source[state] = best if now[state] > least + leap else state
        now[state] = min(now[state] - least, leap)
    for state in range(1, len(now)):
        if now[state - 1] + step < now[state]:
            now[state], source[state] = now[state - 1] + step, source[state - 1]
    for state in range(len(now) - 2, -1, -1):
        if now[state + 1] + step < now[state]:
            now[state], source[state] = now[state + 1] + step, source[state + 1]
    best = 0
    for state in range(len(now)):
        now[state] += cost[state]
        if now[state] < now[best]:
            best = state
    return best


@jitable
def measure(signal: Floats, energy: Energy, powers: Energy, framing: Framing, state: int, out: Floats) -> None:
    """The fields of a `PitchTrack` at the dip nearest to one of KEYS. A short period is taken over several cycles."""
    period = _PERIODS[state]
    window, dip = max(framing[2], int(1.25 * period)), 1.0
    for cycles in (1, max(int(framing[2] / 4 / period), 1)):
        lag = int(period * cycles + 0.5)
        before = _difference(signal, energy, framing, lag - 1, window)
        at = _difference(signal, energy, framing, lag, window)
        after = _difference(signal, energy, framing, lag + 1, window)
        for _ in range(1 + int(0.03 * period)):
            if before < min(at, after):
                lag -= 1
                before, at, after = _difference(signal, energy, framing, lag - 1, window), before, at
            elif after < at:
                lag += 1
                before, at, after = at, after, _difference(signal, energy, framing, lag + 1, window)
        away = min(max((before - after) / (2 * max(before - 2 * at + after, 1e-9)), -0.5), 0.5)
        period, dip = (lag + away) / cycles, min(dip, at - away * (before - after) / 4)
    span = int(period * math.ceil(framing[2] / period) + 0.5)
    first, turn = framing[0] - int(framing[1] * span), complex(math.cos(math.tau / period), math.sin(math.tau / period))
    lowest, seventh, seventh_turn = 0j, 0j, turn**7 if period > 14 else 0j
    for n in range(first, first + span):
        lowest, seventh = lowest * turn + signal[n], seventh * seventh_turn + signal[n]
    out[0], out[1] = 69 + 12 * math.log2(RATE / period / 440), max(dip, 0)
    out[2] = 2 * (abs(lowest) ** 2 + abs(seventh) ** 2) / span / max(energy[first + span] - energy[first], 1e-20)
    for n in range(len(powers)):
        out[3 + n] = max(powers[n, first + span] - powers[n, first], 0) / span


@compiled
def _costs(coarse: Floats, energy: Energy, differences: Floats, costs: Floats) -> None:
    for frame in range(len(costs)):
        key_costs(coarse, energy, (MARGIN + frame * HOP, 0.5, _LEAST_WINDOW), differences, costs[frame])


@compiled
def _viterbi(
    costs: Floats, moves: tuple[Any, Any], sources: NDArray[np.int16], now: Floats, path: NDArray[np.intp]
) -> None:
    best: Any = np.intp(0)
    for frame in range(len(costs)):
        best = viterbi_step(costs[frame], moves, sources[frame], now, best)
    for frame in range(len(costs) - 1, -1, -1):
        path[frame], best = best, sources[frame, best]


@compiled
def _refine(signal: Floats, energy: Energy, powers: Energy, path: NDArray[np.intp], rows: Floats) -> None:
    for frame in range(len(path)):
        measure(signal, energy, powers, (MARGIN + frame * HOP, 0.5, _LEAST_WINDOW), path[frame], rows[:, frame])
