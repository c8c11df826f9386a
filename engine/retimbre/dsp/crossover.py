"""A complementary zero-phase crossover: what a low-pass leaves is the high band, so the two add to the signal."""

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, spans

_CYCLES = 6  # of the crossover frequency in the filter, which then passes 0.55 of it and stops from 1.45
_LOWEST_HZ = 10  # bounds the filter's length


def low_pass(signal: DiskBuffer, low: DiskBuffer, hertz: float, rate: int) -> None:
    """Fill `low` through a Blackman-windowed sinc, 6 dB down at `hertz`, by overlap-save. A loop is filtered as one."""
    cutoff = min(max(hertz, _LOWEST_HZ) / rate, 0.5)
    half = round(_CYCLES / cutoff / 2)
    taps = np.sinc(2 * cutoff * np.arange(-half, half + 1)) * np.blackman(2 * half + 1)
    size = max(BLOCK // 4, 2 ** (4 * half).bit_length())
    response = np.fft.rfft(taps / taps.sum(), size).astype(np.complex64)
    for start, stop in spans(len(signal), size - 2 * half):
        filtered = np.fft.irfft(np.fft.rfft(signal.read(start - half, stop + half).T, size) * response)
        low.append(filtered[:, 2 * half : 2 * half + stop - start].T)
