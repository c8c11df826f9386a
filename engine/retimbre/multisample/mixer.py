"""Playing a multisample in real time: MIDI messages in, and blocks of audio out. It knows no device."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retimbre.multisample.zone import RATE, Zone
from retimbre.score.events import MAX_VOICES, Event, Kind
from retimbre.score.general_midi import pan_gains
from retimbre.score.interpreter import Interpreter

Block = NDArray[np.float32]
LOOK_AHEAD = 32
"""Frames by which the limiter delays the sound."""
_CEILING, _RECOVERY_S = 10 ** (-0.3 / 20), 0.25
_STOLEN_S, _MOST_FADING = 0.002, 16  # a voice that must end at once fades with this time constant
_INAUDIBLE = 1e-3
_TAPS = np.arange(-1, 3)[:, None]


@dataclass(eq=False, slots=True)
class _Voice:
    zone: Zone
    state: Event
    """The last that gave its bend, gain and pan."""
    key: int
    level: float
    gains: Block | None = None
    """Left and right, at the end of the last block."""
    position: float = 0
    envelope: float = 1
    is_down: bool = True
    release_s: float = np.inf

    def release(self, seconds: float | None = None) -> None:
        if seconds or self.zone.root is not None:
            self.release_s = min(self.release_s, seconds or self.zone.release_s)


class Limiter:
    """It knows each whole block, so a short look-ahead is enough for its gain to be down before any peak."""

    def __init__(self, rate: float) -> None:
        self._rate, self._gain, self._held = rate, 1.0, np.zeros((LOOK_AHEAD, 2), np.float32)

    def __call__(self, block: Block) -> Block:
        known, count = np.concatenate([self._held, block]), len(block)
        recovered = 1 - (1 - self._gain) * np.exp(-count / self._rate / _RECOVERY_S)
        gain = min(recovered, _CEILING / (float(np.abs(known).max()) + 1e-9))
        ramp = min(LOOK_AHEAD, count) if gain < self._gain else count
        gains = np.interp(np.arange(1, count + 1), [0, ramp], [self._gain, gain]).astype(np.float32)
        self._gain, self._held = gain, known[count:]
        return np.asarray(known[:count] * gains[:, None])


class Mixer:
    """Call `take` and `read` from one thread. `load` may come from another: notes that sound keep their zones."""

    def __init__(self, rate: float) -> None:
        self.rate, self._limiter = rate, Limiter(rate)
        self.voices: list[_Voice] = []
        self._zones: dict[tuple[bool, int], list[Zone]] = {}
        self._turns = Counter[int]()
        self._interpreter = Interpreter()

    def load(self, zones: Iterable[Zone]) -> None:
        by_key = defaultdict(list)
        for zone in zones:
            for key in zone.keys:
                by_key[zone.drum_channel, key].append(zone)
        self._zones = by_key

    def take(self, message: Any) -> None:
        """A mido message."""
        for event in self._interpreter.take(message.bytes()):
            own = [voice for voice in self.voices if voice.state.part == event.part]
            if event.kind in (Kind.START, Kind.HIT):
                self._strike(event)
            for voice in own:
                if event.kind == Kind.MOVE:
                    voice.state = event
                elif event.kind == Kind.MUTE:
                    voice.release(_STOLEN_S)
                elif event.kind == Kind.END and voice.key == event.key:
                    voice.is_down = False
                    voice.release()

    def _strike(self, event: Event) -> None:
        key = round(event.key)
        if not (zones := self._zones.get((event.kind == Kind.HIT, key))):
            return
        alive = [voice for voice in self.voices if voice.release_s > _STOLEN_S]
        if len(alive) >= MAX_VOICES:  # the faintest that has been let go, or else the oldest
            min(alive, key=lambda voice: (voice.is_down, voice.envelope)).release(_STOLEN_S)
        if len(self.voices) >= MAX_VOICES + _MOST_FADING:
            self.voices.remove(next(voice for voice in self.voices if voice.release_s <= _STOLEN_S))
        self.voices.append(_Voice(zones[self._turns[key] % len(zones)], event, key, event.level))
        self._turns[key] += 1

    def read(self, count: int) -> Block:
        """(count, 2)."""
        return self._limiter(self._mix(count) if self.voices else np.zeros((count, 2), np.float32))

    def _mix(self, count: int) -> Block:
        voices, rows = self.voices, []
        for voice in voices:
            zone, channel = voice.zone, voice.state
            speed = RATE / self.rate * (1 if zone.root is None else 2 ** ((voice.key + channel.bend - zone.root) / 12))
            start, end = zone.loop or (0, 2**40)
            if voice.position >= end:
                voice.position = start + (voice.position - start) % (end - start)
            fall = 1 / (voice.release_s * self.rate)
            rows.append(
                (voice.position, speed, start, end, channel.pan, voice.level * channel.gain, voice.envelope, fall)
            )
            voice.position += speed * count
            voice.envelope *= math.exp(-fall * count)
        positions, speeds, starts, ends, pans, levels, envelopes, falls = np.array(rows).T[..., None]
        frames = np.arange(count, dtype=np.float32)
        places = positions + speeds * frames
        places -= (places >= ends) * (ends - starts)
        sounds = _interpolated([voice.zone.audio for voice in voices], places)
        sounds *= envelopes.astype(np.float32) * np.exp(-falls.astype(np.float32) * frames)
        after = pan_gains(pans[:, 0].astype(np.float32)) * (levels * 2**0.5).astype(np.float32)
        before = np.array([gains if v.gains is None else v.gains for v, gains in zip(voices, after, strict=True)])
        for voice, gains in zip(voices, after, strict=True):
            voice.gains = gains
        self.voices = [v for v in voices if v.envelope > _INAUDIBLE and (v.zone.loop or v.position < len(v.zone.audio))]
        mixes = np.stack([before.T, (after - before).T], 1) @ np.stack([sounds.real, sounds.imag])
        return np.asarray((mixes[:, 0] + mixes[:, 1] * (frames / count)).T)


def _interpolated(sounds: list[Block], places: NDArray[np.float64]) -> NDArray[np.complex64]:
    """Each sound at its row of places, by a Catmull-Rom spline. Left and right are the real and the imaginary part."""
    whole = places.astype(np.intp)
    indices, taps = whole[:, None] + _TAPS, np.empty((len(places), len(_TAPS), places.shape[1]), np.complex64)
    for sound, own, out in zip(sounds, indices, taps, strict=True):
        sound.view(np.complex64).take(own, None, out, "clip")
    (a, b, c, d), t = taps.swapaxes(0, 1), (places - whole).astype(np.float32)
    return np.asarray(b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))))
