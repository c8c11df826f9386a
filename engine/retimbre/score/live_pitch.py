"""The pitch tracker on a stream: each window ends at the newest sample, and the Viterbi path is never revised."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.jit import jitable
from retimbre.dsp.recursive import biquad
from retimbre.dsp.spectrum import Floats, ear_filter
from retimbre.score import pitch
from retimbre.score.features import RATE
from retimbre.score.pitch import DECIMATION, KEYS, LAGS, Energy, band_pass, key_costs, measure, viterbi_step

HOP = 64  # samples at RATE: 2.5 ms
_SPAN = 40 * HOP  # which holds the longest period, and its window
_NOW = (_SPAN, 1.0, 256)  # Its least window, of 10 ms, is shorter than offline.
_HYSTERESIS = 0.15  # of cost: a rough voice repeats a little better an octave down, which is no leap
_NEAR = 24  # quarters of a semitone
_PLACE_S = 0.03  # over which the channels' powers and polarities are averaged
_CLOCK = np.dtype(
    [("step", np.float64), ("due", np.float64), ("last", np.float64), ("filled", np.int64), ("best", np.int64)]
)


class Tracker(NamedTuple):
    """`clock` has the input frames between two samples at RATE, and those until the next one is `due`."""

    clock: NDArray[Any]
    sections: NDArray[np.float64]
    """The band-pass, and last the ear's shelf."""
    memory: NDArray[np.float64]
    """Two states for each section of the band-pass, and for each channel's shelf."""
    channels: NDArray[np.float64]
    """(2, channels): each one's running power, and its running product with the first."""
    signals: Floats
    """(3, _SPAN): the band-passed signal, each sample's weighted power, and the signal decimated."""
    energies: Energy
    scratch: Floats
    totals: Floats
    sources: NDArray[np.int16]
    frame: Floats
    """The latest key, aperiodicity, fundamental and power, as in a `PitchTrack`."""


def new_tracker(rate: float, channels: int) -> Tracker:
    clock, (high, low) = np.array([(rate / RATE, 1, 0, 0, 0)], _CLOCK), band_pass(rate)
    sections = np.array([high, low, low, *ear_filter(rate)])  # the second low-pass is against aliasing
    return Tracker(
        clock,
        sections,
        np.zeros((len(sections) - 1 + channels, 2)),
        np.zeros((2, channels)),
        np.zeros((3, _SPAN), np.float32),
        np.zeros((3, _SPAN + 1)),
        np.zeros((2, LAGS), np.float32),
        np.zeros(len(KEYS), np.float32),
        np.zeros(len(KEYS), np.int16),
        np.zeros(4, np.float32),
    )


@jitable
def _analyse(tracker: Tracker) -> None:
    """Measure the frame that ends now, and make room for the next hop."""
    signals, energies, clock, cost = (
        tracker.signals,
        tracker.energies,
        tracker.clock[0],
        tracker.scratch[1, : len(KEYS)],
    )
    for n in range(_SPAN // DECIMATION):
        signals[2, n] = signals[0, DECIMATION * (n + 1) - 1]
        energies[2, n + 1] = energies[2, n] + signals[2, n] ** 2
    for n in range(_SPAN):
        energies[0, n + 1], energies[1, n + 1] = energies[0, n] + signals[0, n] ** 2, energies[1, n] + signals[1, n]
    key_costs(signals[2], energies[2], _NOW, tracker.scratch[0], cost)
    for state in range(len(KEYS)):
        if state < clock.best - _NEAR and cost[clock.best] < 2 * _HYSTERESIS:
            cost[state] += _HYSTERESIS
    moves = np.float32(pitch.STEP_COST), np.float32(pitch.LEAP_COST)
    clock.best = viterbi_step(cost, moves, tracker.sources, tracker.totals, clock.best)
    measure(signals[0], energies[0], energies[1:2], _NOW, clock.best, tracker.frame)
    for n in range(_SPAN - HOP):
        signals[0, n], signals[1, n] = signals[0, n + HOP], signals[1, n + HOP]


@jitable
def take_sample(tracker: Tracker, sample: Floats) -> bool:
    """Take one value for each channel, and say whether there is a new `frame`. They are summed so that they agree."""
    clock, channels, shelf = tracker.clock[0], tracker.channels, len(tracker.sections) - 1
    mono, power, forgetting, is_new = 0.0, 0.0, 1 / (_PLACE_S * RATE * clock.step), False
    for channel in range(len(sample)):
        weighted = biquad(tracker.sections[shelf], tracker.memory[shelf + channel], sample[channel])
        channels[0, channel] += forgetting * (weighted**2 + 1e-30 - channels[0, channel])
        channels[1, channel] += forgetting * (sample[channel] * sample[0] + 1e-30 - channels[1, channel])
        opposed = channels[1, channel] < -channels[1, 0] / 2
        mono, power = mono + (-weighted if opposed else weighted), power + weighted**2
    for section in range(shelf):
        mono = biquad(tracker.sections[section], tracker.memory[section], mono)
    clock.due -= 1
    while clock.due <= 0:
        at = _SPAN - HOP + clock.filled
        tracker.signals[0, at], tracker.signals[1, at] = mono + clock.due * (mono - clock.last), power
        clock.due, clock.filled = clock.due + clock.step, (clock.filled + 1) % HOP
        if not clock.filled:
            _analyse(tracker)
            is_new = True
    clock.last = mono
    return is_new
