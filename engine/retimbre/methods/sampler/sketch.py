"""How loud a written score would be on an instrument, roughly, for its bed of noise to follow."""

from dataclasses import replace

import numpy as np

from retimbre.dsp.series import decaying_peak
from retimbre.methods.sampler.unit import Instrument
from retimbre.score.model import BAND_STEP_S, Score

_RELEASE_S, _RELEASE_DB_PER_S = 0.4, 430  # A bed hangs on in a rest, and so falls about as fast as a note does.


def sketched(score: Score, instrument: Instrument) -> Score:
    """With one band, so that the bed keeps the example's spectrum. A note falls as the instrument's notes do."""
    power = np.zeros((int((score.seconds + _RELEASE_S) / BAND_STEP_S), 2), np.float32)
    fall_db = float(np.median([unit.decay for unit in instrument.units])) * BAND_STEP_S
    falls = 10 ** np.maximum(np.arange(len(power), dtype=np.float32) * (fall_db / 20), -6)
    for note in score.notes:
        span = power[round(note.start / BAND_STEP_S) : round(note.end / BAND_STEP_S)]
        span += np.square((note.level.repeat(2)[: len(span)] * falls[: len(span)])[:, None] * note.placement.pan[0])
    for hit in score.hits:
        span = power[round(hit.start / BAND_STEP_S) :][: round(hit.length / BAND_STEP_S)]
        levels = hit.level * 0.1 ** (np.arange(len(span))[:, None] * BAND_STEP_S / hit.length)
        span += np.square(levels * hit.placement.pan)
    bands = decaying_peak(power, _RELEASE_DB_PER_S * BAND_STEP_S)[..., None]
    return replace(score, bands=bands, unexplained=np.zeros(len(bands), np.float32), spread=instrument.spread)
