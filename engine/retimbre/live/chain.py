"""A stream's signal path, and the timing of the messages and changes that it is given.

input -> gate -> listener -> ensemble -> leveller --+-> vocoder -> reverb -> master
MIDI -> interpreter -> ensemble --------------------+
"""

import bisect
import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.corpus.bank import TAKE, Bank
from retimbre.live.droning import Ambience
from retimbre.live.ensemble import Ensemble
from retimbre.live.instrument import Compass, Instrument
from retimbre.live.plan import Row
from retimbre.live.settings import GATE, decided
from retimbre.live.stages import Delay, Input, Leveller, Master
from retimbre.methods.sampler.patch import Patch
from retimbre.score.events import GAIN, KEY, KIND, PART, TIME, Kind, rows_of
from retimbre.score.foresight import Foresight
from retimbre.score.interpreter import Interpreter
from retimbre.score.listener import Listener
from retimbre.score.live_chords import ChordListener
from retimbre.score.live_drums import DrumListener
from retimbre.score.live_line import LineListener
from retimbre.settings import USUAL_RATE, Settings, Value
from retimbre.synth.reverb import Reverb
from retimbre.synth.synth import Synth
from retimbre.words.vocoder import Vocoder

KEY_GAIN = 10 ** (-12 / 20)
"""Of a note at full velocity and volume, so that a chord has room."""
KEYS_KEEP_S = 2.0
"""After the last key has been let go, until the audio gives the notes again."""
_LISTENERS: dict[str, Callable[[int, int], Listener]] = {
    "line": LineListener,
    "chords": ChordListener,
    "drums": DrumListener,
}
_WARM_UP_S = 0.1  # in which every stage runs once


class _Change(NamedTuple):
    instrument: Instrument | None
    settings: dict[str, Value | None]


def listener_for(hear: str, look_ahead: str, rate: int, channels: int) -> Listener:
    listener = _LISTENERS[hear](rate, channels)
    return Foresight(listener, rate, channels) if look_ahead == "full" else listener


def warm_up(*, listen: bool = False) -> None:
    """Load the compiled code, or compile it, before there is a style. No audio thread can wait for that."""
    bank = Bank(np.zeros(1, TAKE), np.zeros((2, 2), np.int16), np.zeros((2, 2), np.float32), 0.0, 0.0, True, 0.0)
    nothing = Instrument("", Patch([(bank, 1)], Settings(), 0, False), [""], [Compass([0], 1)], {})
    Chain(nothing, {}, USUAL_RATE, 2, listen=False)
    silence = np.zeros((round(_WARM_UP_S * USUAL_RATE), 2), np.float32)
    Leveller(USUAL_RATE, 2).process(silence, silence)
    if listen:
        LineListener(USUAL_RATE, 2).process(silence)


class Chain:
    """It takes its arguments as checked. Messages and changes wait as long as the listener does, to line up with it."""

    def __init__(
        self,
        instrument: Instrument,
        given: dict[str, Value | None],
        rate: int,
        channels: int,
        *,
        listen: bool,
        look_ahead: str = "short",
    ) -> None:
        self._instrument, self._given, self._rate, self._channels = instrument, given, rate, channels
        self.hear = decided(given, instrument.stored, listen=listen).hear
        self._listener = listener_for(self.hear, look_ahead, rate, channels) if listen else None
        self._vocoder = Vocoder(rate, channels)
        self._wait = self._listener.latency if self._listener else 0
        self.latency = self._wait + Synth.latency + Master.latency
        self._inbox = deque[tuple[int, _Change | Sequence[int]]]()
        self._due: list[tuple[int, int, _Change | Sequence[int]]] = []
        """The frame of each, and its number among all that came."""
        self._numbers = itertools.count()
        self.reset()
        self._vocoder.amount, self._settings = 1, replace(self._decided(), room=1)
        self.process(np.zeros((round(_WARM_UP_S * rate), channels), np.float32))  # which loads the compiled code
        self.reset()

    @property
    def sounding(self) -> int:
        return sum(ensemble.sounding for ensemble in (self._heard, self._keyed) if ensemble)

    def send(self, message: Sequence[int], at: int) -> None:
        self._inbox.append((at, message))

    def change(self, instrument: Instrument | None, settings: dict[str, Value | None], at: int) -> None:
        self._inbox.append((at, _Change(instrument, settings)))

    def reset(self) -> None:
        """Changes that were waiting take effect, and messages are dropped."""
        for *_, waiting in [*self._due, *self._arrived()]:
            if isinstance(waiting, _Change):
                self._note(waiting)
        self._due = []
        self._begin()

    def process(self, block: Samples) -> Samples:
        first = self._frames
        for at, waiting in self._arrived() if self._inbox else ():
            if not first and not at and isinstance(waiting, _Change):  # nothing has sounded, so nothing need glide
                self._note(waiting)
                self._begin()
            else:
                bisect.insort(self._due, (first + at + self._wait, next(self._numbers), waiting))
        parts, end = [], first + len(block)

        def play_until(frame: int) -> None:
            if frame > self._frames:
                parts.append(self._played(block[self._frames - first : frame - first]))

        while self._due and self._due[0][0] < end:
            frame, _, waiting = self._due.pop(0)
            if isinstance(waiting, _Change):
                play_until(frame)
                self._apply(waiting)
            elif rows := self._interpreted(waiting, frame):
                if not self._keyed or self._moves_the_lead(rows):
                    play_until(frame)
                self._play_keys(rows, frame)
        play_until(end)
        return parts[0] if len(parts) == 1 else np.concatenate([block[:0], *parts])

    def _arrived(self) -> list[tuple[int, _Change | Sequence[int]]]:
        """In order of their frames. Another thread may be adding to them."""
        return sorted((self._inbox.popleft() for _ in range(len(self._inbox))), key=lambda pair: pair[0])

    def _begin(self) -> None:
        rate, channels = self._rate, self._channels
        self._frames, self._settings = 0, self._decided()
        self._input, self._leveller = Input(rate, channels), Leveller(rate, channels)
        self._dry, self._voice = (Delay(self._wait + Synth.latency, channels) for _ in range(2))
        self._master = Master(self._settings, rate, channels)
        self._reverb = Reverb(self._instrument.room, rate, self._settings.room, self._settings.width)
        self._interpreter = Interpreter(kit=self._instrument.patch.kit)
        self._heard = self._ensemble(heard=True) if self._listener else None
        self._keyed = None if self._listener else self._ensemble(heard=False)
        """Beside a listener, it costs nothing until the first message."""
        self._early: list[Row] = []
        """What the listener has given ahead of its time."""
        self._keys_down = set[tuple[float, float]]()
        self._voice_returns: int | None = None
        """The frame from which the audio gives the notes again."""
        self._ambience: Ambience | None = None
        """It listens only while there is a scale."""
        self._set_dials()
        self._vocoder.reset()
        self._vocoder.keyed = not self._listener
        if self._listener:
            self._listener.reset()

    def _decided(self) -> Settings:
        return decided(self._given, self._instrument.stored, listen=bool(self._listener))

    def _ensemble(self, *, heard: bool) -> Ensemble:
        return Ensemble(self._instrument, self._settings, self._rate, self._channels, first=self._frames, heard=heard)

    def _set_dials(self) -> None:
        gate = self._given.get(GATE.name)
        self._input.set_gate(None if gate is None else float(gate))
        self._vocoder.amount = self._settings.words
        self._leveller.change(self._settings)
        if self._settings.scale == Settings.scale:
            self._ambience = None
        else:
            self._ambience = self._ambience or Ambience(self._rate, self._channels, self._frames)

    def _note(self, change: _Change) -> None:
        self._instrument, self._given = change.instrument or self._instrument, self._given | change.settings

    def _apply(self, change: _Change) -> None:
        if change.instrument and change.instrument.digests != self._instrument.digests:
            self._leveller.forget()
        self._note(change)
        self._settings, self._interpreter.kit = self._decided(), self._instrument.patch.kit
        for ensemble in filter(None, (self._heard, self._keyed)):
            ensemble.change(self._instrument, self._settings)
        self._reverb.change(self._instrument.room, self._settings.width)
        self._master.change(self._settings)
        self._set_dials()

    def _interpreted(self, message: Sequence[int], frame: int) -> list[Row]:
        rows = rows_of(
            self._interpreter.take(message, frame / self._rate), self._channels, self._instrument.patch.width
        )
        rows[:, GAIN] *= KEY_GAIN
        return list(rows.tolist())

    def _play_keys(self, rows: list[Row], frame: int) -> None:
        """While keys are played, they give the notes in the audio's place."""
        self._keyed = self._keyed or self._ensemble(heard=False)
        self._keyed.send(rows)
        if self._moves_the_lead(rows):
            for row in rows:
                if row[KIND] == Kind.START:
                    self._keys_down.add((row[PART], row[KEY]))
                elif row[KIND] == Kind.END:
                    self._keys_down.discard((row[PART], row[KEY]))
                elif row[KIND] == Kind.MUTE:
                    self._keys_down = {key for key in self._keys_down if key[0] != row[PART]}
            self._give_the_notes(keyed=True)
            self._voice_returns = None if self._keys_down else frame + round(KEYS_KEEP_S * self._rate)

    def _give_the_notes(self, *, keyed: bool) -> None:
        self._leveller.fade(audible=not keyed)
        self._vocoder.keyed = keyed

    def _moves_the_lead(self, rows: list[Row]) -> bool:
        """Whether these events of the keys bear on which of the two, they or the audio, gives the notes."""
        kinds = (Kind.START, Kind.HIT, Kind.END, Kind.MUTE) if self._keys_down else (Kind.START, Kind.HIT)
        return bool(self._listener) and any(row[KIND] in kinds for row in rows)

    def _played(self, block: Samples) -> Samples:
        if self._voice_returns is not None and (left := self._voice_returns - self._frames) < len(block):
            self._voice_returns = None
            before = self._played(block[:left]) if left else block[:0]
            self._give_the_notes(keyed=False)
            return np.concatenate([before, self._played(block[left:])])
        dry, gated = self._input.process(block)
        dry, voice, self._frames = self._dry.process(dry), self._voice.process(gated), self._frames + len(block)
        if self._listener and self._heard:
            rows = sorted(self._early + self._listener.process(gated).tolist(), key=lambda row: row[TIME])
            due = bisect.bisect_left(rows, self._frames, key=lambda row: round(row[TIME] * self._rate))
            self._heard.send(rows[:due])
            if self._ambience and (moves := self._ambience.process(voice, rows[:due])):
                self._heard.drone(moves)
            self._early, wet = rows[due:], self._heard.process(len(block))
            self._leveller.process(dry, wet)
        else:
            wet = np.zeros_like(block)
        if self._keyed:
            wet += self._keyed.process(len(block))
        wet = np.ascontiguousarray(self._vocoder.process(voice, wet))
        self._reverb.process(wet, self._settings.room)
        self._master.process(dry, wet)
        return wet
