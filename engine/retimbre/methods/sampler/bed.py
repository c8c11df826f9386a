"""A layer of noise: the example's own, as the carrier of a vocoder that follows the clip's bands."""

import numpy as np
import scipy.fft

from retimbre.dsp.series import decaying_peak, ramps, smoothed
from retimbre.dsp.spectrum import TINY, Floats, band_weights, ear_weights, power_of
from retimbre.methods.sampler.unit import RATE
from retimbre.score.model import BAND_CENTRES_HZ, BAND_STEP_S, Score

STRIDE = round(BAND_STEP_S * RATE)
_RANGE = 30.0  # of power: how far one band may stand out of the example's balance
_HANG_DB_PER_S = 10  # how fast an ambience fades in a rest, at most
_FILL_FOLLOW = 0.7  # Noise that stands in for the clip's own follows its bands at least this far, so a riser rises.
_PULSE_S, _PULSE_RANGE = 0.08, np.log(10)
_ROOM_TONE = 1e-3  # An ambience as faint as this need only follow the level.
_SEAM = 4 * STRIDE


def _pulse(power: Floats) -> Floats:
    """The log of power over its moving average."""
    levels = np.log(power)
    return np.asarray(
        np.clip(levels - smoothed(levels, _PULSE_S / BAND_STEP_S), -_PULSE_RANGE, _PULSE_RANGE), np.float32
    )


class Bed:
    """`fill` is the share of the clip's power that it stands in for, in each frame. `ambience` is the share that it has
    all the time, under the notes. `period` is a loop's length in samples, or 0."""

    def __init__(
        self, noise: Floats, score: Score, *, fill: Floats, ambience: float, follow: float, seed: int, period: int
    ) -> None:
        power = score.bands.sum((1, 2)) + TINY
        banded = fill.any() or ambience > _ROOM_TONE
        bands = score.bands if banded else score.bands.sum(2, keepdims=True)
        hanging = decaying_peak(np.tile(power, 2) if period else power, _HANG_DB_PER_S * BAND_STEP_S)[-len(power) :]
        self._share = np.maximum(fill * (1 + ambience), ambience * np.minimum(hanging / power, 1e6) ** (1 - follow**2))
        self._follow = np.maximum(_FILL_FOLLOW * fill, follow**3)
        # The clip's beat is in the quick changes of its bands, apart from those that the level already follows.
        pulse = _pulse(bands.sum(1) + 1e-6 * power[:, None]) - follow**2 * _pulse(power)[:, None]
        self._pulse = np.exp(pulse * follow**2 * (1 - fill[:, None]))
        self._bands, self._period = bands, period
        self._average = bands.sum(1).mean(0) + TINY
        self._average += 1e-5 * self._average.max()
        length = noise.shape[1]
        hertz = scipy.fft.rfftfreq(length, 1 / RATE)
        spectrum = scipy.fft.rfft(np.roll(noise, np.random.default_rng(seed).integers(length), 1))
        weights = band_weights(hertz, BAND_CENTRES_HZ[: bands.shape[2]])
        self._balance = weights @ (power_of(spectrum[0]) * ear_weights(hertz)) * np.float32(2 / length**2) + TINY
        self._carrier = score.spread[: len(noise)].T @ scipy.fft.irfft(weights[:, None] * spectrum, length)

    def _gains(self, first: int, last: int) -> Floats:
        """(bands, channels, points). Each band rises and falls as the clip's does about its own average."""
        frames = np.arange(first - 1, last + 1)
        frames = frames % -(-self._period // STRIDE) if self._period else frames
        bands = self._bands.take(frames, 0, mode="clip")
        bands = np.minimum(bands[1:], 4 * bands[:-1])  # the analysis window would let an attack in early
        heard, bands = bands.sum((1, 2))[:, None], bands + TINY  # the floor only guards divisions, and must not sound
        share, follow = (curve.take(frames[1:, None], mode="clip") for curve in (self._share, self._follow))
        share *= np.exp(np.minimum(len(self._share) - frames[1:, None], 0) / 5)  # in a tail, it dies away
        total, power = bands.sum((1, 2))[:, None], bands.sum(1)
        shape = np.clip(power / self._average * (self._average.sum() / total), 1 / _RANGE, _RANGE) ** follow
        shape *= share * heard / (shape @ self._balance)[:, None]
        shape *= self._pulse.take(frames[1:], 0, mode="clip")
        # A band that the clip leaves empty goes where the rest of the clip is.
        pans = bands + 0.1 * bands.sum(2, keepdims=True) * (power / total)[:, None]
        return np.asarray(np.sqrt(shape[:, None] * (pans / pans.sum(1, keepdims=True))).T, np.float32)

    def add_to(self, block: Floats, origin: int) -> None:
        """Mix into (channels, samples). `origin` and the block's length are multiples of STRIDE."""
        gains = self._gains(origin // STRIDE, (origin + block.shape[1]) // STRIDE)
        sounding = np.flatnonzero(gains.any((0, 1)))
        if not len(sounding):
            return
        first, last = max(sounding[0] - 1, 0), min(sounding[-1] + 1, gains.shape[2] - 1)
        places = (origin + np.arange(first * STRIDE, last * STRIDE)) % self._carrier.shape[2]
        for carrier, gain in zip(self._carrier, gains, strict=True):
            noise = carrier.take(places, 1)
            if self._period and not origin + first:  # the noise at a loop's end goes on into its start
                turn = np.linspace(0, np.pi / 2, _SEAM)[: len(places)]
                end = carrier.take(self._period + np.arange(len(turn)), 1, mode="wrap")
                noise[:, :_SEAM] = noise[:, :_SEAM] * np.sin(turn) + end * np.cos(turn)
            noise *= ramps(gain[:, first : last + 1], STRIDE)
            block[:, first * STRIDE : last * STRIDE] += noise
