"""The engine's listening port, and the file that tells the owner's plug-ins how to reach it."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path

from retimbre.system.files import publish, temporary_in
from retimbre_bridge.plugin.protocol import DOOR, GREETING, PROOF_BYTES, VERSION, WELCOME, Role, door_in, received

LOOPBACK = "127.0.0.1"
_GREETING_S = 2
Identity = tuple[int, int]


class Door:
    """A loopback port that admits only those who know its key.

    The key has two halves. The plug-in shows one, and only then does the engine show the other. A program that takes a
    dead engine's port so learns half of a key that no engine has any more.
    """

    def __init__(self, home: Path) -> None:
        self.listener = socket.socket()
        if exclusive := getattr(socket, "SO_EXCLUSIVEADDRUSE", None):  # or Windows lets another program share the port
            self.listener.setsockopt(socket.SOL_SOCKET, exclusive, 1)
        self.listener.bind((LOOPBACK, 0))
        self.listener.listen()
        self._theirs, self._ours = (secrets.token_bytes(PROOF_BYTES) for _ in range(2))
        self._path, self._content = door_in(home), DOOR.pack(self.listener.getsockname()[1], self._theirs, self._ours)
        with temporary_in(self._path.parent) as temporary:
            temporary.touch(0o600)
            temporary.write_bytes(self._content)
            publish(temporary, [self._path], replace=True)

    def admit(self, link: socket.socket) -> tuple[Role, Identity]:
        """Raises ConnectionError for anyone but the owner's plug-in of this version."""
        link.settimeout(_GREETING_S)
        proof, version, role, process, address = GREETING.unpack(received(link, GREETING.size).data)
        if not secrets.compare_digest(proof, self._theirs):
            raise ConnectionError("it has no key")
        link.settimeout(None)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(WELCOME.pack(self._ours, VERSION))
        if version != VERSION:
            raise ConnectionError("it is of another version")
        return Role(role), (process, address)

    def close(self) -> None:
        """The file stays if another engine has taken over."""
        with suppress(OSError):
            if self._path.read_bytes() == self._content:
                self._path.unlink()
        self.listener.close()


def is_answered(home: Path) -> bool:
    """Whether an engine of this version is there, and is not frozen."""
    try:
        if len(content := door_in(home).read_bytes()) != DOOR.size:
            return False
        port, theirs, ours = DOOR.unpack(content)
        with socket.create_connection((LOOPBACK, port), _GREETING_S) as link:
            link.sendall(GREETING.pack(theirs, VERSION, Role.CONTROL, 0, 0))
            return received(link, WELCOME.size).tobytes() == WELCOME.pack(ours, VERSION)
    except (OSError, OverflowError):
        return False
