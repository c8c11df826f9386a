"""Building an instrument from a style's examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.methods.sampler.analysis import unit_of
from retimbre.methods.sampler.audition import checked
from retimbre.methods.sampler.excerpts import evenly_chosen, excerpts_of
from retimbre.methods.sampler.noise import breath, looped, masking_of, room_tone
from retimbre.methods.sampler.resonator import resonated
from retimbre.methods.sampler.ringing import ring_of
from retimbre.methods.sampler.segments import SLOWEST_DECAY, drums_in, segments_of
from retimbre.methods.sampler.song import phrases_of
from retimbre.methods.sampler.texture import Texture, texture_of
from retimbre.methods.sampler.unit import RATE, Instrument, Segment, Stroke
from retimbre.progress import Tick, no_progress
from retimbre.score.model import BAND_STEP_S, Score
from retimbre.score.transcribe import score_of
from retimbre.styles.examples import Example

_MOST_UNITS, _MOST_STROKES, _MOST_RESONANCES, _MOST_BEDS = 20, 24, 6, 3
_PITCHED_SHARE = 0.25  # of an example's power that its notes must have
_CHIRP_KEY, _CHIRP_SHARE = 86, 0.7  # Notes above this key with less than this share are taken for birdsong.
_GLIDE = 0.3  # semitones RMS: a bell keeps steadier than this, and a bird does not
_BED_S = 8
_FAINTEST_BED = 0.03  # beside its strokes: under this, a bed is only the silence between one-shots
_QUIET_BED = 0.1  # A louder one would bury a stroke's own short ring.
_BED_GAIN, _LOUDEST_BED = 1.4, 1.3  # Notes fill more of the time than events did, and would hide the bed.
_MOST_MASKING = 0.4  # of a note's power, that a bed may have where it would hide the note
_MOST_SUSTAIN = 0.9


def _is_pitched(score: Score) -> bool:
    notes = score.confident_notes()
    share = sum(note.energy for note in notes) / (float(score.bands.sum()) * BAND_STEP_S + TINY)
    high = bool(notes) and np.average([n.key for n in notes], weights=[n.energy for n in notes]) > _CHIRP_KEY
    return share > (_CHIRP_SHARE if high else _PITCHED_SHARE)


def _best(segments: list[Segment]) -> list[Segment]:
    """Each further segment near a key is worth half as much, so that the units cover the example's range."""
    worths = np.array([segment.weight * min(segment.audio.shape[1] / RATE, 0.8) for segment in segments])
    seen = Counter[int]()
    for index in np.argsort(-worths):
        worths[index] /= 2 ** min(seen[place := round(segments[index].key / 2)], 9)
        seen[place] += 1
    return [segments[index] for index in np.argsort(-worths)[:_MOST_UNITS] if worths[index] > 0.1 * worths.max()]


def _of_one_kind(segments: list[Segment]) -> list[Segment]:
    """A few notes of a bowed phrase may look struck, or the other way round. They are taken for what most are."""
    votes = [segment.weight * min(segment.audio.shape[1] / RATE, 0.5) for segment in segments]
    if np.average([segment.decay < 0 for segment in segments], weights=votes) > 0.5:
        return [s if s.decay else replace(s, decay=SLOWEST_DECAY, weight=s.weight / 2) for s in segments]
    return [replace(s, decay=0, weight=s.weight / 2) if s.decay else s for s in segments]


def _bed(textures: Sequence[Texture], recordings: Sequence[Floats]) -> tuple[Floats, float]:
    """The loop and its level. One-shots have no bed, so theirs is made up, and plays only as a fill."""
    steady = [t.bed[:, : _BED_S * RATE] for t in textures if t.bed_level > _FAINTEST_BED and t.bed.shape[1] > RATE // 2]
    bed = looped(evenly_chosen(steady, _MOST_BEDS)) if steady else breath(recordings)
    if not steady and any(texture.strokes for texture in textures):
        return bed, 0
    level = _BED_GAIN * float(np.median([texture.bed_level for texture in textures]))
    return bed, min(level, _LOUDEST_BED, (_MOST_MASKING / masking_of(bed)) ** 0.5)


def _without_notes(recordings: Sequence[Floats], warnings: tuple[str, ...]) -> Instrument:
    """Chirps if they glide, else strokes that ring at their own pitch, else resonators."""
    textures = list(map(texture_of, recordings))
    strokes = evenly_chosen([stroke for texture in textures for stroke in texture.strokes], _MOST_STROKES)
    chirps = sorted((chirp for texture in textures for chirp in texture.chirps), key=lambda chirp: -chirp.weight)
    bed, level = _bed(textures, recordings)
    if level < _QUIET_BED and not (len(chirps) > 3 and np.median([chirp.bend.std() for chirp in chirps]) > _GLIDE):
        rings = [ring for stroke in strokes if (ring := ring_of(stroke))]
        if len(rings) > 0.6 * len(strokes) and (units := checked(list(map(unit_of, _best(rings))))[0]):
            return Instrument(tuple(units), tuple(strokes if len(rings) < len(strokes) else ()), bed, level, bed)
    sustain = _MOST_SUSTAIN if chirps else min(1.5 * level, _MOST_SUSTAIN) if strokes else 1
    drives: Sequence[Stroke | None] = evenly_chosen(strokes, 1 if chirps else _MOST_RESONANCES) or [None] * 3
    units = phrases_of(list(map(unit_of, chirps[:_MOST_UNITS]))) if chirps else []
    units += [resonated(stroke, np.roll(bed, -index * RATE, 1), sustain) for index, stroke in enumerate(drives)]
    return Instrument(tuple(units), tuple(strokes), bed, level, bed, warnings)


def _instrument(excerpts: Sequence[tuple[Floats, float]], tick: Tick) -> Instrument:
    """It is pitched if at least half of the excerpts have notes, and some of those play back in tune."""
    recordings, segments, drums, pitched = [audio for audio, _ in excerpts], list[Segment](), list[Stroke](), 0
    for index, (audio, width) in enumerate(excerpts):
        if _is_pitched(score := score_of(Clip(audio[0], RATE))) and (found := list(segments_of(audio, score))):
            segments += [replace(segment, stereo=width > 0) for segment in found]
            drums += drums_in(audio, score)
            pitched += 1
        tick(0.7 * (index + 1) / len(excerpts))
    if pitched < len(excerpts) / 2:
        return _without_notes(recordings, ())
    units = list(map(unit_of, _best(_of_one_kind(segments))))
    units, warnings = checked([unit for unit in units if unit.quality > 0.2 * max(one.quality for one in units)])
    if not units:
        return _without_notes(recordings, warnings)
    strokes = tuple(evenly_chosen(drums, _MOST_STROKES))
    return Instrument(tuple(units), strokes, *room_tone(recordings), breath(recordings), warnings)


def instrument_of(examples: Sequence[Example], tick: Tick = no_progress) -> Instrument:
    excerpts = excerpts_of(examples)
    return replace(_instrument(excerpts, tick), width=float(np.median([width for _, width in excerpts])))
