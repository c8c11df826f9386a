"""`room`: a feedback delay network (Jot and Chaigne, 1991), behind a diffuser that makes it dense from the start."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples
from retimbre.corpus.room import HIGH_HZ, LOW_HZ, Room
from retimbre.dsp.jit import compiled, jitable
from retimbre.dsp.recursive import flushed
from retimbre.dsp.stereo import FULL_SIDE

Doubles = NDArray[np.float64]
_LINES = 16  # in each stage, as `_hadamard` mixes them
_DELAYS_S = ((0.006, 0.012), (0.0005, 0.014), (0.0005, 0.03), (0.023, 0.079))
"""The shortest and longest line of each stage. The first has the pre-delay, and the last is the loop."""
_STAGES = len(_DELAYS_S)
_HIGHS_AT_HZ = 6000  # where the decay is the room's `high_s`. Above, it is faster still, as in air.
_RUMBLE_HZ = 100  # under which less is sent, so that a bass stays tight
_WETTEST = math.radians(50)  # of an equal-power crossfade: at `room` 1 the reverb is 1.5 dB over the direct sound
_EARLY = 0.6  # of the diffuser's output that is heard. It comes all at once, and would stand out of the tail.
_RAMP_S = 0.02  # of a dial
_GLIDE_S = 0.05  # from one room to another
_DRAWN = np.random.default_rng(7)
_FRACTIONS = _DRAWN.permuted((np.arange(_LINES) + _DRAWN.random((_STAGES, _LINES))) / _LINES, axis=1)
"""Where each line's length lies in its stage's range: evenly spread, with no common period."""
_SIGNS = _DRAWN.choice([-1.0, 1.0], (_STAGES + 1, _LINES)) / math.sqrt(_LINES)
"""For each stage's mixing, and then for the output."""
_FADERS = np.dtype(
    [(name, np.float64) for name in ("rate", "amount", "dry", "wet", "send", "side", "side_to", "glide_left")]
)
_MIDDLE, _LOW, _HIGH, _INPUT = range(4)


class _Network(NamedTuple):
    faders: NDArray[Any]
    held: Samples
    """What is in all the lines, end to end."""
    cursors: NDArray[np.uint64]
    """(3, stages * lines): each line's present index in `held`, its first, and its end."""
    gains: Doubles
    """(2, 4, lines), as they are and as they glide to be: a pass's in the middle, its two shelves', and the input's."""
    poles: Doubles
    """The coefficients of the one-pole filters: at LOW_HZ, at HIGH_HZ, and against rumble."""
    memory: Doubles
    """(3, lines): those filters' states."""
    signals: Doubles
    """(2, lines): one frame on its way through the diffuser, and round the loop."""


@jitable
def _butterfly(signal: Doubles, a: int, span: int) -> None:
    b, c, d = a + span, a + 2 * span, a + 3 * span
    first, second = signal[a] + signal[b], signal[a] - signal[b]
    third, fourth = signal[c] + signal[d], signal[c] - signal[d]
    signal[a], signal[b], signal[c], signal[d] = first + third, second + fourth, first - third, second - fourth


@jitable
def _hadamard(signal: Doubles) -> None:
    """The transform of 16 values, in place and without its scale."""
    for group in range(4):
        _butterfly(signal, 4 * group, 1)
    for group in range(4):
        _butterfly(signal, group, 4)


@jitable
def _exchange(network: _Network, line: int, value: float) -> float:
    """Put a sample into a line, and return the one that leaves it."""
    cursors = network.cursors
    at = cursors[0, line]
    oldest, network.held[at] = network.held[at], flushed(value)
    following = at + np.uint64(1)
    cursors[0, line] = following if following < cursors[2, line] else cursors[1, line]
    return float(oldest)


@jitable
def _ring(network: _Network, frame: Samples, send: float) -> tuple[float, float]:
    """Take one frame in, and return the reverb's mid and side samples."""
    diffused, fed_back, gains, memory = network.signals[0], network.signals[1], network.gains[0], network.memory
    channel, channels, last = 0, min(len(frame), _LINES), (_STAGES - 1) * _LINES
    for line in range(channels):
        memory[2, line] = flushed(memory[2, line] + network.poles[2] * (frame[line] - memory[2, line]))
    for line in range(_LINES):
        diffused[line] = send * gains[_INPUT, line] * (frame[channel] - memory[2, channel])
        channel = channel + 1 if channel + 1 < channels else 0
    for stage in range(_STAGES - 1):
        for line in range(_LINES):
            diffused[line] = _SIGNS[stage, line] * _exchange(network, stage * _LINES + line, diffused[line])
        _hadamard(diffused)
    mid = side = 0.0
    for line in range(_LINES):
        tap = _SIGNS[_STAGES, line] * (_EARLY * diffused[line] + fed_back[line])
        mid, side = mid + tap, side + (tap if line & 1 else -tap)
        fed_back[line] = _exchange(network, last + line, diffused[line] + fed_back[line])
    for line in range(_LINES):
        value = fed_back[line]
        memory[0, line] = flushed(memory[0, line] + network.poles[0] * (value - memory[0, line]))
        value += (gains[_LOW, line] - 1) * memory[0, line]
        memory[1, line] = flushed(memory[1, line] + network.poles[1] * (value - memory[1, line]))
        value += (gains[_HIGH, line] - 1) * (value - memory[1, line])
        fed_back[line] = _SIGNS[_STAGES - 1, line] * gains[_MIDDLE, line] * value
    _hadamard(fed_back)
    return mid, side


@jitable
def _empty(network: _Network) -> None:
    for n in range(len(network.held)):
        network.held[n] = 0
    for line in range(_LINES):
        network.memory[0, line] = network.memory[1, line] = network.memory[2, line] = network.signals[1, line] = 0


@compiled
def _reverberate(network: _Network, amounts: Doubles, block: Samples) -> None:
    """In place. `amounts` has a value for each frame, or one for all."""
    faders, gains = network.faders[0], network.gains
    step = 1 / (_RAMP_S * faders.rate)
    for n in range(len(block)):
        wanted = amounts[min(n, len(amounts) - 1)]
        if wanted != faders.amount:
            faders.amount = min(max(wanted, faders.amount - step), faders.amount + step)
            faders.dry, faders.wet = math.cos(_WETTEST * faders.amount), math.sin(_WETTEST * faders.amount)
            if not faders.amount:
                faders.send = 0
                _empty(network)
        if not faders.amount:
            continue
        if faders.glide_left > 0:
            for kind in range(4):
                for line in range(_LINES):
                    gains[0, kind, line] += (gains[1, kind, line] - gains[0, kind, line]) / faders.glide_left
            faders.glide_left -= 1
        faders.send = min(faders.send + step, 1)
        faders.side = min(max(faders.side_to, faders.side - step), faders.side + step)
        mid, side = _ring(network, block[n], faders.send)
        side *= faders.side if block.shape[1] > 1 else 0
        for channel in range(block.shape[1]):
            block[n, channel] = faders.dry * block[n, channel] + faders.wet * (
                mid - side if channel & 1 else mid + side
            )


class Reverb:
    """It has no latency, and any size of block gives the same samples. At an amount of 0 it is empty, and idle.

    In mono, the reverb is the same at every `width`. Left out, that is 1.
    """

    def __init__(self, room: Room, rate: int, amount: float, width: float | None) -> None:
        shortest, longest = np.array(_DELAYS_S).T[..., None]
        lengths = np.maximum(np.rint((shortest + _FRACTIONS * (longest - shortest)) * rate), 1).astype(np.uint64)
        ends, self._loop_s, self._rate = lengths.cumsum(), lengths[-1] / rate, rate
        poles = -np.expm1(-2 * np.pi * np.array([LOW_HZ, HIGH_HZ, _RUMBLE_HZ]) / rate)
        firsts, faders = ends - lengths.ravel(), np.zeros(1, _FADERS)
        faders["rate"], faders["amount"], faders["send"] = rate, amount, amount > 0
        faders["dry"], faders["wet"] = math.cos(_WETTEST * amount), math.sin(_WETTEST * amount)
        held, cursors = np.zeros(int(ends[-1]), np.float32), np.array([firsts, firsts, ends])
        gains, memory, signals = np.zeros((2, 4, _LINES)), np.zeros((3, _LINES)), np.zeros((2, _LINES))
        self._network = _Network(faders, held, cursors, gains, poles, memory, signals)
        self.change(room, width, at_once=True)

    def change(self, room: Room, width: float | None, *, at_once: bool = False) -> None:
        faders, gains = self._network.faders, self._network.gains
        low, middle, high = 10 ** (-3 * self._loop_s / np.array(room)[:, None])
        kept = np.mean(middle**2)  # of the power, in each pass
        pole, turn = self._network.poles[1], np.exp(-2j * np.pi * min(_HIGHS_AT_HZ / self._rate, 0.5))
        reach = (1 - pole / (1 - (1 - pole) * turn)).real  # how much of the high shelf's cut there is at _HIGHS_AT_HZ
        gains[1, :_INPUT] = middle, low / middle, np.maximum(1 + (high / middle - 1) / reach, 0)
        gains[1, _INPUT] = (_EARLY**2 + kept / (1 - kept)) ** -0.5
        faders["side_to"], faders["glide_left"] = (
            FULL_SIDE * (1 if width is None else width),
            round(_GLIDE_S * self._rate),
        )
        if at_once or not faders["amount"][0]:
            gains[0], faders["side"], faders["glide_left"] = gains[1], faders["side_to"], 0

    def process(self, block: Samples, amounts: float | Doubles) -> None:
        """It changes the contiguous (frames, channels). `amounts` is `room`, which may have a value for each frame."""
        if isinstance(amounts, np.ndarray) or amounts or self._network.faders[0]["amount"]:
            _reverberate(self._network, np.array(amounts, float, ndmin=1), block)
