"""`strength`: a spectral morph from the clip to the performance."""

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, spans
from retimbre.dsp.edges import crossfaded
from retimbre.dsp.series import smoothed
from retimbre.dsp.spectrum import TINY, band_weights, istft, power_of, stft
from retimbre.methods.sampler.plan import values_at
from retimbre.settings import USUAL_STRENGTH, Settings

_WINDOW = 1024  # samples: about 20 ms, so that attacks stay sharp
_HOP = 256  # samples
_MARGIN = 32 * _HOP
_CENTRES_HZ = np.geomspace(80, 16_000, 16).tolist()
_RANGE_DB = 24  # by which a band is moved toward the other sound's, at most


def morph(dry: DiskBuffer, played: DiskBuffer, wet: DiskBuffer, rate: int, settings: Settings) -> None:
    """Fill `wet`. At `strength` 0 it is `dry`, and from the default on it is `played`, at about the same level.

    In between, both are filtered to one spectral envelope and crossfaded, so they fuse instead of sounding as two.
    """
    bands = band_weights(np.fft.rfftfreq(_WINDOW, 1 / rate), _CENTRES_HZ)
    lead_in, seam = np.zeros((0, wet.width), np.float32), min(_WINDOW, len(played))
    for start, stop in spans(len(played), BLOCK):
        clip, styled = (stft(one.read(start - _MARGIN, stop + _MARGIN).T, _WINDOW, _HOP) for one in (dry, played))
        had, got = (smoothed(power_of(one).sum(0) @ bands.T, 6) + TINY for one in (clip, styled))
        shapes = (got / got.sum(1, keepdims=True) + 1e-7) / (had / had.sum(1, keepdims=True) + 1e-7)
        decibels = np.clip(10 * np.log10(shapes), -_RANGE_DB, _RANGE_DB)

        def filtered(spectra: np.ndarray, power: np.ndarray, decibels: np.ndarray) -> np.ndarray:
            gains = 10 ** (decibels / 10)
            gains *= power.sum(1, keepdims=True) / (gains * power).sum(1, keepdims=True)
            return np.asarray(spectra * (np.sqrt(gains) @ bands))

        frames = start - _MARGIN + _HOP * np.arange(len(had))
        times = (frames % len(played) if played.loop else frames) / rate
        amount = np.minimum(values_at(settings, "strength", times) / USUAL_STRENGTH, 1).astype(np.float32)[:, None]
        spectra = filtered(styled, got, decibels * (amount - 1)) * np.sin(np.pi / 2 * amount)
        spectra += filtered(clip, had, decibels * amount) * np.cos(np.pi / 2 * amount)
        morphed = istft(spectra, _HOP, stop - start + _MARGIN).T
        lead_in = morphed[_MARGIN - seam : _MARGIN] if not start else lead_in
        wet.append(morphed[_MARGIN:])
    if wet.loop:  # its two ends lie on different grids of frames
        wet.write(len(wet) - seam, crossfaded(wet.read(len(wet) - seam, len(wet)), lead_in))
