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
_KEYS = np.arange(20, 102, 0.25)
_PERIODS = RATE / hertz_of(_KEYS)
_DECIMATION = 2  # of the coarse search
_LEAST_WINDOW = 320  # samples: 12.5 ms. A longer period has a longer window, so a high note is placed more sharply.
_STEP_COST = 0.01  # for each quarter of a semitone that the pitch moves in a frame
_LEAP_COST = 0.6  # the most that any move costs
_OCTAVE_COST = 0.35  # for a period of which a shorter one already explains the signal
_UNPITCHED = 0.7  # the cost above which no period is worse than another
_TOP_HZ = 2500  # Above it, breath and bow noise would outweigh the harmonics.
_BOTTOM_HZ = 25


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


def _band_pass() -> NDArray[np.float64]:
    """Butterworth sections, by the bilinear transform."""
    high, low = np.tan(np.pi * np.array([_BOTTOM_HZ, _TOP_HZ]) / RATE)
    rows = [[1, -2, 1, high], [low**2, 2 * low**2, low**2, low]]
    sections = np.array(
        [[*zeros, 1 + 2**0.5 * k + k * k, 2 * (k * k - 1), 1 - 2**0.5 * k + k * k] for *zeros, k in rows]
    )
    return np.asarray(sections / sections[:, 3:4])


def track_pitch(mono: Floats, weighted_power: Floats) -> PitchTrack:
    """Both are at RATE, with MARGIN before the first frame and after the last. The second has each sample's power."""
    low = np.ascontiguousarray(Biquads(_band_pass(), 1)(mono[:, None] / (np.abs(mono).max() or 1))[0], np.float32)
    coarse, count = soxr.resample(low, _DECIMATION, 1, "LQ"), (len(mono) - 2 * MARGIN) // HOP
    costs, rows = np.empty((count, len(_KEYS)), np.float32), np.empty((len(PitchTrack._fields), count), np.float32)
    _costs(coarse, _energy(coarse**2), np.empty(int(_PERIODS[0] / _DECIMATION) + 4, np.float32), costs)
    powers = np.stack([_energy(weighted_power), _energy(np.diff(mono, prepend=mono[0]) ** 2)])
    _refine(low, _energy(low**2), powers, cheapest_path(costs, step=_STEP_COST, leap=_LEAP_COST), rows)
    return PitchTrack(*rows)


def cheapest_path(costs: NDArray[np.floating], *, step: float, leap: float) -> NDArray[np.intp]:
    """Through (frames, states), by Viterbi. A move costs `step` for each state that it crosses, up to `leap`."""
    path, totals = np.empty(len(costs), np.intp), np.zeros(costs.shape[1], np.float32)
    moves = np.float32(step), np.float32(leap)
    _viterbi(np.ascontiguousarray(costs, np.float32), moves, np.empty(costs.shape, np.int16), totals, path)
    return path


def _energy(power: Floats) -> NDArray[np.float64]:
    return np.append(0, power.cumsum(dtype=np.float64))


@jitable
def _difference(signal: Floats, energy: NDArray[np.float64], centre: int, lag: int, window: int) -> float:
    """0 where the signal repeats after `lag`, and 1 for noise. A change of level does not count."""
    first = centre - (window + lag) // 2
    earlier, later, product = signal[first : first + window], signal[first + lag : first + lag + window], np.float32(0)
    for n in range(window):
        product += earlier[n] * later[n]
    both = (energy[first + window] - energy[first]) * (energy[first + lag + window] - energy[first + lag])
    return float(1 - product / math.sqrt(both + 1e-20))


@compiled
def _costs(signal: Floats, energy: NDArray[np.float64], differences: Floats, costs: Floats) -> None:
    for frame in range(len(costs)):
        centre, total, cost = (MARGIN + frame * HOP) // _DECIMATION, 0.0, costs[frame]
        differences[0] = 1
        for lag in range(1, len(differences)):
            window = max(_LEAST_WINDOW // _DECIMATION, lag + lag // 4)
            difference = _difference(signal, energy, centre, lag, window)
            total += difference
            differences[lag] = difference / min(total / lag + 1e-9, 1)
        for index in range(len(cost)):
            place = _PERIODS[index] / _DECIMATION
            lag = int(place + 0.5)
            before, at, after, away = differences[lag - 1], differences[lag], differences[lag + 1], place - lag
            dip = at + away * (after - before + away * (after - 2 * at + before)) / 2
            cost[index] = min(max(dip - 2 / place**2, 0), 1)  # a parabola falls short of a dip that few lags span
        shorter = 1.0  # the deepest dip so far, from the shortest period on
        for index in range(len(cost) - 1, -1, -1):
            differences[index] = cost[index]
            if index + 13 < len(cost):
                shorter = min(shorter, differences[index + 12])
            doubt = min(max(1 - (shorter - cost[index]) / (0.03 + 0.5 * cost[index]), 0), 1)
            cost[index] = min(cost[index] + _OCTAVE_COST * doubt, _UNPITCHED)


@compiled
def _viterbi(
    costs: Floats, moves: tuple[Any, Any], sources: NDArray[np.int16], now: Floats, path: NDArray[np.intp]
) -> None:
    """A move's cost is linear up to a limit, so two sweeps find every state's best source."""
    (step, leap), best, states = moves, 0, costs.shape[1]
    for frame in range(len(costs)):
        source, least = sources[frame], now[best]
        for state in range(states):
            source[state] = best if now[state] > least + leap else state
            now[state] = min(now[state] - least, leap)
        for state in range(1, states):
            if now[state - 1] + step < now[state]:
                now[state], source[state] = now[state - 1] + step, source[state - 1]
        for state in range(states - 2, -1, -1):
            if now[state + 1] + step < now[state]:
                now[state], source[state] = now[state + 1] + step, source[state + 1]
        best = 0
        for state in range(states):
            now[state] += costs[frame, state]
            if now[state] < now[best]:
                best = state
    for frame in range(len(costs) - 1, -1, -1):
        path[frame], best = best, sources[frame, best]


@compiled
def _refine(
    signal: Floats, energy: NDArray[np.float64], powers: NDArray[np.float64], path: NDArray[np.intp], rows: Floats
) -> None:
    """Walk down to the nearest dip at the full rate. A short period is measured over several cycles."""
    for frame in range(len(path)):
        centre, period = MARGIN + frame * HOP, _PERIODS[path[frame]]
        window, dip = max(_LEAST_WINDOW, int(1.25 * period)), 1.0
        for cycles in (1, max(int(_LEAST_WINDOW / 4 / period), 1)):
            lag = int(period * cycles + 0.5)
            before = _difference(signal, energy, centre, lag - 1, window)
            at = _difference(signal, energy, centre, lag, window)
            after = _difference(signal, energy, centre, lag + 1, window)
            for _ in range(1 + int(0.03 * period)):
                if before < min(at, after):
                    lag -= 1
                    before, at, after = _difference(signal, energy, centre, lag - 1, window), before, at
                elif after < at:
                    lag += 1
                    before, at, after = at, after, _difference(signal, energy, centre, lag + 1, window)
            away = min(max((before - after) / (2 * max(before - 2 * at + after, 1e-9)), -0.5), 0.5)
            period, dip = (lag + away) / cycles, min(dip, at - away * (before - after) / 4)
        span = int(period * math.ceil(_LEAST_WINDOW / period) + 0.5)
        first, turn = centre - span // 2, complex(math.cos(2 * math.pi / period), math.sin(2 * math.pi / period))
        lowest, seventh, seventh_turn = 0j, 0j, turn**7 if period > 14 else 0j
        for n in range(first, first + span):
            lowest, seventh = lowest * turn + signal[n], seventh * seventh_turn + signal[n]
        rows[0, frame] = 69 + 12 * math.log2(RATE / period / 440)
        rows[1, frame] = max(dip, 0)
        rows[2, frame] = (
            2 * (abs(lowest) ** 2 + abs(seventh) ** 2) / span / (energy[first + span] - energy[first] + 1e-20)
        )
        for n in range(2):
            rows[3 + n, frame] = max(powers[n, first + span] - powers[n, first], 0) / span
