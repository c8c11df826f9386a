"""`strength`: a spectral morph from the clip to the performance, and on past it."""

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, spans
from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import TINY, band_weights, istft, power_of, stft

_WINDOW, _HOP = 1024, 256
_MARGIN = 32 * _HOP
_CENTRES_HZ = np.geomspace(80, 16_000, 16).tolist()
_RANGE_DB = 24  # by which a band is moved toward the other sound's, at most
_EXAGGERATION = 0.8


def morph(dry: DiskBuffer, played: DiskBuffer, wet: DiskBuffer, rate: int, amount: float) -> None:
    """Fill `wet`. At `amount` 0 it is `dry` and at 1 `played`, which is at about the same level.

    In between, both are filtered to one spectral envelope and crossfaded, so they fuse instead of sounding as two.
    Past 1, the performance's envelope moves further from the clip's.
    """
    bands = band_weights(np.fft.rfftfreq(_WINDOW, 1 / rate), _CENTRES_HZ)
    for start, stop in spans(len(played), BLOCK):
        clip, styled = (stft(one.read(start - _MARGIN, stop + _MARGIN).T, _WINDOW, _HOP) for one in (dry, played))
        had, got = (smoothed(power_of(one).sum(0) @ bands.T, 6) + TINY for one in (clip, styled))
        shapes = (got / got.sum(1, keepdims=True) + 1e-7) / (had / had.sum(1, keepdims=True) + 1e-7)
        decibels = np.clip(10 * np.log10(shapes), -_RANGE_DB, _RANGE_DB)

        def filtered(spectra: np.ndarray, power: np.ndarray, decibels: np.ndarray) -> np.ndarray:
            gains = 10 ** (decibels / 10)
            gains *= power.sum(1, keepdims=True) / (gains * power).sum(1, keepdims=True)
            return np.asarray(spectra * (np.sqrt(gains) @ bands))

        turn = np.pi / 2 * min(amount, 1)
        spectra = filtered(styled, got, decibels * (amount - 1) * (_EXAGGERATION if amount > 1 else 1))
        spectra = spectra * np.float32(np.sin(turn)) + filtered(clip, had, decibels * amount) * np.float32(np.cos(turn))
        wet.append(istft(spectra, _HOP, stop - start + _MARGIN)[:, _MARGIN:].T)
