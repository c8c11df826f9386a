"""The live line listener: it follows a solo as it arrives, and cuts it into notes at its onsets and its steps."""

import math
from typing import Any

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.dsp.jit import compiled, jitable
from retimbre.score import events as column
from retimbre.score.events import MIX, Kind, Rows
from retimbre.score.features import RATE
from retimbre.score.line import BACKGROUND_DB, RISE_DB, UNPITCHED
from retimbre.score.live_pitch import HOP, Tracker, new_tracker, take_sample
from retimbre.score.model import LEAST_STEP
from retimbre.score.performance import FULL_VIBRATO, SLIDE_S

_STEP_S = HOP / RATE
_ANSWER_S = 0.012  # in which a pitch becomes clear
_START_EVIDENCE = 1.0  # that a note needs: the sum over its frames of the log of their clarity
_USUAL_LEAP = 10.0  # semitones, which need as much again. A hiss or a thump repeats briefly, but far from the melody.
_ROOTED = 0.1  # of the power, in a fundamental that leaves no doubt
_GAP_S = 0.03  # A pitch may be lost for this long.
_SETTLING_S = 0.04  # A younger note only corrects its key, and does not give way to another.
_STEP_AREA = 0.02  # semitone seconds past LEAST_STEP, for a new note: more than a swing of a wide vibrato has
_GLIDING = 12.0  # semitones a second: a faster pitch is on its way, and says little of a note's key
_SILENT_DB = -80.0  # of full scale
_USUAL_DB = -30.0  # of full scale: the level of loud sounds until there has been one, so that a hum is not the first
_FORGET_DB_PER_S = 2.0  # by which the running level of loud sounds falls
_SWELL_DB_PER_S = 100.0  # A slower rise is no onset.
_EXPECTING_S = 0.1  # for which a note that starts softly is expected to grow as loud as the last
_LOST_DB_PER_S = 200.0  # A note falls at least this fast without its pitch, so that no breath holds it up.
_RING_DB = 60.0  # under its peak, to which a released note's level is followed
_PITCHES = ("key", "pitch", "speed", "centre", "weight", "swing", "swing_weight", "area", "slide", "depth")
_DOUBTS = ("candidate", "evidence")
_LEVELS = ("level", "level_db", "peak_db", "valley_db", "expected_db", "loud_db")
_COUNTS = ("seconds", "age_s", "lost_s", "wait_s", "part", "sounding", "count")
_NOTE = np.dtype([(name, np.float64) for name in _PITCHES + _DOUBTS + _LEVELS + _COUNTS])
"""`key` and `level` are those that the note started with, `centre` is its running key, and `count` is of events."""


class LineListener:
    """A `Listener` that starts, moves and ends one note at a time."""

    def __init__(self, rate: float, channels: int) -> None:
        self.rate, self.channels, self.latency = rate, channels, round(_ANSWER_S * rate)
        self.reset()

    def reset(self) -> None:
        self._tracker, self._note, self._frames = new_tracker(self.rate, self.channels), np.zeros(1, _NOTE), 0
        self._note["pitch"], self._note["loud_db"], self._note["peak_db"] = 60, _USUAL_DB, _SILENT_DB

    def process(self, block: Samples) -> Rows:
        rows = np.zeros((3 * (int(len(block) / self.rate / _STEP_S) + 2), MIX + 2 * self.channels))
        block, first = np.require(block, np.float32, ("C", "W")), self._frames
        self._frames += len(block)
        return rows[: _listen(self._tracker, self._note, block, (first, float(self.rate)), rows)]


@jitable
def _emit(tracker: Tracker, note: Any, kind: int, rows: Rows) -> None:
    """Add an event with all that the note now is."""
    row, powers = rows[int(note.count)], tracker.channels[0]
    note.count += 1
    peak_db = note.peak_db + max(note.expected_db - note.peak_db, 0) * max(1 - note.age_s / _EXPECTING_S, 0)
    row[column.TIME], row[column.KIND], row[column.PART] = note.seconds, kind, note.part
    row[column.KEY], row[column.LEVEL], row[column.RAMP] = note.key, note.level, _STEP_S
    row[column.GAIN], row[column.SWELL] = 10 ** (peak_db / 20) / note.level, note.level_db - peak_db
    row[column.BEND], row[column.SLIDE] = note.centre - note.key, note.slide - note.centre
    row[column.VIBRATO], row[column.BUSY] = note.pitch - note.slide, min(math.sqrt(note.depth) / FULL_VIBRATO, 1)
    row[column.TRANSITION] = min(max(2 * abs(note.pitch - note.centre) / LEAST_STEP - 1, 0), 1)
    total = 0.0
    for power in powers:
        total += power
    for channel in range(len(powers)):
        row[MIX + channel] = math.sqrt(powers[channel] / total)


@jitable
def _end(tracker: Tracker, note: Any, rows: Rows) -> None:
    if note.sounding:
        _emit(tracker, note, Kind.END.value, rows)
        note.sounding = 0


@jitable
def _start(tracker: Tracker, note: Any, level_db: float, rows: Rows) -> None:
    """If a note sounds, this one is slurred from it. Its own peak is still to come, so the last one's is a guess."""
    pitch, note.loud_db = tracker.frame[0], note.loud_db if note.part else level_db
    slur = pitch - note.centre if note.sounding else 0.0
    note.expected_db = max((level_db + note.peak_db) / 2, level_db)
    _end(tracker, note, rows)
    note.key = note.pitch = note.centre = note.slide = pitch
    note.level_db, note.peak_db, note.valley_db = level_db, level_db, math.inf
    note.age_s = note.lost_s = note.weight = note.swing = note.swing_weight = note.area = note.speed = 0
    note.part, note.sounding, note.level = note.part + 1, 1, 10 ** (min(note.expected_db - note.loud_db, 0) / 20)
    row = rows[int(note.count)]
    _emit(tracker, note, Kind.START.value, rows)
    row[column.SLUR], row[column.ATTACK] = slur, _SETTLING_S / 2 if note.expected_db > level_db + 3 else 0


@jitable
def _follow(note: Any, pitch: float) -> None:
    """A note's key is the mean of its pitches. A swing away counts once it is back, and adds to `area` until then."""
    leaps = abs(pitch - note.pitch) > LEAST_STEP
    note.speed = 0 if leaps else note.speed + ((pitch - note.pitch) / _STEP_S - note.speed) / 4
    if leaps and note.age_s < _SETTLING_S:
        note.centre, note.slide, note.weight = pitch, pitch, 0
    vibrato = min(max((pitch - note.slide) * (1 - _STEP_S / SLIDE_S), -LEAST_STEP), LEAST_STEP)
    note.pitch, note.slide = pitch, pitch - vibrato
    note.swing, note.swing_weight = note.swing + pitch - note.centre, note.swing_weight + 1
    away = abs(pitch - note.centre) - LEAST_STEP - max(math.sqrt(note.depth) - FULL_VIBRATO, 0)
    if away > 0 and note.age_s >= _SETTLING_S:
        note.area += away * math.exp(-((note.speed / _GLIDING) ** 2)) * _STEP_S
    else:
        note.weight += note.swing_weight
        note.centre += note.swing / note.weight
        note.depth += (vibrato**2 - note.depth) * _STEP_S / (2.5 * SLIDE_S)
        note.area = note.swing = note.swing_weight = 0


@jitable
def _is_believed(note: Any, pitch: float, aperiodicity: float, fundamental: float) -> bool:
    """A pitch gathers evidence while it is clear and continuous. The further it is from the last, the more it needs."""
    clarity = math.log(UNPITCHED / (aperiodicity + 1e-3))
    if clarity > 0:  # two notes that overlap repeat too, at a pitch that has no fundamental
        clarity *= min(fundamental / _ROOTED + 0.02, 1)
    goes_on = abs(pitch - note.candidate) < LEAST_STEP
    note.candidate, note.evidence = pitch, max(note.evidence + clarity if goes_on else clarity, 0)
    needed = ((pitch - note.pitch) / _USUAL_LEAP) ** 2 + (0 if note.sounding else _START_EVIDENCE)
    return bool(clarity > 0 and note.evidence > needed)


@jitable
def _hear(tracker: Tracker, note: Any, rows: Rows) -> None:
    """Act on the tracker's latest frame."""
    pitch, aperiodicity, level_db = tracker.frame[0], tracker.frame[1], 10 * math.log10(tracker.frame[3] + 1e-20)
    is_pitched = _is_believed(note, pitch, aperiodicity, tracker.frame[2]) and level_db > _SILENT_DB
    is_heard = is_pitched and level_db > note.loud_db + BACKGROUND_DB
    if is_heard or not is_pitched:  # a hum that is being held back stays so
        note.loud_db = max(note.loud_db - _FORGET_DB_PER_S * _STEP_S, level_db if is_heard else _SILENT_DB)
    note.age_s, note.wait_s = note.age_s + _STEP_S, note.wait_s - _STEP_S
    note.valley_db += _SWELL_DB_PER_S * _STEP_S
    if level_db < note.peak_db - RISE_DB / 2:
        note.valley_db = min(note.valley_db, level_db)
    if note.sounding and level_db > note.valley_db + RISE_DB:
        _end(tracker, note, rows)  # at an onset, whose pitch is not known yet
        note.wait_s = _ANSWER_S - 2 * _STEP_S
    if is_heard and note.sounding:
        _follow(note, pitch)
    if is_heard and note.wait_s <= 0 and (not note.sounding or note.area > _STEP_AREA):
        _start(tracker, note, level_db, rows)
    elif note.level_db > note.peak_db - _RING_DB and note.part:
        if is_heard and note.sounding:
            note.level_db, note.peak_db, note.lost_s = level_db, max(note.peak_db, level_db), 0
        else:
            note.level_db, note.lost_s = min(note.level_db - _LOST_DB_PER_S * _STEP_S, level_db), note.lost_s + _STEP_S
        _emit(tracker, note, Kind.MOVE.value, rows)
    if note.lost_s > _GAP_S or note.level_db <= note.peak_db - _RING_DB:
        _end(tracker, note, rows)


@compiled
def _listen(tracker: Tracker, notes: Any, block: Samples, clock: tuple[int, float], rows: Rows) -> int:
    """`clock` is the block's first frame, and the rate. It returns the count of events."""
    note = notes[0]
    note.count = 0
    for n in range(len(block)):
        if take_sample(tracker, block[n]):
            note.seconds = (clock[0] + n + 1) / clock[1]
            _hear(tracker, note, rows)
    return int(note.count)
