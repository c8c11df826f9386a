"""Running the networks over a clip, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.spectrum import Floats, band_weights, ear_weights, power_of, stft
from retimbre.score import features, networks
from retimbre.score.features import HANN_BANDWIDTH, HIT_HOP, LONG_WINDOW, NOTE_HOP, RATE, SHORT_WINDOW
from retimbre.score.model import BAND_CENTRES_HZ

SPECTRA_AT_ONCE = 96  # frames: few enough to stay in the processor's cache
_NOTE_BLOCK = 256  # frames, likewise
_HERTZ = np.fft.rfftfreq(SHORT_WINDOW, 1 / RATE)
_BAND_WEIGHTS = band_weights(_HERTZ, BAND_CENTRES_HZ) * ear_weights(_HERTZ) * (_HERTZ > 0)
_MARGIN = round(features.REFERENCE_S * RATE / NOTE_HOP)


@dataclass(frozen=True)
class Activations:
    """`notes` is (2, KEYS, frames), `hits` is (4, 2 * frames), both of probability. `bands` is as in a `Score`."""

    notes: NDArray[np.float16]
    hits: Floats
    bands: Floats


def spectra_at(audio: DiskBuffer, first: int, last: int, window: int, hop: int, step: int = 1) -> NDArray[np.complex64]:
    """(channels, frames, bins), for `range(first, last, step)`. A sound's bins add up to its mean square."""
    samples = audio.read(first * hop - window // 2, (last - 1) * hop + window // 2).T
    return stft(samples * np.float32(HANN_BANDWIDTH**-0.5), window, hop * step, centred=False)


def _powers(audio: DiskBuffer, first: int, last: int, window: int, hop: int) -> Iterator[Floats]:
    for start, stop in spans(last - first, SPECTRA_AT_ONCE * LONG_WINDOW // window):
        yield power_of(spectra_at(audio, first + start, first + stop, window, hop))


def _run(logits: Callable[..., Floats], name: str, spectrogram: Floats, frames: slice, context: int) -> Floats:
    first = max(frames.start - context, 0)
    output = logits(np, networks.shipped_weights(name), spectrogram[..., None, first : frames.stop + context])
    return np.asarray(expit(output[..., 0, frames.start - first : frames.stop - first]))


def activations_of(audio: DiskBuffer, first: int, last: int) -> Activations:
    """For the note frames from `first` up to `last` of audio at RATE. They are the same however a clip is cut up."""
    context = networks.NEAR_DILATION + sum(networks.NOTE_DILATIONS)
    start, stop = first - _MARGIN - context, last + _MARGIN + context
    if not audio.loop:
        start, stop = max(start, -context), min(stop, len(audio) // NOTE_HOP + 1 + context)
    long = np.concatenate([power.sum(0) for power in _powers(audio, start, stop, LONG_WINDOW, NOTE_HOP)])
    parts = [(p.sum(0), p @ _BAND_WEIGHTS.T) for p in _powers(audio, 2 * start, 2 * stop, SHORT_WINDOW, HIT_HOP)]
    short, bands = (np.concatenate(one, -2) for one in zip(*parts, strict=True))
    first, last = first - start, last - start
    note_spectrogram = features.normalized(features.note_spectrogram(long, short[::2]), NOTE_HOP)
    hit_spectrogram = features.normalized(features.hit_spectrogram(short), HIT_HOP)
    blocks = [slice(at, min(at + _NOTE_BLOCK, last)) for at in range(first, last, _NOTE_BLOCK)]
    notes = np.concatenate(
        [_run(networks.note_logits, "note", note_spectrogram, block, context)[:2] for block in blocks], -1
    )
    hits = _run(
        networks.hit_logits, "hit", hit_spectrogram, slice(2 * first, 2 * last), 1 + sum(networks.HIT_DILATIONS)
    )
    return Activations(notes.astype(np.float16), hits, bands[:, 2 * first : 2 * last].swapaxes(0, 1))
