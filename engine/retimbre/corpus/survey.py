"""Building an instrument from a style's examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.corpus.analysis import unit_of
from retimbre.corpus.checking import checked
from retimbre.corpus.excerpts import Excerpt, evenly_chosen, excerpts_of
from retimbre.corpus.inventory import Found, found_in
from retimbre.corpus.noise import background, looped, masking_of, shaped_noise
from retimbre.corpus.resonator import resonated
from retimbre.corpus.ringing import ring_of
from retimbre.corpus.segments import drums_in, segments_of
from retimbre.corpus.song import phrases_of
from retimbre.corpus.texture import QUIET_BED, Texture, texture_of
from retimbre.corpus.unit import RATE, Corpus, Segment, Stroke, Unit
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.score.model import BAND_STEP_S, Note, Score
from retimbre.score.transcribe import score_of
from retimbre.styles.examples import Example
from retimbre.system.progress import Tick, no_progress

_MOST_UNITS = 32  # More would take longer to analyse, and seldom be chosen.
_MOST_STROKES = 24  # enough for ten pads with round robins
_MOST_RESONANCES = 6  # which take turns, each with another stroke
_MOST_BEDS = 3  # excerpts that are joined into the bed
_PITCHED_SHARE = 0.25  # of an example's power that its notes must have
_CHIRP_KEY = 86  # Notes above it may be birdsong,
_CHIRP_SHARE = 0.7  # and are taken for that with less than this share of the power.
_GLIDE = 0.3  # semitones RMS: a bell keeps steadier than this, and a bird does not
_WANDER = (0.1, 0.3)  # semitones RMS, of a string and of a singer, whose syllables fall away as if they were struck
_WHOLE_S = 0.8  # A shorter note says less of how the instrument goes on.
_BED_S = 8  # of each excerpt, in the bed
_FAINTEST_BED = 0.03  # beside its strokes: under this, a bed is only the silence between one-shots
_BED_GAIN = 1.4  # Notes fill more of the time than events did, and would hide the bed.
_LOUDEST_BED = 1.6  # times the notes' level
_MOST_MASKING = 0.4  # of a note's power, that a bed may have where it would hide the note
_MOST_SUSTAIN = 0.9  # of a resonator's first level, so that its start is still heard
_LEAST_QUALITY = 0.2  # of the best note's


def _is_pitched(score: Score) -> bool:
    notes = score.confident_notes()
    share = sum(note.energy for note in notes) / (float(score.bands.sum()) * BAND_STEP_S + TINY)
    share = 1 if notes and score.line_share > 0.5 else share
    high = bool(notes) and np.average([n.key for n in notes], weights=[n.energy for n in notes]) > _CHIRP_KEY
    return share > (_CHIRP_SHARE if high else _PITCHED_SHARE)


def _heard(excerpt: Excerpt) -> Score:
    """A line on one key may be one note that beats. The note network tells that from repeated notes, so it decides."""
    clip = Clip(excerpt.audio[0], RATE)
    score = score_of(clip)
    if score.line_share and len(notes := score.confident_notes()) > 1 and _is_on_one_key(notes):
        other = score_of(clip, hear="chords")
        if 0 < len(fewer := other.confident_notes()) < len(notes) and _is_on_one_key([*notes, *fewer]):
            return replace(other, line_share=score.line_share)
    return score


def _is_on_one_key(notes: Sequence[Note]) -> bool:
    return bool(np.ptp([note.key for note in notes]) < 1)


def _on_its_root(score: Score, root: float | None) -> Score:
    """A sampler's file is one note, on the root that it states, if all that was heard in it are harmonics of that.

    Many files state a root that nobody chose, and those are left as they were heard.
    """
    notes = score.confident_notes()
    if root is None or not notes:
        return score
    note = max(notes, key=lambda one: one.energy)
    orders = 2 ** ((np.array([one.key for one in notes]) - root) / 12)
    harmonics = np.rint(orders).clip(1, 4)
    if np.abs(12 * np.log2(orders / harmonics)).max() > 0.5 or max(one.start for one in notes) > note.start + 0.1:
        return score
    return replace(score, notes=[replace(note, key=note.key - 12 * float(np.log2(harmonics[notes.index(note)])))])


def _polyphony(score: Score) -> int:
    notes = score.confident_notes()
    starts, ends = np.sort([note.start for note in notes]), np.sort([note.end for note in notes])
    middles = [note.start + note.length / 2 for note in notes]
    return int(np.percentile(starts.searchsorted(middles) - ends.searchsorted(middles), 75))


def _wholeness(segment: Segment) -> float:
    """From 0 to 1, by its length."""
    return float(min(segment.audio.shape[1] / RATE / _WHOLE_S, 1))


def _best(segments: list[Segment]) -> list[Segment]:
    """Each further segment at a key and a level is worth half as much, so that the units cover the example's range."""
    worths = np.array([segment.weight * _wholeness(segment) for segment in segments])
    seen = Counter[tuple[int, int]]()
    for index in np.argsort(-worths):
        cell = round(segments[index].key), round(segments[index].level_db / 6)
        worths[index] /= 2 ** min(seen[cell], 9)
        seen[cell] += 1
    return [segments[index] for index in np.argsort(-worths)[:_MOST_UNITS]]


def _of_one_kind(segments: list[Segment]) -> list[Segment]:
    """A few notes of a bowed phrase may look struck, or the other way round. They are taken for what most are."""
    votes = [one.weight * _wholeness(one) * (0.01 if one.slur else 1) for one in segments]
    struck = [np.interp(one.bend.std(), _WANDER, [1, 0.6]) if one.decay else 0 for one in segments]
    if np.average(struck, weights=votes) > 0.5:
        usual = float(np.median([one.decay for one in segments if one.decay]))
        return [replace(one, decay=usual * ((one.decay or usual) / usual) ** _wholeness(one)) for one in segments]
    return [replace(one, decay=0) for one in segments]


def _bed(textures: Sequence[Texture], recordings: Sequence[Floats]) -> tuple[Floats, float]:
    """The loop and its level. One-shots have no bed, so theirs is made up, and plays only as a fill."""
    steady = [t.bed[:, : _BED_S * RATE] for t in textures if t.bed_level > _FAINTEST_BED and t.bed.shape[1] > RATE // 2]
    bed = looped(evenly_chosen(steady, _MOST_BEDS)) if steady else shaped_noise(recordings)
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


def _without_notes(examples: Sequence[Example], excerpts: Sequence[Excerpt]) -> tuple[Corpus, list[Found]]:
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
    if level < QUIET_BED and not (len(chirps) > 3 and glides):
        units, strokes, rings = _ringing(examples, cut)
        if units:
            return Corpus(units, strokes, bed, level, bed), rings
    sung = [(chirp, unit_of(chirp), True) for chirp in chirps[:_MOST_UNITS]]
    found = found_in(examples, [*sung, *((stroke, stroke, True) for stroke in cut)])
    units, strokes = _units(found), _strokes(found)
    sustain = _MOST_SUSTAIN if units else min(1.5 * level, _MOST_SUSTAIN) if strokes else 1
    drives: Sequence[Stroke | None] = evenly_chosen(strokes, 1 if units else _MOST_RESONANCES) or [None] * 3
    resonances = [resonated(stroke, np.roll(bed, -index * RATE, 1), sustain) for index, stroke in enumerate(drives)]
    phrases = phrases_of(units) if units else ()
    return Corpus((*phrases, *resonances), strokes, bed, level, bed), _notes(rings) + found


def _notes(found: Sequence[Found]) -> list[Found]:
    return [one for one in found if one.root is not None]


def _survey(examples: Sequence[Example], excerpts: Sequence[Excerpt], tick: Tick) -> tuple[Corpus, list[Found]]:
    """It is pitched if at least half of the excerpts have notes, and some of those play back in tune."""
    segments, drums, polyphonies = list[Segment](), list[Stroke](), list[int]()
    for index, excerpt in enumerate(excerpts):
        score = _on_its_root(_heard(excerpt), examples[excerpt.example].root)
        if _is_pitched(score) and (notes := excerpt.located(segments_of(excerpt.audio, score))):
            level_db = 20 * np.log10(examples[excerpt.example].peak or 1)
            segments += [replace(segment, stereo=excerpt.width > 0, level_db=level_db) for segment in notes]
            drums += excerpt.located(drums_in(excerpt.audio, score))
            polyphonies.append(_polyphony(score))
        tick(0.7 * (index + 1) / len(excerpts))
    if len(polyphonies) < len(excerpts) / 2:
        return _without_notes(examples, excerpts)
    found, warnings = _notes_in(examples, _of_one_kind(segments), evenly_chosen(drums, _MOST_STROKES), _LEAST_QUALITY)
    if units := _units(found):
        recordings = [excerpt.audio for excerpt in excerpts]
        warnings = () if any(one.used and not one.passed for one in found) else warnings
        bed, level = background(recordings)
        return Corpus(
            units, _strokes(found), bed, 0, shaped_noise(recordings), warnings, 0, level, max(polyphonies)
        ), found
    if any(one.passed for one in _notes(found)):
        warnings = ("all of its notes are switched off, so it is played as an unpitched sound",)
    instrument, others = _without_notes(examples, excerpts)
    return replace(instrument, warnings=() if instrument.pitched else warnings), _notes(found) + others


def survey(examples: Sequence[Example], tick: Tick = no_progress) -> tuple[Corpus, list[Found]]:
    """The instrument, and all that was found for it in the examples' order, whether it is used or not."""
    excerpts = excerpts_of(examples)
    instrument, found = _survey(examples, excerpts, tick)
    found.sort(key=lambda one: (one.example, one.detected.start, one.detected.heard or 0))
    return replace(instrument, width=float(np.median([excerpt.width for excerpt in excerpts]))), found


def corpus_of(examples: Sequence[Example], tick: Tick = no_progress) -> Corpus:
    return survey(examples, tick)[0]
