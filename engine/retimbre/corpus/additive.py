"""A unit at any pitch, by additive synthesis. Its timing stays as recorded, however far it moves."""

import numpy as np
from numpy.typing import NDArray

from retimbre.corpus.sinusoids import DEPTH
from retimbre.corpus.unit import FRAME_S, HOP, MOST_HARMONICS, TOP_HZ, Unit, back_and_forth
from retimbre.dsp.edges import fade_in
from retimbre.dsp.series import ramps
from retimbre.dsp.spectrum import TINY, Floats, hertz_of

_FORMANT_HARMONICS = (2, 9)  # Up to the first they move with the pitch. From the second, formants stay.
_FUNDAMENTAL = (43, 60), (0.4, 0.05)  # at these keys, its least share of the power
_TUNED_HARMONICS = 8  # Higher ones stay as sharp as they were.
_PULLED = 0.025  # of its frequency, at the most
_HOLLOW = 0.2  # of the odd overtones' power, in the even ones
_BLIP_S = 0.2  # The phases of a shorter unit would go round so fast as to be heard as other pitches.


def _harmonic_sources(unit: Unit, shift: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each harmonic of the moved tone, the recorded one that it copies, and a gain that keeps the power per hertz.

    In a hollow sound, such as a clarinet or a square wave, an odd harmonic copies an odd one.
    """
    count = unit.partials.series
    if not unit.has_formants:
        return np.arange(count), np.ones(count)
    orders = np.arange(1, MOST_HARMONICS + 1)
    stretch = shift ** np.interp(np.log(orders), np.log(_FORMANT_HARMONICS), [0, 1])
    step = 2 if unit.power[1:count:2].sum() < _HOLLOW * unit.power[2:count:2].sum() else 1
    sources = np.maximum(
        orders + step * np.rint(orders * (stretch - 1) / step).astype(np.intp), (orders - 1) % step + 1
    )
    kept = int(np.r_[sources > count, True].argmax())
    return sources[:kept] - 1, np.sqrt(np.minimum(stretch[:kept], 4))


def _moved(unit: Unit, key: float) -> tuple[NDArray[np.intp], NDArray[np.float64], Floats, NDArray[np.float64]]:
    """The partials at that key: the recorded one that each copies, its frequency, gain and added turns of phase."""
    partials, shift = unit.partials, 2 ** ((key - unit.key) / 12)
    harmonics, gains = _harmonic_sources(unit, shift)
    orders, others = np.arange(1, len(harmonics) + 1), np.arange(partials.series, len(partials.ratios))
    ratios = np.r_[partials.ratios[harmonics] * orders / (harmonics + 1), partials.ratios[others]]
    if key != unit.key:  # a body's resonances pull the low harmonics, but only at the pitch that was recorded
        low = slice(min(_TUNED_HARMONICS, len(orders)))
        ratios[low] = np.where(np.abs(ratios[low] / orders[low] - 1) < _PULLED, orders[low], ratios[low])
    sources, hertz, gains = np.r_[harmonics, others], ratios * hertz_of(key), np.r_[gains, np.ones(len(others))]
    power = gains**2 * unit.power[sources] * (hertz < TOP_HZ)
    # A small instrument hardly sounds its fundamental. Moved into the bass, it needs one.
    if shift < 0.75 and power[0] < (least := np.interp(key, *_FUNDAMENTAL) * power.sum()):
        sources[0], power[0] = unit.power[: min(partials.series, 3)].argmax(), least
        gains[0] = np.sqrt(least / unit.power[sources[0]])
    # Copies of one harmonic would all peak at once, as a buzz, if they began in its phase.
    turns = np.r_[harmonics + 1 != orders, np.zeros(len(others))] * np.random.default_rng(0).random(len(ratios))
    kept, gain = power > DEPTH * power.max(), np.sqrt(unit.power.sum() / (power.sum() + TINY))
    return sources[kept], hertz[kept], (gain * gains[kept]).astype(np.float32), turns[kept]


def _partials(unit: Unit, key: float, times: NDArray[np.intp]) -> Floats:
    """By overlap-add, in which summing the sinusoids of all frames is one matrix product."""
    (sources, hertz, gains, turns), partials = _moved(unit, key), unit.partials
    frames, passes = unit.frames_at(times)
    start, loop, end = (partials.phases[frame, sources] for frame in (0, unit.loop, -1))
    # Going backwards through the loop, a phase still advances as it did going forwards.
    angles, backwards = partials.phases[frames].take(sources, 1), passes % 2 == 1
    angles[backwards] = end + loop - angles[backwards]
    angles += passes[:, None].astype(np.float32) * (end - loop) - start
    angles *= (hertz / (partials.ratios[sources] * hertz_of(unit.key))).astype(np.float32)
    if (short := len(unit.contour) * FRAME_S / _BLIP_S) < 1:
        last = np.minimum(np.maximum(len(unit.contour) - 1 - times[0], 0), len(times) - 1)
        angles[last:] = angles[last] + (angles[last:] - angles[last]) * np.float32(short**2)
    turns = times[:, None] * (hertz * FRAME_S) + (turns + start / (2 * np.pi))
    angles += (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
    phasors = np.empty(angles.shape, np.complex64)
    phasors.real, phasors.imag = np.cos(angles) * gains, np.sin(angles) * gains
    amplitudes = partials.amplitudes[frames].take(sources, 1)
    amplitudes += (unit.sustained[sources] - amplitudes) * unit.loop_smoothing(times)[:, None]
    if unit.damping:  # Past its recording, a string goes on growing duller.
        above_hz = np.maximum(hertz - np.average(hertz, weights=gains**2 * unit.power[sources]), 0).astype(np.float32)
        seconds = (np.maximum(times - len(unit.contour), 0) * FRAME_S).astype(np.float32)
        phasors *= np.exp(-unit.damping * seconds[:, None] * above_hz)
    mid = phasors * amplitudes
    side = mid * quadrature(hertz) if partials.side is None else phasors * partials.side[frames].take(sources, 1)
    around = np.linspace(-1, 1, 2 * HOP, endpoint=False, dtype=np.float32)
    cycle = (-2 * np.pi * FRAME_S * hertz).astype(np.float32)[:, None] * around
    basis = np.stack([np.cos(cycle), np.sin(cycle)], 1).reshape(-1, 2 * HOP) * (1 - np.abs(around))
    grains = np.stack([mid, side]).view(np.float32) @ basis
    return np.asarray((grains[:, :-1, HOP:] + grains[:, 1:, :HOP]).reshape(2, -1))


def _noise(unit: Unit, times: NDArray[np.intp]) -> Floats:
    frames, passes = back_and_forth(times, unit.loop, unit.noise.shape[1] // HOP - 1)
    backwards = passes % 2 == 1
    rows = unit.noise.reshape(2, -1, HOP).take(frames - backwards, 1)
    rows[:, backwards] = rows[:, backwards, ::-1]
    return np.asarray(rows.reshape(2, -1))


def resynthesized(unit: Unit, key: float, first: int, last: int) -> Floats:
    """(2, samples) from frame `first` up to `last`, at a steady level. At its own key it meets its recording."""
    times = np.arange(first, last + 1)
    sound = _partials(unit, key, times) + _noise(unit, times[:-1])
    if not first:  # it was cut out at any phase
        sound[:, :HOP] *= fade_in(HOP).T
    attack = unit.attack[:, first * HOP : last * HOP]
    levels = ramps(10 ** (unit.contour_at(times[: attack.shape[1] // HOP + 2]) / 20), HOP)
    sound[:, : attack.shape[1]] += attack / levels[: attack.shape[1]]
    return sound


def quadrature(hertz: NDArray[np.float64]) -> NDArray[np.complex64]:
    """A quarter turn of phase, which makes a side signal for a mono sound. It alternates, so as to lean to no side."""
    return np.where(np.sin(7 * np.log1p(hertz / 700)) < 0, -1j, 1j).astype(np.complex64)
