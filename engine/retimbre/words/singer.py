"""Another singer's vowels, from a few seconds of their voice and with no training.

The clip's spectra are warped to the length of the singer's vocal tract, and paired with the singer's by optimal
transport (Cuturi, 2013). A linear map is fitted to the pairs, which are then made again (Erro et al., 2010).
Last, the spread that the averaging took is put back (Toda et al., 2007), or the result would mumble.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples, spans
from retimbre.dsp.spectrum import TINY, decibels, key_of
from retimbre.words.envelopes import analyser_for
from retimbre.words.scale import HERTZ, SPACING_HZ, Curves, cosines, reader, transformed
from retimbre.words.shaping import FLOOR

_STEP_S = 0.01  # between two spectra
_AT_ONCE = 64  # frames, so that memory stays small at any rate
_MOST_FRAMES = 1500  # of a voice that are compared with each other
_PAUSE_DB = -35  # under the loud frames
_VOWEL_DB = -20  # under the loud frames, likewise
_FORMANTS = cosines(200, 4500, range(2, 9))  # without the tilt, which playing harder changes too
_FORMANT_RANGE_DB = 50  # under a spectrum's peak, below which it is the room's
_LEAST_VOWELS_S = 0.5  # for a recording to be a voice
_LEAST_VOICED = 0.4  # of the loud frames: clear speech has about 0.7
_SAME_KEY = 1  # semitones. Two moments are compared if they are this near in pitch,
_SAME_DB = 4  # this near in level,
_APART_S = 0.08  # and this far apart in time.
_LEAST_VARIETY_DB = 3.2  # RMS between such moments: most instruments have under 2.5, and voices over 4
_HIGHEST_KEY = 74  # Above it, harmonics lie too far apart to show a formant.
_TOP_HZ = 7600  # of what tells sounds apart. Every rate from 16 kHz has it.
_CEPSTRUM = cosines(0, _TOP_HZ, range(1, int(np.sum(HERTZ < _TOP_HZ))))
_PAIRED = 16  # the coefficients by which spectra are paired
_MAPPED = 20  # those that the linear map reads
_WHITENING = 0.25  # the power of its spread by which each is divided
_WARPS = np.exp(np.linspace(-0.25, 0.25, 11))  # From a man to a woman it is about 1.2.
_BLUR = 0.05  # of the mean squared distance: the transport's entropy
_BALANCING_STEPS = 10
_BALANCE = 0.7  # At 1, each of the singer's sounds would be used as often as in the example, whatever the words.
_RIDGE = 0.3  # of each coefficient's variance, so that a few seconds do not overfit the linear map
_PULL = 0.3  # of the way to the singer's own spectra, after the linear map. Further, words are lost.
_SPREAD = 0.95  # of the example's
_MOST_STRETCH = 2  # by which the spread of a coefficient is put back


@dataclass(frozen=True, eq=False)
class Speech:
    """The `spectra` of a recording without its pauses, in dB at unit power, and its median pitch as a MIDI key."""

    spectra: Curves
    key: float
    is_voice: bool
    """Whether its formants differ between moments of one pitch and level, as words make them."""


def shapes_of(density: Curves) -> Curves:
    return decibels(density / np.vecdot(density, SPACING_HZ)[:, None] + FLOOR)


def _thinned(indices: NDArray[np.intp]) -> NDArray[np.intp]:
    return indices[:: len(indices) // _MOST_FRAMES + 1]


def speech_in(stretches: Iterable[Samples], rate: float) -> Speech:
    """Each stretch is (frames, channels)."""
    analyser, step, found = analyser_for(rate, causal=False), round(_STEP_S * rate), []
    for stretch in stretches:
        windows = sliding_window_view(np.pad(stretch.T, ((0, 0), (0, analyser.size))), analyser.size, 1)[:, ::step]
        for start, stop in spans(windows.shape[1], _AT_ONCE):
            powers = analyser.spectra(windows[:, start:stop]).sum(0)
            powers[:, analyser.rumble] = 0
            found.append(analyser.frames(powers))
    density, voicing, pitch_hz = map(np.concatenate, zip(*found, strict=True))
    spectra, keys, levels = shapes_of(density), key_of(pitch_hz), decibels(density @ SPACING_HZ)
    levels -= np.quantile(levels[levels > levels.max() + 2 * _PAUSE_DB], 0.95)
    vowels = np.flatnonzero((levels > _VOWEL_DB) & (voicing > 0.5))
    sounding = spectra[_thinned(np.flatnonzero(levels > _PAUSE_DB))]
    if len(vowels) < max(_LEAST_VOWELS_S / _STEP_S, _LEAST_VOICED * np.sum(levels > _VOWEL_DB)):
        return Speech(sounding, 0, is_voice=False)
    vowels = _thinned(vowels)
    key_gaps, level_gaps, time_gaps = (np.abs(one[:, None] - one) for one in (keys[vowels], levels[vowels], vowels))
    alike = (key_gaps < _SAME_KEY) & (level_gaps < _SAME_DB) & (time_gaps > _APART_S / _STEP_S)
    formants = np.maximum(spectra[vowels], spectra[vowels].max(1, keepdims=True) - _FORMANT_RANGE_DB) @ _FORMANTS
    variance = _distances(formants, formants)[alike].sum() / 2 / (alike.sum() + TINY) / _FORMANTS.any(1).sum()
    key = float(np.median(keys[vowels]))
    return Speech(sounding, key, bool(variance > _LEAST_VARIETY_DB**2 and key < _HIGHEST_KEY))


def _distances(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Squared, between each row of one and each of the other."""
    return np.asarray(np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * transformed(first, second.T))


def _describer(deviations: Curves) -> NDArray[np.float64]:
    """The matrix that takes these to what they are paired by, with a mean square of 1."""
    matrix = _CEPSTRUM[:, :_PAIRED] / ((deviations @ _CEPSTRUM[:, :_PAIRED]).std(0) + TINY) ** _WHITENING
    return np.asarray(matrix / (np.linalg.norm((deviations @ matrix).std(0)) + TINY))


class _Transport:
    """From any spectrum to a mean of the singer's near ones. Both are less their own singer's mean."""

    def __init__(self, ours: Curves, theirs: Curves) -> None:
        self._describer, self._theirs, self._keys = _describer(ours), theirs, theirs @ _describer(theirs)
        affinities, self._worths = self._affinities(ours), np.ones(len(theirs))
        for _ in range(_BALANCING_STEPS):  # Sinkhorn's
            uses = (1 / (affinities @ self._worths)) @ affinities
            self._worths = (len(ours) / len(theirs) / (uses + TINY)) ** _BALANCE

    def _affinities(self, spectra: Curves) -> NDArray[np.float64]:
        distances = _distances(transformed(spectra, self._describer), self._keys)
        return np.asarray(np.exp((distances.min(1, keepdims=True) - distances) / (2 * _BLUR)))

    def __call__(self, spectra: Curves) -> Curves:
        weights = self._affinities(spectra) * self._worths
        return np.asarray(transformed(weights, self._theirs) / weights.sum(1, keepdims=True))


class Conversion:
    """It takes spectra of the clip, in dB at unit power, to those of the singer."""

    def __init__(self, clip: Speech, singer: Speech) -> None:
        self._ours, self._theirs = clip.spectra.mean(0), singer.spectra.mean(0)
        ours, theirs = clip.spectra - self._ours, singer.spectra - self._theirs
        warps = [reader(HERTZ / factor) for factor in _WARPS]
        warp = min(warps, key=lambda one: _mismatch(ours[::2] @ one, theirs))
        warped, read = ours @ warp, warp @ _CEPSTRUM[:, :_MAPPED]
        cepstra, wanted = ours @ read, _Transport(warped, theirs)(warped)
        products = cepstra.T @ cepstra
        products[np.diag_indices(_MAPPED)] = products.diagonal() * (1 + _RIDGE) + TINY
        self._linear = warp + read @ np.linalg.solve(products, cepstra.T @ (wanted - warped))
        self._transport = _Transport(ours @ self._linear, theirs)

        got = self._pulled(ours)
        ratios = _SPREAD * (theirs @ _CEPSTRUM).std(0) / ((got @ _CEPSTRUM).std(0) + TINY)
        stretch = (_CEPSTRUM * (ratios.clip(1 / _MOST_STRETCH, _MOST_STRETCH) - 1)) @ _CEPSTRUM.T
        self._stretch = np.eye(len(HERTZ)) + stretch[:, np.minimum(np.arange(len(HERTZ)), _CEPSTRUM.shape[1])]

    def _pulled(self, deviations: Curves) -> Curves:
        mapped = transformed(deviations, self._linear)
        return mapped + _PULL * (self._transport(mapped) - mapped)

    def __call__(self, spectra: Curves) -> Curves:
        return np.asarray(transformed(self._pulled(spectra - self._ours), self._stretch) + self._theirs)


def _mismatch(ours: Curves, theirs: Curves) -> float:
    """How far each spectrum is from the nearest of the other singer's, both ways."""
    distances = _distances(ours @ _describer(ours), theirs @ _describer(theirs))
    return float(distances.min(0).mean() + distances.min(1).mean())
