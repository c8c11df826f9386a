"""Measuring fine pitch, level and placement at the partials of notes whose keys are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.spectrum import TINY, Floats, ear_weights, hertz_of, key_of, parabolic_peak, power_of
from retimbre.score.activations import SPECTRA_AT_ONCE, spectra_at
from retimbre.score.features import LONG_WINDOW, NOTE_HOP, RATE
from retimbre.system.parallel import in_parallel
from retimbre.system.progress import Tick

_BASS_KEY = 47  # under it, only the long window resolves the partials
_ORDERS = np.arange(1, 25)
_PITCH_ORDERS = np.arange(1, 7)
_SEARCH = np.linspace(-1, 1, 17, dtype=np.float32)  # semitones


@dataclass(frozen=True)
class Readings:
    """For each point: the pitch as a MIDI key, the power, and a (channels, channels) covariance for its place."""

    pitch: Floats
    power: Floats
    covariance: Floats

    @classmethod
    def blank(cls, points: int, channels: int) -> "Readings":
        return cls(*(np.zeros(shape, np.float32) for shape in (points, points, (points, channels, channels))))

    def __getitem__(self, points: slice) -> "Readings":
        return Readings(self.pitch[points], self.power[points], self.covariance[points])

    def __setitem__(self, points: NDArray[np.intp], other: "Readings") -> None:
        self.pitch[points], self.power[points], self.covariance[points] = other.pitch, other.power, other.covariance


def _fine_pitch(power: Floats, frames: NDArray[np.intp], keys: NDArray[np.intp], bin_hz: float) -> Floats:
    """A search by harmonic sum, refined by the interpolated frequencies of the peaks that it lands on."""
    roots, top = np.sqrt(np.sqrt(power)).ravel(), power.shape[1] - 3
    rows = frames[:, None] * power.shape[1]
    tried = (hertz_of(keys[:, None] + _SEARCH) / bin_hz).astype(np.float32)
    salience = np.zeros_like(tried)
    for order in _PITCH_ORDERS:
        salience += roots[rows + np.minimum(tried * order + 0.5, top).astype(np.intp)] * np.float32(order**-0.5)
    salience *= 1 - 0.15 * _SEARCH**2  # in doubt, the network's key
    coarse = np.take_along_axis(tried, salience.argmax(1)[:, None], 1) * _PITCH_ORDERS
    near = np.rint(coarse).astype(np.intp).clip(2, top)
    near += roots[(rows + near)[..., None] + np.arange(-1, 2)].argmax(-1) - 1
    offset, height = parabolic_peak(*(power.ravel()[rows + near + side] for side in (-1, 0, 1)))
    error = 12 * np.log2((near + offset) / coarse)
    tolerance = 0.15 + 4 / coarse  # semitones: half a step of the search, and a fraction of a bin
    weights = np.sqrt(height) * np.exp(-0.5 * (error / tolerance) ** 2) + TINY
    return np.asarray(key_of(coarse[:, 0] * bin_hz) + (weights * error).sum(1) / weights.sum(1), np.float32)


def _readings_at(audio: DiskBuffer, frames: NDArray[np.intp], keys: NDArray[np.intp], trust: Floats) -> Readings:
    first, last = int(frames.min()), int(frames.max()) + 1
    return readings_in(partial(spectra_at, audio, first, last, hop=NOTE_HOP), frames - first, keys, trust)


def readings_in(
    spectra_through: Callable[[int], NDArray[np.complex64]],
    frames: NDArray[np.intp],
    keys: NDArray[np.intp],
    trust: Floats,
) -> Readings:
    """`spectra_through` gives (channels, frames, bins) for a window's size.

    Notes that meet at a partial share it, each by its `trust` and more so the lower the partial's order.
    """
    bass = keys < _BASS_KEY
    groups = [
        (chosen, RATE / window, spectra_through(window))
        for chosen, window in ((bass, LONG_WINDOW), (~bass, LONG_WINDOW // 2))
        if chosen.any()
    ]
    channels = len(groups[0][2])
    readings = Readings.blank(len(keys), channels)
    for chosen, bin_hz, spectra in groups:
        readings.pitch[chosen] = _fine_pitch(power_of(spectra).sum(0), frames[chosen], keys[chosen], bin_hz)
    for chosen, bin_hz, spectra in groups:
        bins = np.rint(hertz_of(readings.pitch)[:, None] * _ORDERS / bin_hz).astype(np.intp)
        claim = trust[:, None] ** 2 / _ORDERS**2 * (bins < spectra.shape[2] - 2)
        cells = (frames[:, None] * spectra.shape[2] + bins.clip(1, spectra.shape[2] - 2))[..., None] + np.arange(-1, 2)
        claimed, own = np.bincount(cells.ravel(), np.repeat(claim.ravel(), 3)), cells[chosen]
        weights = ear_weights(bins[chosen] * bin_hz)[..., None] * claim[chosen, :, None] / (claimed[own] + TINY)
        parts = spectra.reshape(channels, -1).take(own, 1) * np.sqrt(weights).astype(np.float32)
        readings.power[chosen] = power_of(parts).sum((0, 2, 3))
        # A partial that has another note's in it or beside it says little of where this note is.
        crowd = np.bincount(cells.ravel(), minlength=len(claimed))[own].max(-1, keepdims=True)
        parts *= (crowd**-3.0 / _ORDERS[:, None]).astype(np.float32)
        flat = np.ascontiguousarray(parts.reshape(channels, len(own), -1).swapaxes(0, 1)).view(np.float32)
        readings.covariance[chosen] = flat @ flat.swapaxes(1, 2)
    return readings


def readings_of(
    audio: DiskBuffer, frames: NDArray[np.intp], keys: NDArray[np.intp], trust: Floats, tick: Tick
) -> Readings:
    """For points in any order, each a key at a frame. They are read a few seconds at a time."""
    readings, order = Readings.blank(len(keys), audio.width), frames.argsort(stable=True)
    groups = np.split(order, np.flatnonzero(np.diff(frames[order] // (2 * SPECTRA_AT_ONCE))) + 1)

    def read(points: NDArray[np.intp]) -> None:
        readings[points] = _readings_at(audio, frames[points], keys[points], trust[points])

    in_parallel(read, groups, tick)
    return readings
