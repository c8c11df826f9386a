"""From tracks to notes, with their curves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.onsets import sharpest_attack
from retimbre.dsp.series import weighted_median
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.score.features import RATE
from retimbre.score.model import (
    AUDIBLE_RING,
    LEAST_STEP,
    RING_S,
    STEP_S,
    TOGETHER_S,
    Note,
    placement_of,
    spread_of,
    tuning_of,
)
from retimbre.score.partials import Readings, readings_of
from retimbre.score.tracking import Track
from retimbre.system.progress import Tick

_ONSET_REACH_S = 0.03  # around the network's onset, within which the attack is sought
_CLEAR_SHARE = 0.5  # A note with this share of the clip's power has a pitch curve that can be trusted.
_SLUR_LEAP = 12.5  # semitones, at the most
_SLUR_DIP = 0.4  # of the amplitude, that the clip keeps through a slur


def pitch_trust(share: ArrayLike) -> NDArray[np.float64]:
    """From 0 to 1, for a share of the power. In a crowd a measured curve is mostly noise, and the key is safer."""
    return np.asarray(np.clip(2 * np.asarray(share) / _CLEAR_SHARE - 1, 0, 1))


def _note(track: Track, start: float, readings: Readings, spread: Floats, total: Floats) -> Note:
    gate, pitch, power = len(track.keys), readings.pitch, readings.power + TINY
    share = float(min(power[:gate].sum() / (total[track.first : track.last].sum() + TINY), 1))
    key = weighted_median(pitch[:gate], power[:gate])
    trust = pitch_trust(share) * np.minimum(20 * power[:gate] / power.max(), 1)
    steps = np.array(track.keys) - key
    steps = np.where(np.abs(steps) > 0.75, np.rint(steps), 0)
    measured = pitch[:gate] - key
    bend = steps + trust * (measured - steps)
    weights = power[:gate] * (np.abs(bend) < 0.8) + TINY
    key += (centre := float(bend @ weights / weights.sum()))
    power[gate - 1 :] = np.minimum.accumulate(power[gate - 1 :])
    audible = gate + int((power[gate:] > AUDIBLE_RING * power.max()).sum())
    return Note(
        start,
        max(track.last * STEP_S - start, STEP_S),
        key,
        (bend.take(np.arange(audible), mode="clip") - centre).astype(np.float32),
        np.sqrt(power[:audible]),
        placement_of(readings.covariance[:audible], spread, clear=share > _CLEAR_SHARE),
        track.confidence,
        share,
    )


def _tuned(notes: list[Note]) -> list[Note]:
    """Notes in a crowd are too hard to measure one by one, so they take the nearest key in the clip's own tuning."""
    tuning = tuning_of(notes)

    def snapped(note: Note) -> Note:
        key = round(note.key - tuning) + tuning
        return replace(note, key=key) if note.share < _CLEAR_SHARE and abs(key - note.key) < 0.35 else note

    return list(map(snapped, notes)) if tuning else notes


def _slurred(notes: list[Note], sharp: Sequence[bool], total: Floats) -> list[Note]:
    """Mark each note that takes over from another with no attack, and with no dip in the clip's level."""
    ends = np.array([note.end for note in notes])
    order = ends.argsort()
    ends, free = ends[order], set(range(len(notes)))
    for index, note in enumerate(notes):
        at = round(note.start / STEP_S)
        around = total[max(at - 4, 0) : at + 5]
        if sharp[index] or not 4 <= at < len(total) - 4 or around[2:-2].min() < _SLUR_DIP**2 * around.max():
            continue
        ending = order[slice(*np.searchsorted(ends, [note.start - TOGETHER_S, note.start + 2 * TOGETHER_S]))]
        leaps = {
            int(i): abs(notes[i].key - note.key)
            for i in ending
            if i in free and notes[i].start < note.start - TOGETHER_S
        }
        if leaps and LEAST_STEP < leaps[before := min(leaps, key=leaps.__getitem__)] < _SLUR_LEAP:
            free.remove(before)
            notes[index] = replace(note, slurred_from=notes[before].key)
    return notes


def _measured(audio: DiskBuffer, tracks: Sequence[Track], length: int, tick: Tick) -> tuple[Readings, NDArray[np.intp]]:
    """Readings along each track and on into any rest after it, end to end; and where each track's begin and end."""
    rests = np.ones(length + 1, bool)
    for track in tracks:
        rests[track.first : track.last - 3] = False
    rests[-1] = False
    counts = [len(t.keys) + int(rests[t.last : t.last + round(RING_S / STEP_S)].cumprod().sum()) for t in tracks]
    frames = np.concatenate([track.first + np.arange(count) for track, count in zip(tracks, counts, strict=True)])
    keys = np.concatenate([t.keys + t.keys[-1:] * (n - len(t.keys)) for t, n in zip(tracks, counts, strict=True)])
    trust = np.repeat(np.array([track.confidence for track in tracks], np.float32), counts)
    return readings_of(audio, frames, keys, trust, tick), np.cumsum([0, *counts])


def notes_of(audio: DiskBuffer, tracks: Sequence[Track], total: Floats, tick: Tick) -> list[Note]:
    """`audio` is at RATE, and `total` is its power in each frame."""
    if not tracks:
        return []
    readings, edges = _measured(audio, tracks, len(total), tick)
    spreads = spread_of(np.add.reduceat(readings.covariance, edges[:-1], dtype=np.float64))
    notes, sharp = [], []
    for index, track in enumerate(tracks):
        attack = sharpest_attack(audio, RATE, track.onset * STEP_S, _ONSET_REACH_S)
        start = max(track.onset * STEP_S if attack is None else attack, 0)
        notes.append(_note(track, start, readings[edges[index] : edges[index + 1]], spreads[index], total))
        sharp.append(attack is not None)
    return sorted(_slurred(_tuned(notes), sharp, total), key=lambda note: note.start)
