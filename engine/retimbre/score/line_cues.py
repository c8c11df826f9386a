"""What the line network reads: what the tracked pitch leaves unexplained. Its weights depend on all of this."""

import numpy as np

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.recursive import decaying_peak
from retimbre.dsp.spectrum import TINY, Floats, band_weights, decibels, ear_weights, hertz_of, power_of
from retimbre.score.activations import spectra_at
from retimbre.score.features import LONG_WINDOW, NOTE_HOP, RATE
from retimbre.score.line import Line

_WINDOW = LONG_WINDOW // 2
_BINS = np.arange(_WINDOW // 5, dtype=np.float32)  # up to 5 kHz
_BIN_HZ = RATE / _WINDOW
_BANDS = band_weights(_BINS * _BIN_HZ, np.geomspace(60, 4000, 12).tolist()).T
_COMB = np.r_[0.125:8:0.25, 8.25:18:0.5].astype(np.float32)
"""The multiples of the pitch between which power is added up. A chord's common period lacks some harmonics."""
CUES = len(_COMB) - 1 + 3 * _BANDS.shape[1] + 9
_RING_FALL_DB = 0.5  # by which a large room's ring falls in a frame
HIT_DOUBT = 8
"""The power of its probability by which a hit counts, since a consonant or a pluck may get 0.9."""


def _scaled(share: Floats, range_db: float = 60) -> Floats:
    """From -1 to 1."""
    return np.asarray(np.clip(2 * decibels(np.abs(share)) / range_db + 1, -1, 1), np.float32)


def _spectral_cues(power: Floats, pitch: Floats) -> Floats:
    """From (frames, bins), with the pitch in bins. First comes the power on and between the harmonics.

    Then, in bands: all of it, the steady partials that are not the line's, and those that are not its last notes' ring.
    """
    edges = np.minimum(pitch * _COMB + 0.5, len(_BINS) - 1)
    whole = edges.astype(np.intp)
    sums = np.take_along_axis(power.cumsum(1, np.float64), whole, 1)
    comb = np.diff(sums - np.take_along_axis(power, whole, 1) * (1 - edges + whole))
    own = np.abs(_BINS - pitch * np.maximum(np.rint(_BINS / pitch), 1)) < 1.5 + 0.01 * _BINS
    around = np.pad(power, ((2, 2), (3, 3)), "edge")
    steady = np.minimum(np.minimum(around[:-4], around[4:]), around[2:-2])
    others = np.maximum(steady[:, 3:-3] - 2 * (around[2:-2, :-6] + around[2:-2, 6:]), 0) * ~own
    fresh = np.maximum(others - decaying_peak(power * own, _RING_FALL_DB), 0)
    return np.concatenate([comb, power @ _BANDS, others @ _BANDS, fresh @ _BANDS], 1, dtype=np.float32)


def cues_of(audio: DiskBuffer, line: Line, hits: Floats, first: int, last: int) -> Floats:
    """(CUES, frames) at NOTE_HOP, which is two frames of `line` and of `hits`."""
    own = slice(2 * first, 2 * last, 2)
    keys, aperiodicity, fundamental, level, treble = (one[own] for one in line.track)
    power = power_of(spectra_at(audio, first, last, _WINDOW, NOTE_HOP)[..., : len(_BINS)]).sum(0)
    power *= ear_weights(_BINS * _BIN_HZ) * (line.share[own] / (level + np.float32(TINY)))[:, None]
    spectral = _spectral_cues(power, (hertz_of(keys) / _BIN_HZ)[:, None])
    tracked = (
        _scaled(aperiodicity, 30),
        _scaled(fundamental, 30),
        _scaled(line.share[own]),
        _scaled(treble / (level + TINY)),
    )
    steps = np.abs(np.diff(keys, prepend=keys[0]))
    struck = np.maximum(hits[0, own], hits[0, 2 * first + 1 : 2 * last : 2])
    melodic = keys / 30 - 2, np.tanh(2 * steps), np.tanh(steps / 6)
    return np.array([*_scaled(spectral).T, *tracked, *melodic, struck, struck**HIT_DOUBT], np.float32)
