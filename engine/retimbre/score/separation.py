"""Taking the drums out of a mix: a mask from the drum network, over what is left once the held notes are out."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d
from scipy.special import expit

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.spectrum import TINY, Floats, istft, power_of, stft
from retimbre.score import networks
from retimbre.score.features import HIT_HOP, RANGE_DB, RATE, SHORT_WINDOW
from retimbre.system.progress import Tick, no_progress

BINS = SHORT_WINDOW // 2 + 1
BANDS = 80
CUES = 3
_SINGLE_BINS = 24  # Up to 600 Hz, where a kick meets the bass, each bin is a band.
_STEADY_FRAMES = 17  # over which a bin's lasting level is taken
_REFERENCE_FRAMES = 201  # 2 s, within which levels are relative to the loudest band
_LAGS = (2, 5)  # frames, over which a phase's steadiness is measured
_MARGIN = 168  # frames, which cover the reference, all that the network sees, and a long window
_CHUNK = 1200  # frames that are split at once
_CHUNK_SAMPLES = 2**21  # in all channels: more of them, or a higher rate, shortens a chunk, down to one margin
_LONG = 6  # short windows in a long one
_PARTIAL_BINS = 600  # of the long window: up to 2.5 kHz, where held notes are sought
_BETWEEN_BINS = 31  # of the long window: 130 Hz, whose median is the level between partials
_BASS_BINS = 28, 35  # from 115 to 145 Hz, where the bass ends
# Of power: a note's partial is _PEAK times the median around it, and the rest has 1 / _OWN of it. A steady partial in
# the bass is surely a note's. Above that it may be the ring of a snare.
_PEAK, _OWN = (np.interp(np.arange(_PARTIAL_BINS), _BASS_BINS, ends).astype(np.float32) for ends in ((3, 8), (36, 4)))
_SHARPNESS = 2  # A bin that is in doubt would be heard twice, once dry and once restyled.
_NEPERS = RANGE_DB / 10 * np.log(10)


@dataclass(frozen=True)
class View:
    """`spectrogram` is (3, BANDS, batch, frames): each band's level, and how steady its phase is over each of _LAGS.

    `cues` is (CUES, BINS, batch, frames): how far a bin stands out in time and in frequency, and its own steadiness.
    """

    spectrogram: Floats
    cues: Floats


@functools.cache
def bank() -> Floats:
    """(BANDS, BINS) of triangles, which add to 1 at every bin."""
    centres = np.r_[:_SINGLE_BINS, np.geomspace(_SINGLE_BINS, BINS - 1, BANDS - _SINGLE_BINS)]
    return np.array([np.interp(np.arange(BINS), centres, row) for row in np.eye(BANDS)], np.float32)


def _steady(turns: NDArray[np.complex64], powers: Floats, lag: int) -> Floats:
    """Power times the cosine of the phase's second difference, which is 1 for a steady partial, and 0 for noise."""
    steps, steady = turns[..., lag:, :] * turns[..., :-lag, :].conj(), np.zeros_like(powers[0])
    steady[:, lag:-lag] = ((steps[..., lag:, :] * steps[..., :-lag, :].conj()).real * powers[..., lag:-lag, :]).sum(0)
    return np.asarray(steady)


def view_of(spectra: NDArray[np.complex64]) -> View:
    """From (channels, batch, frames, BINS). The network's weights depend on all of this."""
    sizes = np.abs(spectra) + np.float32(TINY**0.5)
    powers, turns = np.square(sizes), spectra * (1 / sizes)
    power, steady = powers.sum(0), [_steady(turns, powers, lag) for lag in _LAGS]
    bands = power @ bank().T
    reference = maximum_filter1d(bands.max(2), _REFERENCE_FRAMES, mode="nearest")[..., None]
    floor = reference * np.float32(1e-8)
    spectrogram = [np.maximum(np.log(bands / reference) / np.float32(_NEPERS) + 1, 0)]
    spectrogram += [one @ bank().T / (bands + floor) for one in steady]
    levels, around = np.log(power + floor), np.log(bands / bank().sum(1) + floor) @ bank()
    lasting = uniform_filter1d(levels, _STEADY_FRAMES, 1, mode="nearest")
    cues = [(levels - lasting) / 2, (levels - around) / 2, (steady[0] + steady[1]) / (power + floor)]
    return View(*(np.ascontiguousarray(np.stack(one).transpose(0, 3, 1, 2)) for one in (spectrogram, cues)))


def _low_spectra(audio: Iterable[Floats], window: int, hop: int, bins: int) -> NDArray[np.complex64]:
    """(channels, samples) -> (channels, frames, bins), without ever holding every channel's whole spectrum."""
    return np.stack([stft(channel, window, hop)[:, :bins].copy() for channel in audio])


def _logits(audio: Floats, window: int, hop: int) -> Floats:
    """(channels, samples) -> (frames, bins of 25 Hz). What lies over the network's top bin goes with its top."""
    bins, weights = window // 2 + 1, networks.shipped_weights("drum")
    view = view_of(np.pad(_low_spectra(audio, window, hop, BINS)[:, None], [(0, 0)] * 3 + [(0, max(BINS - bins, 0))]))
    logits = networks.drum_logits(np, weights, view.spectrogram, view.cues, bank())[:, 0].T
    return np.pad(logits, [(0, 0), (0, max(bins - BINS, 0))], "mean", stat_length=BINS // 4)[:, :bins]


def _masked(channel: Floats, mask: Floats, window: int, hop: int) -> Floats:
    return istft(stft(channel, window, hop) * mask, hop, len(channel))


def _held_notes(mix: Floats, rest: Iterable[Floats], window: int) -> Iterator[Floats]:
    """The partials that stand out through a long window, as far as they are in `rest`. All three go by channel.

    Unlike a mask, this follows a bass note in its own phase right through a kick (Driedger et al., 2014).
    """
    hop, bins = window // 4, min(window // 2 + 1, _PARTIAL_BINS)
    spectra = _low_spectra(mix, window, hop, bins)
    power, own = (power_of(one).sum(0) + TINY for one in (spectra, _low_spectra(rest, window, hop, bins)))
    between = np.stack([median_filter(frame, _BETWEEN_BINS, mode="reflect") for frame in power])
    spectra *= np.maximum(1 - _PEAK[:bins] * between / power, 0) * np.sqrt(np.minimum(_OWN[:bins] * own / power, 1))
    for spectrum in spectra:
        yield istft(np.pad(spectrum, [(0, 0), (0, window // 2 + 1 - bins)]), hop, mix.shape[1])


def _drums_in(audio: Floats, hop: int) -> Floats:
    """(channels, samples), of which the margins are cut off. One channel is transformed at a time."""
    window, margin = hop * (SHORT_WINDOW // HIT_HOP), _MARGIN * hop
    logits = _logits(audio, window, hop)
    of_rest, of_drums = expit(-logits), expit(_SHARPNESS * logits)
    held = _held_notes(audio, (_masked(channel, of_rest, window, hop) for channel in audio), _LONG * window)
    drums = np.empty_like(audio[:, margin:-margin])
    for index, notes in enumerate(held):
        drums[index] = _masked(audio[index] - notes, of_drums, window, hop)[margin:-margin]
    return drums


def split_drums(mix: DiskBuffer, drums: DiskBuffer, rest: DiskBuffer, rate: int, tick: Tick = no_progress) -> None:
    """Fill `drums` and `rest`, which add up to the mix. A loop is split as one."""
    hop = max(round(HIT_HOP * rate / RATE), 1)
    fitting = _CHUNK_SAMPLES // (max(hop, HIT_HOP) * mix.width) // _LONG * _LONG  # whole hops of the long window
    margin, frames = _MARGIN * hop, min(max(fitting, _MARGIN), _CHUNK)
    for start, stop in spans(len(mix), frames * hop, tick):
        audio = mix.read(start - margin, stop + margin)
        drums.append(own := _drums_in(audio.T, hop).T)
        rest.append(audio[margin:-margin] - own)
        del audio, own  # or two chunks would be in memory at once
