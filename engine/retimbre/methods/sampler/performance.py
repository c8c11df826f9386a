"""One instrument's performance of a score, a block at a time."""

import bisect
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from retimbre.dsp.spectrum import Floats
from retimbre.methods.sampler.arrangement import bass_line, moved, octaves_toward, thinned
from retimbre.methods.sampler.bed import Bed
from retimbre.methods.sampler.player import Player
from retimbre.methods.sampler.sketch import sketched
from retimbre.methods.sampler.unit import RATE, Instrument
from retimbre.methods.sampler.voices import Voice
from retimbre.score.model import CONFIDENT, Hit, Note, Score
from retimbre.settings import Settings

_HISS = 0.003  # of the clip's power, at cleanup 0
_FAINT = 1e-7  # of a frame's power: noise under this is not worth computing
_LAST_S = 0.25  # A note that ends this near the last start is still among the last, and rings into the tail.
_EARLY_S, _LONGEST_RING_S = 0.05, 4.0  # how far a voice may reach before its note, and after it without a tail


class Performance:
    """`period` is a loop's length in samples, or 0. `octaves` is how far the melody was moved."""

    def __init__(self, score: Score, instrument: Instrument, settings: Settings, period: int) -> None:
        notes = score.confident_notes(CONFIDENT - 0.3 * (1 - settings.cleanup))
        notes = thinned(notes, settings.polyphony) if settings.polyphony else notes
        bass = bass_line(notes)
        melody = [note for note in notes if note not in bass]
        may_move = settings.register == "auto" and not (score.written and instrument.pitched)
        self.octaves = octaves_toward(melody, instrument.keys) if may_move else 0
        times, semitones = np.array(settings.curves.get("transpose", [(0, settings.transpose)])).T
        self._transposition = partial(np.interp, xp=times - settings.start, fp=semitones)
        moves = np.ravel(self._transposition([note.start for note in notes])).tolist()
        self._notes = [moved(n, by + 12 * self.octaves * (n not in bass)) for n, by in zip(notes, moves, strict=True)]
        self._backing = {new for new, old in zip(self._notes, notes, strict=True) if melody and old in bass}
        self._starts = [note.start for note in self._notes]
        score = sketched(score, instrument) if score.written else score
        sides = 1 + int(np.abs(score.spread[1]).max() > 0.01)
        loud = float(np.percentile([note.peak for note in notes] or [hit.level for hit in score.hits] or [1], 80))
        self._player, self._tail = Player(instrument, settings, score.loud or loud), settings.tail
        self._last = max(self._starts, default=0)
        events: list[tuple[float, float, Callable[[], Voice]]] = [
            *((note.start, note.end, partial(self._note, note)) for note in self._notes),
            *((hit.start, hit.start, partial(self._hit, hit)) for hit in score.hits if settings.drums == "restyle"),
        ]
        self._waiting = sorted(events, key=lambda event: -event[0])
        late = [make() for _, end, make in events if period and end + _LONGEST_RING_S + self._tail > score.seconds]
        self._sounding = [
            replace(v, start=v.start - lap * period) for v in late for lap in range(1, v.stop // period + 1)
        ]
        early = [make() for start, _, make in events if period and start < _EARLY_S]
        self._sounding += [replace(voice, start=voice.start + period) for voice in early if voice.start < 0]
        ambience = max(instrument.bed_level**2 * (2 - settings.cleanup), _HISS * (1 - settings.cleanup))
        power = score.bands.sum((1, 2))
        fill = score.unexplained * (score.unexplained * power > _FAINT * power.max())
        layers = [(instrument.bed, fill, ambience)]
        if instrument.fill is not instrument.bed:
            layers = [(instrument.bed, 0 * fill, ambience), (instrument.fill, fill, 0)]
        bed = partial(Bed, follow=settings.follow_level, seed=settings.seed, period=period)
        self._beds = [bed(x[:sides], score, fill=f, ambience=a) for x, f, a in layers if f.any() or a > _FAINT]

    def _starting(self, start: float, end: float) -> list[Note]:
        return self._notes[bisect.bisect(self._starts, start) : bisect.bisect(self._starts, end)]

    def _note(self, note: Note) -> Voice:
        play = partial(self._player.note, backing=note in self._backing)
        for following in self._starting(max(note.end - 0.1, note.start), note.end + 0.05):
            if following.slurred_from == note.key:
                return play(replace(note, length=following.start - note.start), slurs_on=True)
        if note.slurred_from == note.key:
            return play(note, slurs_on=True)
        return play(note, ring_s=self._tail * (note.end > self._last - _LAST_S))

    def _hit(self, hit: Hit) -> Voice:
        harmony = [note for note in self._starting(hit.start - 4, hit.start + 0.1) if note.end > hit.start - 0.5]
        return self._player.hit(hit, harmony, float(self._transposition(hit.start)))

    def add_to(self, block: Floats, origin: int) -> None:
        """Mix the next (channels, samples), whose first sample is number `origin`."""
        end = origin + block.shape[1]
        while self._waiting and (self._waiting[-1][0] - _EARLY_S) * RATE < end:
            self._sounding.append(self._waiting.pop()[2]())
        for voice in self._sounding:
            voice.add_to(block, origin)
        self._sounding = [voice for voice in self._sounding if voice.stop > end]
        for bed in self._beds:
            bed.add_to(block, origin)
