"""A render's plan, made as the notes arrive: which of them are played, and in what octave."""

import math
from collections import deque

import numpy as np

from retimbre.live.instrument import Compass
from retimbre.methods.sampler.plan import (
    BASS_KEY,
    BASS_TILT_DB,
    SPARE_VOICES,
    bass_line,
    folded,
    handed_over,
    octaves_toward,
    thinned,
)
from retimbre.score.events import (
    BEND,
    EVERY_PART,
    GAIN,
    KEY,
    KIND,
    LENGTH,
    LEVEL,
    MIX,
    NO_ATTACK,
    PART,
    RAMP,
    SLUR,
    TILT,
    TIME,
    TRANSPOSE,
    Kind,
)
from retimbre.settings import Settings
from retimbre.words.register import legible_octaves

Row = list[float]
"""One event, as in `events.Rows`."""
Summary = tuple[float, float, float, float]
"""A note's time, key, level and length."""
REST_S = 0.4  # with no note, after which the octave may change. A quick breath is shorter.
HAND_OVER_S = 0.03  # in which a note fades out for another
_REMEMBERED = 128  # notes, which is about a verse
_HYSTERESIS = 1.5  # semitones past the line between two octaves that a melody must lie, to change over
_NEW_NOTE_S = 0.25  # that a note counts for while its length is not known
_STRAY = 0.1  # of a note's level times its length, under which another is a hum, a breath or a slip
_ROOM = 10 ** (-50 / 20)  # Softer notes give way to any louder one, whose own swell is yet to come,
_OPENING = 16  # among this many first notes. Later, it is a soft input.
_VOICE_BENEFIT = 6.5  # semitones under BASS_KEY at which a line may start and be a low voice, and not a bass
_BENEFIT_S = 6.0  # of notes, by which that doubt is gone


def as_kind(row: Row, kind: Kind, time: float, ramp: float = 0) -> Row:
    changed = row.copy()
    changed[TIME], changed[KIND], changed[RAMP] = time, kind, ramp
    return changed


def _summary(start: Row, length: float) -> Summary:
    """A listener corrects the key by its bend."""
    return start[TIME], start[KEY] + start[BEND], start[LEVEL] * start[GAIN], length


class RunningPlan:
    """For one style of a blend. With no `compass` the notes are a keyboard's, which stay where they are played."""

    def __init__(self, compass: Compass | None) -> None:
        self._compass = compass
        self._sounding: dict[tuple[float, float], Row] = {}
        """By part and key: the start of each note and noise that has not ended, with the values of its last move."""
        self._left_out: set[tuple[float, float]] = set()
        self._ended = deque[Summary](maxlen=_REMEMBERED)
        self._last_end = -math.inf
        self._octaves: int | None = None
        self._chosen_at = -math.inf
        self._has_bass = self._has_melody = False

    def take(self, rows: list[Row], settings: Settings) -> list[Row]:
        """Events in order of time, as they are to be played."""
        played = []
        for row in rows:
            kind = row[KIND]
            if kind == Kind.MOVE:
                for start in self._sounding.values():
                    if start[PART] == row[PART]:
                        start[BEND:] = row[BEND:]
            elif kind in (Kind.START, Kind.NOISE, Kind.HIT):
                played += self._start(row, settings)
                continue
            elif kind == Kind.END:
                self._end((row[PART], row[KEY]), row[TIME])
            elif kind == Kind.MUTE:
                for name in [name for name in self._sounding if row[PART] in (name[0], EVERY_PART)]:
                    self._end(name, row[TIME])
            played.append(row)
        return played

    def carry_on(self, earlier: "RunningPlan", time: float, settings: Settings) -> list[Row]:
        """Take over all that another style's plan has heard, and return the starts of what still sounds."""
        self._ended.extend(earlier._ended)
        played = []
        for start in earlier._sounding.values():
            if not start[LENGTH] or start[TIME] + start[LENGTH] > time:
                row = as_kind(start, Kind(int(start[KIND])), time)
                row[LENGTH], row[SLUR] = start[LENGTH] and start[TIME] + start[LENGTH] - time, NO_ATTACK
                played += self._start(row, settings)
        return played

    def fading(self, time: float) -> list[Row]:
        """The events that fade out what still sounds."""
        return [as_kind(start, Kind.MUTE, time, HAND_OVER_S) for start in self._sounding.values()]

    def _end(self, name: tuple[float, float], time: float) -> None:
        self._left_out.discard(name)
        if (start := self._sounding.pop(name, None)) and start[KIND] == Kind.START:
            self._ended.append(_summary(start, time - start[TIME]))
            self._last_end = max(self._last_end, time)

    def _start(self, heard: Row, settings: Settings) -> list[Row]:
        row, name = heard.copy(), (heard[PART], heard[KEY])
        if row[KIND] == Kind.HIT:
            row[TRANSPOSE] = settings.transpose
            return [] if settings.drums == "mute" else [row]
        for other, start in list(self._sounding.items()):
            if start[LENGTH] and start[TIME] + start[LENGTH] <= row[TIME]:
                self._end(other, start[TIME] + start[LENGTH])
        notes = [other for other, start in self._sounding.items() if start[KIND] == Kind.START]
        self._sounding[name] = heard.copy()
        if row[KIND] == Kind.NOISE:
            return [row]
        row[TRANSPOSE], voices = settings.transpose, settings.polyphony or math.inf
        if self._compass:
            ages = {other: row[TIME] - self._sounding[other][TIME] for other in notes if other != name}
            known = [*self._ended, *(_summary(self._sounding[other], age) for other, age in ages.items())]
            after_a_rest = not notes and row[TIME] - self._last_end >= REST_S
            self._follow([*known, _summary(row, _NEW_NOTE_S)], self._compass, settings.words, after_a_rest)
            is_bass = self._has_bass and row[KEY] + row[BEND] < BASS_KEY
            self._has_melody |= not is_bass
            if is_bass and self._has_melody:
                row[TILT] = BASS_TILT_DB
            handed = float(handed_over(settings.strength))
            if settings.register == "auto":
                moved = 0 if is_bass else 12 * (self._octaves or 0)
                row[TRANSPOSE] += moved
                if handed:
                    row[TRANSPOSE] += float(folded(np.array(row[KEY] + moved), self._compass.keys, np.array(handed)))
            if handed:
                voices = min(voices, round((self._compass.polyphony + SPARE_VOICES) / handed))
        others = [other for other in notes if other not in self._left_out and other != name]
        return self._within(voices, row, others) if len(others) >= voices else [row]

    def _within(self, voices: float, row: Row, others: list[tuple[float, float]]) -> list[Row]:
        """The new note in the place of the least prominent one, or nothing if it is that itself."""
        names, starts = [*others, (row[PART], row[KEY])], [*(self._sounding[name] for name in others), row]
        limits = np.r_[np.full(len(others), np.inf), voices]
        is_cut = np.isfinite(thinned(np.array(starts), np.full(len(starts), np.inf), limits))
        cut = int(is_cut.argmax())
        self._left_out.add(names[cut])
        return [] if is_cut[-1] else [as_kind(starts[cut], Kind.END, row[TIME]), row]

    def _follow(self, known: list[Summary], compass: Compass, words: float, after_a_rest: bool) -> None:
        """Choose the octave after a rest, or if only stray sounds chose the last. The new note is the last `known`."""
        notes = np.array(known)
        weights = notes[:, 2] * np.minimum(notes[:, 3], _NEW_NOTE_S)
        is_room = (notes[:, 2] < min(_ROOM, notes[-1, 2])) & (len(notes) <= _OPENING)
        notes = notes[(weights >= _STRAY * weights[~is_room].max()) & ~is_room]
        if len(self._ended) < _REMEMBERED and notes[:, 0].min() > self._chosen_at:
            self._octaves = None
        if self._octaves is not None and not after_a_rest:
            return
        starts, lengths, self._chosen_at = np.zeros((len(notes), MIX)), notes[:, 3], known[-1][0]
        starts[:, [TIME, KEY, LEVEL]] = notes[:, :3]
        benefit = _VOICE_BENEFIT * max(1 - (lengths.sum() - _NEW_NOTE_S) / _BENEFIT_S, 0)

        def choice(shift: float) -> tuple[int, bool, bool]:
            shifted = starts.copy()
            shifted[:, KEY] += shift
            bass = bass_line(shifted + benefit * (np.arange(MIX) == KEY), lengths)
            octaves = octaves_toward(shifted[~bass], lengths[~bass], compass.keys)
            return legible_octaves(octaves, np.median(shifted[:, KEY]), words), bool(bass.any()), not bass.all()

        chosen = choice(0)
        if self._octaves in (None, chosen[0]) or all(
            choice(shift)[0] != self._octaves for shift in (-_HYSTERESIS, _HYSTERESIS)
        ):
            self._octaves, self._has_bass, self._has_melody = chosen
