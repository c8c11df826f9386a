"""A unit moved to a pitch, by additive synthesis. Its timing stays as recorded, however far it moves."""

import copy

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from retimbre.dsp.resampling import read_along
from retimbre.dsp.spectrum import TINY, Floats, ear_weights, hertz_of
from retimbre.methods.sampler.unit import FRAME_S, HOP, RATE, TOP_HZ, Unit, back_and_forth

_MOST_HARMONICS = 128
_DEPTH = 1e-6  # of the tone's power: a partial under it is not worth computing
_OWN_HARMONICS, _FORMANT_HARMONIC = 2, 9  # Up to the first they move with the pitch. From the second, formants stay.
_FUNDAMENTAL = (43, 60), (0.4, 0.05)  # at these keys, its least share of the power
_HOLLOW = 0.2  # of the odd overtones' power, in the even ones
_BLIP_S = 0.2  # The phases of a shorter unit would go round so fast as to be heard as other pitches.
_DAMPED_S = 3.0
_RICH = 1e-4  # of the power, in most of the first harmonics


def _harmonic_sources(unit: Unit, shift: float, formants: float) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """For each harmonic of the moved tone, the recorded one that it copies, and a gain that keeps the power per hertz.

    In a hollow sound, such as a clarinet or a square wave, an odd harmonic copies an odd one.
    """
    count = unit.partials.series
    if (unit.power[: min(count, 6)] > _RICH * unit.power.sum()).sum() < 4:  # a bar or a bell has no formants
        return np.arange(count), np.ones(count)
    orders = np.arange(1, _MOST_HARMONICS + 1)
    stretch = shift ** (formants * np.interp(np.log(orders), np.log([_OWN_HARMONICS, _FORMANT_HARMONIC]), [0, 1]))
    step = 2 if unit.power[1:count:2].sum() < _HOLLOW * unit.power[2:count:2].sum() else 1
    sources = np.maximum(
        orders + step * np.rint(orders * (stretch - 1) / step).astype(np.intp), (orders - 1) % step + 1
    )
    kept = int(np.r_[sources > count, True].argmax())
    return sources[:kept] - 1, np.sqrt(np.minimum(stretch[:kept], 4))


class Tone:
    """`formants` is how far the spectral envelope stays put, from 0 to 1. `tilt_db` is for each octave."""

    def __init__(self, unit: Unit, key: float, *, formants: float, tilt_db: float, rng: Generator) -> None:
        partials, shift = unit.partials, 2 ** ((key - unit.key) / 12)
        harmonics, gains = _harmonic_sources(unit, shift, formants)
        orders, others = np.arange(1, len(harmonics) + 1), np.arange(partials.series, len(partials.ratios))
        ratios = np.r_[partials.ratios[harmonics] * orders / (harmonics + 1), partials.ratios[others]]
        sources, hertz = np.r_[harmonics, others], ratios * hertz_of(key)
        gains = np.r_[gains, np.ones(len(others))] * ratios ** (tilt_db / 6) * rng.lognormal(0, 0.06, len(ratios))
        power = gains**2 * unit.power[sources] * (hertz < TOP_HZ)
        # A small instrument hardly sounds its fundamental. Moved into the bass, it needs one.
        if power[0] < (least := np.interp(key, *_FUNDAMENTAL) * power.sum() * (shift < 0.75)):
            sources[0], power[0] = unit.power[: min(partials.series, 3)].argmax(), least
            gains[0] = np.sqrt(least / unit.power[sources[0]])
        kept = power > _DEPTH * power.sum()
        self.unit, self._sources, self._hertz = unit, sources[kept], hertz[kept]
        self._gains = (gains[kept] * np.sqrt(unit.power.sum() / (power.sum() + TINY))).astype(np.float32)
        self.gain = float(np.sqrt(power.sum() / (power @ ear_weights(hertz) + TINY))) if kept.any() else 0
        """What gives it a level of 1 as the ear weighs it."""
        self._stretch = (self._hertz / (partials.ratios[self._sources] * hertz_of(unit.key))).astype(np.float32)
        self._stretch *= min(len(unit.contour) * FRAME_S / _BLIP_S, 1) ** 2
        centre_hz = self._hertz @ power[kept] / (power.sum() + TINY)
        self._above_hz = np.maximum(self._hertz - centre_hz, 0).astype(np.float32)
        self._quadrature = quadrature(self._hertz)
        self._bases: dict[int, Floats] = {}
        # Copies of one harmonic would all peak at once, as a buzz, if they began in its phase.
        copied = np.r_[harmonics + 1 != orders, np.zeros(len(others))]
        # The fundamental begins as a sine does, so that it has no click, and the styles of a blend agree on it.
        start = partials.phases[0, sources[0]] / (2 * np.pi) + 0.25
        self._turns = (copied * rng.random(len(ratios)) - np.rint(ratios) * start)[kept]

    def _envelopes(self, first: int, last: int, sides: int) -> NDArray[np.complex64]:
        """(sides, frames, partials), each with the phase that its partial has reached at that frame."""
        unit, sources, times = self.unit, self._sources, np.arange(first, last)
        frames, passes = unit.frames_at(times)
        phases, laps = unit.partials.phases, passes[:, None].astype(np.float32)
        start, loop, end = (phases[frame, sources] for frame in (0, unit.loop, -1))
        # Going backwards through the loop, a phase still advances as it did going forwards.
        angles, backwards = phases[frames].take(sources, 1), passes % 2 == 1
        angles[backwards] = end + loop - angles[backwards]
        angles += laps * (end - loop) - start
        angles *= self._stretch
        # Whole turns are dropped in double precision, so that a note of any length stays clean.
        turns = times[:, None] * (self._hertz * FRAME_S) + (self._turns + start / (2 * np.pi))
        angles += (turns - np.rint(turns)).astype(np.float32) * np.float32(2 * np.pi)
        phasors = np.empty(angles.shape, np.complex64)
        phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
        amplitudes = unit.partials.amplitudes[frames].take(sources, 1)
        if (calm := unit.calm_at(times)).any():
            amplitudes += (unit.sustained[sources] - amplitudes) * calm[:, None]
        if unit.damping and last > len(unit.contour):  # Past its recording, a string goes on growing duller.
            seconds = np.clip((times - len(unit.contour)) * FRAME_S, 0, _DAMPED_S).astype(np.float32)
            phasors *= np.exp(-unit.damping * seconds[:, None] * self._above_hz)
        envelopes = np.empty((sides, *angles.shape), np.complex64)
        np.multiply(phasors, amplitudes * self._gains, out=envelopes[0])
        if sides > 1 and unit.partials.side is None:
            np.multiply(envelopes[0], self._quadrature, out=envelopes[1])
        elif sides > 1 and unit.partials.side is not None:
            np.multiply(phasors, unit.partials.side[frames].take(sources, 1) * self._gains, out=envelopes[1])
        return envelopes

    def closed(self, first: float, last: float) -> "Tone":
        """A copy with each partial detuned just enough to have one phase at both frames, so that they make a loop."""
        before, after = (self._envelopes(int(at), int(at) + 1, 1)[0, 0] for at in (first, last))
        turns = np.angle(after * before.conj()) / (2 * np.pi) + self._hertz * (last % 1 - first % 1) * FRAME_S
        tone = copy.copy(self)
        tone._hertz, tone._bases = self._hertz - (turns - np.rint(turns)) / ((last - first) * FRAME_S), {}
        return tone

    def _basis(self, oversampling: int) -> Floats:
        """(2 * partials, two hops): each partial's cosine and sine about a frame, under a triangular window."""
        if oversampling not in self._bases:
            times = np.linspace(-1, 1, 2 * HOP * oversampling, endpoint=False, dtype=np.float32)
            angles = (-2 * np.pi * FRAME_S * self._hertz).astype(np.float32)[:, None] * times
            basis = np.stack([np.cos(angles), np.sin(angles)], 1).reshape(-1, len(times))
            self._bases[oversampling] = basis * (1 - np.abs(times))
        return self._bases[oversampling]

    def _partials(self, first: int, last: int, sides: int, oversampling: int) -> Floats:
        """By overlap-add, in which summing the sinusoids of all frames is one matrix product."""
        hop, envelopes = HOP * oversampling, self._envelopes(first, last + 1, sides)
        grains = envelopes.view(np.float32) @ self._basis(oversampling)
        return np.asarray((grains[:, :-1, hop:] + grains[:, 1:, :hop]).reshape(sides, -1))

    def _noise(self, first: int, last: int, sides: int) -> Floats:
        frames, passes = back_and_forth(np.arange(first, last), self.unit.loop, self.unit.noise.shape[1] // HOP - 1)
        backwards = passes % 2 == 1
        rows = self.unit.noise[:sides].reshape(sides, -1, HOP).take(frames - backwards, 1)
        rows[:, backwards] = rows[:, backwards, ::-1]
        return np.asarray(rows.reshape(sides, -1))

    def sound(self, first: int, last: int, sides: int, places: NDArray[np.float64] | None = None) -> Floats:
        """(sides, samples) from frame `first` up to `last`.

        To bend the pitch, `places` says how far the partials have got at each of those frames. The noise stays put.
        """
        if places is None:
            sound = self._partials(first, last, sides, 1)
        else:
            oversampling, start = 1 + int(self._hertz.max(initial=0) > RATE / 8), int(places[0])
            steady = self._partials(start, int(places[-1]) + 2, sides, oversampling)
            sound = read_along(steady, (places - start) * (oversampling * HOP), HOP)
        sound += self._noise(first, last, sides)
        return sound


def quadrature(hertz: NDArray[np.float64]) -> NDArray[np.complex64]:
    """A quarter turn of phase, which makes a side signal for a mono sound. It alternates, so as to lean to no side."""
    return np.where(np.sin(7 * np.log1p(hertz / 700)) < 0, -1j, 1j).astype(np.complex64)
