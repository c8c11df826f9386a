"""What MIDI does: it moves controls, renders the last clip again, and teaches the map."""

import itertools
import logging
import secrets
import sys
import time
from pathlib import Path
from typing import NamedTuple

import mido

from retimbre.audio.encode import names_a_file
from retimbre.errors import RetimbreError, printable
from retimbre.request import RenderRequest
from retimbre.settings import MAX_SEED, Value
from retimbre.styles.library import Library
from retimbre.system.locks import is_marked
from retimbre_bridge import midimap
from retimbre_bridge.midimap import CONTROLLABLE, TARGETS, MidiMap
from retimbre_bridge.play import LISTENING
from retimbre_bridge.protocol import Argument, Message, new_id
from retimbre_bridge.reports import Control, MidiReport
from retimbre_bridge.server.jobs import Job, Jobs
from retimbre_bridge.transports.midi_input import MidiInput
from retimbre_bridge.transports.peers import Peer

LEASE_S = 60
MAX_LISTENERS = 64
_CHECK_EVERY_S = 0.5  # between looks at the map's file and the input
_RETRY_NO_MIDI_S = 10  # between tries where the system has no MIDI
log = logging.getLogger(__name__)


class Listener(NamedTuple):
    """An OSC client that has asked to hear of MIDI, with the id that it asked under."""

    peer: Peer
    id: str


class Midi:
    def __init__(self, home: Path, jobs: Jobs, library: Library) -> None:
        self._home, self._jobs, self._library = home, jobs, library
        self._input, self._next_read, self._retry_at = MidiInput(), 0.0, 0.0
        self._map = MidiMap()
        self._map_problem: str | None = None
        self._learning: str | None = None
        self._last_message: str | None = None
        self._controls: dict[str, Control] = {}
        self._serials = itertools.count(1)
        self._listeners: dict[Listener, float] = {}
        self._original: tuple[Job, RenderRequest] | None = None
        self._changes: dict[str, Value] = {}
        """What MIDI has set."""
        self._takes: list[Job] = []
        self._read_map()

    @property
    def map(self) -> MidiMap:
        return self._map

    def report(self) -> MidiReport:
        problem = self._map_problem or self._input.problem
        return MidiReport(self._map, self._input.connected, problem, self._learning, self._controls, self._last_message)

    def poll(self) -> None:
        if time.monotonic() >= self._next_read:
            self._next_read, port = time.monotonic() + _CHECK_EVERY_S, self._map.port
            self._read_map()
            if self._map.port != port or time.monotonic() >= self._retry_at:
                self._connect()
        for message in self._input.messages():
            if message.type != "note_on" or not self._is_played():
                self.receive(message)

    def use(self, new: MidiMap) -> None:
        if kept := midimap.save_map(self._home, new):
            log.info(printable(f"The MIDI map had a mistake, so that file was kept as {kept}"))
        self._map, self._map_problem = new, None
        self._connect()

    def learn(self, target: str) -> None:
        if target and target not in TARGETS:
            raise RetimbreError("bad_request", f"MIDI cannot control {target[:40]!r}. Give {', '.join(TARGETS)}.")
        self._learning = target or None

    def listen(self, listener: Listener) -> None:
        self._listeners.pop(listener, None)
        self._listeners[listener] = time.monotonic() + LEASE_S
        if len(self._listeners) > MAX_LISTENERS:
            del self._listeners[next(iter(self._listeners))]

    def remember(self, job: Job, request: RenderRequest) -> None:
        """A client's render becomes the last clip. What it sets is newer than what MIDI had set."""
        self._original, self._takes = (job, request), [job]
        for name in ("style", *request.settings):
            self._changes.pop(name, None)

    def receive(self, message: mido.Message) -> None:
        """A failure is shown in the report."""
        if message.type not in ("control_change", "program_change", "note_on"):
            return
        if self._map.channel not in (None, message.channel + 1):
            return
        try:
            if message.type == "control_change":
                self._controller(message.control, message.value)
            elif message.type == "program_change":
                self._program(message.program)
            elif message.velocity:
                self._note(message.note)
        except RetimbreError as error:
            self._last_message = str(error)

    def close(self) -> None:
        self._input.close()

    def _controller(self, number: int, position: int) -> None:
        self._last_message = f"Controller {number} at {position}"
        if self._learning in CONTROLLABLE:
            self._bind(number)
        for name, bound in self._map.controllers.items():
            if bound == number and (change := midimap.change_at(name, position)):
                self._set(*change)

    def _program(self, number: int) -> None:
        self._last_message = f"Program {number}"
        if style := midimap.style_at(number, self._map, self._library):
            self._set("style", style)

    def _note(self, number: int) -> None:
        self._last_message = f"Note {number}"
        if self._learning in midimap.ACTIONS:
            self._bind(number)
            return
        for action in (action for action, bound in self._map.notes.items() if bound == number):
            if action == "cancel":
                for job in self._takes:
                    self._jobs.cancel(job)
            else:
                self._retake(new_seed=action == "new_seed")

    def _bind(self, number: int) -> None:
        target, self._learning = str(self._learning), None
        self.use(self._map.bind(target, number))

    def _set(self, name: str, value: Value) -> None:
        self._changes[name] = value
        self._controls[name] = Control(value, next(self._serials))
        self._announce("control", name, int(value) if isinstance(value, bool) else value)

    def _retake(self, *, new_seed: bool) -> None:
        if not self._original:
            raise RetimbreError("bad_request", "There is no clip to render again. Stylize one first.")
        if new_seed:
            self._set("seed", secrets.randbelow(MAX_SEED + 1))
        original, request = self._original
        changes = dict(self._changes)
        if style := changes.pop("style", None):
            request = request.changed(styles=(str(style),), backbone=None)
        kept = {name: value for name, value in request.settings.items() if name != "steps" or "quality" not in changes}
        output = request.output.parent if request.output and names_a_file(request.output) else request.output
        job = self._jobs.submit(new_id("midi"), request.changed(output=output, settings=kept | changes), "MIDI")
        self._takes = [take for take in self._takes if not take.ended] + [job]
        for peer in dict.fromkeys(self._announce("retake", job.id, original.id)):
            job.follow(peer)
            peer.send(self._jobs.message(job))

    def _announce(self, verb: str, *arguments: Argument) -> list[Peer]:
        """Tell the listeners, and return them."""
        self._listeners = {listener: until for listener, until in self._listeners.items() if until > time.monotonic()}
        for listener in self._listeners:
            listener.peer.send(Message.of(verb, listener.id, *arguments))
        return [listener.peer for listener in self._listeners]

    def _is_played(self) -> bool:
        """Whether somebody plays a style from a MIDI input. Its notes are then music, and trigger nothing."""
        return is_marked(self._home / LISTENING)

    def _connect(self) -> None:
        """Where the system has no MIDI, ALSA prints a line at every try, so tries are then far apart."""
        lends = sys.platform == "win32" and self._is_played()  # there, an input belongs to one program at a time
        works = self._input.connect(None if lends else self._map.port)
        self._retry_at = 0 if works else time.monotonic() + _RETRY_NO_MIDI_S

    def _read_map(self) -> None:
        """While nothing in the file can be read, as in the moment in which it is saved, the last map stays in use."""
        reading = midimap.read_map(self._home)
        if reading.problem and reading.problem != self._map_problem:
            log.info(reading.problem)
        self._map, self._map_problem = reading.settings or self._map, reading.problem
