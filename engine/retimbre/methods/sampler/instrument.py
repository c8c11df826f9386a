"""Building an instrument from a style's examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.methods.sampler.analysis import unit_of
from retimbre.methods.sampler.audition import checked
from retimbre.methods.sampler.excerpts import Excerpt, evenly_chosen, excerpts_of
from retimbre.methods.sampler.inventory import Found, found_in
from retimbre.methods.sampler.noise import breath, looped, masking_of, room_tone
from retimbre.methods.sampler.resonator import resonated
from retimbre.methods.sampler.ringing import ring_of
from retimbre.methods.sampler.segments import SLOWEST_DECAY, drums_in, segments_of
from retimbre.methods.sampler.song import phrases_of
from retimbre.methods.sampler.texture import Texture, texture_of
from retimbre.methods.sampler.unit import RATE, Instrument, Segment, Stroke, Unit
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
_LEAST_QUALITY = 0.2  # of the best note's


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


def _notes_in(
    examples: Sequence[Example], segments: list[Segment], strokes: Sequence[Stroke], least_quality: float = 0
) -> tuple[list[Found], tuple[str, ...]]:
    """Units for the best segments, checked and corrected, and the strokes. `least_quality` is of the best unit's."""
    units = list(map(unit_of, segments := _best(segments)))
    passed, warnings = checked([one for one in units if one.quality > least_quality * max(u.quality for u in units)])
    notes = [(cut, passed.get(unit, unit), unit in passed) for cut, unit in zip(segments, units, strict=True)]
    return found_in(examples, [*notes, *((stroke, stroke, True) for stroke in strokes)]), warnings


def _units(found: Sequence[Found]) -> tuple[Unit, ...]:
    return tuple(one.sound for one in found if one.used and isinstance(one.sound, Unit))


def _strokes(found: Sequence[Found]) -> tuple[Stroke, ...]:
    return tuple(one.sound for one in found if one.used and isinstance(one.sound, Stroke))


def _ringing(
    examples: Sequence[Example], strokes: Sequence[Stroke]
) -> tuple[tuple[Unit, ...], tuple[Stroke, ...], list[Found]]:
    """If most strokes ring at a pitch of their own: their units, and the strokes too unless they all ring."""
    rings = [ring for stroke in strokes if (ring := ring_of(stroke))]
    if len(rings) <= 0.6 * len(strokes):
        return (), (), []
    found, _ = _notes_in(examples, rings, strokes if len(rings) < len(strokes) else ())
    return _units(found), _strokes(found), found


def _without_notes(examples: Sequence[Example], excerpts: Sequence[Excerpt]) -> tuple[Instrument, list[Found]]:
    """Chirps if they glide, else strokes that ring at their own pitch, else resonators."""
    recordings = [excerpt.audio for excerpt in excerpts]
    textures = list(map(texture_of, recordings))
    pairs = list(zip(excerpts, textures, strict=True))
    cut = evenly_chosen([one for excerpt, texture in pairs for one in excerpt.located(texture.strokes)], _MOST_STROKES)
    chirps = [one for excerpt, texture in pairs for one in excerpt.located(texture.chirps)]
    chirps.sort(key=lambda chirp: -chirp.weight)
    glides = bool(chirps) and np.median([chirp.bend.std() for chirp in chirps]) > _GLIDE
    if not glides and 2 * len(chirps) < len(cut):  # a drum or two that ring do not make a kit into birdsong
        chirps = []
    bed, level = _bed(textures, recordings)
    rings: list[Found] = []
    if level < _QUIET_BED and not (len(chirps) > 3 and glides):
        units, strokes, rings = _ringing(examples, cut)
        if units:
            return Instrument(units, strokes, bed, level, bed), rings
    sung = [(chirp, unit_of(chirp), True) for chirp in chirps[:_MOST_UNITS]]
    found = found_in(examples, [*sung, *((stroke, stroke, True) for stroke in cut)])
    units, strokes = _units(found), _strokes(found)
    sustain = _MOST_SUSTAIN if units else min(1.5 * level, _MOST_SUSTAIN) if strokes else 1
    drives: Sequence[Stroke | None] = evenly_chosen(strokes, 1 if units else _MOST_RESONANCES) or [None] * 3
    resonances = [resonated(stroke, np.roll(bed, -index * RATE, 1), sustain) for index, stroke in enumerate(drives)]
    phrases = phrases_of(units) if units else ()
    return Instrument((*phrases, *resonances), strokes, bed, level, bed), _notes(rings) + found


def _notes(found: Sequence[Found]) -> list[Found]:
    return [one for one in found if one.root is not None]


def _survey(examples: Sequence[Example], excerpts: Sequence[Excerpt], tick: Tick) -> tuple[Instrument, list[Found]]:
    """It is pitched if at least half of the excerpts have notes, and some of those play back in tune."""
    segments, drums, pitched = list[Segment](), list[Stroke](), 0
    for index, excerpt in enumerate(excerpts):
        score = score_of(Clip(excerpt.audio[0], RATE))
        if _is_pitched(score) and (notes := excerpt.located(segments_of(excerpt.audio, score))):
            segments += [replace(segment, stereo=excerpt.width > 0) for segment in notes]
            drums += excerpt.located(drums_in(excerpt.audio, score))
            pitched += 1
        tick(0.7 * (index + 1) / len(excerpts))
    if pitched < len(excerpts) / 2:
        return _without_notes(examples, excerpts)
    found, warnings = _notes_in(examples, _of_one_kind(segments), evenly_chosen(drums, _MOST_STROKES), _LEAST_QUALITY)
    if units := _units(found):
        recordings = [excerpt.audio for excerpt in excerpts]
        warnings = () if any(one.used and not one.passed for one in found) else warnings
        return Instrument(units, _strokes(found), *room_tone(recordings), breath(recordings), warnings), found
    if any(one.passed for one in _notes(found)):
        warnings = ("all of its notes are switched off, so it is played as an unpitched sound",)
    instrument, others = _without_notes(examples, excerpts)
    return replace(instrument, warnings=() if instrument.pitched else warnings), _notes(found) + others


def survey(examples: Sequence[Example], tick: Tick = no_progress) -> tuple[Instrument, list[Found]]:
    """The instrument, and all that was found for it in the examples' order, whether it is used or not."""
    excerpts = excerpts_of(examples)
    instrument, found = _survey(examples, excerpts, tick)
    found.sort(key=lambda one: (one.example, one.place.start, one.place.heard or 0))
    return replace(instrument, width=float(np.median([excerpt.width for excerpt in excerpts]))), found


def instrument_of(examples: Sequence[Example], tick: Tick = no_progress) -> Instrument:
    return survey(examples, tick)[0]
