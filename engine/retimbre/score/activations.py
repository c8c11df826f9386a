"""Running the networks over a clip at RATE, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.spectrum import Floats, band_weights, ear_weights, power_of, stft
from retimbre.score import features, networks
from retimbre.score.features import HANN_BANDWIDTH, HIT_HOP, KEYS, LONG_WINDOW, LOWEST_KEY, NOTE_HOP, RATE, SHORT_WINDOW
from retimbre.score.model import BAND_CENTRES_HZ
from retimbre.system.parallel import in_parallel
from retimbre.system.progress import Tick

SPECTRA_AT_ONCE = 96  # frames: few enough to stay in the processor's cache
_NOTE_BLOCK = 256  # frames, likewise
_HERTZ = np.fft.rfftfreq(SHORT_WINDOW, 1 / RATE)
_BAND_WEIGHTS = band_weights(_HERTZ, BAND_CENTRES_HZ) * ear_weights(_HERTZ) * (_HERTZ > 0)
_NOTE_CONTEXT = networks.NEAR_DILATION + sum(networks.NOTE_DILATIONS)
_GLANCE = 10  # frames to each side, by which one onset is judged
_CHUNK_S = 15.36  # that one thread takes at a time: three blocks


def spectra_at(audio: DiskBuffer, first: int, last: int, window: int, hop: int, step: int = 1) -> NDArray[np.complex64]:
    """(channels, frames, bins), for `range(first, last, step)`. A sound's bins add up to its mean square."""
    samples = audio.read(first * hop - window // 2, (last - 1) * hop + window // 2).T
    return stft(samples * np.float32(HANN_BANDWIDTH**-0.5), window, hop * step, centred=False)


def _powers(audio: DiskBuffer, first: int, last: int, window: int, hop: int) -> Iterator[Floats]:
    for start, stop in spans(last - first, SPECTRA_AT_ONCE * LONG_WINDOW // window):
        yield power_of(spectra_at(audio, first + start, first + stop, window, hop))


def chances_of(logits: Callable[..., Floats], name: str, spectrogram: Floats, frames: slice, context: int) -> Floats:
    first = max(frames.start - context, 0)
    output = logits(np, networks.shipped_weights(name), spectrogram[..., None, first : frames.stop + context])
    return np.asarray(expit(output[..., 0, frames.start - first : frames.stop - first]))


def _widened(audio: DiskBuffer, span: tuple[int, int], hop: int, context: int) -> tuple[int, int]:
    """With all the frames that bear on those of the span, so that they are the same however a clip is cut up."""
    margin = round(features.REFERENCE_S * RATE / hop) + context
    start, stop = span[0] - margin, span[1] + margin
    return (start, stop) if audio.loop else (max(start, -context), min(stop, len(audio) // hop + 1 + context))


def hit_activations(audio: DiskBuffer, frames: int, tick: Tick) -> tuple[Floats, Floats]:
    """The (1 + DRUMS, frames) probabilities of any hit and of each drum, and the `bands` of a `Score`."""
    context = 1 + sum(networks.HIT_DILATIONS)
    hits = np.empty((1 + len(networks.DRUMS), frames), np.float32)
    bands = np.empty((frames, audio.width, len(BAND_CENTRES_HZ)), np.float32)

    def fill(span: tuple[int, int]) -> None:
        start, stop = _widened(audio, span, HIT_HOP, context)
        powers = _powers(audio, start, stop, SHORT_WINDOW, HIT_HOP)
        parts = [(features.hit_spectrogram(one.sum(0)).T, one @ _BAND_WEIGHTS.T) for one in powers]
        spectrogram, own_bands = (np.concatenate(one, -2) for one in zip(*parts, strict=True))
        own = slice(span[0] - start, span[1] - start)
        hits[:, slice(*span)] = chances_of(
            networks.hit_logits, "hit", features.normalized(spectrogram.T, HIT_HOP), own, context
        )
        bands[slice(*span)] = own_bands[:, own].swapaxes(0, 1)

    in_parallel(fill, list(spans(frames, round(_CHUNK_S * RATE / HIT_HOP))), tick)
    return hits, bands


def _note_chances(audio: DiskBuffer, span: tuple[int, int], heard: tuple[int, int]) -> Floats:
    """(2, KEYS, frames) of the span, by the frames that are `heard` around it."""
    long, short = (
        np.concatenate([power.sum(0) for power in _powers(audio, *heard, window, NOTE_HOP)])
        for window in (LONG_WINDOW, SHORT_WINDOW)
    )
    spectrogram, offset = features.normalized(features.note_spectrogram(long, short), NOTE_HOP), span[0] - heard[0]
    blocks = (slice(offset + first, offset + last) for first, last in spans(span[1] - span[0], _NOTE_BLOCK))
    return np.concatenate(
        [chances_of(networks.note_logits, "note", spectrogram, one, _NOTE_CONTEXT)[:2] for one in blocks], -1
    )


def note_activations(audio: DiskBuffer, wanted: NDArray[np.bool_], tick: Tick) -> NDArray[np.float16]:
    """The (2, KEYS, frames) probabilities of a note and of an onset, for the chunks in which a frame is `wanted`."""
    notes = np.zeros((2, KEYS, len(wanted)), np.float16)

    def fill(span: tuple[int, int]) -> None:
        notes[..., slice(*span)] = _note_chances(audio, span, _widened(audio, span, NOTE_HOP, _NOTE_CONTEXT))

    chunks = spans(len(wanted), round(_CHUNK_S * RATE / NOTE_HOP))
    in_parallel(fill, [span for span in chunks if wanted[slice(*span)].any()], tick)
    return notes


def onset_chances(audio: DiskBuffer, onsets: Sequence[tuple[float, float]]) -> list[float]:
    """How likely a note is to start near each time and key. It listens only around them."""

    def chance(onset: tuple[float, float]) -> float:
        frame, row = round(onset[0] * RATE / NOTE_HOP), min(max(round(onset[1]) - LOWEST_KEY, 1), KEYS - 2)
        starting = _note_chances(audio, (frame - 2, frame + 3), (frame - _GLANCE, frame + _GLANCE))[1]
        return float(starting[row - 1 : row + 2].max())

    return in_parallel(chance, onsets) if onsets else []
