"""Cutting a line's pitch curve into notes, at its onsets and its steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_closing, binary_opening, grey_opening, median_filter

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.onsets import sharpest_attack
from retimbre.dsp.recursive import decaying_peak
from retimbre.dsp.series import runs_of, smoothed, weighted_median
from retimbre.dsp.spectrum import TINY, Floats, decibels
from retimbre.score.activations import onset_chances
from retimbre.score.features import RATE
from retimbre.score.line import (
    BACKGROUND_DB,
    CHORD_FRAMES,
    CLEAN,
    LEAST_FUNDAMENTAL,
    PHRASE_S,
    RISE_DB,
    RISE_FRAMES,
    STEP_S,
    STRAY_FRAMES,
    UNPITCHED,
    Line,
    Mask,
)
from retimbre.score.model import AUDIBLE_RING, LEAST_STEP, RING_S, Note, placement_of, spread_of
from retimbre.score.pitch import PitchTrack, cheapest_path

_GAP_FRAMES = 4  # A pitch may be lost for this long, as between two notes.
_PLATEAU = 0.07  # semitones a frame: a pitch that moves faster is on its way, and says little of a note's key
_NOTE_COST = 2.0  # frames of a pitch that is a semitone or more off, for which a new note is begun
_RELEASED_DB = 9  # under a peak follower that falls by _DECAY_DB_PER_S: a note that stays there has been let go
_DECAY_DB_PER_S = 30  # of that follower, which a plucked note keeps up with
_LEAP = 3  # semitones in a frame
_NO_ONSET = 0.1  # the probability of one, under which the note network overrules the level
_USUAL_LEAP = 4  # semitones. A pitch that is further from the melody needs more evidence, by the square.
_SURE = 25  # evidence that is always enough: 0.1 s of a clean note
_SPEAKING_FRAMES = 15  # that a pitch may take to come clear, behind a pick's thump or the room's ring of the last note
_FAINT = 0.01  # of the power that a note reaches in that time: it has not begun while it has less
_FALLING_FRAMES = 40  # in which even a church takes 3 dB off a ring
_ALIKE = 4  # the ratio of power within which two frames have one level, or one tone


def _steps(keys: Floats, weights: NDArray[np.float64]) -> list[int]:
    """The frames at which a pitch curve goes over to another note, with its first and its end."""
    candidates = np.arange(np.floor(keys.min()), keys.max() + 0.5, 0.25)
    costs = np.clip(1.5 * np.abs(keys[:, None] - candidates) - 0.3, 0, 1) * weights[:, None]
    path = cheapest_path(costs, step=_NOTE_COST, leap=_NOTE_COST)
    edges = [0]
    for first, last in pairwise([*(np.flatnonzero(np.diff(path)) + 1).tolist(), len(keys)]):
        before, after = (
            np.average(keys[own], weights=weights[own] + TINY) for own in (slice(edges[-1], first), slice(first, last))
        )
        if abs(after - before) > LEAST_STEP:
            edges.append(first)
    return [*edges, len(keys)]


@dataclass
class _Span:
    first: int
    last: int
    key: float
    struck: bool


def _spans(line: Line, keys: Floats, pitched: Mask) -> Iterator[_Span]:
    """Notes, in frames. One that is not `struck` takes over from the last."""
    power, last_key = line.track.power + np.float32(TINY), 0.0
    ringing = ~_is_held(power) & (np.roll(power, -2 * _GAP_FRAMES) < power / 2)
    steady = np.exp(-np.square(np.gradient(np.r_[keys, keys[-1]])[:-1] / _PLATEAU))
    weights, heard = (0.1 + steady) * pitched * ~ringing, pitched & ~ringing & (decibels(line.share) > BACKGROUND_DB)
    for start, stop in runs_of(binary_closing(np.pad(pitched, _GAP_FRAMES), np.ones(_GAP_FRAMES + 1))[_GAP_FRAMES:]):
        near = line.onsets[slice(*line.onsets.searchsorted([start - 2 * _GAP_FRAMES, stop - _GAP_FRAMES]))].tolist()
        cuts = [at for at in near if at > start + _GAP_FRAMES]
        for first, last in pairwise([near[-len(cuts) - 1] if len(near) > len(cuts) else start, *cuts, stop]):
            struck, is_first = first <= start + _GAP_FRAMES or line.rises[first] > RISE_DB, True
            for begin, end in pairwise(first + at for at in _steps(keys[first:last], weights[first:last])):
                own = heard[begin:end] & _is_held(grey_opening(power[begin:end], _GAP_FRAMES + 1, mode="constant"))
                if own.sum() >= RISE_FRAMES:
                    key = weighted_median(keys[begin:end], own * np.sqrt(power[begin:end]) + TINY)
                    struck = struck or (is_first and abs(key - last_key) < LEAST_STEP)
                    onset = first if is_first else begin
                    if struck:  # a key's noise or a breath may come first
                        opening = power[onset : min(onset + _SPEAKING_FRAMES, end)]
                        onset += max(int(np.argmax(opening > _FAINT * opening.max())) - 1, 0)
                    yield _Span(onset, begin + int(np.flatnonzero(own)[-1]) + 1, key, struck)
                    struck, is_first, last_key = False, False, key


def _is_doubtful(last: _Span, span: _Span, keys: Floats, track: PitchTrack) -> bool:
    """Whether a note may only be the last one going on: its pitch class never broke off, and it is hardly louder."""
    leap, join = span.key - last.key, slice(max(last.last - RISE_FRAMES, 0), span.first + RISE_FRAMES)
    if abs((leap + 6) % 12 - 6) > LEAST_STEP or span.first - last.last > 2 * _GAP_FRAMES:
        return False
    before, after = (
        track.power[last.first : span.first][-_SPEAKING_FRAMES:],
        track.power[span.first :][:_SPEAKING_FRAMES],
    )
    is_unbroken = (
        track.aperiodicity[join].max() < UNPITCHED if abs(leap) < 6 else np.abs(np.diff(keys[join])).max() > _LEAP
    )
    return bool(is_unbroken and after.max() < 2 * before.max(initial=0))


def _tied(found: list[_Span], keys: Floats, track: PitchTrack, audio: DiskBuffer) -> list[_Span]:
    """A chorus or a room makes one note's level dip and its octave slip, as if it were played again.

    So a doubtful note is tied to the last if the note network hears no onset there, and its `keys` are mended.
    """
    doubtful = {at: span for at, (last, span) in enumerate(pairwise(found), 1) if _is_doubtful(last, span, keys, track)}
    chances = onset_chances(audio, [(span.first * STEP_S, span.key) for span in doubtful.values()])
    going_on, tied = {at for at, chance in zip(doubtful, chances, strict=True) if chance < _NO_ONSET}, []
    for first, last in pairwise([*(at for at in range(len(found)) if at not in going_on), len(found)]):
        key = max(found[first:last], key=lambda span: span.last - span.first).key
        for span in found[first:last]:
            keys[span.first : span.last] += 12 * round((key - span.key) / 12)
        tied.append(_Span(found[first].first, found[last - 1].last, key, found[first].struck))
    return tied


def _is_held(power: Floats) -> Mask:
    """Whether each frame's level is still near that of those before it."""
    return np.asarray(decibels(decaying_peak(power + TINY, _DECAY_DB_PER_S * STEP_S) / (power + TINY)) < _RELEASED_DB)


def _believed(track: PitchTrack, clear: Mask) -> Mask:
    """Without each run of a pitch that is too brief and rough for its distance from the melody, as a hiss's is."""
    evidence = np.log(UNPITCHED / (track.aperiodicity + CLEAN / 10)).clip(0) * clear
    runs = np.cumsum(np.r_[True, (np.abs(np.diff(track.keys)) > _LEAP) | np.diff(clear)])
    melody = smoothed(track.keys, PHRASE_S / STEP_S / 10, evidence**2 * track.power)
    doubt = np.minimum(np.square((track.keys - melody) / _USUAL_LEAP), _SURE)
    return np.asarray(clear & (np.bincount(runs, evidence)[runs] > doubt))


def _keys_of(line: Line, within: Mask) -> tuple[Floats, Mask]:
    """The pitch curve, and where there is one. A note has begun once its level and tone are there, before its pitch."""
    track = line.track
    clear = binary_opening((track.aperiodicity < UNPITCHED) & within & (line.share > 1e-7), np.ones(RISE_FRAMES))
    if not clear.any() or not (clear := _believed(track, clear)).any():
        return track.keys, clear
    keys, pitched = median_filter(_filled(track.keys, clear), 3, mode="nearest"), clear.copy()
    # Two notes that overlap repeat at a pitch far under both. The later one is taken to have begun.
    for first, last in runs_of(clear & (median_filter(track.fundamental, 5) < LEAST_FUNDAMENTAL)):
        if last - first < CHORD_FRAMES and keys[first:last].max() < keys[later := min(last + 3, len(keys) - 1)] - 11:
            keys[max(first - 2, 0) : later] = keys[later]
    for first, last in runs_of(~clear)[: None if clear[-1] else -1]:
        early, own = slice(max(first, last - _SPEAKING_FRAMES), last), slice(last, last + 2 * _GAP_FRAMES)
        levels, trebles = (values[early] / (values[own].mean() + TINY) for values in (track.power, track.treble))
        alike = np.minimum.accumulate(((levels > 1 / _ALIKE) & (trebles < _ALIKE * levels) & within[early])[::-1])[::-1]
        pitched[early], keys[early] = alike, np.where(alike, keys[last], keys[early])
    return keys, pitched


def notes_on(line: Line, audio: DiskBuffer, within: Mask) -> list[Note]:
    """Those of the frames that are `within` a line. A note's curves go on as long as it rings."""
    (keys, pitched), power = _keys_of(line, within), line.track.power + np.float32(TINY)
    found, notes = _tied(list(_spans(line, keys, pitched)), keys, line.track, audio), list[Note]()
    for span, following in zip(found, [*found[1:], None], strict=False):
        slurred = following and not following.struck and following.first - span.last <= 2 * _GAP_FRAMES
        if following and not following.struck and not slurred:
            following.struck = True
        last = following.first if following and slurred else min(span.last, following.first if following else span.last)
        rest = _ring(power[last - 1 : following.first if following else None])
        level = np.sqrt(np.r_[power[span.first : last], rest[rest > AUDIBLE_RING * power[span.first : last].max()]])
        bend = np.pad(_without_strays(keys[span.first : last] - span.key), (0, len(level) - last + span.first), "edge")
        attack = sharpest_attack(audio, RATE, (span.first + 0.5) * STEP_S, 2.5 * STEP_S) if span.struck else None
        start = max(span.first * STEP_S if attack is None else attack, 0)
        own = line.covariance[span.first : span.first + len(level)]
        placement = placement_of(smoothed(own, 1), spread_of(own.sum(0, np.float64)), clear=True)
        note = Note(start, max(last * STEP_S - start, STEP_S), span.key, bend, level, placement, step=STEP_S)
        notes.append(_centred(note if span.struck or not notes else replace(note, slurred_from=notes[-1].key)))
    return notes


def _ring(after: Floats) -> Floats:
    """Of the power from a note's last frame to the next note. Where it stops falling, only the room's noise is left."""
    ring = np.minimum.accumulate(after[: round(RING_S / STEP_S)])[1:]
    flat = ring[_FALLING_FRAMES:] > ring[:-_FALLING_FRAMES] / 2
    return ring[: flat.argmax()] if flat.any() else ring


def _without_strays(bend: Floats) -> Floats:
    """A few frames that a leap parts from the rest of a note are a slip of the tracker, so the note's pitch goes on."""
    edges = [0, *np.flatnonzero(np.abs(np.diff(bend)) > _LEAP) + 1, len(bend)]
    kept = np.concatenate(
        [np.full(b - a, np.abs(bend[a:b]).min() < 1 or b - a > STRAY_FRAMES) for a, b in pairwise(edges)]
    )
    return _filled(bend, kept) if kept.any() else bend


def _filled(keys: Floats, known: Mask) -> Floats:
    """Each that is not `known` takes the nearest that is."""
    sure = np.flatnonzero(known)
    return keys[sure[np.rint(np.interp(np.arange(len(keys)), sure, np.arange(len(sure)))).astype(np.intp)]]


def _centred(note: Note) -> Note:
    """A vibrato's median leans to one of its sides, so the key is the mean of what lies around it."""
    weights = np.square(note.level) * (np.abs(note.bend) < 1.5) + TINY
    centre = float(np.average(note.bend, weights=weights * np.hanning(len(weights) + 2)[1:-1]))
    return replace(note, key=note.key + centre, bend=note.bend - np.float32(centre))
