"""Unit selection by target cost and join cost (Hunt and Black, 1996), and the tone that a chosen take is given."""

import math
from typing import Any

from retimbre.corpus.bank import REACH, SHIFT_COST, Bank
from retimbre.corpus.takes import GRID, GRID_STEP, Role
from retimbre.dsp.jit import jitable
from retimbre.dsp.spectrum import Floats
from retimbre.score.events import DRUM, LENGTH, LEVEL, PAD, SLUR, Rows

_LAYER_COST = 0.2  # for each dB
_LENGTH_COST = 0.7  # for a recording that is half as long as the note
_SLUR_COST = 1.0  # for an attack where there should be none, or for another interval
_RUN_ON_COST = -0.5  # for the take that followed the last one in the example, which needs no join
_VARIETY = 0.5  # Takes whose costs are nearer than this take turns.
_USUAL_LENGTH_S = 0.5  # that a note is taken to last, where that is not known
_TRUST = 0.8  # of its own tone that a take keeps at its own key and level. The rest is drawn to the usual tone there.
_NEAR_KEYS = 4.0  # semitones, within which takes have a say in that
_NEAR_DB = 5.0  # of level, likewise
_FORMANT_KEYS = (7.0, 26.0)  # above the fundamental: partials move with it up to the first, and stay from the second
_SOFT_TILT = 0.1  # dB an octave that the tone loses for each dB by which it is played softer
_SOFTEST_DB = -30.0  # under which it grows no duller
_MOST_DB = 15.0  # by which a take's tone is changed in any band
_RIPPLE_DB = 2.0  # at random, so that no two notes are the same


@jitable
def random(seed: float, number: float) -> float:
    """From 0 to 1. The same arguments give the same number."""
    return (math.sin(seed * 12.9898 + number * 78.233) * 43758.5453) % 1


@jitable
def layer_db(level: float) -> float:
    return 20 * math.log10(level + 1e-9)


@jitable
def soft_tilt(level_db: float) -> float:
    """In dB an octave, for a level beside the one that was recorded."""
    return _SOFT_TILT * min(max(level_db, _SOFTEST_DB), 0)


@jitable
def choose_note(bank: Bank, scalars: Any, event: Rows, key: float, seed: float) -> int:
    best, least, slur = 0, math.inf, event[SLUR]
    for index in range(len(bank.takes)):
        take = bank.takes[index]
        if take.role <= Role.STRUCK:
            shift, lengths = abs(key - take.key), math.log2((event[LENGTH] or _USUAL_LENGTH_S) / take.length_s)
            cost = take.cost + SHIFT_COST * shift + _LAYER_COST * abs(layer_db(event[LEVEL]) - take.layer_db)
            cost += _LENGTH_COST * max(lengths, 0) + _VARIETY * random(seed, take.name)
            cost += _SLUR_COST * (min(abs(slur - take.slur), 1) / 2 if slur else min(abs(take.slur), 1))
            if shift > REACH:
                cost += 100 * shift
            if take.name == scalars.last_name:
                cost += _VARIETY
            elif bank.pitched and abs(take.start_s - scalars.last_end_s) < 0.1:
                cost += _RUN_ON_COST
            if cost < least:
                best, least = index, cost
    scalars.last_name, scalars.last_end_s = bank.takes[best].name, bank.takes[best].end_s
    return best


@jitable
def struck_pad(hit: Rows) -> int:
    return int(hit[PAD] or hit[DRUM])


@jitable
def choose_stroke(bank: Bank, event: Rows, seed: float) -> int:
    """-1 if the example has none for this pad."""
    best, least = -1, math.inf
    for index in range(len(bank.takes)):
        take = bank.takes[index]
        cost = take.pad_costs[struck_pad(event)] + random(seed, take.name)
        if take.role == Role.STROKE and cost < least:
            best, least = index, cost
    return best


@jitable
def curve_at(curve: Floats, key: float) -> float:
    point = min(max((key - GRID[0]) / GRID_STEP, 0), len(GRID) - 1.001)
    return float(curve[int(point)] + (curve[int(point) + 1] - curve[int(point)]) * (point - int(point)))


@jitable
def _add_moved(curve: Floats, take: Any, key: float, formants: float, weight: float) -> None:
    """The envelope that a take would have at that key."""
    for n in range(len(GRID)):
        stays = formants * min(max((GRID[n] - key - _FORMANT_KEYS[0]) / (_FORMANT_KEYS[1] - _FORMANT_KEYS[0]), 0), 1)
        curve[n] += weight * curve_at(take.envelope, GRID[n] - (key - take.key) * (1 - stays))


@jitable
def _nearness(take: Any, key: float, level_db: float) -> float:
    return math.exp(-abs(key - take.key) / _NEAR_KEYS - abs(level_db - take.layer_db) / _NEAR_DB - take.cost / 2)


@jitable
def set_tone(bank: Bank, voice: Any, key: float, level: float, formants: float) -> None:
    """Its formants stay in place, and it is drawn to the tone of its neighbours, so that no note stands out."""
    take, curve, level_db = bank.takes[voice.take], voice.curve, layer_db(level)
    formants *= take.formants
    _add_moved(curve, take, key, formants, 1)
    _add_moved(curve, take, key, 0, -1)
    total, layer, own = 0.0, 0.0, bank.takes[take.unit]
    evenness = 1 - _TRUST * _nearness(own, key, level_db) ** 4
    recordings = range(len(bank.takes) if bank.pitched else 0)
    for index in recordings:
        if bank.takes[index].role <= Role.STRUCK and bank.takes[index].unit == index:
            total += _nearness(bank.takes[index], own.key if take.unit != voice.take else key, level_db)
    for index in recordings:
        other = bank.takes[index]
        if other.role <= Role.STRUCK and other.unit == index:
            weight = _nearness(other, own.key if take.unit != voice.take else key, level_db) / total
            layer += weight * other.layer_db
            if weight > 0.01 and index != take.unit:
                _add_moved(curve, other, key, formants, evenness * weight)
                _add_moved(curve, own, key, formants, -evenness * weight)
    tilt = soft_tilt(level_db - layer)
    for n in range(len(GRID)):
        ripple = _RIPPLE_DB * (random(voice.seed, n // 3) - 0.5)
        curve[n] = min(max(curve[n], -_MOST_DB), _MOST_DB) + ripple + tilt * octaves_above(GRID[n], key)


@jitable
def octaves_above(point: float, key: float) -> float:
    """A tilt levels off, or a bass note would lose all of its top."""
    return min(max(point - key, 0.0) / 12, 5.0)


@jitable
def level_through(take: Any, curve: Floats, shift: float, ear: Floats) -> float:
    """In dB: the power that the filter adds, and what the shift adds as the ear weighs it."""
    total, filtered, before, after = 1e-20, 1e-20, 1e-20, 1e-20
    for n in range(len(GRID)):
        if take.spectrum[n] > 1e-6:
            power = take.spectrum[n] * (ear[n] if take.role == Role.NOISE else 1)
            total += power
            filtered += power * math.exp(curve_at(curve, GRID[n] + shift) * (math.log(10) / 10))
            before += take.spectrum[n] * ear[n]
            after += take.spectrum[n] * curve_at(ear, GRID[n] + shift)
    return 10 * math.log10(filtered / total * after / before)
