"""The process that sounds the notes. It does nothing else, so no work of the window or the engine can hold it up.

Its arguments are an output's name, a block's frames, and the cure for a missing output. It reads pickles: MIDI
messages, and each `Patch` in the parts that `parts_of` makes of it. It tells that it has `started`, with the name of
the `default` output if it is on that, and then how many `dropouts` it has had, twice a second.
"""

import faulthandler
import gc
import os
import pickle
import sys
import threading
import time
from collections import deque
from typing import Any

import mido

from retimbre.synth.live import LiveSynth, Patch, warm_up
from retimbre_bridge.play.outputs import (
    OPENING_S,
    Parent,
    default_output,
    is_on_wasapi,
    open_stream,
    serve,
    still_alive,
)
from retimbre_bridge.play.parts import Assembly

_REPORT_S, _STALLED_S = 0.5, 3
_COMPILING_S = 180  # on a slow machine, the first time
_SWITCH_INTERVAL_S = 0.0002  # how long the audio thread may have to wait for Python
_CLOCK_SLACK = 1.01  # a sound card's clock may be slower than the system's, though by far less than this


class BufferClock:
    """How much sound an output still holds, by the clock. WASAPI flags no dropout, so there this has to tell."""

    def __init__(self, capacity_s: float) -> None:
        self._capacity_s = capacity_s
        self._empty_at: float | None = None

    def ran_dry(self, block_s: float) -> bool:
        """Call it as each block is handed over."""
        now = time.perf_counter()
        full_until = now + max(self._capacity_s, 2 * block_s)
        if self._empty_at is None or now > self._empty_at:
            was_playing, self._empty_at = self._empty_at is not None, full_until
            return was_playing
        self._empty_at = min(self._empty_at + block_s * _CLOCK_SLACK, full_until)
        return False


class Sounder:
    def __init__(self, output: str, block: int, cure: str) -> None:
        self.stream = open_stream(output, cure, blocksize=block, latency="low", callback=self._fill)
        self.synth, self._channels = LiveSynth(self.stream.samplerate), self.stream.channels
        self.blocks = self.dropouts = 0
        self._messages = deque[mido.Message | Patch]()
        self._clock = BufferClock(self.stream.latency) if is_on_wasapi(self.stream.device) else None

    def _fill(self, out: Any, frames: int, _: object, status: Any) -> None:
        while self._messages:
            if isinstance(message := self._messages.popleft(), Patch):
                self.synth.load(message)
            else:
                self.synth.take(message)
        block = self.synth.process(frames)
        out[:] = (block if self._channels == 2 else block.mean(1)).tobytes()
        self.blocks += 1
        if status.output_underflow or (self._clock and self._clock.ran_dry(frames / self.stream.samplerate)):
            self.dropouts += 1

    def receive(self) -> None:
        """Until the parent has gone."""
        assembly = Assembly()
        try:
            while True:
                if (message := assembly.take(pickle.load(sys.stdin.buffer))) is not None:
                    self._messages.append(message)
        finally:
            os._exit(0)


def _play(parent: Parent) -> None:
    still_alive(_COMPILING_S)
    warm_up()
    still_alive(OPENING_S)
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    sounder, blocks, stalled_s = Sounder(sys.argv[1], int(sys.argv[2]), sys.argv[3]), 0, 0.0
    default = None if sys.argv[1] else default_output()["name"]
    gc.freeze()  # a pass over all that was imported would take several blocks
    sounder.stream.start()
    faulthandler.cancel_dump_traceback_later()  # setting that timer again would hold the audio thread up
    parent.tell(started=True, default=default)
    threading.Thread(target=sounder.receive, daemon=True).start()
    while stalled_s < _STALLED_S:
        time.sleep(_REPORT_S)
        stalled_s = stalled_s + _REPORT_S if blocks == sounder.blocks else 0
        blocks = sounder.blocks
        parent.tell(dropouts=sounder.dropouts)
    os._exit(1)  # closing a stream that has stalled may hang


if __name__ == "__main__":
    serve(_play)
