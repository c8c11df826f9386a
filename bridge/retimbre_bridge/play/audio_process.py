"""The process that sounds the notes. It does nothing else, so no work of the window or the engine can hold it up.

Its arguments are an output's name, a block's frames, the cure for a missing output, and perhaps an input's name. It
reads pickles: MIDI messages, a dict of all of a stream's settings, a `Preview`, `Record` and `StopRecording`, and each
`Instrument` in the parts that `parts_of` makes of it. It tells that it has `started`, with the name of the `default`
output if it is on that, and with any `input_problem` and its `code`. Then it tells each new `Report`, and the `tape`
while it records, until it is terminated.
"""

import faulthandler
import gc
import math
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np
import soxr

from retimbre.audio.buffer import Samples
from retimbre.dsp.spectrum import TINY
from retimbre.errors import RetimbreError
from retimbre.live.chain import warm_up
from retimbre.live.feedback import FeedbackGuard
from retimbre.live.instrument import Instrument
from retimbre.live.kernels import HOTTEST
from retimbre.stream import Stream
from retimbre_bridge.play.cues import Preview, lay_over
from retimbre_bridge.play.inputs import open_duplex
from retimbre_bridge.play.output import Report
from retimbre_bridge.play.outputs import (
    OPENING_S,
    Parent,
    default_device,
    is_on_wasapi,
    leave,
    open_stream,
    serve,
    still_alive,
)
from retimbre_bridge.play.parts import Assembly
from retimbre_bridge.play.recording import Record, Recorder, StopRecording

_REPORT_S = 0.04  # which is quick enough for a meter
_STALLED_S = 3
_SILENT_S = 3  # of nothing but zeros, after which a new input is called silent
_FALLEN_SILENT_S = 10  # the same once it has sounded, since some inputs have a gate of their own
_KEYS_ALONE = {"listen": False, "words": 0, "mix": 1, "keep_below": 0}  # whatever would need an input
_DOWNMIX_S = 2  # over which the input's channels are compared
_COMPILING_S = 180  # on a slow machine, the first time
_SWITCH_INTERVAL_S = 0.0002  # how long the audio thread may have to wait for Python
_LONGEST_ROUND_TRIP_S = 2  # A driver that states more has no working clock.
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


class Downmix:
    """An input's channels as one, each by its share of the running power, so a microphone may be on either."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._powers: Any = TINY

    def process(self, block: Samples) -> Samples:
        """(frames, channels) -> (frames,), which is finite. A fault stays too hot, for the stream to mute."""
        block = np.fmax(np.fmin(block, 2 * HOTTEST), -2 * HOTTEST)
        self._powers = (
            self._powers * math.exp(-len(block) / self._rate / _DOWNMIX_S) + np.minimum(block**2, 1).sum(0) + TINY
        )
        return np.asarray(block @ (self._powers / self._powers.sum()), np.float32)


class AudioProcess:
    """An open audio device, and the `Stream` that plays on it.

    If its input cannot be opened, it plays keys without one.
    """

    def __init__(self, output: str, block: int, cure: str, source: str = "") -> None:
        self.refusal: RetimbreError | None = None
        self.stream: Any = None
        options = {"blocksize": block, "latency": "low"}
        if source:
            try:
                self.stream = open_duplex(source, output, cure, callback=self._hear_and_fill, **options)
            except RetimbreError as error:
                self.refusal = error
        self.has_input = self.stream is not None
        self.stream = self.stream or open_stream(output, cure, callback=self._fill, **options)
        facts = self.stream.channels, self.stream.device, self.stream.latency
        self._channels, device, latency = (pair[1] for pair in facts) if self.has_input else facts
        self._rate = round(self.stream.samplerate)
        self._stated_round_trip_s = sum(facts[2]) if self.has_input else 0.0
        self.recorder: Recorder | None = None
        self._preview = np.zeros((0, 2), np.float32), 0
        """Its samples, and the frame at which it starts."""
        self._frames, self._block = 0, block
        self.blocks, self.dropouts, self.is_wanted = 0, 0, True
        self._clock = BufferClock(latency) if is_on_wasapi(device) else None
        self._guard, self._downmix = FeedbackGuard(self._rate), Downmix(self._rate)
        self._peak, self._until_silent_s = 0.0, float(_SILENT_S)
        self._playing: Stream | None = None
        self._instrument: Instrument | None = None
        self._settings: dict[str, Any] = {} if self.has_input else _KEYS_ALONE

    def report(self) -> Report:
        """Its peak is that since the last one."""
        peak, self._peak = self._peak, 0.0
        return Report(self.dropouts, peak, self._until_silent_s < 0, self._guard.trim_db)

    def take(self, message: Any) -> None:
        if isinstance(message, Instrument):
            self._instrument = message
            self._set({"style": message})
        elif isinstance(message, dict):
            before, now = self._settings, message if self.has_input else message | _KEYS_ALONE
            self._settings = now
            self._set({name: now.get(name) for name in {*before, *now} if before.get(name) != now.get(name)})
        elif isinstance(message, Record | StopRecording):
            self.stop_recording()
            if isinstance(message, Record) and self.has_input:
                self.recorder = Recorder(message, self._rate)
        elif isinstance(message, Preview):
            samples = soxr.resample(message.samples, message.rate, self._rate).clip(-1, 1)
            self._preview = samples, self._frames + self._block  # after the block that may be under way
        elif self._playing:
            self._playing.send(message)

    def stop_recording(self) -> None:
        if self.recorder:
            self.recorder.stop()

    def receive(self) -> None:
        """Until the parent has gone."""
        assembly = Assembly()
        try:
            while True:
                if (message := assembly.take(pickle.load(sys.stdin.buffer))) is not None:
                    self.take(message)
        finally:
            self.is_wanted = False

    def _set(self, changes: dict[str, Any]) -> None:
        if self._playing and not changes.keys() & {"hear", "listen"}:
            self._playing.set(**changes)
        elif self._instrument:
            self._playing = Stream(self._instrument, self._rate, 2, **self._settings)

    def _played(self, block: Samples) -> Samples:
        return self._playing.process(block) if self._playing else np.zeros_like(block)

    def _fill(self, out: Any, frames: int, _: object, status: Any) -> None:
        self._hand_over(self._played(np.zeros((frames, 2), np.float32)), out, status.output_underflow)

    def _hear_and_fill(self, into: Any, out: Any, frames: int, times: Any, status: Any) -> None:
        mono = self._downmix.process(np.frombuffer(into, np.float32).reshape(frames, -1))
        peak = float(np.abs(mono).max())
        self._peak = max(self._peak, peak)
        self._until_silent_s = _FALLEN_SILENT_S if peak else self._until_silent_s - frames / self._rate
        block = self._played(mono[:, None].repeat(2, 1))
        self._guard.process(mono, block)
        if self.recorder:
            self.recorder.process(mono, block, self._round_trip_s(times))
        self._hand_over(block, out, status.output_underflow or status.input_overflow)

    def _round_trip_s(self, times: Any) -> float:
        """From a block's capture to its sounding. The driver's clock is exact, where it has one."""
        captured, sounded = times.inputBufferAdcTime, times.outputBufferDacTime
        is_timed = captured and 0 < sounded - captured < _LONGEST_ROUND_TRIP_S
        return float(sounded - captured if is_timed else self._stated_round_trip_s)

    def _hand_over(self, block: Samples, out: Any, is_late: bool) -> None:
        preview, start = self._preview
        if self._frames < start + len(preview):
            lay_over(block, preview, start - self._frames)
        self._frames += len(block)
        out[:] = (block if self._channels == 2 else block.mean(1)).tobytes()
        self.blocks += 1
        if is_late or (self._clock and self._clock.ran_dry(len(block) / self._rate)):
            self.dropouts += 1


def _play(parent: Parent) -> None:
    output, block, cure, *source = sys.argv[1:]
    still_alive(_COMPILING_S)
    warm_up(listen=bool(source))
    still_alive(OPENING_S)
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    process, blocks, stalled_s, told = AudioProcess(output, int(block), cure, *source), 0, 0.0, Report()
    default, refusal = None if output else default_device()["name"], process.refusal
    gc.freeze()  # a pass over all that was imported would take several blocks
    signal.signal(signal.SIGTERM, lambda *_: setattr(process, "is_wanted", False))
    process.stream.start()
    faulthandler.cancel_dump_traceback_later()  # setting that timer again would hold the audio thread up
    parent.tell(started=True, default=default, input_problem=refusal and str(refusal), code=refusal and refusal.code)
    threading.Thread(target=process.receive, daemon=True).start()
    finished = None
    with suppress(OSError):  # the parent has gone
        while process.is_wanted and stalled_s < _STALLED_S:
            time.sleep(_REPORT_S)
            stalled_s = stalled_s + _REPORT_S if blocks == process.blocks else 0
            blocks = process.blocks
            if (report := process.report()) != told:
                parent.tell(**(told := report)._asdict())
            if (recorder := process.recorder) and recorder is not finished:
                parent.tell(tape=(tape := recorder.tape))
                finished = recorder if tape.is_over else None
    process.stop_recording()
    if stalled_s < _STALLED_S:  # closing a stream that has stalled may hang
        still_alive()
        leave(process.stream)
    os._exit(0)


if __name__ == "__main__":
    serve(_play)
