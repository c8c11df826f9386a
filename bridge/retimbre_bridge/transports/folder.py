"""The job folder transport, and the heartbeat beside it."""

import itertools
import os
import shutil
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from retimbre.system.files import files_within
from retimbre_bridge import protocol
from retimbre_bridge.protocol import ID, MAX_REQUEST_BYTES, NO_ID, JobFolder, Message, discard, error

STOPPED = "The engine stopped before this job had finished. Send it again."
_FILES_PER_TURN = 16
_WRITING_S = 2  # that a client has to finish a request that it writes in place
_REQUEST_LIFE_S = 60  # after which a request from before the start is refused
_REPLY_LIFE_S = 24 * 3600  # after which a reply that nobody took is removed
_RESERVE_BYTES = 2**21  # a block for each of some 500 messages


@dataclass(eq=False)
class FolderPeer:
    """A reply file. Once its client has removed or emptied it, it is not written again."""

    folder: JobFolder
    path: Path
    unsent: dict["FolderPeer", list[Message]]
    written: bool = False
    in_folder = True

    @property
    def listening(self) -> bool:
        try:
            return not self.written or self.path.stat().st_size > 0
        except OSError as refusal:
            return not isinstance(refusal, FileNotFoundError)

    def send(self, *messages: Message) -> None:
        try:
            if self.listening:
                self.folder.put(self.path, list(messages))
        except OSError:  # Windows cannot replace a file while its reader has it open
            self.unsent[self] = list(messages)
        else:
            self.written = True
            self.unsent.pop(self, None)

    def at_port(self, port: int) -> "FolderPeer":
        return self


class FolderPort:
    def __init__(self, folder: JobFolder) -> None:
        self._folder = folder
        self._backlog: deque[str] = deque()
        self._unsent: dict[FolderPeer, list[Message]] = {}
        self._peers = WeakValueDictionary[str, FolderPeer]()
        """Those that a job still has to tell, by their files' names."""
        self._unfinished: dict[str, float] = {}
        """When each request that may still be being written was first seen."""
        self._stale = {name for at, name in _files(folder.requests) if time.time() - at > _REQUEST_LIFE_S}
        """Only what was there at the start can be. Later, a file looks old only if the clock has been set."""
        self._beats = itertools.count()
        self.sweep()
        for path in folder.replies.glob("*.msg"):
            for message in protocol.get(path):
                if message.verb in ("queued", "progress") and message.arguments:
                    self._peer(path.name).send(error(str(message.arguments[0]), "engine_stopped", STOPPED))

    @property
    def behind(self) -> bool:
        return bool(self._backlog)

    def requests(self) -> Iterator[tuple[Message, FolderPeer]]:
        """The oldest first, and a bounded number."""
        self.flush()
        if not self._backlog:
            waiting = sorted(_files(self._folder.requests))
            self._backlog += (name for _, name in waiting if name.endswith(".msg"))
            self._unfinished = {name: seen for name, seen in self._unfinished.items() if name in self._backlog}
        for _ in range(min(len(self._backlog), _FILES_PER_TURN)):
            name = self._backlog.popleft()
            path = self._folder.requests / name
            try:
                with path.open("rb") as file:
                    data = file.read(MAX_REQUEST_BYTES + 1)
                if self._is_being_written(name, data):
                    continue
                path.unlink()
            except OSError:  # withdrawn, or held for a moment by a virus scanner
                continue
            messages, peer = protocol.from_lines(data), self._peer(name)
            id_ = str(messages[0].arguments[0]) if messages and messages[0].arguments else NO_ID
            id_ = id_ if ID.fullmatch(id_) else NO_ID
            if len(messages) != 1 or len(data) > MAX_REQUEST_BYTES:
                peer.send(error(id_, "bad_request", "This file is no request. Write one line, of at most 1 MB."))
            elif name in self._stale:
                self._stale.remove(name)
                peer.send(error(id_, "engine_stopped", "The engine was off when this was asked. Ask again."))
            else:
                yield messages[0], peer

    def flush(self) -> None:
        for peer, messages in list(self._unsent.items()):
            peer.send(*messages)

    def beat(self, state: str, port: int) -> None:
        fields = (int(time.time()), protocol.FORMAT, state, port, os.getpid(), next(self._beats))
        with suppress(OSError):
            self._folder.put(self._folder.heartbeat, [Message.of("heartbeat", *fields)])

    def sweep(self) -> None:
        """Remove what clients that went away have left, and keep the reserve."""
        for folder, suffix in itertools.product((self._folder.requests, self._folder.replies), (".msg", ".tmp")):
            for path in files_within(self._folder.root, f"{folder.name}/*{suffix}"):
                with suppress(OSError):
                    status = path.stat()
                    emptied = not status.st_size and folder == self._folder.replies
                    if emptied or (time.time() - status.st_mtime > _REPLY_LIFE_S and path.name not in self._peers):
                        path.unlink()
        with suppress(OSError):
            if not self._folder.reserve.exists() and shutil.disk_usage(self._folder.root).free > 2 * _RESERVE_BYTES:
                self._folder.reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # zeros could be compressed

    def close(self) -> None:
        self.flush()
        discard(self._folder.heartbeat)
        discard(self._folder.reserve)

    def _peer(self, name: str) -> FolderPeer:
        peer = self._peers[name] = FolderPeer(self._folder, self._folder.replies / name, self._unsent)
        return peer

    def _is_being_written(self, name: str, data: bytes) -> bool:
        """A client that cannot rename writes its request in place, and ends it with a line feed."""
        if data.endswith(b"\n") or len(data) > MAX_REQUEST_BYTES:
            return False
        return time.monotonic() - self._unfinished.setdefault(name, time.monotonic()) < _WRITING_S


def _files(folder: Path) -> Iterator[tuple[float, str]]:
    """The time and the name of each."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_file():
                    yield entry.stat().st_mtime, entry.name
