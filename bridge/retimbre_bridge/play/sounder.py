"""The process that sounds the notes. It does nothing else, so no work of the window or the engine can hold it up.

Its arguments are an output's name, a block's frames, and the cure for a missing output. It reads pickles: MIDI
messages, zones, and then a count, which makes that many of the latest zones the instrument. It tells that it has
`started`, and then how many `dropouts` it has had, twice a second.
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

from retimbre.multisample.mixer import Mixer
from retimbre.multisample.zone import Zone
from retimbre_bridge.play.outputs import Parent, open_stream, serve

_REPORT_S, _STALLED_S = 0.5, 3
_SWITCH_INTERVAL_S = 0.0002  # how long the audio thread may have to wait for Python


class Sounder:
    def __init__(self, output: str, block: int, cure: str) -> None:
        self.stream = open_stream(output, cure, blocksize=block, latency="low", callback=self._fill)
        self.mixer, self._channels = Mixer(self.stream.samplerate), self.stream.channels
        self.blocks = self.dropouts = 0
        self._messages = deque[mido.Message]()

    def _fill(self, out: Any, frames: int, _: object, status: Any) -> None:
        while self._messages:
            self.mixer.take(self._messages.popleft())
        block = self.mixer.read(frames)
        out[:] = (block if self._channels == 2 else block.mean(1)).tobytes()
        self.blocks, self.dropouts = self.blocks + 1, self.dropouts + status.output_underflow

    def obey(self) -> None:
        """Until the parent has gone."""
        zones: list[Zone] = []
        try:
            while True:
                match pickle.load(sys.stdin.buffer):
                    case Zone() as zone:
                        zones.append(zone)
                    case int(count):
                        self.mixer.load(zones := zones[len(zones) - count :])
                    case message:
                        self._messages.append(message)
        finally:
            os._exit(0)


def _play(parent: Parent) -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    sounder, blocks, stalled_s = Sounder(sys.argv[1], int(sys.argv[2]), sys.argv[3]), 0, 0.0
    gc.freeze()  # a pass over all that was imported would take several blocks
    sounder.stream.start()
    faulthandler.cancel_dump_traceback_later()  # setting that timer again would hold the audio thread up
    parent.tell(started=True)
    threading.Thread(target=sounder.obey, daemon=True).start()
    while stalled_s < _STALLED_S:
        time.sleep(_REPORT_S)
        stalled_s, blocks = (stalled_s + _REPORT_S) * (blocks == sounder.blocks), sounder.blocks
        parent.tell(dropouts=sounder.dropouts)
    os._exit(1)  # closing a stream that has stalled may hang


if __name__ == "__main__":
    serve(_play)
