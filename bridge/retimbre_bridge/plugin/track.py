"""One instance's sound: it reads the blocks of an audio connection, and answers each with as many frames."""

import socket
import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.live.instrument import Instrument
from retimbre.live.stages import Delay
from retimbre.settings import Value
from retimbre.stream import Stream
from retimbre_bridge.plugin.midi import Event, in_playing_order, message_of, mpe_zone
from retimbre_bridge.plugin.parameters import (
    AHEAD,
    CONTROLLER_IDS,
    DIALS,
    HEAR,
    MPE,
    OWN_DIALS,
    PARAMETERS,
    STYLE,
    Parameter,
    setting_at,
)
from retimbre_bridge.plugin.priority import set_real_time
from retimbre_bridge.plugin.protocol import BLOCK, EVENT, FRAME_BYTES, MAX_EVENTS, MAX_FRAMES, MAX_LATENCY, Flag
from retimbre_bridge.plugin.slots import Slots

_READ_BYTES = 2**17
_TURN = threading.Lock()
"""Live blocks take turns. Each kernel lets go of the GIL, and handing it round costs more than a small block does."""
_BITS = [flag.value for flag in (Flag.RESET, Flag.OFFLINE, Flag.ROLLING, Flag.INSTRUMENT)]  # ints are much quicker


class Shape(NamedTuple):
    """What stays the same from one reset to the next."""

    channels: int
    rate: int
    latency: int
    is_offline: bool
    listens: bool


@dataclass
class Block:
    """A host's block of audio, with the events in it."""

    shape: Shape
    resets: bool
    is_rolling: bool
    events: list[Event]
    audio: Samples


def blocks_in(data: bytearray) -> Iterator[Block]:
    """Take the whole blocks off its front. Raises ValueError for one that no plug-in sends."""
    while len(data) >= BLOCK.size:
        frames, count, flags, channels, rate, latency = BLOCK.unpack_from(data)
        if not 0 < frames <= MAX_FRAMES or count > MAX_EVENTS or channels not in (1, 2) or latency > MAX_LATENCY:
            raise ValueError("a block is out of range")
        middle = BLOCK.size + count * EVENT.size
        if len(data) < (end := middle + frames * FRAME_BYTES):
            return
        events, audio = list(EVENT.iter_unpack(data[BLOCK.size : middle])), np.frombuffer(data[middle:end], "<f4")
        del data[:end]
        resets, is_offline, is_rolling, is_instrument = (bool(flags & bit) for bit in _BITS)
        shape = Shape(channels, rate, latency, is_offline, not is_instrument)
        yield Block(shape, resets, is_rolling, events, audio.reshape(frames, 2)[:, :channels])


def joined(blocks: Iterator[Block]) -> list[Block]:
    """Blocks that wait together are played as one. That gives the same samples, and lets a late stream catch up."""
    whole: list[Block] = []
    for block in blocks:
        if whole and not block.resets and block.is_rolling == (last := whole[-1]).is_rolling:
            last.events += [(frame + len(last.audio), id_, position) for frame, id_, position in block.events]
            last.audio = np.concatenate([last.audio, block.audio])
        else:
            whole.append(block)
    return whole


class Track:
    """The `Stream` of one instance.

    Live, it is silent until its style is loaded. A bounce waits for that, and raises if it cannot be.
    """

    def __init__(self, slots: Slots) -> None:
        self._slots, self._positions = slots, {id_: one.default for id_, one in PARAMETERS.items()}
        self._shape: Shape | None = None
        self._stream: Stream | None = None
        self._instrument: Instrument | None = None
        self._padding: Delay | None = None

    def serve(self, link: socket.socket) -> None:
        """Until the plug-in has gone."""
        data = bytearray()
        while arrived := link.recv(_READ_BYTES):
            data += arrived
            for block in joined(blocks_in(data)):
                link.sendall(self.play(block).data)

    def play(self, block: Block) -> Samples:
        """(frames, 2). A mono track has its sound in both."""
        if block.resets:
            self._shape, self._stream = block.shape, None
            set_real_time(on=not block.shape.is_offline)
        if block.shape != self._shape:
            raise ValueError("a block does not fit its stream")
        events = in_playing_order(block.events) if block.events else []
        while not self._stream and events and events[0][0] == 0 and events[0][1] < CONTROLLER_IDS:
            self._take(*events.pop(0), block)
        self._follow_style(0, block)
        for event in events:
            self._take(*event, block)
        played = np.zeros((len(block.audio), 2), np.float32)
        if self._stream:
            with nullcontext() if block.shape.is_offline else _TURN:
                audio = self._stream.process(block.audio)
            played[:] = self._padding.process(audio) if self._padding else audio
        return played

    def _take(self, frame: int, id_: int, position: int, block: Block) -> None:
        if id_ >= CONTROLLER_IDS:
            message = message_of(id_, position)
            if self._stream:
                self._stream.send(message, frame)
            return
        if id_ not in PARAMETERS or position > (parameter := PARAMETERS[id_]).last:
            raise ValueError("there is no such parameter")
        before, self._positions[id_] = self._positions[id_], position
        if position == before or (not self._stream and not frame):
            return
        if parameter is STYLE:
            self._follow_style(frame, block)
        elif self._stream and parameter is MPE:
            self._set_zone(self._stream, frame)
        elif self._stream and parameter is not HEAR:
            moved = [one for one in DIALS if parameter in (one, OWN_DIALS) and one is not HEAR]
            self._stream.set(frame, **self._settings(moved, block.shape))

    def _follow_style(self, frame: int, block: Block) -> None:
        slot, shape = self._positions[STYLE.id], block.shape
        outcome = self._slots.outcome(slot, "audio", wait=shape.is_offline)
        if not isinstance(outcome, Instrument):
            if shape.is_offline:
                raise outcome or ConnectionError("the plug-in has gone")
            return
        if block.is_rolling or shape.is_offline:
            self._slots.mark_played(slot)
        if not self._stream:
            self._begin(outcome, shape)
        elif outcome is not self._instrument:
            self._stream.set(frame, style=outcome)
        self._instrument = outcome

    def _begin(self, instrument: Instrument, shape: Shape) -> None:
        settings: dict[str, Any] = self._settings(DIALS, shape)
        look_ahead = AHEAD.choices[self._positions[AHEAD.id]]
        stream = Stream(instrument, shape.rate, shape.channels, listen=shape.listens, look_ahead=look_ahead, **settings)
        if (spare := shape.latency - stream.latency) < 0:
            raise RetimbreError("stale_install", f"The plug-in is out of date. {Cure.UPDATE.format('plugin')}")
        self._stream, self._padding = stream, Delay(spare, shape.channels) if spare else None
        if self._positions[MPE.id]:
            self._set_zone(stream, 0)

    def _set_zone(self, stream: Stream, frame: int) -> None:
        for message in mpe_zone(on=bool(self._positions[MPE.id])):
            stream.send(message, frame)

    def _settings(self, dials: list[Parameter], shape: Shape) -> dict[str, Value | None]:
        return {one.name: setting_at(one, self._positions) for one in dials if shape.listens or not one.needs_audio}
