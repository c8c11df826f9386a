"""Playing notes and hits on an instrument."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import soxr
from numpy.random import Generator

from retimbre.dsp.series import ramps
from retimbre.dsp.spectrum import Floats
from retimbre.methods.sampler import expression
from retimbre.methods.sampler.arrangement import BASS_KEY
from retimbre.methods.sampler.kit import kit_of
from retimbre.methods.sampler.tables import Tables, places_of
from retimbre.methods.sampler.tone import Tone
from retimbre.methods.sampler.unit import FRAME_S, HOP, RATE, Instrument, Stroke, Unit
from retimbre.methods.sampler.voices import Voice
from retimbre.score.model import ANY_WIDTH, STEP_S, Hit, Note, Placement
from retimbre.settings import Settings

_QUALITY_SEMITONES = 4  # how much further a unit is moved for being twice as good
_LAYER_DB, _LAYER_TILT_DB = 9, -1.2  # A note this much softer than the clip's loud ones is this much duller an octave.
_BASS_TILT_DB = -3.0  # A bass under other parts leaves the middle to them.
_TONE_TILT_DB = 3.0  # over the whole range of `tone`
_RELEASE_LENGTHS = 4  # time constants, after which a note is 35 dB down, and is faded out
_SLUR_FRAMES = 10  # of the crossfade between two slurred notes
_SLURRED_STRIKE = 0.3  # of its attack, for a struck unit on a slurred note
_DRUMS = ((-12, -3.0, 0.07), (0, 0.0, 0.05), (12, 3.0, 0.025))
"""A kick, a snare and a hat on a pitched instrument: semitones from its middle, tilt in dB, decay in seconds."""
_KICK, _BRIGHTEST_KICK = 0, 60  # the second is a MIDI key
_PEAK_OVER_RMS = 1.4  # of a hit's level, which is taken over 40 ms of its decay


class Player:
    """`loud` is the level of the clip's loud notes."""

    def __init__(self, instrument: Instrument, settings: Settings, loud: float) -> None:
        self._units, self._settings, self._loud = instrument.units, settings, loud
        self._random = functools.partial(_random, settings.seed)
        self._keys = np.array([unit.key for unit in self._units])
        self._costs = -_QUALITY_SEMITONES * np.log2([unit.quality for unit in self._units])
        self._chirps = np.array([unit.kind == "chirp" for unit in self._units])
        self._pitched, self._spread = instrument.pitched, instrument.spread
        self._variety = 1.5 if instrument.pitched else 12  # semitones within which units take turns
        self._kit = kit_of(instrument.strokes) if instrument.strokes else None
        self._tables = Tables(settings.follow_pitch)
        # A cache of a bound method would make a cycle, and keep the tables until the garbage collector came.
        self._tones = functools.lru_cache(96)(functools.partial(_new_tone, settings))
        self._moved = functools.lru_cache(96)(_moved)

    def _placed(self, placement: Placement) -> Placement:
        return replace(placement, spread=self._spread) if placement.spread is ANY_WIDTH else placement

    def _tone(self, start: float, key: float, tilt_db: float) -> Tone:
        distances = np.abs(self._keys - key)
        if self._chirps.any():  # A chirp is too short for a bass note's few cycles, so a resonator plays those.
            distances = np.where(self._chirps == (key > BASS_KEY), 0, np.inf)
        variety = self._variety * (distances.min() < 3 * self._variety)  # far from them all, one keeps a line even
        index = np.argmin(distances + self._costs + self._random(start, key).uniform(0, variety, len(distances)))
        return self._tones(self._units[index], round(key, 2), tilt_db)

    def note(self, note: Note, *, backing: bool, slurs_on: bool = False, ring_s: float = 0) -> Voice:
        """`backing` is whether it is a bass under other parts, and `slurs_on` whether another takes over as it ends.

        It may ring for `ring_s` longer than usual.
        """
        placement = self._placed(note.placement)
        layer = min(max(int(20 * np.log10(self._loud / note.peak) // _LAYER_DB), 0), 2)
        tone = self._tone(note.start, note.key, _BASS_TILT_DB if backing else layer * _LAYER_TILT_DB)
        follow, sides = self._settings.follow_level, placement.sides
        unit, drone = tone.unit, note.slurred_from == note.key
        slurred, slurs_on = note.slurred_from is not None and (unit.held or drone), slurs_on and (unit.held or drone)
        early = slurred * _SLUR_FRAMES // 2
        if slurs_on:
            release_s, count = 1.0, early + round(note.length / FRAME_S) + _SLUR_FRAMES // 2
        else:
            release_s = unit.release_s + ring_s / (_RELEASE_LENGTHS if unit.held else 1)
            seconds = max(note.length, len(note.level) * STEP_S) + _RELEASE_LENGTHS * unit.release_s + ring_s
            count = round(seconds / FRAME_S)
        entry = expression.entry_frame(note, unit, follow)
        frames = entry + np.arange(count + 1)
        gains = expression.level_curve(note, unit, frames, 1 if drone else follow, release_s) * np.float32(tone.gain)
        # Two keys cross at equal power. A drone meets itself in phase, and so at equal amplitude.
        fade_in = _SLUR_FRAMES if slurred else 3 if unit.held else 1
        gains *= _faded(count, fade_in, _SLUR_FRAMES + ring_s / FRAME_S / 4) ** (1 + drone)
        sound: Callable[[int, int], Floats] = functools.partial(self._tables.read, tone, sides)
        if drone or not expression.is_steady(note):
            places = entry + places_of(expression.pitch_curve(note, unit, frames, self._settings.follow_pitch))
            if drone:
                seam = np.interp(early + note.length / FRAME_S, np.arange(len(places)), places)
                tone = tone.closed(places[early], float(seam))

            def sound(first: int, last: int) -> Floats:
                return tone.sound(first, last, sides, places[first - entry : last - entry + 1])

        strike = (
            tone.gain
            * (float(note.level[0]) if note.written else note.peak)
            * self._settings.tone
            / Settings.tone
            * (1 if note.slurred_from is None else _SLURRED_STRIKE * (not drone))
        )
        attack = _gated(unit.attack[:sides], count) * np.float32(strike)
        return Voice(round(note.start * RATE) - early * HOP, sound, entry, gains, attack, placement)

    def hit(self, hit: Hit, harmony: Sequence[Note], transpose: float) -> Voice:
        """On the kit. With none, or no thump in it for a kick, it is a short note on a key of the `harmony`."""
        hit = replace(hit, placement=self._placed(hit.placement))
        if self._kit is None or (hit.drum == _KICK and self._kit[_KICK][0][0].brightness > _BRIGHTEST_KICK):
            return self._pitched_hit(hit, harmony, transpose)
        strokes, semitones = self._kit[hit.drum]
        stroke = strokes[self._random(hit.start).integers(len(strokes))]
        audio = self._moved(stroke, semitones + round(transpose, 2))[: hit.placement.sides]
        ages = np.arange(audio.shape[1] // HOP + 1, dtype=np.float32) * FRAME_S
        gains = hit.level * 0.1 ** (self._settings.follow_level * np.maximum(ages / hit.length - 0.5, 0))
        return Voice(
            round(hit.start * RATE),
            lambda a, b: audio[:, a * HOP : b * HOP].copy(),
            0,
            gains.astype(np.float32),
            audio[:, :0],
            hit.placement,
        )

    def _pitched_hit(self, hit: Hit, harmony: Sequence[Note], transpose: float) -> Voice:
        semitones, tilt_db, decay_s = _DRUMS[hit.drum]
        near = max(float(np.median(self._keys)) + semitones, 36) if self._pitched else 38
        root = max(harmony, key=lambda note: note.peak).key if harmony else round(hit.key) + transpose
        tone, sides = self._tone(hit.start, root + 12 * round((near - root) / 12), tilt_db), hit.placement.sides
        unit, decay_s = tone.unit, (decay_s + hit.length / np.log(10)) / 2
        entry, count = unit.attack_frames * unit.held, round(_RELEASE_LENGTHS * decay_s / FRAME_S)
        frames, level = np.arange(count + 1), np.float32(tone.gain * hit.level)
        shape = 10 ** (unit.contour_at(entry + frames) / 20) * np.exp(-frames * FRAME_S / decay_s) * _faded(count, 1, 4)
        return Voice(
            round(hit.start * RATE),
            functools.partial(self._tables.read, tone, sides),
            entry,
            (_PEAK_OVER_RMS * level * shape).astype(np.float32),
            _gated(unit.attack[:sides], count) * level,
            hit.placement,
        )


def _random(seed: int, *values: float) -> Generator:
    """The same for the same event, in whatever order events are played."""
    return np.random.default_rng([seed, *(round(abs(value) * 1000) for value in values)])


def _new_tone(settings: Settings, unit: Unit, key: float, tilt_db: float) -> Tone:
    tilt_db += _TONE_TILT_DB * (settings.tone - Settings.tone)
    return Tone(unit, key, formants=settings.tone, tilt_db=tilt_db, rng=_random(settings.seed, key))


def _moved(stroke: Stroke, semitones: float) -> Floats:
    """Resampled, and padded to whole frames."""
    audio = soxr.resample(stroke.audio.T, 2 ** (semitones / 12), 1).T
    return np.ascontiguousarray(np.pad(audio, ((0, 0), (0, -audio.shape[1] % HOP))))


def _faded(count: int, fade_in: float, fade_out: float) -> Floats:
    """`count + 1` gains that rise from 0 and fall to it along a quarter sine, over those numbers of frames."""
    frames = np.arange(count + 1, dtype=np.float32)
    return np.asarray(np.sin(np.minimum(frames / fade_in, frames[::-1] / fade_out).clip(0, 1) * np.float32(np.pi / 2)))


def _gated(attack: Floats, frames: int) -> Floats:
    """An attack that is faded out in time, if the voice is shorter than it."""
    if attack.shape[1] <= frames * HOP:
        return attack
    return attack[:, : frames * HOP] * ramps(np.minimum(np.linspace(2, 0, frames + 1), 1), HOP)
