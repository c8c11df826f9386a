"""Short filters of minimum phase, which add no delay, from curves in dB."""

import functools

import numpy as np
import scipy.fft

from retimbre.dsp.spectrum import Floats
from retimbre.words.scale import HERTZ, reader, transformed

_LENGTH_S = 0.008  # A formant has rung out by then.


class Designer:
    """The real cepstrum, folded onto its causal half, gives the phase. That is linear, so one matrix does it."""

    def __init__(self, rate: float) -> None:
        self.length = round(_LENGTH_S * rate)
        size = 2 * scipy.fft.next_fast_len(self.length, True)
        hertz = np.fft.rfftfreq(size, 1 / rate)
        fall = np.cos(np.pi / 2 * np.maximum(2 * np.arange(self.length) / self.length - 1, 0)) ** 2
        cepstra = np.fft.irfft(reader(hertz) * (np.log(10) / 20))[:, : self.length] * fall
        cepstra[:, 1:] *= 2
        logarithms = np.fft.rfft(cepstra, size)
        self._logarithms = np.c_[logarithms.real, logarithms.imag].astype(np.float32)
        self._fall = fall[::-1].astype(np.float32)
        self.realized = np.array([np.interp(HERTZ, hertz, row) for row in logarithms.real * (20 / np.log(10))]).T.copy()
        """The matrix that, times a curve, gives what so short a filter makes of it."""

    def taps(self, decibels: Floats) -> Floats:
        """(..., POINTS) -> (..., length), the latest sample's last."""
        parts = transformed(decibels, self._logarithms)
        bins = parts.shape[-1] // 2
        gains, phases = np.exp(parts[..., :bins]), parts[..., bins:]
        responses = np.empty(gains.shape, np.complex64)
        responses.real, responses.imag = gains * np.cos(phases), gains * np.sin(phases)
        return np.asarray(scipy.fft.irfft(responses)[..., self.length - 1 :: -1] * self._fall, order="C")


@functools.cache
def designer_for(rate: float) -> Designer:
    return Designer(rate)
