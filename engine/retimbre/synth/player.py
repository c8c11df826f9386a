"""The synth's loop: it acts on each event, and then takes every voice through a tick."""

import math
from typing import Any

from retimbre.corpus.bank import Bank
from retimbre.corpus.takes import Role
from retimbre.corpus.unit import FRAME_S
from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.spectrum import Floats
from retimbre.score.events import (
    ATTACK,
    BEND,
    DRUM,
    EVERY_PART,
    GAIN,
    KEY,
    KIND,
    LENGTH,
    LEVEL,
    MAX_VOICES,
    MIX,
    PAD,
    PART,
    RAMP,
    SLUR,
    TILT,
    TIME,
    TRANSPOSE,
    Kind,
    Rows,
)
from retimbre.score.general_midi import CLOSED_HAT, OPEN_HAT
from retimbre.synth import kernels
from retimbre.synth.equalizer import TICK, Equalizer
from retimbre.synth.selection import choose_note, choose_stroke, random, set_tone, struck_pad
from retimbre.synth.state import ATTACK_S, CLEANUP, DIALS, FORMANT, HIGHS, SLOTS, TONE, WEIGHT, Phase, State
from retimbre.synth.voices import (
    DECLICK_S,
    JOIN_S,
    SAMPLE_RATE,
    advance,
    carry_on,
    cross_over,
    fade_out,
    follow_level,
    free_slot,
    handed_over,
    hertz_at,
    played_key,
    speed_of,
)

_DIAL_RAMP_S = 0.02  # the least in which a dial moves, so that it does not click
_SETTLED_S = 0.1  # into a held take, after which its attack is over even if it was loud at once
_UNISON = 0.75  # semitones, within which a voice is at the start of a slur, or has glided to its end
_DRUM_KEYS = (-12.0, 0.0, 12.0)  # A pitched take plays a kick, a snare and a hat this far from its middle,
_DRUM_TILTS = (-3.0, 0.0, 3.0)  # with these dB for each octave.
_CHOKE_S = 0.02  # in which an open hat is closed
_HANG_DB_PER_S = 10.0  # how fast the bed fades behind notes that are held, at follow_level 0
_FALL_DB_PER_S = 160.0  # and at 1
_DIED_AWAY = 1e-4  # of the power
_BED_FADE_S = 0.2  # in which the bed goes, once the notes have died away
_HISS = 0.006  # of the notes' power that the bed has at least, at cleanup 0
_BACKGROUND = 0.7  # times its own power, that it gains at strength 1


@jitable
def _ticks(state: State, seconds: float) -> int:
    return max(round(seconds * state.scalars[0].rate / TICK), 1)


@jitable
def _make_room(state: State) -> None:
    """Past MAX_VOICES, the faintest note that has been let go fades out, or else the oldest."""
    count, best, least = 0, 0, math.inf
    for slot in range(state.scalars[0].slots):
        voice = state.voices[slot]
        if voice.phase != Phase.FREE and voice.fade_step >= 0 and not voice.is_bed:
            count += 1
            worth = voice.amplitude if voice.phase == Phase.RELEASED else 1e9 - voice.time_s
            if worth < least:
                best, least = slot, worth
    if count >= MAX_VOICES:
        state.scalars[0].stolen += state.voices[best].phase == Phase.HELD
        fade_out(state, state.voices[best], DECLICK_S)


@jitable
def _as_a_note(bank: Bank, state: State, row: Rows) -> None:
    """Make a hit a short note, on a key of the harmony."""
    drum, scalars = int(row[DRUM]), state.scalars[0]
    near = max(bank.middle_key + _DRUM_KEYS[drum], 36) if bank.pitched else 38
    root = (
        scalars.harmony
        if scalars.recent > _DIED_AWAY * scalars.hanging and scalars.harmony
        else round(row[KEY]) + row[TRANSPOSE]
    )
    row[KEY], row[TRANSPOSE], row[BEND] = root + 12 * round((near - root) / 12), 0, 0
    row[TILT] = _DRUM_TILTS[drum]


@jitable
def _start_offset(state: State, take: Any, row: Rows) -> float:
    """Seconds into a take at which a note comes in. A slurred one has no attack, and a quick one cannot wait."""
    if take.role == Role.STRUCK:
        return 0.0
    if int(row[KIND]) == Kind.HIT:
        return float(take.attack_s)
    if row[SLUR]:
        return (
            0.0
            if take.slur and abs(row[SLUR] - take.slur) < 0.5
            else max(take.attack_s, min(take.loop * FRAME_S, _SETTLED_S))
        )
    if state.dials[0, ATTACK_S] >= 0:
        return float(max(take.attack_s - state.dials[0, ATTACK_S], 0))
    wait_s = (1 - follow_level(state)) * take.attack_s + row[ATTACK]
    return float(max(take.attack_s - min(wait_s, (row[LENGTH] or 1) / 4), 0))


@jitable
def _slurred_from(bank: Bank, state: State, row: Rows, new: Any) -> int:
    """The held voice that a slurred note comes from, or -1."""
    for slot in range(state.scalars[0].slots):
        voice, other = state.voices[slot], state.rows[slot]
        is_held = (
            voice.phase == Phase.HELD and voice.ticks > 0 and voice.fade_step >= 0 and int(other[KIND]) == Kind.START
        )
        away = min(abs(voice.key - new.key), abs(other[KEY] + other[BEND] + row[SLUR] - row[KEY]))
        if is_held and bank.takes[voice.take].role == Role.HELD and away < _UNISON:
            return slot
    return -1


@jitable
def _start(bank: Bank, state: State, event: Rows, delay: int) -> int:
    _make_room(state)
    slot, scalars = free_slot(state, -1), state.scalars[0]
    state.voices[slot] = state.voices[SLOTS]
    voice, row = state.voices[slot], state.rows[slot]
    for column in range(len(row)):
        row[column], state.steps[slot, column] = event[column], 0
    voice.phase, voice.delay, voice.fade, voice.likeness, voice.duck = Phase.HELD.value, delay, 1, 1, 1
    voice.rise = 1
    voice.seed = 1000 * random(scalars.seed % 9973 + scalars.seed / 9973, scalars.notes % 9973)
    voice.is_heard = scalars.notes % scalars.shares == scalars.share
    scalars.notes += int(row[KIND]) != Kind.NOISE
    voice.applied[0], offset_s = math.inf, 0.0
    stroke = choose_stroke(bank, row, voice.seed) if int(row[KIND]) == Kind.HIT else -1
    if int(row[KIND]) == Kind.NOISE:
        voice.take = len(bank.takes) - (2 if row[PART] == EVERY_PART else 1)
        voice.key, offset_s = (
            bank.takes[voice.take].key,
            voice.seed / 2000 * bank.takes[voice.take].samples / SAMPLE_RATE,
        )
    elif stroke >= 0:
        take = bank.takes[stroke]
        voice.take, voice.key = stroke, take.key + take.pad_shifts[struck_pad(row)] + row[TRANSPOSE]
    else:
        if int(row[KIND]) == Kind.HIT:
            _as_a_note(bank, state, row)
        else:
            scalars.harmony = row[KEY] + row[TRANSPOSE] + round(row[BEND])
        key = row[KEY] + row[TRANSPOSE] + row[BEND]
        voice.take = choose_note(bank, scalars, row, key, voice.seed)
        voice.key = played_key(state, row, bank.takes[voice.take])
        set_tone(bank, voice, key, row[LEVEL], state.dials[0, TONE])
        hertz = hertz_at(bank.takes[voice.take].key)  # whole cycles keep the styles of a blend in phase
        voice.age_s = offset_s = round(_start_offset(state, bank.takes[voice.take], row) * hertz) / hertz
    take = bank.takes[voice.take]
    voice.speed = speed_of(state, voice.key - take.key)
    voice.position, voice.time_s = offset_s * SAMPLE_RATE - delay * voice.speed, -delay / scalars.rate
    if 0 < state.dials[0, WEIGHT] < 1:
        voice.position -= take.lag_s * SAMPLE_RATE
    if int(row[KIND]) == Kind.START and state.dials[0, ATTACK_S] >= 0:
        voice.rise_step = 1 / _ticks(state, state.dials[0, ATTACK_S])
        if voice.rise_step < 1 and not (row[SLUR] and take.role == Role.HELD):
            voice.rise = 0
    if offset_s or (row[SLUR] and take.role == Role.HELD):
        is_legato = row[SLUR] != 0 and take.role == Role.HELD
        voice.fade, voice.likeness = 0, 0
        voice.fade_step = 1 / _ticks(state, JOIN_S / 2 if is_legato else DECLICK_S)
        last = _slurred_from(bank, state, row, voice) if is_legato and int(row[KIND]) == Kind.START else -1
        if last >= 0:
            cross_over(bank, state, state.voices[last], voice, JOIN_S)
            if voice.rise_step:
                voice.rise = state.voices[last].rise
            other = state.rows[last]
            other[PART], other[KEY], other[TRANSPOSE], other[LENGTH] = row[PART], row[KEY], row[TRANSPOSE], 0
            for column in range(BEND, len(row)):
                other[column], state.steps[last, column] = row[column], 0
            other[LEVEL] = row[LEVEL]
    return slot


@jitable
def _move(state: State, slot: int, event: Rows) -> None:
    voice, row = state.voices[slot], state.rows[slot]
    if not voice.ticks and not event[RAMP]:
        for column in range(BEND, len(row)):
            row[column] = event[column]
        return
    voice.ramp_ticks = _ticks(state, max(event[RAMP], DECLICK_S))
    for column in range(BEND, len(row)):
        state.steps[slot, column] = (event[column] - row[column]) / voice.ramp_ticks


@jitable
def _choke_open_hats(state: State) -> None:
    for slot in range(state.scalars[0].slots):
        if state.voices[slot].phase != Phase.FREE and state.rows[slot, PAD] == OPEN_HAT:
            fade_out(state, state.voices[slot], _CHOKE_S)


@jitable
def _act(bank: Bank, state: State, event: Rows, delay: int) -> None:
    kind, scalars = int(event[KIND]), state.scalars[0]
    if kind == Kind.HIT and struck_pad(event) == CLOSED_HAT:
        _choke_open_hats(state)
    if kind == Kind.START or kind == Kind.HIT or kind == Kind.NOISE or kind == Kind.DRONE:
        _start(bank, state, event, delay)
        return
    if kind == Kind.AMBIENCE:
        scalars.ambience = event[LEVEL] ** 2
        return
    if kind == Kind.DIAL:
        dial, ticks = int(event[KEY]), _ticks(state, max(event[RAMP], _DIAL_RAMP_S))
        if dial >= ATTACK_S:
            state.dials[0, dial] = event[LEVEL]
        else:
            state.dials[1, dial], state.dials[2, dial] = (event[LEVEL] - state.dials[0, dial]) / ticks, ticks
        return
    depth = min(event[LEVEL] / math.sqrt(scalars.power + scalars.noise_power + 1e-60), 1) ** (
        follow_level(state) / 2 if event[KEY] else 0.5
    )
    if kind == Kind.MUTE:
        scalars.recent = scalars.hanging = 0
    for slot in range(state.scalars[0].slots):
        voice, row = state.voices[slot], state.rows[slot]
        if voice.phase == Phase.FREE:
            continue
        if kind == Kind.DUCK and depth < 1:
            voice.duck_floor, voice.duck_ticks = min(depth, voice.duck), _ticks(state, event[LENGTH]) + 1
            voice.duck_step = (voice.duck_floor - voice.duck) / _ticks(state, event[RAMP])
        elif kind == Kind.MUTE and (event[PART] == EVERY_PART or event[PART] == row[PART]):
            fade_out(state, voice, max(event[RAMP], DECLICK_S))
        elif kind == Kind.MOVE and event[PART] == row[PART]:
            _move(state, slot, event)
        elif kind == Kind.END and event[PART] == row[PART] and event[KEY] == row[KEY] and int(row[KIND]) == Kind.START:
            row[LENGTH] = row[LENGTH] or max(voice.time_s + delay / scalars.rate, 0.01)


@jitable
def _follow_with_the_bed(bank: Bank, state: State) -> None:
    """The example's background plays under the notes, at their level and in their place, and dies away after them."""
    scalars, event, bed = state.scalars[0], state.rows[SLOTS], -1
    scalars.power = scalars.noise_power = 0
    noise, bend, is_held = 0.0, 0.0, False
    kernels.fill(state.steps[SLOTS], 0)
    for slot in range(state.scalars[0].slots):
        voice, row = state.voices[slot], state.rows[slot]
        if voice.phase != Phase.FREE and int(row[KIND]) == Kind.NOISE:
            scalars.noise_power += voice.amplitude**2
        if voice.phase == Phase.FREE or voice.fade_step < 0:
            continue
        if voice.is_bed:
            bed = slot
        elif int(row[KIND]) == Kind.NOISE:
            noise, bend = noise + voice.amplitude**2, bend + voice.amplitude**2 * row[BEND]
        else:
            is_held = is_held or voice.phase == Phase.HELD
            power = voice.amplitude**2
            if bank.takes[voice.take].role == Role.STROKE:
                power *= 10 ** (voice.own_db / 10)
            scalars.power += power
            for column in range(MIX, len(event)):
                state.steps[SLOTS, column] += power * row[column] * abs(row[column])
    tick_s, cleanup, follow = TICK / scalars.rate, state.dials[0, CLEANUP], follow_level(state) ** 3
    heard = max(scalars.power, scalars.ambience if scalars.hanging else 0)
    scalars.recent = max(heard, scalars.recent * 10 ** (-_FALL_DB_PER_S * tick_s / 10))
    hang_db = (_HANG_DB_PER_S if is_held or scalars.ambience else _FALL_DB_PER_S / 2) * tick_s
    scalars.hanging = max(heard, scalars.hanging * 10 ** (-hang_db / 10))
    share = max(bank.bed_level**2 * (2 - cleanup + _BACKGROUND * handed_over(state)), _HISS * (1 - cleanup))
    share += (bank.room_level * handed_over(state)) ** 2
    if not share or scalars.recent <= _DIED_AWAY * scalars.hanging:
        scalars.recent = scalars.hanging = scalars.recent if not share else 0
        if bed >= 0:
            fade_out(state, state.voices[bed], _BED_FADE_S)
        return
    for column in range(MIX, len(event) if scalars.power else 0):
        placed = state.steps[SLOTS, column] / scalars.power
        event[column] = math.copysign(math.sqrt(abs(placed)), placed)
    event[KIND], event[PART], event[LEVEL] = Kind.NOISE.value, EVERY_PART, 1
    event[BEND] = bend / (noise + scalars.power / 4 + 1e-60)  # it goes with a noise that rises
    event[GAIN] = math.sqrt(share * scalars.recent**follow * scalars.hanging ** (1 - follow))
    if bed < 0:
        state.voices[_start(bank, state, event, 0)].is_bed = 1
    else:
        _move(state, bed, event)


@compiled
def play(bank: Bank, state: State, equalizer: Equalizer, events: Rows, out: Floats) -> int:
    """Add whole ticks to (channels, frames), and return how many of the events, which are in order, fell in them."""
    scalars, dials, done = state.scalars[0], state.dials, 0
    for first in range(0, out.shape[1], TICK):
        while done < len(events):
            delay = round(events[done, TIME] * scalars.rate) - scalars.tick * TICK
            if delay >= TICK:
                break
            _act(bank, state, events[done], max(delay, 0))
            done += 1
        weight, highs = dials[0, WEIGHT], dials[0, HIGHS]
        for dial in range(len(DIALS)):
            if dials[2, dial]:
                value = dials[0, dial] + dials[1, dial]
                dials[0, dial], dials[2, dial] = value if dial >= FORMANT else max(value, 0), dials[2, dial] - 1
        for slot in range(state.scalars[0].slots):
            if state.voices[slot].phase != Phase.FREE:
                carry_on(bank, state, slot)
        for slot in range(state.scalars[0].slots):
            if state.voices[slot].phase != Phase.FREE:
                advance(bank, state, equalizer, slot)
        _follow_with_the_bed(bank, state)
        gains = math.sqrt(weight), math.sqrt(dials[0, WEIGHT])
        for channel in range(len(out)):
            kernels.finish(equalizer, state.mix[channel], gains, (highs, dials[0, HIGHS]), out[channel, first:])
        while scalars.slots and state.voices[scalars.slots - 1].phase == Phase.FREE:
            scalars.slots -= 1
        scalars.tick += 1
    return done
