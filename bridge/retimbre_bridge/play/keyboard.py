"""A style under the keys: it joins a MIDI input, the sampling of styles, and the output with any audio input."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path

import mido

from retimbre.errors import RetimbreError
from retimbre.styles.blend import blend_of
from retimbre.styles.cache import Cache
from retimbre.styles.library import Library
from retimbre.system.locks import marked_in_use
from retimbre_bridge import midimap
from retimbre_bridge.play import LISTENING, SOUNDING
from retimbre_bridge.play.output import Output
from retimbre_bridge.transports.midi_input import MidiInput

BLOCK = 256
_PLAYED = ("note_on", "note_off", "control_change", "pitchwheel", "sysex")
_LET_GO = (121, 123)  # reset all controllers, which lifts the pedal, and all notes off
_POLL_S = 0.001  # between looks for MIDI messages
_CHECK_S = 0.5  # between looks at whether the input is plugged in
_RETRY_NO_MIDI_S = 2  # the same where the system has no MIDI
_IDLE_S = 0.05  # between polls while no input is connected


class Keyboard:
    """A style that is being played live.

    Any thread may call it. `changed` is called, from another, whenever there is something new to show. `cure` says how
    this interface chooses another output. With a `source`, that audio input is played too.
    """

    def __init__(
        self,
        home: Path,
        output: str = "",
        *,
        source: str = "",
        block: int = BLOCK,
        cure: str,
        changed: Callable[[], object],
    ) -> None:
        self.style: str | None = None
        """The name of the one that sounds."""
        self.is_kit = False
        self.by_program = False
        """Whether a program change chose it."""
        self.style_problem: str | None = None
        self.port: str | None = None
        """Set it to part of an input's name. That may be missing at first, be unplugged, and return."""
        self.keys_down: set[int] = set()
        self.output, self.input = Output(output, block, cure, changed, source), MidiInput()
        self._home, self._library, self._cache, self._changed = home, Library(home), Cache(), changed
        self._sampler, self._wanted, self._closed = ThreadPoolExecutor(1), object(), threading.Event()
        self._marks = ExitStack()
        self._marks.enter_context(marked_in_use(home / SOUNDING))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    @property
    def problems(self) -> list[str]:
        """A line for each, the gravest first."""
        output = self.output
        lines = output.problem, output.input_problem, self.input.problem, self.style_problem, output.feedback
        return [line for line in lines if line]

    def choose(self, style: str | int) -> Future[None]:
        """A name, a path or a program number. The last style plays on until this one is ready, or if it fails."""
        self._wanted = wanted = object()
        return self._sampler.submit(self._sample, style, wanted)

    def take(self, message: mido.Message) -> None:
        if message.type == "program_change":
            self.choose(message.program)
        elif message.type in _PLAYED:
            self.output.send(message)
            if message.type.startswith("note"):
                is_down = message.type == "note_on" and message.velocity
                self.keys_down = self.keys_down | {message.note} if is_down else self.keys_down - {message.note}

    def let_go(self) -> None:
        self.keys_down = set()
        for channel in range(16):
            for control in _LET_GO:
                self.output.send(mido.Message("control_change", channel=channel, control=control))

    def close(self) -> None:
        self._wanted = None
        self._closed.set()
        self._listener.join()
        self._sampler.shutdown(wait=False, cancel_futures=True)
        self.output.close()
        self._marks.close()

    def _sample(self, style: str | int | None, wanted: object) -> None:
        from retimbre.live.instrument import instrument_of  # slow to import, while the output opens

        by_program = isinstance(style, int)
        try:
            if isinstance(style, int):
                style = midimap.style_at(
                    style, midimap.read_map(self._home).settings or midimap.MidiMap(), self._library
                )
            if style is None or wanted is not self._wanted:
                return
            blend = blend_of([style], self._library, self._home / "scratch")
            self.output.load(instrument := instrument_of(blend, self._cache))
            self.is_kit = instrument.patch.kit
            self.by_program, self.style, self.style_problem = by_program, blend.name, None
            self._changed()
        except RetimbreError as error:
            self.style_problem = str(error)
            self._changed()
            raise

    def _listen(self) -> None:
        while not self._closed.is_set():
            port, check_at = self.port, 0.0
            with marked_in_use(self._home / LISTENING) if port else nullcontext():
                while port == self.port and not self._closed.is_set():
                    time.sleep(_POLL_S if self.input.connected else _IDLE_S)  # Windows rounds a wait up to 16 ms
                    if time.monotonic() >= check_at:
                        check_at = time.monotonic() + (_CHECK_S if self._connect(port) else _RETRY_NO_MIDI_S)
                    for message in self.input.messages():
                        self.take(message)
                self._connect(None)

    def _connect(self, port: str | None) -> bool:
        before = self.input.connected, self.input.problem
        works = self.input.connect(port)
        if before[0] and not self.input.connected:  # no key that was down will ever come up
            self.let_go()
        if before != (self.input.connected, self.input.problem):
            self._changed()
        return works
