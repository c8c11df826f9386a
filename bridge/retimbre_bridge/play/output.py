"""The hold on the process that sounds the notes. It starts again when a device goes, comes back or is replaced."""

import json
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, TYPE_CHECKING, NamedTuple

from retimbre_bridge.play.inputs import silent
from retimbre_bridge.play.outputs import ask, start, stop
from retimbre_bridge.play.parts import parts_of
from retimbre_bridge.play.recording import Record, StopRecording, Tape

if TYPE_CHECKING:
    from retimbre.live.instrument import Instrument

_RETRY_S = 1
_LOOK_S = 2  # between looks at the devices, each of which starts a process
_MOVES_NO_STREAM = ("darwin", "win32")  # on Linux, the sound server takes a stream along to a new default
_STOPPED = "The audio output stopped. Playing goes on once it is back."
_CUT_SHORT = "The audio device stopped, and the recording with it."


class Report(NamedTuple):
    """How the playing goes. The fields from `peak` on are the input's."""

    dropouts: int = 0
    peak: float = 0
    is_silent: bool = False
    trim_db: int = 0
    """How much softer the output is kept, for feedback."""


class Output:
    """The audio process, as its parent holds it.

    `changed` is called, from another thread, when a problem or `is_open` does. It has no problem while it opens. With a
    `source`, which is part of an audio input's name, that input is open too.
    """

    def __init__(self, name: str, block: int, cure: str, changed: Callable[[], object], source: str = "") -> None:
        self.problem: str | None = None
        self.is_open = False
        self.source, self.report = source, Report()
        self.tape: Tape | None = None
        """Of the latest recording."""
        self._refusal: str | None = None
        self._arguments, self._changed = (name, str(block), cure, *filter(None, [source])), changed
        self._instrument: Instrument | None = None
        self._settings: dict[str, object] = {}
        self._pipe: IO[bytes] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._closed, self._writing, self._loading = threading.Event(), threading.Lock(), threading.RLock()
        self._keeper = threading.Thread(target=self._keep_open, daemon=True)
        self._keeper.start()

    @property
    def dropouts(self) -> int:
        return self.report.dropouts

    @property
    def input_problem(self) -> str | None:
        """Why nothing is heard from the `source`. Keys play all the same."""
        return self._refusal or (silent(self.source) if self.report.is_silent else None)

    @property
    def feedback(self) -> str | None:
        softer = f"so the sound was muted, and is now {self.report.trim_db} dB softer"
        cure = "Use headphones, or turn the speakers down."
        return f"The speakers fed back into the input, {softer}. {cure}" if self.report.trim_db else None

    def send(self, message: object) -> None:
        """What is sent while there is no output is dropped."""
        with self._writing, suppress(OSError, ValueError):
            if pipe := self._pipe:
                pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
                pipe.flush()

    def load(self, instrument: "Instrument | None") -> None:
        with self._loading:
            self._instrument = instrument
            for part in parts_of(instrument) if instrument else ():
                self.send(part)

    def set(self, settings: Mapping[str, object]) -> None:
        """All of the keywords for the `Stream`, which must be good ones."""
        self._settings = dict(settings)
        self.send(self._settings)

    @property
    def is_hearing(self) -> bool:
        return bool(self.is_open and self.source and not self._refusal)

    def record(self, order: Record) -> None:
        """It must be hearing, and any recording before must be over. `changed` is called when this one is."""
        self.tape = Tape(-order.count_in * order.beats_per_bar * 60 / order.bpm)
        self.send(order)
        if not self.is_hearing:  # it has just gone
            self._end_tape()

    def stop_recording(self) -> None:
        self.send(StopRecording())

    def close(self) -> None:
        self._closed.set()
        while self._keeper.is_alive():
            if self._process:
                stop(self._process)
            self._keeper.join(0.05)

    def _end_tape(self) -> None:
        if self.tape and not self.tape.is_over:
            self.tape = self.tape._replace(is_over=True, problem="" if self._closed.is_set() else _CUT_SHORT)
            self._changed()

    def _keep_open(self) -> None:
        while not self._closed.is_set():
            problem: str | None = _STOPPED
            with suppress(OSError), start("retimbre_bridge.play.audio_process", *self._arguments) as self._process:
                problem = self._follow(self._process)
            if problem == _STOPPED and self.is_open and self.source:  # the next start finds which of the two has gone
                problem = None
            self._pipe, self.is_open, self.report = None, False, Report(self.dropouts)
            self._end_tape()
            if problem != self.problem and not self._closed.is_set():
                self.problem = problem
                self._changed()
            if problem:
                self._closed.wait(_RETRY_S)

    def _follow(self, process: subprocess.Popen[bytes]) -> str | None:
        """Until it ends, and return why it did. None is no problem: there are other devices to open now."""
        earlier, ended, superseded = self.dropouts, threading.Event(), threading.Event()

        def look(default: str | None, awaits_input: bool) -> None:
            while not ended.wait(_LOOK_S):
                if (default and _default_has_left(default)) or self._input_is_back(awaited=awaits_input):
                    superseded.set()
                    stop(process)
                    return

        try:
            for facts in map(json.loads, process.stdout or ()):
                if "problem" in facts:
                    return str(facts["problem"])
                if "started" in facts:
                    with self._loading:
                        self._pipe, self.problem, self._refusal = process.stdin, None, facts["input_problem"]
                        self.send(self._settings)
                        self.load(self._instrument)
                    self.is_open = True
                    self._changed()
                    awaited = facts["default"], facts["code"] == "no_input"
                    threading.Thread(target=look, args=awaited, daemon=True).start()
                elif "tape" in facts:
                    self.tape = Tape(*facts["tape"])
                    if self.tape.is_over:
                        self._changed()
                else:
                    before, self.report = self.report, Report(**facts | {"dropouts": earlier + facts["dropouts"]})
                    if before._replace(dropouts=self.dropouts, peak=self.report.peak) != self.report:
                        self._changed()
        finally:
            ended.set()
        return None if superseded.is_set() else _STOPPED

    def _input_is_back(self, *, awaited: bool) -> bool:
        """Whether an `awaited` one opens now, or a silent one would sound if it were opened again."""
        if not (awaited or self.report.is_silent):
            return False
        facts = ask("retimbre_bridge.play.inputs", self.source)
        return "sounds" in facts if awaited else bool(facts.get("sounds")) and self.report.is_silent


def _default_has_left(name: str) -> bool:
    return sys.platform in _MOVES_NO_STREAM and ask("retimbre_bridge.play.outputs").get("default", name) != name
