"""The design of each voice's smooth filter: parallel sections with fixed poles (Bank, 2008), of minimum phase."""

import functools
from typing import NamedTuple

import numpy as np

from retimbre.corpus.takes import GRID
from retimbre.dsp.spectrum import Floats, ear_weights, hertz_of, key_of

TICK = 64
"""The frames between the points at which the synth reads its events and its dials."""
SECTIONS = 16  # about two for each octave
AIR_TAPS = 33  # of the low-pass for `highs`. Half of them are latency.
_POLE_KEYS = (36, 130)  # the lowest and the highest
_SMOOTHING = 2.0  # semitones
_FFT = 2**14
_AIR_HZ = 10_000  # over which `highs` acts


class Equalizer(NamedTuple):
    """Matrices that take a curve in dB on GRID to a filter, and a tick of samples through that filter.

    A section is one complex pole. Arrays of 2 * SECTIONS have the real parts and then the imaginary ones.
    """

    smoothing: Floats
    """(GRID, GRID)."""
    phases: Floats
    """(GRID, GRID): the minimum phase that goes with a smooth curve."""
    fit: Floats
    """(2 * SECTIONS + 1, 2 * GRID): from a response, by least squares, to the sections' weights and the direct one."""
    powers: Floats
    """(2 * SECTIONS, TICK), flat: each pole's impulse response."""
    drive: Floats
    """(TICK, 2 * SECTIONS), flat: what each sample of a tick adds to the sections' states at its end."""
    poles: Floats
    """(2, 2 * SECTIONS): each pole over its section's gain, and each pole to the power of TICK."""
    ear: Floats
    air: Floats
    """A linear-phase low-pass under the band that `highs` sets."""


def _parts(values: np.ndarray) -> Floats:
    return np.ascontiguousarray(np.concatenate([values.real, values.imag], -1), np.float32)


@functools.cache
def equalizer_for(rate: float) -> Equalizer:
    smoothing = np.exp(-0.5 * np.square((GRID[:, None] - GRID) / _SMOOTHING))
    hertz, dense = hertz_of(GRID), np.fft.rfftfreq(_FFT, 1 / rate)
    cepstra = np.fft.irfft([np.interp(key_of(dense), GRID, row) * (np.log(10) / 20) for row in np.eye(len(GRID))])
    dense_phases = np.fft.rfft(cepstra[:, : _FFT // 2] * np.r_[1, np.full(_FFT // 2 - 1, 2)], _FFT).imag
    phases = np.array([np.interp(hertz, dense, row) for row in dense_phases]).T

    angles = 2 * np.pi * hertz_of(np.linspace(_POLE_KEYS[0], min(_POLE_KEYS[1], key_of(0.4 * rate)), SECTIONS)) / rate
    poles = np.exp(-0.8 * np.gradient(angles) + 1j * angles)
    powers = (1 - np.abs(poles))[:, None] * poles[:, None] ** np.arange(TICK)
    delays, size = np.exp(-2j * np.pi * hertz / rate)[:, None], 1 - np.abs(poles)
    own, mirrored = size / (1 - poles * delays), size / (1 - poles.conj() * delays)
    responses = np.c_[(own + mirrored) / 2, (own - mirrored) / 2j, np.ones(len(GRID))]
    audible = np.tile(hertz < rate / 2, 2)[:, None]
    system = np.r_[responses.real, responses.imag] * audible
    fit = np.linalg.solve(system.T @ system + 1e-5 * np.diag(np.r_[np.ones(2 * SECTIONS), 0]), system.T)

    air = np.sinc(min(2 * _AIR_HZ / rate, 1) * (np.arange(AIR_TAPS) - AIR_TAPS // 2)) * np.kaiser(AIR_TAPS, 6)
    return Equalizer(
        (smoothing / smoothing.sum(1)[:, None]).astype(np.float32),
        phases.astype(np.float32, "C"),
        fit.astype(np.float32, "C"),
        _parts(powers.T).T.ravel(),
        _parts(powers.T[::-1]).ravel(),
        _parts(np.array([poles / size, poles**TICK])),
        ear_weights(hertz),
        (air / air.sum()).astype(np.float32),
    )
