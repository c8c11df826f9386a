"""A voice from tick to tick: its pitch, level and tone, and the joins that carry it on."""

import math
from typing import Any

from retimbre.corpus.bank import REACH, Bank
from retimbre.corpus.takes import GRID, OVERSAMPLING, Role
from retimbre.corpus.unit import FRAME_S, HOP, RATE
from retimbre.dsp.jit import jitable
from retimbre.dsp.spectrum import Floats
from retimbre.score.events import (
    ATTACK,
    BEND,
    BUSY,
    GAIN,
    KEY,
    KIND,
    LENGTH,
    LEVEL,
    MIX,
    RING,
    SLIDE,
    SWELL,
    TILT,
    TRANSITION,
    TRANSPOSE,
    VIBRATO,
    Kind,
    Rows,
)
from retimbre.settings import USUAL_STRENGTH, Settings
from retimbre.synth import kernels
from retimbre.synth.equalizer import AIR_TAPS, TICK, Equalizer
from retimbre.synth.placing import widened
from retimbre.synth.selection import choose_note, curve_at, level_through, octaves_above, random, set_tone, soft_tilt
from retimbre.synth.state import (
    FOLLOW_LEVEL,
    FOLLOW_PITCH,
    FORMANT,
    LEFT_OUT,
    RELEASE_S,
    SCRATCH,
    SLOTS,
    STRENGTH,
    TONE,
    WIDTH,
    Phase,
    State,
)

SAMPLES_PER_FRAME = HOP * OVERSAMPLING
SAMPLE_RATE = RATE * OVERSAMPLING
JOIN_S = 0.03  # of the crossfade between two takes, or two parts of one
DECLICK_S = 0.005
"""The shortest fade or step that does not click."""
_BOTH_AT = Settings.follow_pitch  # Here the clip's slides are whole, and a steady note has all of the take's vibrato.
_USUAL_TONE = Settings.tone
_TONE_TILT_DB = 3.0  # an octave, over the whole range of `tone`
_MOST_BOOST_DB = 30.0  # by which a take is raised to follow the clip's level
_SILENT_DB = -54.0  # under a note's peak, where its release ends
_DB_PER_NEPER = 20 / math.log(10)
_RETUNE_TICKS = 8  # between two looks at a voice's tone
_HIT_PEAK_DB = 3.0  # over a hit's level, which is taken over 40 ms of its decay
_NOISE_SLOPE = 0.7  # dB a semitone, of the peak that moves a noise's spectrum
_RELEASE_DB = 60.0  # by which a note falls in a given release
LEAST_RELEASE_S = 0.02  # A faster one would click.
_SETTLING_S = 0.08  # in which a note goes back to its key in a given release, so that it does not ring on a scoop
_MOST_FORMANT_DB = 24.0  # by which `formant` moves a band. More would raise the noise above an example's top.


@jitable
def hertz_at(key: float) -> float:
    return float(440 * 2 ** ((key - 69) / 12))


@jitable
def handed_over(state: State) -> float:
    """From 0 to 1: how far `strength` is above its default."""
    return max(state.dials[0, STRENGTH] - USUAL_STRENGTH, 0) / (1 - USUAL_STRENGTH)


@jitable
def follow_level(state: State) -> float:
    return float(state.dials[0, FOLLOW_LEVEL] * (1 - handed_over(state)))


@jitable
def frame_at(bank: Bank, take: Any, frame: float, column: int) -> float:
    at = min(max(frame, 0), take.frames - 1.001)
    before, after = (
        bank.frames[take.first_frame + int(at), column],
        bank.frames[take.first_frame + int(at) + 1, column],
    )
    return float(before + (after - before) * (at - int(at)))


@jitable
def played_key(state: State, row: Rows, take: Any) -> float:
    """Without the take's own vibrato. Until `follow_pitch` nears 1, a struck take bends only as its example could."""
    follow = state.dials[0, FOLLOW_PITCH]
    expression = min(follow / _BOTH_AT, 1) * row[SLIDE] + follow * row[VIBRATO]
    if take.role == Role.STRUCK:
        expression *= 1 - (1 - take.pliancy * (1 - row[TRANSITION])) * (1 - follow**8)
    return float(row[KEY] + row[TRANSPOSE] + row[BEND] + expression)


@jitable
def speed_of(state: State, shift: float) -> float:
    return float(2 ** (min(max(shift, -48), 48) / 12) * SAMPLE_RATE / state.scalars[0].rate)


@jitable
def free_slot(state: State, keep: int) -> int:
    """If none is free, the faintest of those that fade out gives way."""
    best, least = 0, math.inf
    for slot in range(SLOTS):
        voice = state.voices[slot]
        if voice.phase == Phase.FREE:
            state.scalars[0].slots = max(state.scalars[0].slots, slot + 1)
            return slot
        size = voice.amplitude if voice.fade_step < 0 else 1e9
        if slot != keep and size < least:
            best, least = slot, size
    return best


@jitable
def fade_out(state: State, voice: Any, seconds: float) -> None:
    voice.fade_step = min(voice.fade_step, -min(TICK / (seconds * state.scalars[0].rate + 1), 1))


@jitable
def _read(bank: Bank, voice: Any, side: int, acceleration: float, out: Floats) -> None:
    take = bank.takes[voice.take]
    audio = bank.audio[side, take.first_sample : take.first_sample + take.samples]
    kernels.read(audio, voice.position, voice.speed, acceleration, out)


@jitable
def cross_over(bank: Bank, state: State, old: Any, new: Any, seconds: float) -> None:
    """Move the new voice on to where it is most in phase with the old one, and crossfade them."""
    period = state.scalars[0].rate / hertz_at(new.key)
    size = int(min(max(period, 256), SCRATCH // 2))
    model, other = state.scratch[4, :size], state.scratch[5, : 2 * size]
    _read(bank, old, 0, 0.0, model)
    _read(bank, new, 0, 0.0, other)
    lag, likeness = kernels.best_lag(model, other)
    new.position += lag * new.speed
    new.fade, new.fade_step, new.amplitude = 0, min(TICK / (seconds * state.scalars[0].rate), 1), 0
    old.likeness = new.likeness = likeness
    fade_out(state, old, seconds)


@jitable
def _join(bank: Bank, state: State, slot: int, index: int) -> None:
    """Carry a voice on from somewhere in a take's loop, at the same point of its vibrato."""
    other = free_slot(state, slot)
    state.voices[other] = state.voices[slot]
    for column in range(state.rows.shape[1]):
        state.rows[other, column], state.steps[other, column] = state.rows[slot, column], state.steps[slot, column]
    old, new, take = state.voices[other], state.voices[slot], bank.takes[index]
    now, least = old.position / SAMPLES_PER_FRAME, math.inf
    for attempt in range(8):
        frame = take.loop + random(new.seed, new.ticks + attempt) * (take.frames - take.loop) / 2
        cost = 0.0
        for ahead in range(0, 32, 8):
            cost += abs(frame_at(bank, take, frame + ahead, 1) - frame_at(bank, bank.takes[old.take], now + ahead, 1))
        if cost < least:
            least, new.position = cost, frame * SAMPLES_PER_FRAME
    if index != old.take:
        new.take, new.speed = index, speed_of(state, new.key + new.vibrato - take.key)
        kernels.fill(new.curve, 0)
        kernels.fill(new.applied, math.inf)
        set_tone(bank, new, new.key, state.rows[slot, LEVEL], state.dials[0, TONE])
    cross_over(bank, state, old, new, JOIN_S)
    old.is_bed = 0


@jitable
def _level_db(bank: Bank, state: State, voice: Any, row: Rows) -> float:
    """Beside the note's peak. A held take follows the clip's swell, in dB. A struck one only falls with it."""
    take, follow, tick_s = bank.takes[voice.take], follow_level(state), TICK / state.scalars[0].rate
    own = frame_at(bank, take, voice.age_s / FRAME_S, 0) + take.decay * max(voice.age_s - take.frames * FRAME_S, 0)
    own_fall, swell_fall = min(own - voice.own_db, 0), min(row[SWELL] - voice.swell_db, 0)
    voice.own_db, voice.swell_db = own, row[SWELL]
    if take.role == Role.STROKE:
        return 0.0 if take.is_pinned else float(-20 * follow * max(voice.time_s / row[LENGTH] - 0.5, 0))
    if int(row[KIND]) == Kind.HIT:
        return float(own + _HIT_PEAK_DB - 20 * voice.time_s / row[LENGTH])
    is_note, release_s = take.role <= Role.STRUCK, state.dials[0, RELEASE_S]
    least = -math.inf
    if is_note and release_s >= 0 and voice.ticks:  # it falls no faster than that, even where the clip's note does
        fall = -_RELEASE_DB * tick_s / max(release_s, LEAST_RELEASE_S)
        least = voice.level_db + (min(fall, own_fall) if take.role == Role.STRUCK else fall)
        if voice.phase == Phase.RELEASED:
            voice.settled = min(voice.settled + tick_s / _SETTLING_S, 1)
            return float(least)
    if voice.phase == Phase.RELEASED:
        fall = -_DB_PER_NEPER * tick_s / (take.release_s + row[RING] / (4 if take.role == Role.HELD else 1) + tick_s)
        if voice.ramp_ticks >= 0 and row[SWELL] < 0:  # it dies away as the clip's note does
            fall += (swell_fall - fall) * (min(2 * follow, 1) if swell_fall > fall else follow)
        return float(voice.level_db + min(fall, own_fall))
    if int(row[KIND]) == Kind.DRONE:
        return 0.0
    swell, share = row[SWELL], follow
    if voice.rise_step and voice.time_s < 2 * row[ATTACK]:  # a given attack takes the place of the clip's
        swell *= max(voice.time_s / row[ATTACK] - 1, 0)
    elif take.role == Role.STRUCK and voice.time_s < 2 * row[ATTACK]:  # a strike does not swell
        swell *= 1 - (1 - follow**4) * min(2 - voice.time_s / row[ATTACK], 1)
    if take.role == Role.STRUCK and swell > own:
        share = follow**4
    return float(max(own + min(share * (swell - own), _MOST_BOOST_DB), least))


@jitable
def _body_db(take: Any, voice: Any, key: float) -> float:
    """The spectral envelope that a voice has before the dials."""
    return curve_at(take.envelope, key - voice.key + take.key) + curve_at(voice.curve, key)


@jitable
def _add_formant(state: State, equalizer: Equalizer, take: Any, voice: Any, wanted: Floats) -> float:
    """Add the curve that moves the voice's envelope, and return how far `wanted` then lies from its filter's."""
    moves, change = state.scratch[0, : len(GRID)], 0.0
    for n in range(len(GRID)):
        moved = _body_db(take, voice, GRID[n] - state.dials[0, FORMANT]) - _body_db(take, voice, GRID[n])
        moves[n] = min(max(moved, -_MOST_FORMANT_DB), _MOST_FORMANT_DB)
    for n in range(len(GRID)):  # sharpened by as much as the filter's smoothing blurs it
        wanted[n] += 2 * moves[n] - kernels.dot(equalizer.smoothing[n], moves)
        change = max(change, abs(wanted[n] - voice.applied[n]))
    return change


@jitable
def _retune(bank: Bank, state: State, equalizer: Equalizer, voice: Any, row: Rows) -> bool:
    """Put the filter's curve in the first row of the scratch, and say whether it has changed."""
    take, wanted, curve = bank.takes[voice.take], state.scratch[1, : len(GRID)], state.scratch[0, : len(GRID)]
    tilt = row[TILT] + _TONE_TILT_DB * (state.dials[0, TONE] - _USUAL_TONE)
    if take.role == Role.HELD:
        tilt += soft_tilt(voice.level_db - voice.own_db)
    change = 0.0
    for n in range(len(GRID)):
        if take.role <= Role.STRUCK:
            wanted[n] = voice.curve[n] + tilt * octaves_above(GRID[n], voice.key)
        elif take.role == Role.NOISE:
            wanted[n] = _NOISE_SLOPE * (abs(GRID[n] - take.key) - abs(GRID[n] - take.key - row[BEND]))
            wanted[n] += tilt * octaves_above(GRID[n], take.key - 12)
        else:
            wanted[n] = 0
        change = max(change, abs(wanted[n] - voice.applied[n]))
    if state.dials[0, FORMANT]:
        change = _add_formant(state, equalizer, take, voice, wanted)
    if change < 0.5 and abs(voice.key - take.key - voice.shift) < 0.5:
        return False
    voice.shift = voice.key - take.key
    for n in range(len(GRID)):
        voice.applied[n], curve[n] = wanted[n], kernels.dot(equalizer.smoothing[n], wanted)
    gain_db = level_through(take, curve, voice.shift, equalizer.ear)
    for n in range(len(GRID)):
        curve[n] -= gain_db
    return True


@jitable
def _fade_gain(voice: Any) -> float:
    """Two voices that cross keep their power, however alike they are."""
    voice.fade = min(max(voice.fade + voice.fade_step, 0), 1)
    if voice.fade == 1:
        voice.fade_step, voice.likeness = 0, 1
        return 1.0
    rise = math.sin(math.pi / 2 * voice.fade) ** 2
    return float(rise / math.sqrt(1 - 2 * (1 - voice.likeness) * rise * (1 - rise)))


@jitable
def carry_on(bank: Bank, state: State, slot: int) -> None:
    """Release a note whose time has come, and join one that nears its take's end, or has bent too far from it."""
    voice, row, scalars = state.voices[slot], state.rows[slot], state.scalars[0]
    take = bank.takes[voice.take]
    if voice.phase == Phase.HELD and int(row[KIND]) != Kind.HIT and 0 < row[LENGTH] <= voice.time_s:
        voice.phase = Phase.RELEASED.value
    if voice.fade_step or take.role == Role.STROKE:
        return
    index = voice.take
    if (
        take.role <= Role.STRUCK
        and abs(voice.key - take.key) > REACH + 1
        and not row[TRANSITION]
        and voice.ticks % _RETUNE_TICKS == 0
    ):
        index = choose_note(bank, scalars, row, voice.key, voice.seed)
    if index != voice.take or voice.position + (JOIN_S * scalars.rate + 2 * TICK) * voice.speed >= take.samples:
        _join(bank, state, slot, index)


@jitable
def _mix_in(
    bank: Bank, state: State, equalizer: Equalizer, slot: int, speed: float, amplitude: float, moving: bool
) -> None:
    """A tick of a voice, over which it goes to this speed and amplitude. If it is `moving`, its place does too."""
    voice, row, steps = state.voices[slot], state.rows[slot], state.steps[slot]
    take, channels = bank.takes[voice.take], len(state.mix)
    padded, sound, other = state.scratch[2], state.scratch[3, : 2 * TICK], state.scratch[3, 2 * TICK : 3 * TICK]
    is_new = voice.applied[0] == math.inf
    changed = (is_new or voice.ticks % _RETUNE_TICKS == 0) and _retune(bank, state, equalizer, voice, row)
    width = state.dials[0, WIDTH]
    is_given = channels == 2 and width > LEFT_OUT + 1e-9
    is_widened = is_given or voice.is_widened
    sides = 2 if is_widened else 1
    for channel in range(channels):
        if row[MIX + channels + channel] or steps[MIX + channels + channel]:
            sides = 2
    for side in range(sides):
        tick = padded[(2 * side + 1) * TICK : (2 * side + 2) * TICK]
        _read(bank, voice, side, (speed - voice.speed) / TICK, tick)
        if voice.fade == 1:  # a fade begins with the tick, and would click if it were cut into
            kernels.fill(tick[: voice.delay], 0)
        kernels.filtered(equalizer, voice, side, padded[2 * side * TICK :], sound[side * TICK : (side + 1) * TICK])
    if changed:
        kernels.design(equalizer, state.scratch[0, : len(GRID)], voice, state.scratch[1])
    for side in range(sides):
        own_sound = sound[side * TICK : (side + 1) * TICK]
        if changed:
            kernels.filtered(equalizer, voice, side, padded[2 * side * TICK :], own_sound if is_new else other)
            if not is_new:
                kernels.crossfade(own_sound, other)
        kernels.remember(equalizer, voice.memory[side], padded[(2 * side + 1) * TICK :])
        for channel in range(channels):
            column = MIX + side * channels + channel
            before = voice.amplitude * (row[column] - steps[column] if moving else row[column])
            mix = state.mix[channel, AIR_TAPS - 1 :]
            if is_widened:
                gain = widened(row, width, side, channel)
                if voice.is_widened or not voice.ticks:
                    before = voice.amplitude * (voice.gains[side, channel] if voice.ticks else gain)
                voice.gains[side, channel] = gain
                kernels.add_ramped(mix, own_sound, take.scale * before, take.scale * amplitude * gain)
            else:
                kernels.add_ramped(mix, own_sound, take.scale * before, take.scale * amplitude * row[column])
    voice.is_widened = is_given


@jitable
def advance(bank: Bank, state: State, equalizer: Equalizer, slot: int) -> None:
    """Add a voice's next tick to the mix."""
    voice, row, steps, scalars = state.voices[slot], state.rows[slot], state.steps[slot], state.scalars[0]
    take, tick_s = bank.takes[voice.take], TICK / scalars.rate
    moving, voice.ramp_ticks = voice.ramp_ticks > 0, max(voice.ramp_ticks - 1, -2)
    if moving:
        for column in range(BEND, len(row)):
            row[column] = (
                row[column] + steps[column] if abs(row[column] + steps[column]) > 1e-6 * abs(steps[column]) else 0
            )

    if take.role <= Role.STRUCK:
        follow = state.dials[0, FOLLOW_PITCH]
        own = min((1 - follow) / (1 - _BOTH_AT), 1) * (
            1 - min(follow / _BOTH_AT, 1) * row[BUSY] * (1 - handed_over(state))
        )
        voice.key = played_key(state, row, take)
        if voice.settled:
            voice.key += voice.settled * (row[KEY] + row[TRANSPOSE] + row[BEND] - voice.key)
        voice.vibrato = (own if bank.pitched else 1) * frame_at(bank, take, voice.position / SAMPLES_PER_FRAME, 1)
    speed = speed_of(state, voice.key + voice.vibrato - take.key)
    voice.age_s += tick_s
    voice.time_s += tick_s
    voice.level_db = _level_db(bank, state, voice, row)
    if voice.level_db < _SILENT_DB and (voice.phase == Phase.RELEASED or int(row[KIND]) == Kind.HIT):
        fade_out(state, voice, DECLICK_S)
    voice.duck_ticks -= 1
    if voice.duck_ticks == 0:
        voice.duck_step = (1 - voice.duck) / 2
    voice.duck = min(max(voice.duck + voice.duck_step, voice.duck_floor), 1)
    amplitude = row[LEVEL] * row[GAIN] * math.exp(voice.level_db / _DB_PER_NEPER) * voice.duck**2 * _fade_gain(voice)
    if voice.rise < 1:
        if voice.phase == Phase.HELD:
            voice.rise = min(voice.rise + voice.rise_step, 1)
        amplitude *= voice.rise
    elif not voice.ticks and voice.fade == 1:
        voice.amplitude = amplitude

    if voice.is_heard:
        _mix_in(bank, state, equalizer, slot, speed, amplitude, moving)
    voice.position += TICK * (voice.speed + speed) / 2
    voice.speed, voice.amplitude, voice.delay, voice.ticks = speed, amplitude, 0, voice.ticks + 1
    if (voice.fade == 0 and voice.fade_step < 0) or voice.position >= take.samples:
        voice.phase = Phase.FREE.value
