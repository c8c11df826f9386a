"""Cutting an example's notes out of it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from retimbre.corpus.noise import without_peaks
from retimbre.corpus.texture import stroke_of
from retimbre.corpus.unit import FRAME_S, HOP, RATE, SHORTEST_S, Segment, Stroke, level_of
from retimbre.dsp.spectrum import Floats, hertz_of
from retimbre.score.model import LEAST_STEP, TOGETHER_S, Note, Score

_LONGEST_S = 3.0  # of a note that is kept. Its loop carries it on.
_ENOUGH_S = 0.3  # A clean start of this length is worth more than a longer note with another over it.
_AUDIBLE = 0.12  # of a note's level: an interferer under it is left in
_OVERTONE = 0.3  # of a note's energy: what starts with it and has less may be one of its overtones
_SURE = 0.6  # A doubtful note would only cut a real one short, or pass for its interferer.
_BEFORE_S = 0.1  # of audio that shows what rang into a note
_SOFT_ATTACK_S = 0.03  # that a tongue or a bow takes, before a note is heard
_WIDEST_BEND = 3  # semitones
_RELEASE_S = (0.015, 0.25)
_SLOWEST_DECAY = -3  # dB a second. A note that falls more slowly is held.
_FASTEST_DECAY = -60  # dB a second


def _level_during(note: Note, start: float, end: float) -> float:
    first, last = (max(round((time - note.start) / note.step), 0) for time in (start, end))
    return float(np.sqrt(np.square(note.level[first:last]).sum() * note.step / (end - start)))


def _end_of(note: Note, others: list[Note], hits: list[float]) -> float:
    """A note is cut where the next one comes in, unless that leaves too little."""
    entries = [n.start for n in others if n.start > note.start + TOGETHER_S and n.peak > _AUDIBLE * note.peak]
    after = [time for time in entries + hits if time > min(note.start + _ENOUGH_S, note.end - TOGETHER_S)]
    return min([note.start + min(note.length, _LONGEST_S), *(time - 0.005 for time in after)])


def _decay_of(note: Note) -> float:
    """In dB a second for a note that seems struck, being loudest at once and then falling all the way. Else 0."""
    contour = 20 * np.log10(note.level[: round(min(note.length, _LONGEST_S) / note.step)] / note.peak)
    top = int(np.argmax(contour > -2)) if len(contour) else 0
    falling = contour[top : top + round(0.85 * (len(contour) - top))]
    if top * note.step > 0.08 or len(falling) * note.step < 0.08:
        return 0
    early, late = (np.polyfit(np.arange(len(half)) * note.step, half, 1)[0] for half in np.array_split(falling, 2))
    # A held note falls too, but ever faster as it is let go.
    struck = early < _SLOWEST_DECAY and late > 3 * early - 15
    return float(np.clip(late, _FASTEST_DECAY, _SLOWEST_DECAY)) if struck else 0


def _release_s(note: Note, others: list[Note]) -> float | None:
    """The time constant of the note's fall into a rest, if it is followed by one.

    A note that gives way to the next at once, as in a line, has the shortest.
    """
    if any(abs(other.start - note.end) < note.step for other in others) and note.share == 1:
        return _RELEASE_S[0]
    tail = note.level[max(min(round(note.length / note.step), len(note.level)) - 2, 0) :]
    tail = tail[tail > 0.03 * tail[0]]
    if len(tail) < 5 or tail[0] < 0.2 * note.peak or tail[-1] > 0.3 * tail[0]:
        return None
    return float(np.clip((len(tail) - 1) * note.step / np.log(tail[0] / tail[-1]), *_RELEASE_S))


def _start_of(audio: Floats, note: Note) -> int:
    """In samples. The silence before a slow attack is skipped, so that the unit speaks on time.

    A soft attack is heard late, so one that is alone is taken back to the dip before it.
    """
    first, lead = max(round(note.start * RATE) - 16, 0), round(_SOFT_ATTACK_S / FRAME_S)
    level = level_of(audio[:, first : first + max(round(min(note.length, 0.4) * RATE), HOP)], FRAME_S)
    first += HOP * max(int(np.argmax(level > 0.005 * level.max())) - 1, 0)
    if note.share < 1 or note.slurred_from is not None or _decay_of(note) or first < lead * HOP:
        return first
    rising = level_of(audio[:, first - lead * HOP : first + lead * HOP], max(3 * FRAME_S, 1 / hertz_of(note.key)))[
        : lead + 1
    ]
    return first - HOP * int(np.argmax(rising[::-1] < max(1.2 * rising.min(), 0.005 * level.max())))


def segments_of(audio: Floats, score: Score) -> Iterator[Segment]:
    """Each note with what is known of it, weighted by how sure and how alone it is."""
    notes, before = score.confident_notes(_SURE), round(_BEFORE_S * RATE)
    loudest = max((note.peak for note in notes), default=1)
    for note in notes:
        near = [other for other in notes if other is not note and -10 < other.start - note.start < _LONGEST_S]
        end = _end_of(note, near, [hit.start for hit in score.hits if hit.level > 0.5 * note.peak])
        first, last = _start_of(audio, note), min(round(end * RATE), audio.shape[1])
        if last - first < SHORTEST_S * RATE or note.peak < 0.03 * loudest:
            continue
        own, interferers = _level_during(note, note.start, end), []
        for other in near:
            level = _level_during(other, note.start + TOGETHER_S, end) / own
            overtone = abs(other.start - note.start) < TOGETHER_S and other.energy < _OVERTONE * note.energy
            if level > _AUDIBLE and abs(other.key - note.key) > LEAST_STEP and not overtone:
                interferers.append((other.key, level))
        times = first / RATE + np.arange((last - first) // HOP) * FRAME_S
        bend = np.interp(times, (round(note.start / note.step) + np.arange(len(note.bend))) * note.step, note.bend)
        yield Segment(
            audio[:, first:last],
            note.key,
            bend.clip(-_WIDEST_BEND, _WIDEST_BEND),
            np.pad(audio[:, max(first - before, 0) : first], ((0, 0), (max(before - first, 0), 0))),
            weight=note.confidence * note.share**0.5,
            interferers=tuple(interferers),
            decay=_decay_of(note),
            release_s=_release_s(note, near),
            slur=0 if note.slurred_from is None else note.key - note.slurred_from,
            start=first,
        )


def drums_in(audio: Floats, score: Score) -> list[Stroke]:
    """The drums of an example that is a whole band, with the notes' partials pressed out of them."""
    level = float(np.sqrt(np.square(audio[0]).mean()))
    starts = sorted({round(hit.start * RATE) for hit in score.hits if hit.level > 0.05 * level})
    if len(starts) < max(score.seconds, 4):  # too few to be a drummer
        return []
    cuts = [audio[:, start : min(stop, start + RATE // 4)] for start, stop in pairwise([*starts, audio.shape[1]])]
    cuts = [cut * np.exp(-np.arange(cut.shape[1], dtype=np.float32) / (0.08 * RATE)) for cut in cuts]
    return [
        stroke_of(without_peaks(cut), start)
        for cut, start in zip(cuts, starts, strict=True)
        if cut.shape[1] > SHORTEST_S * RATE
    ]
