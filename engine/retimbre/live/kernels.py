"""A stream's per-sample loops. Each keeps all that it knows in its state, so any size of block gives the same samples.

Blocks are (frames, channels).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples
from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.recursive import biquad, flushed

Record = NDArray[Any]
"""One element of a structured type."""
Doubles = NDArray[np.float64]
LOOK_AHEAD = 32
"""Frames by which the limiter delays the sound."""
HOTTEST = 8.0
"""+18 dBFS. A sample over this is a fault, as NaN is."""
LOWEST_CUTOFF = 5e-4
"""Of the crossover, as a tangent. It is switched in and out down there, where its phase cancels nothing."""
_RAMP_S = 0.02  # of a dial

_FAULT_S = 0.01  # of silence after a fault, which bridges the zero crossings of a hot block
_FAULT_FADE_S = 0.002  # into that silence and out of it
_GATE_OPEN_S = 0.0005  # which spares an attack
_GATE_HOLD_S = 0.1  # which outlasts the closure of a consonant
_GATE_CLOSE_S = 0.02  # which does not click
_GATE_HYSTERESIS = 0.5  # of the threshold, down to which an open gate stays open

_MOMENT_S = 0.05  # over which a power is taken
_MEMORY_S = 3.0  # of sound, over which the two loudnesses are compared, as in EBU R 128's short-term loudness
_MOST_WEIGHT = 2.0  # of a loud moment beside a usual one, so that one bang does not set the level
_FLOOR = 1e-9  # -90 dB, as a power
_MOST_GAIN = 4.0  # 12 dB, up or down
_GLIDE_S = 0.3  # of the gain

_LIMITER_HOLD_S = 0.02  # half a cycle of the lowest bass, whose waveform the gain must not follow
_LIMITER_RELEASE_S = 0.15  # from silence back to unity


def _record(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in ("rate", *names)])


INPUT = _record("threshold", "fault_left", "sound", "open_left", "open")
LEVEL = _record(
    "dry", "wet", "dry_sum", "wet_sum", "weight", "usual", "gain", "heard", "heard_to", "allowed", "both_sound"
)
MASTER = _record(
    *(name + end for name in ("dry", "wet", "cutoff", "ceiling") for end in ("", "_to")),
    *("split", "gain", "target", "step", "hold_left", "cursor"),
)
"""A field whose name ends in `_to` is where the other of that name glides to."""


@jitable
def _toward(value: float, target: float, step: float) -> float:
    return min(value + step, target) if value < target else max(value - step, target)


@compiled
def condition(states: Record, last: Doubles, block: Samples, dry: Samples, gated: Samples) -> None:
    """Fill `dry` with the block, faded around its faults, and `gated` with that through the gate."""
    state = states[0]
    for n in range(len(block)):
        peak = 0.0
        for channel in range(block.shape[1]):
            size = abs(block[n, channel])
            peak = max(peak, size) if size <= HOTTEST else math.inf
        if peak > HOTTEST:
            state.fault_left, state.sound, peak = _FAULT_S * state.rate, 0, 0
        elif state.fault_left > 0:
            state.fault_left -= 1
        else:
            state.sound = _toward(state.sound, 1, 1 / (_FAULT_FADE_S * state.rate))
        if peak * state.sound >= state.threshold * (_GATE_HYSTERESIS if state.open_left > 0 else 1):
            state.open_left = _GATE_HOLD_S * state.rate
        else:
            state.open_left = max(state.open_left - 1, 0)
        seconds = _GATE_OPEN_S if state.open_left else _GATE_CLOSE_S
        state.open = _toward(state.open, min(state.open_left, 1), 1 / (seconds * state.rate))
        for channel in range(block.shape[1]):
            if state.sound:
                last[channel] = block[n, channel] * state.sound + last[channel] * (1 - state.sound)
            else:  # the last good sample dies away, where a step would click
                last[channel] = flushed(last[channel] * (1 - 1 / (_FAULT_FADE_S * state.rate)))
            dry[n, channel], gated[n, channel] = last[channel], last[channel] * state.open


@jitable
def _weighted_power(sections: Doubles, memory: Doubles, frame: Samples) -> float:
    """Through second-order sections. `memory` is (channels, sections, 2)."""
    power = 0.0
    for channel in range(len(frame)):
        value = float(frame[channel])
        for n in range(len(sections)):
            value = biquad(sections[n], memory[channel, n], value)
        power += value * value
    return power


@compiled
def level(states: Record, sections: Doubles, memory: Doubles, dry: Samples, wet: Samples) -> None:
    """Bring `wet` to the running loudness of `dry`, in place. `memory` has the weighting filter's state for each."""
    state = states[0]
    moment, forget = 1 / (_MOMENT_S * state.rate), 1 / (_MEMORY_S * state.rate)
    for n in range(len(dry)):
        state.dry = flushed(state.dry + moment * (_weighted_power(sections, memory[0], dry[n]) - state.dry))
        state.wet = flushed(state.wet + moment * (_weighted_power(sections, memory[1], wet[n]) - state.wet))
        if min(state.dry, state.wet) > max(state.both_sound * max(state.dry, state.wet), _FLOOR):
            state.weight += forget * (1 - state.weight)
            state.usual += forget / state.weight * (math.log(state.dry + state.wet) - state.usual)
            scale = 1 / max(state.dry + state.wet, _MOST_WEIGHT * math.exp(state.usual))
            state.dry_sum += forget * (scale * state.dry - state.dry_sum)
            state.wet_sum += forget * (scale * state.wet - state.wet_sum)
            wanted = min(max(math.sqrt(state.dry_sum / state.wet_sum), 1 / _MOST_GAIN), _MOST_GAIN)
            state.gain += (wanted * state.allowed - state.gain) / (_GLIDE_S * state.rate)
        state.heard = _toward(state.heard, state.heard_to, 1 / (_RAMP_S * state.rate))
        for channel in range(wet.shape[1]):
            wet[n, channel] *= state.gain * state.heard


@jitable
def _butterworth(memory: Doubles, value: float, cutoff: float) -> tuple[float, float]:
    """The low-pass and the high-pass of a state-variable filter, whose cutoff may move (Zavalishin, 2012)."""
    high = (value - (math.sqrt(2) + cutoff) * memory[0] - memory[1]) / (1 + cutoff * (math.sqrt(2) + cutoff))
    band = cutoff * high + memory[0]
    low = cutoff * band + memory[1]
    memory[0], memory[1] = flushed(band + cutoff * high), flushed(low + cutoff * band)
    return low, high


@jitable
def _limit(state: Any, peak: float) -> None:
    """Move the gain, so that it is low enough for this peak when LOOK_AHEAD more frames have passed."""
    needed, release = state.ceiling / max(peak, state.ceiling), 1 / (_LIMITER_RELEASE_S * state.rate)
    if needed < min(state.target + LOOK_AHEAD * release, 1):
        state.hold_left = _LIMITER_HOLD_S * state.rate + LOOK_AHEAD
    if needed < state.target:
        state.target, state.step = needed, max(state.step, (state.gain - needed) / LOOK_AHEAD)
    if state.gain > state.target:
        state.gain = max(state.gain - state.step, state.target)
    elif state.hold_left > 0:
        state.step, state.hold_left = 0, state.hold_left - 1
    else:
        state.gain = state.target = min(state.gain + release, 1)


@compiled
def master(states: Record, memory: Doubles, ahead: Doubles, dry: Samples, wet: Samples) -> None:
    """Mix `dry` into `wet`, in place, over a Linkwitz-Riley crossover, and limit the sum.

    `memory` is (channels, 4, 2), for the crossover. `ahead` is (LOOK_AHEAD, channels), for the limiter.
    """
    state = states[0]
    step = 1 / (_RAMP_S * state.rate)
    for n in range(len(dry)):
        state.dry, state.wet = _toward(state.dry, state.dry_to, step), _toward(state.wet, state.wet_to, step)
        state.split = _toward(state.split, 1 if state.cutoff > LOWEST_CUTOFF else 0, step)
        state.cutoff = _toward(state.cutoff, state.cutoff_to, state.cutoff * step)
        state.ceiling = _toward(state.ceiling, state.ceiling_to, state.ceiling * step)
        cursor, peak, due = int(state.cursor), 0.0, 0.0
        for channel in range(wet.shape[1]):
            mixed = state.dry * dry[n, channel] + state.wet * wet[n, channel]
            if state.split:
                own = memory[channel]
                lows = _butterworth(own[1], _butterworth(own[0], dry[n, channel], state.cutoff)[0], state.cutoff)[0]
                highs = _butterworth(own[3], _butterworth(own[2], mixed, state.cutoff)[1], state.cutoff)[1]
                mixed += state.split * (lows + highs - mixed)
            wet[n, channel], ahead[cursor, channel] = ahead[cursor, channel], mixed
            peak, due = max(peak, abs(mixed)), max(due, abs(wet[n, channel]))
        _limit(state, peak)
        gain = min(state.gain, state.ceiling / max(due, state.ceiling))  # the ceiling itself may have come down
        for channel in range(wet.shape[1]):
            wet[n, channel] *= gain
        state.cursor = (cursor + 1) % LOOK_AHEAD
