"""The resident engine, from Python. This loads no torch."""

import itertools
import json
import os
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil
from pydantic import TypeAdapter

from retimbre.cures import Cure
from retimbre.errors import Cancelled, RetimbreError, writing_to
from retimbre.home import home as default_home
from retimbre.methods.diffusion.backbones.catalog import NAMES
from retimbre.methods.registry import USUAL_LEARNER
from retimbre.request import RenderRequest, TrainRequest
from retimbre.score.note_list import NoteList
from retimbre.settings import validate
from retimbre.styles.examples import Trimmed
from retimbre.system.locks import is_held
from retimbre.system.progress import Progress, no_progress
from retimbre_bridge.logs import last_error, open_log
from retimbre_bridge.midimap import MidiMap
from retimbre_bridge.processes import detach, python_command
from retimbre_bridge.protocol import (
    DEFAULT_PORT,
    ENDINGS,
    Argument,
    JobFolder,
    Message,
    checked,
    discard,
    get,
    new_id,
)
from retimbre_bridge.reports import JobReport, Loss, Overview

T = TypeVar("T")
Style = str | Path | tuple[str | Path, float]
"""A preset's name, or a path to audio, a folder or a preset file; either may come with its weight in a blend."""
_POLL_S = 0.004  # between looks for a reply
_PATIENCE_S = 30  # for a first reply, or for the engine to stop
_START_S = 120  # for an engine's first heartbeat
_POLLS_PER_CHECK = 25  # of the heartbeat
_CHECKS_PER_PROBE = 20  # of an unchanged heartbeat, before trying whether the disk is full
_OVERVIEW = TypeAdapter(Overview)
_JOB = TypeAdapter(JobReport)
_LOSSES = TypeAdapter(list[Loss])
_NAMES = TypeAdapter(list[str])


@dataclass(frozen=True)
class Heartbeat:
    """What an engine last wrote to show that it runs."""

    time: int
    state: str
    port: int
    pid: int
    lock: Path

    @property
    def alive(self) -> bool:
        """A process that started after the beat only has the number of one that died, unless the clock was set.

        The engine's lock then tells the two apart.
        """
        try:
            process = psutil.Process(self.pid)
            running = process.status() != psutil.STATUS_ZOMBIE
            return running and (process.create_time() < self.time + 5 or is_held(self.lock))
        except psutil.Error:
            return False


class Client:
    """Talks to one home's engine through the job folder. Any thread may call it.

    `heartbeat` returns at once. The other calls wait for the engine's answer, which takes some 20 ms, and raise its
    refusal as a `RetimbreError`; the code is `engine_off` when none runs. Jobs outlive the client.
    """

    def __init__(self, home: Path | None = None, name: str = "Python") -> None:
        """`name` labels this client's jobs in the engine's list."""
        self.home, self.name = (home or default_home()).absolute(), name
        self._folder = JobFolder(self.home)

    def heartbeat(self) -> Heartbeat | None:
        """None unless the engine's process is alive, so neither a busy machine nor a kill misleads it."""
        try:
            [(_, (when, _, state, port, pid, *_))] = get(self._folder.heartbeat)
            beat = Heartbeat(int(when), str(state), int(port), int(pid), self._folder.lock)
        except ValueError:
            return None
        return beat if beat.alive else None

    def start(
        self,
        *,
        device: str = "auto",
        port: int = DEFAULT_PORT,
        any_port: bool = True,
        backbone: str | None = None,
        midi: str | None = None,
    ) -> Heartbeat:
        """Start an engine that outlives this process, unless one runs. Return once it takes jobs, still loading."""
        while (beat := self.heartbeat()) and beat.state == "stopping":
            time.sleep(0.05)
        if beat:
            return beat
        folder_or_name = backbone if backbone in (None, *NAMES) else Path(str(backbone)).absolute()
        options = {"home": self.home, "device": device, "port": port, "backbone": folder_or_name, "midi": midi}
        command = python_command("retimbre_bridge", "serve", *(["--any-port"] if any_port else []))
        command += [f"--{key}={value}" for key, value in options.items() if value is not None]
        with writing_to(self.home):
            self._folder.create()
        with open_log(self._folder.log, starting=True) as log:
            engine = detach(command, self.home, log, os.environ)
        threading.Thread(target=engine.wait, daemon=True).start()  # or it would stay a zombie when it stops
        for _ in self._polls(_START_S, 0.02):
            exited = engine.poll() is not None
            if beat := self.heartbeat():
                return beat
            if exited:
                break
        raise self._failed_to_start()

    def wait_until_loaded(self) -> Overview:
        """An engine that cannot load, say on a device that is not there, exits; this then raises its reason."""
        beat = self.heartbeat()
        while beat and beat.alive:
            if beat.state not in ("loading", "stopping"):
                return self.overview()
            time.sleep(0.05)
            beat = self.heartbeat() or beat
        raise self._failed_to_start()

    def stop(self) -> bool:
        """Return once the engine has gone, or False if none ran. A training run saves its checkpoint."""
        if not (beat := self.heartbeat()):
            return False
        try:
            self._ask("stop")
        except RetimbreError:  # it cannot be asked or cannot answer, as on a full disk
            with suppress(psutil.Error):
                if is_held(beat.lock):
                    psutil.Process(beat.pid).terminate()
        for _ in self._polls(_PATIENCE_S, 0.02):
            if not beat.alive:
                return True
        raise self._silent()

    def overview(self) -> Overview:
        """The engine's state, its MIDI, and the jobs of every client. Poll this."""
        return self._report(_OVERVIEW, "overview")

    def stylize(
        self,
        source: Path,
        styles: Sequence[Style],
        output: Path | None = None,
        settings: Mapping[str, object] | None = None,
        *,
        backbone: str | None = None,
    ) -> str:
        """Queue a render, and return the job's id. `output` is a new file or a folder; by default `<home>/results`."""
        return self.submit(
            RenderRequest(source=source, styles=styles, output=output, settings=settings or {}, backbone=backbone)
        )

    def train(
        self,
        name: str,
        clips: Sequence[Path | Trimmed] = (),
        *,
        learner: str | None = None,
        source: Path | None = None,
        iterations: int | None = None,
        backbone: str | None = None,
        force: bool = False,
    ) -> str:
        """Queue a run, and return the job's id. With no clips it learns the preset `name` from its stored audio.

        The same call after a cancel, a stop or a crash resumes the run.
        """
        return self.submit(
            TrainRequest(
                name=name,
                clips=clips,
                learner=learner or USUAL_LEARNER,
                source=[source] if source else [],
                iterations=iterations,
                backbone=backbone,
                force=force,
            )
        )

    def submit(self, request: RenderRequest | TrainRequest) -> str:
        """Queue a request whose audio is in files, and return the job's id. A render never replaces a file."""
        pairs: list[tuple[str, object]] = []
        if isinstance(request, RenderRequest):
            if not request.styles:
                raise RetimbreError("bad_request", "A render needs a style. Choose one.")
            style, *others = map(_style_text, request.styles)
            pairs += [*(("blend", other) for other in others), ("output", request.output), *request.settings.items()]
            if isinstance(request.score, NoteList):
                raise RetimbreError("bad_request", "A resident engine reads files. Give the score as a path.")
            pairs += [("name", request.name), ("score", request.score)]
            return self._submit("stylize", [request.source, style], [*pairs, ("backbone", request.backbone)])
        for clip in request.clips:
            part = isinstance(clip, Trimmed) and [("clip", clip.path), ("start", clip.start or None), ("end", clip.end)]
            pairs += part or [("clip", clip)]
        first = pairs.pop(0)[1] if pairs else ""
        pairs += [("source", source) for source in request.source]
        pairs += request.model_dump(include={"learner", "iterations", "backbone", "force"}).items()
        return self._submit("train", [request.name, first], pairs)

    def preview(
        self, run: str, source: Path, output: Path | None = None, settings: Mapping[str, object] | None = None
    ) -> str:
        """Queue a render with the best style so far of the training job `run`, and return the new job's id."""
        return self._submit("preview", [source, run], [("output", output), *validate(settings or {}).items()])

    def job(self, job: str) -> JobReport:
        return self._report(_JOB, "job", job)

    def losses(self, run: str, first: int = 0) -> list[Loss]:
        """A run's steps, less the `first` that the caller has. A resumed run starts with its earlier probes."""
        return self._report(_LOSSES, "losses", run, "first", first)

    def files_in_use(self) -> list[Path]:
        """The files and folders that unfinished jobs read."""
        return [Path(text) for text in self._report(_NAMES, "files")]

    def cancel(self, job: str) -> None:
        """Return at once; the job ends within one step. A job that has ended, or is unknown, is left as it is."""
        with closing(self._replies(Message.of("cancel", job))) as replies:
            next(replies)

    def wait(self, job: str, progress: Progress = no_progress) -> JobReport:
        """Follow a job to its end, and raise its error, or `Cancelled`. If `progress` raises, the job is cancelled."""
        try:
            for reply in self._replies(Message.of("status", job)):
                if reply.verb in ENDINGS:
                    break
                if reply.verb == "progress":
                    progress(float(reply.arguments[1]), str(reply.arguments[2]))
                else:
                    progress(0, "waiting")
        except (Cancelled, KeyboardInterrupt):
            self.cancel(job)
            raise
        checked(reply)
        if reply.verb == "cancelled":
            raise Cancelled
        return self.job(job)

    def midi_ports(self) -> list[str]:
        """The inputs that `MidiMap.port` may name. Raises `no_midi`, with the cure, where the system has no MIDI."""
        return self._report(_NAMES, "midi/ports")

    def set_midi_map(self, midi_map: MidiMap) -> None:
        """Use and save a map. Start from `overview().midi.map`, and change it with `bind` or `model_copy`."""
        self._ask("midi/map", None, midi_map.model_dump_json())

    def learn_midi(self, target: str | None) -> None:
        """Bind the next controller or note to one of `midimap.TARGETS`, and save the map. None gives up."""
        self._ask("midi/learn", None, target or "")

    def send_midi(self, *data: int) -> None:
        """Act on a message's bytes as if they came from the MIDI input."""
        self._ask("midi", None, *data)

    def _submit(self, verb: str, fixed: Sequence[object], pairs: Sequence[tuple[str, object]]) -> str:
        job, given = new_id("py"), [pair for pair in (*pairs, ("from", self.name)) if pair[1] is not None]
        self._ask(verb, job, *map(_text, (*fixed, *(part for pair in given for part in pair))))
        return job

    def _report(self, kind: TypeAdapter[T], verb: str, id_: str | None = None, *arguments: Argument) -> T:
        return kind.validate_python(json.loads(str(self._ask(verb, id_, *arguments).arguments[1])))

    def _ask(self, verb: str, id_: str | None = None, *arguments: Argument) -> Message:
        with closing(self._replies(Message.of(verb, id_ or new_id("py"), *arguments))) as replies:
            return checked(next(replies))

    def _replies(self, request: Message) -> Generator[Message]:
        """Send a request, and yield its reply, and then each message that replaces it."""
        if not (engine := self.heartbeat()):
            raise RetimbreError("engine_off", f"The engine is off. {Cure.START_ENGINE}")
        name = new_id("py") + ".msg"
        sent, answer = self._folder.requests / name, self._folder.replies / name
        probe = sent.with_suffix(".probe")
        self._put(sent, [request])
        last: list[Message] = []
        deadline, unchanged = time.monotonic() + _PATIENCE_S, 0
        try:
            for count in itertools.count(1):
                time.sleep(_POLL_S)
                gone = False
                if count % _POLLS_PER_CHECK == 0:
                    beat = self.heartbeat()
                    gone = not (beat or engine.alive)
                    engine, unchanged = beat or engine, unchanged + 1 if beat == engine else 0
                if (now := get(answer)) and now != last:
                    last = now
                    yield now[0]
                elif gone:
                    raise RetimbreError("engine_stopped", f"The engine stopped. {Cure.START_ENGINE}")
                elif not last and time.monotonic() > deadline:
                    raise self._silent()
                elif unchanged >= _CHECKS_PER_PROBE:  # if it cannot write its heartbeat, no reply will come either
                    unchanged = 0
                    self._put(probe, [request])
                    discard(probe)
        finally:
            discard(sent)
            discard(answer)

    def _put(self, path: Path, messages: list[Message]) -> None:
        with writing_to(self._folder.requests):
            self._folder.put(path, messages)

    @staticmethod
    def _polls(seconds: float, every: float) -> Iterator[None]:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            yield
            time.sleep(every)

    def _silent(self) -> RetimbreError:
        return RetimbreError("no_answer", f"The engine does not answer. See {self._folder.log}, and end its process.")

    def _failed_to_start(self) -> RetimbreError:
        log = self._folder.log
        return RetimbreError("engine_off", last_error(log) or f"The engine did not start. See {log}.")


def _text(value: object) -> str:
    return str(value.absolute() if isinstance(value, Path) else value)


def _style_text(style: object) -> str:
    return ":".join(map(_text, style)) if isinstance(style, tuple) else _text(style)
