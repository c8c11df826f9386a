"""What the engine and its clients agree on: messages, limits, and the files of the job folder."""

import errno
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from retimbre.errors import RetimbreError, writing_to

PREFIX = "/retimbre/"
DEFAULT_PORT = 17340
FORMAT = 1
ID = re.compile("[A-Za-z0-9_-]{1,64}")
NO_ID = "-"
ENDINGS = ("done", "cancelled", "error")

MAX_WAITING = 256
MAX_REMEMBERED = 500
MAX_REQUEST_BYTES = 2**20
MAX_REPLY_BYTES = 4095

Argument = str | int | float


class Message(NamedTuple):
    """A request or a reply, in OSC's terms, whichever way it travels."""

    address: str
    arguments: tuple[Argument, ...]

    @classmethod
    def of(cls, verb: str, *arguments: Argument) -> Self:
        return cls(PREFIX + verb, arguments)

    @property
    def verb(self) -> str:
        return self.address.removeprefix(PREFIX)


def error(id_: str, code: str, text: str) -> Message:
    return Message.of("error", id_, code, text)


def checked(reply: Message) -> Message:
    """Raise the error that a reply carries."""
    if reply.verb == "error":
        raise RetimbreError(str(reply.arguments[1]), str(reply.arguments[2]))
    return reply


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(8)}"


def to_lines(messages: list[Message]) -> bytes:
    """A file name that is not UTF-8 keeps its bytes."""

    def escaped(field: Argument) -> str:
        return re.sub("[%\t\n\r]", lambda found: f"%{ord(found[0]):02X}", str(field))

    lines = ("\t".join(map(escaped, (address, *arguments))) + "\n" for address, arguments in messages)
    return "".join(lines).encode(errors="surrogateescape")


def from_lines(data: bytes) -> list[Message]:
    """Every argument comes back as text."""

    def plain(field: bytes) -> str:
        raw = re.sub(b"%([0-9A-Fa-f]{2})", lambda found: bytes([int(found[1], 16)]), field)
        return raw.decode(errors="surrogateescape")

    rows = (list(map(plain, line.split(b"\t"))) for line in data.removeprefix(b"\xef\xbb\xbf").splitlines() if line)
    return [Message(address, tuple(arguments)) for address, *arguments in rows]


def put(path: Path, messages: list[Message]) -> None:
    """Replace a file in one step. It is not flushed to the disk: none of these has to outlast a power cut."""
    temporary = path.with_suffix(".tmp")
    try:
        temporary.write_bytes(to_lines(messages))
        temporary.replace(path)
    except OSError:
        discard(temporary)
        raise


def get(path: Path) -> list[Message]:
    """Nothing, if the file is missing. Windows refuses to open one for the moment in which it is replaced."""
    for _ in range(10):
        try:
            return from_lines(path.read_bytes())
        except PermissionError:
            time.sleep(0.001)
        except OSError:
            break
    return []


def discard(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


@dataclass(frozen=True)
class JobFolder:
    """The paths of `<home>/bridge`."""

    home: Path

    @property
    def root(self) -> Path:
        return self.home / "bridge"

    @property
    def heartbeat(self) -> Path:
        return self.root / "heartbeat"

    @property
    def key(self) -> Path:
        return self.root / "osc.key"

    @property
    def port(self) -> Path:
        """The heartbeat has the number too, but Max may not open a file that has no extension."""
        return self.root / "port.txt"

    @property
    def lock(self) -> Path:
        return self.root / "lock"

    @property
    def reserve(self) -> Path:
        """A file that holds room for messages, and gives it up when the disk is full."""
        return self.root / "reserve"

    @property
    def pins(self) -> Path:
        return self.root / "pins"

    @property
    def clips(self) -> Path:
        return self.root / "clips"

    @property
    def requests(self) -> Path:
        return self.root / "requests"

    @property
    def replies(self) -> Path:
        return self.root / "replies"

    @property
    def log(self) -> Path:
        return self.home / "engine.log"

    def put(self, path: Path, messages: list[Message]) -> None:
        try:
            put(path, messages)
        except OSError as refusal:
            if refusal.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            discard(self.reserve)
            put(path, messages)

    @contextmanager
    def naming_port(self, number: int) -> Iterator[None]:
        """Enter it before the key is written, so that no new key lies beside a killed engine's port."""
        with writing_to(self.port):
            self.port.write_text(str(number), "ascii")
        try:
            yield
        finally:
            discard(self.port)

    def create(self) -> None:
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        if os.name == "posix":
            self.root.chmod(0o700)
        self.requests.mkdir(exist_ok=True)
        self.replies.mkdir(exist_ok=True)
