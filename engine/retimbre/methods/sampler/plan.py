"""What needs the whole clip: which notes are played, and in what octave."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import overview_of
from retimbre.corpus.unit import Corpus
from retimbre.methods.sampler.droning import with_drones
from retimbre.methods.sampler.snapping import snap
from retimbre.score.events import GAIN, KEY, KIND, LENGTH, LEVEL, MAX_VOICES, RING, TILT, TIME, TRANSPOSE, Kind, Rows
from retimbre.score.model import CONFIDENT
from retimbre.score.performance import Performance
from retimbre.score.scales import scale_of
from retimbre.settings import USUAL_STRENGTH, Settings

BASS_KEY = 47.5  # Notes under it are a bass line, where they play alone or beneath the others.
_REACH = 6  # semitones that a melody may lie outside the example's range before it moves
_KEYS = (42, 108)  # that a move may reach: lower, chords turn to mud
_HEIGHT_DB = 0.5  # for each semitone: of two notes, the higher is taken for the lead unless it is this much softer
_HAND_OVER_S = 0.08  # A note that ends this soon gives its voice to a new one.
SPARE_VOICES = 2  # over those that the example plays at once, at strength 1
_DOUBT = 0.3  # by which `cleanup` 0 lowers the confidence that a note needs
BASS_TILT_DB = -3.0  # an octave: a bass under other parts leaves the middle to them
_LAST_S = 0.25  # A note that ends this near the last start is still among the last, and rings into the tail.
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Plan:
    """`starts` are the performance's at these `indices`, as they are to be played. `octaves` is the melody's move."""

    starts: Rows
    indices: NDArray[np.intp]
    octaves: int
    keys: set[int]
    """All that are reached."""
    others: Rows
    moves: Callable[[int], Rows]
    """With `others`, as in the performance, but in the scale."""


def thinned(starts: Rows, lengths: np.ndarray, voices: np.ndarray) -> np.ndarray:
    """The notes' lengths, with at most so many `voices` at each start. One that is left out has none.

    A new note takes the place of the least prominent, if it stands out more.
    """
    times, ends = starts[:, TIME], starts[:, TIME] + lengths
    prominence = 20 * np.log10(starts[:, LEVEL] * starts[:, GAIN] + 1e-20) + _HEIGHT_DB * np.minimum(starts[:, KEY], 84)
    sounding: list[int] = []
    for index, time in enumerate(times.tolist()):
        sounding = [one for one in sounding if ends[one] > time]
        if len(sounding) >= voices[index]:
            ending = [one for one in sounding if ends[one] < time + min(_HAND_OVER_S, lengths[index] / 2)]
            weakest = min(ending or sounding, key=lambda one: prominence[one] - 10 * (time - times[one]))
            if not ending and prominence[weakest] - 10 * (time - times[weakest]) > prominence[index]:
                ends[index] = time
                continue
            sounding.remove(weakest)
            ends[weakest] = time if time - times[weakest] > _HAND_OVER_S / 2 else times[weakest]
        sounding.append(index)
    return np.where(ends < times + lengths, ends - times, lengths)


def _centre(starts: Rows, lengths: np.ndarray) -> float:
    return float(np.average(starts[:, KEY], weights=starts[:, LEVEL] * lengths + 1e-20))


def bass_line(starts: Rows, lengths: np.ndarray) -> Mask:
    """The low notes, unless they are only the bottom of a melody that reaches higher."""
    low = starts[:, KEY] < BASS_KEY
    if low.all() or not low.any():
        return low
    middles, high = starts[low, TIME] + lengths[low] / 2, starts[~low, TIME]
    covered = np.r_[-np.inf, np.maximum.accumulate(high + lengths[~low])][high.searchsorted(middles)] > middles
    weights = starts[:, LEVEL] * lengths + 1e-20
    if np.average(covered, weights=weights[low]) > 0.5 and weights[low].sum() > 0.1 * weights.sum():
        return low
    return np.full(len(low), _centre(starts, lengths) < BASS_KEY - 2)


def octaves_toward(melody: Rows, lengths: np.ndarray, keys: Sequence[float]) -> int:
    """The fewest octaves that bring a melody within reach of the recorded `keys`. It never becomes a bass line."""
    if not len(melody):
        return 0
    centre = _centre(melody, lengths)
    away = np.clip(centre, max(min(keys), BASS_KEY + 1), max(*keys, BASS_KEY + 1)) - centre
    octaves = int(np.sign(away) * max(np.ceil((abs(away) - _REACH) / 12), 0))
    low, high = np.percentile(melody[:, KEY], [10, 95])
    return int(np.clip(octaves, min(-((low - _KEYS[0]) // 12), 0), max((_KEYS[1] - high) // 12, 0)))


def folded(keys: np.ndarray, recorded: Sequence[float], handed: np.ndarray) -> np.ndarray:
    """The semitones, in whole octaves, that bring each note near the recorded ones: nearer as more is `handed`."""
    away = np.clip(keys, *np.percentile(recorded, [20, 80])) - keys
    return np.asarray(12 * np.sign(away) * np.maximum(np.ceil((np.abs(away) - _REACH / (handed + 1e-9)) / 12), 0))


def values_at(settings: Settings, name: str, times: np.ndarray) -> np.ndarray:
    """A setting along its curve, if it has one. `times` are from the region's start."""
    points = np.array(settings.curves.get(name, [(0, getattr(settings, name))]))
    return np.asarray(np.interp(times + settings.start, *points.T))


def handed_over(strength: float | np.ndarray) -> np.ndarray:
    """From 0 to 1: how far it is above its default."""
    return np.asarray(np.maximum(strength - USUAL_STRENGTH, 0) / (1 - USUAL_STRENGTH))


def least_confidence(cleanup: float | np.ndarray) -> float | np.ndarray:
    """That a note needs, to be played."""
    return CONFIDENT - _DOUBT * (1 - cleanup)


def octaves_for(performance: Performance, corpus: Corpus, settings: Settings) -> int:
    """A region takes those of its whole clip."""
    if settings.register != "auto" or (performance.anchored and corpus.pitched):
        return 0
    whole = performance.whole or performance
    seen = np.searchsorted(np.ravel(overview_of(whole.seconds)), whole.starts[:, TIME] + whole.lengths / 2) % 2 == 1
    notes = (whole.starts[:, KIND] == Kind.START) & (whole.confidences >= CONFIDENT)
    notes = notes & seen if (notes & seen).any() else notes
    starts, lengths = whole.starts[notes], whole.lengths[notes]
    melody = ~bass_line(starts, lengths)
    return octaves_toward(starts[melody], lengths[melody], corpus.keys)


def plan_of(performance: Performance, corpus: Corpus, settings: Settings, octaves: int) -> Plan:
    starts, lengths = performance.starts.copy(), performance.lengths.copy()
    is_hit, times = starts[:, KIND] == Kind.HIT, starts[:, TIME]
    notes = ~is_hit & (performance.confidences >= least_confidence(values_at(settings, "cleanup", times)))
    handed = handed_over(values_at(settings, "strength", times))
    voices = np.minimum(np.rint((corpus.polyphony + SPARE_VOICES) / (handed + 1e-9)), settings.polyphony or np.inf)
    if voices.min(initial=np.inf) < MAX_VOICES:
        lengths[notes] = thinned(starts[notes], lengths[notes], voices[notes])
        cut = lengths < performance.lengths
        starts[cut, LENGTH] = lengths[cut]
        notes &= ~cut | (lengths > 0)
    bass = np.zeros(len(starts), bool)
    bass[notes] = bass_line(starts[notes], lengths[notes])
    starts[:, TRANSPOSE] = values_at(settings, "transpose", times) + 12 * octaves * (notes & ~bass)
    if handed.any() and settings.register == "auto":
        starts[notes, TRANSPOSE] += folded(starts[notes, KEY] + 12 * octaves * ~bass[notes], corpus.keys, handed[notes])
    if not performance.anchored and (notes & ~bass).any():
        starts[bass, TILT] = BASS_TILT_DB
    if notes.any():
        starts[notes & (times + lengths > times[notes].max() - _LAST_S), RING] = settings.tail
    indices = np.flatnonzero(notes | (is_hit & (settings.drums == "restyle")))
    others, moves, chord = performance.others, performance.moves, list[int]()
    if scale := scale_of(settings.scale):
        moves = snap(performance, starts, indices.tolist(), scale)
        if corpus.pitched:
            others = with_drones(performance, chord := scale.chord_near(corpus.middle_key))
    spans = np.rint((starts[:, KEY] + starts[:, TRANSPOSE])[notes, None] + performance.bends[notes]).astype(int)
    keys = {key for low, high in {*map(tuple, spans.tolist())} for key in range(low - 1, high + 2)}
    if is_hit[indices].any():
        keys |= {*range(round(corpus.middle_key) - 19, round(corpus.middle_key) + 20)} if corpus.pitched else set()
        keys |= {*range(29, 46)}
    return Plan(starts[indices], indices, octaves, keys | {*chord}, others, moves)
