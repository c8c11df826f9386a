"""Short filters of minimum phase, which add no delay, from curves in dB."""

import functools

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from retimbre.words.envelopes import HERTZ, POINTS, Curves, transformed

_LENGTH_S = 0.008  # A formant has rung out by then.


class Designer:
    """The real cepstrum, folded onto its causal half, gives the phase. That is linear, so one matrix does it."""

    def __init__(self, rate: float) -> None:
        self.length = round(_LENGTH_S * rate)
        size = 2 * scipy.fft.next_fast_len(self.length, True)
        dense = np.array([np.interp(np.fft.rfftfreq(size, 1 / rate), HERTZ, row) for row in np.eye(POINTS)])
        fall = np.cos(np.pi / 2 * np.maximum(2 * np.arange(self.length) / self.length - 1, 0)) ** 2
        cepstra = np.fft.irfft(dense * (np.log(10) / 20))[:, : self.length] * fall
        cepstra[:, 1:] *= 2
        logarithms = np.fft.rfft(cepstra, size)
        self._logarithms = np.c_[logarithms.real, logarithms.imag].astype(np.float32)
        self._fall = fall.astype(np.float32)

    def taps(self, decibels: Curves) -> NDArray[np.float32]:
        """(..., length), the latest sample's last."""
        parts = transformed(decibels.astype(np.float32), self._logarithms)
        bins = parts.shape[-1] // 2
        gains, phases = np.exp(parts[..., :bins]), parts[..., bins:]
        responses = scipy.fft.irfft(gains * np.cos(phases) + 1j * (gains * np.sin(phases)))
        return np.asarray((responses[..., : self.length] * self._fall)[..., ::-1], np.float32)


@functools.cache
def designer_for(rate: float) -> Designer:
    return Designer(rate)
