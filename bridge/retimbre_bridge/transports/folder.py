"""The job folder transport, and the heartbeat beside it."""

import itertools
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from retimbre_bridge import protocol
from retimbre_bridge.protocol import ID, MAX_REQUEST_BYTES, NO_ID, JobFolder, Message, discard, error

STOPPED = "The engine stopped before this job had finished. Send it again."
_FILES_PER_TURN = 16
_REQUEST_LIFE_S, _REPLY_LIFE_S = 60, 24 * 3600


@dataclass(eq=False)
class FolderPeer:
    """A reply file. Once its client has removed it, it is not written again."""

    path: Path
    unsent: dict["FolderPeer", list[Message]]
    written: bool = False
    in_folder = True

    @property
    def listening(self) -> bool:
        return not self.written or self.path.exists()

    def send(self, *messages: Message) -> None:
        try:
            if self.listening:
                protocol.put(self.path, list(messages))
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
        self._backlog: deque[tuple[float, str]] = deque()
        self._unsent: dict[FolderPeer, list[Message]] = {}
        self._beats = itertools.count()
        self.sweep()
        for path in folder.replies.glob("*.msg"):
            for message in protocol.get(path):
                if message.verb in ("queued", "progress") and message.arguments:
                    FolderPeer(path, self._unsent).send(error(str(message.arguments[0]), "engine_stopped", STOPPED))

    @property
    def behind(self) -> bool:
        return bool(self._backlog)

    def requests(self) -> Iterator[tuple[Message, FolderPeer]]:
        """The oldest first, and a bounded number."""
        self.flush()
        if not self._backlog:
            self._backlog += sorted(entry for entry in _files(self._folder.requests) if entry[1].endswith(".msg"))
        for _ in range(min(len(self._backlog), _FILES_PER_TURN)):
            written, name = self._backlog.popleft()
            path, peer = self._folder.requests / name, FolderPeer(self._folder.replies / name, self._unsent)
            try:
                with path.open("rb") as file:
                    data = file.read(MAX_REQUEST_BYTES + 1)
                path.unlink()
            except OSError:  # withdrawn, or held for a moment by a virus scanner
                continue
            messages = protocol.from_lines(data)
            id_ = str(messages[0].arguments[0]) if messages and messages[0].arguments else NO_ID
            id_ = id_ if ID.fullmatch(id_) else NO_ID
            if len(messages) != 1 or len(data) > MAX_REQUEST_BYTES:
                peer.send(error(id_, "bad_request", "This file is no request. Write one line, of at most 1 MB."))
            elif time.time() - written > _REQUEST_LIFE_S:
                peer.send(error(id_, "engine_stopped", "The engine was off when this was asked. Ask again."))
            else:
                yield messages[0], peer

    def flush(self) -> None:
        for peer, messages in list(self._unsent.items()):
            peer.send(*messages)

    def beat(self, state: str, port: int) -> None:
        fields = (int(time.time()), protocol.FORMAT, state, port, os.getpid(), next(self._beats))
        with suppress(OSError):
            protocol.put(self._folder.heartbeat, [Message.of("heartbeat", *fields)])

    def sweep(self) -> None:
        """Remove what clients that went away have left."""
        for folder in (self._folder.requests, self._folder.replies):
            for written, name in _files(folder):
                if time.time() - written > _REPLY_LIFE_S:
                    discard(folder / name)

    def close(self) -> None:
        self.flush()
        discard(self._folder.heartbeat)


def _files(folder: Path) -> Iterator[tuple[float, str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_file():
                    yield entry.stat().st_mtime, entry.name
