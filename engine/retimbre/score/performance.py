"""What the synth is to play, from a score that was heard or from MIDI."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.ndimage import median_filter

from retimbre.dsp.series import runs_of, smoothed
from retimbre.dsp.spectrum import TINY, decibels, key_of
from retimbre.score import events as column
from retimbre.score.events import EVERY_PART, MIX, Event, Kind, Rows, rows_of
from retimbre.score.midi_reading import notes_in
from retimbre.score.model import BAND_CENTRES_HZ, BAND_STEP_S, GRAIN_S, STEP_S, Hit, Note, Placement, Score

SLUR_LEAD_S = 0.01
"""A slurred note starts this early, so that it has half taken over when its time comes."""
SLIDE_S = 0.06  # Slower changes of pitch are slides, and faster ones vibrato.
FULL_VIBRATO = 0.2  # semitones RMS, at which the example's own gives way
_TRANSITION_S = 0.08  # at each end of a note, in which its pitch may be on its way from or to another
_KEY_S = 0.14  # A shorter stay on another key is a dip or a scoop.
_EXPOSED = 3.0  # the rise in power at an attack from which the dip before it is kept, by pre-onset ducking
_AROUND_S = 0.025  # before and after an attack, over which that is measured
_DUCK_S = 0.08  # before an attack
_DAMPING_S = 0.085  # in which what rings fades out at a silence
_FAINT = 1e-7  # of the loudest frame's power: noise under this is not worth playing


@dataclass(frozen=True)
class Performance:
    """`starts` has each note and hit in order, with its `lengths`, for a plan to choose among and to transpose.

    `others` are the events that belong to no one of them. `moves` gives those of the start of that index.
    `anchored` notes are written where they are meant.
    """

    seconds: float
    starts: Rows
    lengths: np.ndarray
    confidences: np.ndarray
    bends: np.ndarray
    """(starts, 2): the lowest and the highest that each reaches."""
    others: Rows
    moves: Callable[[int], Rows]
    anchored: bool = False
    whole: "Performance | None" = None
    """What it is a region of, or its `overview`."""
    ambience: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    """The time and the level of each AMBIENCE event, in order. As whole rows they would take 20 MB for half an hour."""


def from_midi(events: list[Event], start: float, end: float, *, width: float, last: bool) -> Performance:
    """The events of a region, in stereo. A note that sounds at `start` begins there. The `last` has its end too."""
    ends = {id(note): time for note, time in notes_in(events)}
    states, bends = dict[int, Event](), dict[int, list[float]]()
    for event in events:
        if event.kind in (Kind.START, Kind.MOVE):
            bends.setdefault(event.part, []).append(event.bend)
            if event.time <= start:
                states[event.part] = event
    inside = [one for one in events if start <= one.time < end or (last and one.time == end)]
    sounding = [one for one in events if one.kind == Kind.START and one.time < start < ends[id(one)]]
    held = [states[one.part]._replace(time=start, kind=Kind.START, key=one.key, level=one.level) for one in sounding]
    begun = [one for one in inside if id(one) in ends]
    cut = [one for one in (*sounding, *begun) if one.kind == Kind.START and ends[id(one)] >= end]
    others = [one for one in inside if id(one) not in ends] + [Event(end, Kind.END, one.part, one.key) for one in cut]
    starts, rest = rows_of(held + begun, 2, width), rows_of(others, 2, width)
    lengths = np.minimum([ends[id(one)] for one in (*sounding, *begun)], end) - starts[:, column.TIME]
    starts[:, column.TIME] -= start
    rest[:, column.TIME] -= start
    reach = {part: (min(own), max(own)) for part, own in bends.items()}
    reached = np.reshape([reach.get(one.part, (0, 0)) for one in held + begun], (-1, 2))
    return Performance(end - start, starts, lengths, np.ones(len(starts)), reached, rest, lambda _: rest[:0], True)


def from_score(score: Score, *, sounding_before: bool = False) -> Performance:
    """With `sounding_before`, a note at the very start is one that a region cuts into."""
    channels = score.spread.shape[1]
    sounds: list[Note | Hit] = sorted([*score.notes, *score.hits], key=lambda one: one.start)
    starts = np.zeros((len(sounds), MIX + 2 * channels))
    for part, sound in enumerate(sounds):
        starts[part] = start_of(sound, part, score.loud, sounding_before)
    notes = [one if isinstance(one, Note) else None for one in sounds]
    return Performance(
        score.seconds,
        starts,
        np.array([note.length if note else 0 for note in notes]),
        np.array([note.confidence if note else 1 for note in notes]),
        np.reshape([(note.bend.min(), note.bend.max()) if note else (0, 0) for note in notes], (-1, 2)),
        np.concatenate([rows_of([*_ducks(score), *_mutes(score)], channels), *_noises(score)]),
        partial(_moves_of, notes, starts, score.loud),
        ambience=_ambience(score),
    )


def mixes(placement: Placement, points: int) -> np.ndarray:
    pan = placement.pan[np.minimum(np.arange(points), len(placement.pan) - 1)]
    return np.asarray((pan[:, None] * placement.spread * [[1], [placement.sides - 1]]).reshape(points, -1))


def start_of(sound: Note | Hit, part: int, loud: float, sounding_before: bool) -> np.ndarray:
    if isinstance(sound, Hit):
        event = Event(
            sound.start, Kind.HIT, part, sound.key, sound.level / loud, sound.length, drum=sound.drum, gain=loud
        )
        return np.concatenate([event, mixes(sound.placement, 1)[0]])
    slur = 0.0 if sound.slurred_from is None else sound.key - sound.slurred_from or TINY
    if sounding_before and sound.start < sound.step:
        slur = slur or TINY
    lead_s, attack_s = SLUR_LEAD_S if slur else 0, int(np.argmax(sound.level >= 0.7 * sound.peak)) * sound.step
    event = Event(sound.start - lead_s, Kind.START, part, sound.key, sound.peak / loud, sound.length + lead_s)
    return np.concatenate([event._replace(attack=attack_s, slur=slur, gain=loud), mixes(sound.placement, 1)[0]])


def _moves_of(notes: list[Note | None], starts: Rows, loud: float, index: int) -> Rows:
    """The first has the values that the note starts with. Each other ramps to the next point of its curves."""
    if not (note := notes[index]):
        return starts[:0]
    ages, rows = np.arange(len(note.level)) * note.step, np.zeros((len(note.level), starts.shape[1]))
    rows[:, column.TIME] = np.r_[starts[index, column.TIME], note.start + ages[:-1]]
    rows[:, column.KIND], rows[:, column.PART], rows[:, column.GAIN] = Kind.MOVE, index, loud
    rows[1:, column.RAMP] = note.step
    if note.bend.any():
        slide = smoothed(note.bend, SLIDE_S / note.step)
        rows[:, column.TRANSITION] = np.clip(2 - 2 * np.minimum(ages, note.length - ages) / _TRANSITION_S, 0, 1)
        if note.step == STEP_S:  # Among chords, a run of keys may be one note. It is melody, which no setting flattens.
            keys = median_filter(np.where(np.abs(slide) > 0.75, np.rint(slide), 0), round(_KEY_S / STEP_S) * 2 + 1)
            rows[:, column.BEND] = keys * (1 - rows[:, column.TRANSITION])
        rows[:, column.SLIDE], rows[:, column.VIBRATO] = slide - rows[:, column.BEND], note.bend - slide
        depth = np.square(rows[:, column.VIBRATO] / FULL_VIBRATO)
        rows[:, column.BUSY] = np.sqrt(np.minimum(smoothed(depth, 2.5 * SLIDE_S / note.step), 1))
    swell = decibels(np.square(note.level / note.peak) + 1e-8)
    if not starts[index, column.SLUR]:  # the analysis window blurs an attack over two points
        blurred = min(round(starts[index, column.ATTACK] / note.step), 2)
        swell[:blurred] = swell[blurred]
    rows[:, column.SWELL], rows[:, MIX:] = swell, mixes(note.placement, len(rows))
    return rows


def _ducks(score: Score) -> Iterator[Event]:
    """What rings is ducked ahead of an exposed attack, to the clip's own level there, so that it keeps its punch."""
    sounds = [*((hit.start, hit.level, 0) for hit in score.hits), *((one.start, one.peak, 1) for one in score.notes)]
    span, heard = round(_AROUND_S / GRAIN_S), np.sqrt(score.heard_power)
    for start, level, is_note in sounds:
        if (at := round(start / GRAIN_S)) > span:
            before, after = score.power[at - span : at - 2].mean(), score.power[at : at + span].sum() / span
            if after > _EXPOSED * before:
                whole = heard[round(start / BAND_STEP_S) :][:3].max(initial=level)  # it may be one of many at once
                depth, ramp = float(before / after) ** 0.5, _DUCK_S - _AROUND_S
                yield Event(start - _DUCK_S, Kind.DUCK, 0, is_note, depth * whole, _DUCK_S, ramp=ramp)


def _mutes(score: Score) -> Iterator[Event]:
    """All is damped where the clip is digitally silent."""
    for start, end in score.silences:
        if end - start > _DAMPING_S + 0.01:
            yield Event(start, Kind.MUTE, EVERY_PART, length=end - start, ramp=_DAMPING_S)


def _ambience(score: Score) -> np.ndarray:
    """Every other frame. It comes a little late, since the analysis window hears an attack early."""
    power = score.heard_power
    levels = np.sqrt(np.r_[np.minimum(power[:-1:2], power[1::2]), 0])
    changes = np.flatnonzero(np.diff(levels, prepend=0))
    return np.stack([(2 * changes + 3) * BAND_STEP_S, levels[changes]], 1)


def _noises(score: Score) -> Iterator[Rows]:
    """A sound for each stretch of what is neither a note nor a hit. It has the clip's level, place and tone."""
    power = score.heard_power + TINY
    level = np.sqrt(score.unexplained * np.minimum(power, 4 * np.r_[power[0], power[:-1]]))  # the window hears early
    for number, (first, last) in enumerate(runs_of(level**2 > _FAINT * power.max())):
        bands, centres = score.bands[first:last] + TINY, key_of(BAND_CENTRES_HZ)
        rows = rows_of([Event(0, Kind.MOVE, EVERY_PART - 1 - number, ramp=BAND_STEP_S)], bands.shape[1])
        rows = rows.repeat(last - first, 0)
        rows[:, column.TIME], rows[:, column.GAIN] = (np.arange(first, last) - 1) * BAND_STEP_S, level[first:last]
        brightness = bands.sum(1) @ centres / bands.sum((1, 2))
        rows[:, column.BEND] = smoothed(brightness - score.brightness, 2)
        pan = np.sqrt(bands.sum(2) / bands.sum((1, 2))[:, None])
        rows[:, MIX:] = mixes(Placement(pan, score.spread), len(rows))
        start = rows[:1].copy()
        start[0, [column.KIND, column.LEVEL, column.LENGTH, column.GAIN]] = Kind.NOISE, 1, len(rows) * BAND_STEP_S, 0
        yield np.concatenate([start, rows])
