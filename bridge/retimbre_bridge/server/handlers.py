"""One handler for each address. Both transports call these."""

import itertools
import json
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import mido
from pydantic import BaseModel

from retimbre import __version__
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones import catalog
from retimbre.request import RenderRequest, TrainRequest
from retimbre.styles.library import Library
from retimbre_bridge.midimap import parse_map
from retimbre_bridge.protocol import NO_ID, PREFIX, JobFolder, Message, error
from retimbre_bridge.reports import Overview, State
from retimbre_bridge.server import messages
from retimbre_bridge.server.access import Key
from retimbre_bridge.server.arguments import Arguments, bad_request, folder_only, id_in, split_reply_port, whole
from retimbre_bridge.server.jobs import Job, Jobs
from retimbre_bridge.server.midi import LEASE_S, Listener, Midi
from retimbre_bridge.server.notes import Clips
from retimbre_bridge.server.pins import Pins
from retimbre_bridge.server.supervisor import Supervisor
from retimbre_bridge.server.warp import warp_request
from retimbre_bridge.transports.midi_input import offered_names
from retimbre_bridge.transports.peers import Peer

REPLIES = frozenset(
    (
        "pong",
        "preset",
        "noted",
        "queued",
        "progress",
        "done",
        "cancelled",
        "error",
        "listening",
        "control",
        "retake",
        "ok",
        "json",
    )
)
_KEYLESS = ("ping", "key")  # all that a client needs to find the engine and its key
_REVISION_LIFE_S = 0.1
Handler = Callable[["Handlers", Arguments, Peer], None]
log = logging.getLogger(__name__)


class Handlers:
    def __init__(self, home: Path, port: int, worker: Supervisor, key: Key) -> None:
        self._home, self._port, self._worker, self._key = home, port, worker, key
        self._library = Library(home)
        self._revision = (0, 0.0)
        self._pins = Pins(JobFolder(home).pins, self._library)
        self._clips = Clips(JobFolder(home).clips)
        self.jobs = Jobs(worker.send, self._pins)
        self.midi = Midi(home, self.jobs, self._library)
        self.stopping = False

    @property
    def state(self) -> State:
        if self.stopping:
            return "stopping"
        if not self._worker.loaded:
            return "loading"
        if self.jobs.busy_with(RenderRequest):
            return "rendering"
        return "training" if self.jobs.busy_with(TrainRequest) else "idle"

    def handle(self, message: Message, peer: Peer) -> None:
        """Never raises. A reply is never answered: one sent to an engine's own port would go round for ever."""
        if message.verb in REPLIES and not peer.in_folder:
            return
        id_ = NO_ID
        try:
            values, port = split_reply_port(message.arguments)
            peer = peer.at_port(port) if port else peer
            id_ = id_in(values)
            handler, needs_key = self._handler(message, peer), not peer.in_folder and message.verb not in _KEYLESS
            handler(self, Arguments(id_, values[1:], self._key, in_folder=peer.in_folder, needs_key=needs_key), peer)
        except RetimbreError as refusal:
            peer.send(error(id_, refusal.code, str(refusal)))
        except Exception:
            log.exception("A request failed")
            peer.send(error(id_, "internal", "The request failed unexpectedly. The engine's log has the details."))

    def hear(self, event: messages.WorkerEvent) -> None:
        if isinstance(event, messages.Ended):
            self._revision = (0, 0.0)
        self.jobs.hear(event)

    def close(self) -> None:
        self.midi.close()
        self._pins.close()
        self._clips.close()

    def _handler(self, message: Message, peer: Peer) -> Handler:
        verb = message.verb
        if verb in self.FOLDER_ONLY and not peer.in_folder:
            raise folder_only(message.address)
        if not message.address.startswith(PREFIX) or not (handler := (self.PUBLIC | self.FOLDER_ONLY).get(verb)):
            raise bad_request(f"There is no address {message.address[:60]!r}. Use {PREFIX}{', '.join(self.PUBLIC)}.")
        return handler

    def _library_revision(self) -> int:
        """It costs a look at every preset's file, which a burst of pings should not pay for each."""
        if time.monotonic() >= self._revision[1]:
            self._revision = (self._library.revision(), time.monotonic() + _REVISION_LIFE_S)
        return self._revision[0]

    def _device(self) -> str:
        return self._worker.loaded.device if self._worker.loaded else "unknown"

    def _ping(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        peer.send(Message.of("pong", arguments.id, __version__, self.state, self._device(), self._library_revision()))

    def _name_key(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        peer.send(Message.of("key", arguments.id, self._key.path.as_posix()))

    def _presets(self, arguments: Arguments, peer: Peer) -> None:
        first, names = arguments.first(), [entry.name for entry in self._library.scan()[0]]
        rows = list(enumerate(names))[first:] or [(len(names), "")]
        peer.send(*(Message.of("preset", arguments.id, index, len(names), name) for index, name in rows))

    def _stylize(self, arguments: Arguments, peer: Peer) -> None:
        source, style = arguments.fixed("input", "style")
        origin, new = arguments.origin(), arguments.id not in self.jobs
        request = arguments.render(source, [style], self._library, self._home / "results")
        job = self.jobs.submit(arguments.id, request, origin)
        is_thrown_away = request.output and request.output.is_relative_to(self._home / "scratch")  # as an audition is
        if new and not is_thrown_away:
            self.midi.remember(job, request)
        self._follow(job, peer)

    def _notes(self, arguments: Arguments, peer: Peer) -> None:
        texts = arguments.fixed("name", "tempo", "beats", "page", "pages", "notes")
        page, path = self._clips.add_page(arguments, *texts)
        peer.send(Message.of("noted", arguments.id, page, path.as_posix() if path else ""))

    def _warp(self, arguments: Arguments, peer: Peer) -> None:
        request, origin = warp_request(arguments, self._home / "results"), arguments.origin()
        arguments.finish()
        self._follow(self.jobs.submit(arguments.id, request, origin), peer)

    def _preview(self, arguments: Arguments, peer: Peer) -> None:
        source, run = arguments.fixed("input", "run")
        origin = arguments.origin()
        request = messages.PreviewRequest(
            **dict(arguments.render(source, [], self._library, self._home / "results")), run=run
        )
        if request.styles or request.backbone:
            raise bad_request("A preview takes its style and its backbone from the run. Leave them out.")
        if arguments.id not in self.jobs and self._run(run).state != "running":
            raise RetimbreError("not_training", "That run is not under way. Once it is done, render with its style.")
        self._follow(self.jobs.submit(arguments.id, request, origin), peer)

    def _train(self, arguments: Arguments, peer: Peer) -> None:
        name, clip = arguments.fixed("name", "clip")
        origin = arguments.origin()
        request = arguments.training(name, clip)
        if arguments.id not in self.jobs and request.clips and not request.force:
            self._library.require_free(request.name)
        self._follow(self.jobs.submit(arguments.id, request, origin), peer)

    def _run(self, id_: str) -> Job:
        if not isinstance(self.jobs[id_].request, TrainRequest):
            raise RetimbreError("not_training", f"The job {id_} is no training run. Give the id of one.")
        return self.jobs[id_]

    def _follow(self, job: Job, peer: Peer) -> None:
        job.follow(peer)
        peer.send(self.jobs.message(job))

    def _status(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        job = self.jobs[arguments.id]
        if peer.in_folder:
            job.follow(peer)
        peer.send(self.jobs.message(job))

    def _cancel(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        job = self.jobs[arguments.id]
        told = peer in job.listeners and job.stage != "cancelling"
        self.jobs.cancel(job)
        if not told:
            self._follow(job, peer)

    def _listen(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        if peer.in_folder:
            raise bad_request("listen needs OSC. Through the job folder, ask for the overview instead.")
        self.midi.listen(Listener(peer, arguments.id))
        peer.send(Message.of("listening", arguments.id, LEASE_S))

    def _midi(self, arguments: Arguments, peer: Peer) -> None:
        data = arguments.only(*("byte" for _ in itertools.takewhile(lambda text: text != "key", arguments.rest[:4])))
        try:
            message = mido.Message.from_bytes([whole("byte", text, 0, 255) for text in data])
        except (ValueError, IndexError) as cause:
            raise bad_request("Those bytes are no MIDI message. Send a status byte and its data bytes.") from cause
        self.midi.receive(message)
        _ok(arguments, peer)

    def _stop(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        self.stopping = True
        _ok(arguments, peer)

    def _overview(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        loaded = self._worker.loaded
        overview = Overview(
            version=__version__,
            state=self.state,
            device=self._device(),
            port=self._port,
            pid=os.getpid(),
            library_revision=self._library_revision(),
            installed=[name for name in catalog.NAMES if catalog.is_installed(name, self._home)],
            resident=loaded.resident if loaded else [],
            memory_bytes=self._worker.memory_bytes(),
            device_memory_bytes=loaded.device_memory_bytes if loaded else None,
            midi=self.midi.report(),
            jobs=[job.report(self.jobs.position(job)) for job in self.jobs],
        )
        _json(arguments, peer, overview)

    def _job(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        job = self.jobs[arguments.id]
        _json(arguments, peer, job.report(self.jobs.position(job), details=True))

    def _files(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        jobs = [job for job in self.jobs if not job.ended]
        paths = [path for job in jobs for path in job.inputs]
        if any(isinstance(job.request, TrainRequest) and not job.losses for job in jobs):
            paths.append(str(self._home / "checkpoints"))  # until a run has begun, any may be the one that it resumes
        _json(arguments, peer, paths)

    def _losses(self, arguments: Arguments, peer: Peer) -> None:
        _json(arguments, peer, self._run(arguments.id).losses[arguments.first() :])

    def _midi_ports(self, arguments: Arguments, peer: Peer) -> None:
        arguments.only()
        _json(arguments, peer, offered_names())

    def _midi_map(self, arguments: Arguments, peer: Peer) -> None:
        self.midi.use(parse_map(*arguments.only("map")))
        _ok(arguments, peer)

    def _midi_learn(self, arguments: Arguments, peer: Peer) -> None:
        self.midi.learn(*arguments.only("target"))
        _ok(arguments, peer)

    PUBLIC: ClassVar[dict[str, Handler]] = {
        "ping": _ping,
        "key": _name_key,
        "presets": _presets,
        "stylize": _stylize,
        "notes": _notes,
        "warp": _warp,
        "train": _train,
        "preview": _preview,
        "status": _status,
        "cancel": _cancel,
        "listen": _listen,
        "midi": _midi,
    }
    FOLDER_ONLY: ClassVar[dict[str, Handler]] = {
        "stop": _stop,
        "overview": _overview,
        "job": _job,
        "files": _files,
        "losses": _losses,
        "midi/ports": _midi_ports,
        "midi/map": _midi_map,
        "midi/learn": _midi_learn,
    }


def _ok(arguments: Arguments, peer: Peer) -> None:
    peer.send(Message.of("ok", arguments.id))


def _json(arguments: Arguments, peer: Peer, report: object) -> None:
    text = json.dumps(report, default=lambda part: part.model_dump() if isinstance(part, BaseModel) else vars(part))
    peer.send(Message.of("json", arguments.id, text))
