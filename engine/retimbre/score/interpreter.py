"""MIDI messages in, in their order, and events out. Files and keyboards share it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from retimbre.score.events import Event, Kind
from retimbre.score.general_midi import DRUM_CHANNEL, DRUM_LEVELS, KIT_KEYS, PADS, amplitude_of, pad_of
from retimbre.score.sysex import Change, changes_in

CHANNELS = 16
# Status bytes, on the first channel
NOTE_OFF = 0x80
NOTE_ON = 0x90
CONTROL = 0xB0
PROGRAM = 0xC0
PITCH_BEND = 0xE0
SYSEX = 0xF0
# Controllers
_BANK = 0
_DATA = 6
_VOLUME = 7
_PAN = 10
_EXPRESSION = 11
_DATA_FINE = 38
_SUSTAIN = 64
_SOSTENUTO = 66
_NRPN_FINE = 98
_NRPN = 99
_RPN_FINE = 100
_RPN = 101
_ALL_SOUND_OFF = 120
_RESET = 121
_ALL_NOTES_OFF = 123
# Registered parameters
_BEND_RANGE = (0, 0)
_FINE_TUNING = (0, 1)
_COARSE_TUNING = (0, 2)
_MPE_ZONE = (0, 6)
_NO_RPN = (127, 127)
_MPE_BEND_RANGE = 48  # semitones, on a zone's member channels
WIDEST_BEND_RANGE = 96  # semitones: the most that MPE allows
_GM2_DRUM_BANK = 120
_GM2_NOTE_BANK = 121
_XG_DRUM_BANKS = (126, 127)


@dataclass(eq=False)
class _Channel:
    part: int
    drums: bool
    manager: "_Channel | None" = None
    """In an MPE zone, the channel whose controls act on all of its members."""
    bank: int | None = None
    wheel: float = 0
    bend_range: float = 2
    transpose: float = 0
    tune: float = 0
    volume: int = 100
    expression: int = 127
    pan: float = 0
    sustain: bool = False
    sostenuto: bool = False
    rpn: tuple[int, int] = _NO_RPN
    down: dict[int, int] = field(default_factory=dict)
    """The keys that sound, each with how many of its strikes still wait for their release."""
    caught: set[int] = field(default_factory=set)
    """The keys that the sostenuto pedal holds."""

    @property
    def bend(self) -> float:
        own = self.wheel * self.bend_range + self.transpose + self.tune
        return own + self.manager.bend if self.manager else own

    @property
    def gain(self) -> float:
        own = amplitude_of(self.volume) * amplitude_of(self.expression)
        return own * self.manager.gain / amplitude_of(_Channel.volume) if self.manager else own

    @property
    def position(self) -> float:
        return min(max(self.pan + self.manager.pan, -1), 1) if self.manager else self.pan

    def holds(self, key: int) -> bool:
        return bool(self.down[key] or key in self.caught or self.sustain or (self.manager and self.manager.sustain))


def as_hit(start: Event) -> Event:
    """The start of a note on a key of the drum set, as that drum's hit."""
    _, drum, length = PADS[pad := pad_of(round(start.key))]
    return start._replace(kind=Kind.HIT, level=start.level * DRUM_LEVELS[drum], drum=drum, pad=pad, length=length)


class Interpreter:
    """One MIDI port, whose channels are the parts from `port * CHANNELS` on.

    With `kit` set, as it is for a drum style, the keys of the drum set are hits on every channel.
    """

    def __init__(self, port: int = 0, *, kit: bool = False) -> None:
        self.kit, self._port, self._time = kit, port, 0.0
        self._reset(xg=False)

    def take(self, message: Sequence[int], time: float = 0) -> list[Event]:
        """`message` is a whole one's bytes, with its status."""
        self._time, status, channel = time, message[0] & 0xF0, self._channels[message[0] & 15]
        if status == NOTE_ON and message[2]:
            return self._strike(channel, message[1], message[2])
        if status in (NOTE_ON, NOTE_OFF) and channel.down.get(message[1]):
            channel.down[message[1]] -= 1
            return self._released(channel, [message[1]])
        if status == CONTROL:
            return self._control(channel, message[1], message[2])
        if status == PITCH_BEND:
            channel.wheel = (message[2] * 128 + message[1]) / 8192 - 1
            return self._moves(self._zone(channel))
        if status == PROGRAM:  # which is when a bank takes effect
            if channel.bank in (_GM2_DRUM_BANK, _GM2_NOTE_BANK):
                channel.drums = channel.bank == _GM2_DRUM_BANK
            elif channel.bank is not None and self._xg:
                channel.drums = channel.bank in _XG_DRUM_BANKS
        if message[0] == SYSEX:
            changes = changes_in(bytes(message[1:]).removesuffix(b"\xf7"))
            return [event for change in changes for event in self._change(change)]
        return []

    def _reset(self, *, xg: bool) -> None:
        self._xg, self._transpose, self._tune = xg, 0.0, 0.0
        self._channels = [_Channel(self._port * CHANNELS + n, n == DRUM_CHANNEL) for n in range(CHANNELS)]

    def _zone(self, channel: _Channel) -> list[_Channel]:
        """The channel, and any that it manages."""
        return [one for one in self._channels if one is channel or one.manager is channel]

    def _event(self, kind: Kind, channel: _Channel, key: int = 0, level: float = 0) -> Event:
        bend = channel.bend + self._transpose + self._tune
        return Event(self._time, kind, channel.part, key, level, bend=bend, gain=channel.gain, pan=channel.position)

    def _moves(self, channels: Iterable[_Channel]) -> list[Event]:
        """A member of an MPE zone belongs to its next note once it is idle, so a note that rings out stays as it is."""
        return [self._event(Kind.MOVE, one) for one in channels if one.down or not one.manager]

    def _strike(self, channel: _Channel, key: int, velocity: int) -> list[Event]:
        if (channel.drums and not channel.manager) or (self.kit and key in KIT_KEYS):
            return [as_hit(self._event(Kind.START, channel, key, amplitude_of(velocity)))]
        ended = [self._event(Kind.END, channel, key)] if key in channel.down else []
        channel.down[key] = channel.down.get(key, 0) + 1
        return [*ended, self._event(Kind.START, channel, key, amplitude_of(velocity))]

    def _released(self, channel: _Channel, keys: Iterable[int]) -> list[Event]:
        """End those of the keys that neither a finger nor a pedal holds."""
        free = [key for key in keys if not channel.holds(key)]
        for key in free:
            del channel.down[key]
        return [self._event(Kind.END, channel, key) for key in free]

    def _control(self, channel: _Channel, control: int, value: int) -> list[Event]:
        zone = self._zone(channel)
        if control == _BANK:
            channel.bank = value
        elif control in (_RPN, _RPN_FINE):
            channel.rpn = (value, channel.rpn[1]) if control == _RPN else (channel.rpn[0], value)
        elif control in (_NRPN, _NRPN_FINE):
            channel.rpn = _NO_RPN
        elif control in (_DATA, _DATA_FINE):
            self._set_parameter(channel, value, fine=control == _DATA_FINE)
            return self._moves(zone)
        elif control in (_VOLUME, _EXPRESSION, _PAN):
            if control == _VOLUME:
                channel.volume = value
            elif control == _EXPRESSION:
                channel.expression = value
            else:
                channel.pan = max((value - 64) / 63, -1)
            return self._moves(zone)
        elif control in (_SUSTAIN, _SOSTENUTO, _ALL_SOUND_OFF, _RESET) or control >= _ALL_NOTES_OFF:
            events = self._hold_or_lift(channel, zone, control, on=value >= 64)
            return events + [event for one in zone for event in self._released(one, one.down)]
        return []

    def _hold_or_lift(self, channel: _Channel, zone: list[_Channel], control: int, *, on: bool) -> list[Event]:
        """The pedals, and the channel mode messages. Those above All Notes Off imply it."""
        if control == _SUSTAIN:
            channel.sustain = on
        elif control == _SOSTENUTO:
            if on != channel.sostenuto:
                for one in zone:
                    one.caught = {key for key, strikes in one.down.items() if strikes and on}
            channel.sostenuto = on
        elif control == _RESET:
            channel.wheel, channel.expression, channel.sustain, channel.rpn = 0, 127, False, _NO_RPN
            return self._hold_or_lift(channel, zone, _SOSTENUTO, on=False) + self._moves(zone)
        elif control == _ALL_SOUND_OFF:
            for one in zone:
                one.down, one.caught = {}, set()
            return [self._event(Kind.MUTE, one) for one in zone]
        else:
            for one in zone:
                one.down = dict.fromkeys(one.down, 0)
        return []

    def _set_parameter(self, channel: _Channel, value: int, *, fine: bool) -> None:
        """A registered parameter. Its fine byte follows the coarse one, if it comes at all."""
        if channel.rpn == _BEND_RANGE:
            semitones = int(channel.bend_range) + min(value, 99) / 100 if fine else min(value, WIDEST_BEND_RANGE)
            for one in self._channels:  # the members of a zone share theirs
                if one is channel or (one.manager and one.manager is channel.manager):
                    one.bend_range = semitones
        elif channel.rpn == _FINE_TUNING:
            channel.tune = channel.tune * 64 // 1 / 64 + value / 8192 if fine else value / 64 - 1
        elif channel.rpn == _COARSE_TUNING and not fine:
            channel.transpose = value - 64
        elif channel.rpn == _MPE_ZONE and not fine and channel in (self._channels[0], self._channels[-1]):
            self._set_zone(channel, value)

    def _set_zone(self, manager: _Channel, size: int) -> None:
        """The lower zone counts its members up from channel 1, and the upper one down from 16."""
        members = (self._channels[1:] if manager is self._channels[0] else self._channels[-2::-1])[:size]
        for one in self._channels:
            if one is manager or one.manager is manager or one.manager in members:
                one.manager, one.bend_range = None, _Channel.bend_range
        for one in members:
            one.manager, one.bend_range = manager, _MPE_BEND_RANGE

    def _change(self, change: Change) -> list[Event]:
        channel = None if change.channel is None else self._channels[change.channel]
        if change.what in ("reset", "reset to XG"):
            ended = [self._event(Kind.END, one, key) for one in self._channels for key in one.down]
            self._reset(xg=change.what == "reset to XG")
            return ended
        if channel and change.what == "drums":
            channel.drums = bool(change.value)
        elif channel:
            channel.transpose = change.value
        elif change.what == "transpose":
            self._transpose = change.value
        else:
            self._tune = change.value
        return self._moves(one for one in self._channels if one.down)
