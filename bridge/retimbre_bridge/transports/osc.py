"""The UDP transport."""

import errno
import select
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre_bridge.protocol import MAX_REPLY_BYTES, Message, checked

HOST = "127.0.0.1"
_BUNDLE = b"#bundle\0"
_BUNDLE_HEADER_BYTES = 16
_DATAGRAMS_PER_TURN = 64
_LONGEST_TEXT_BYTES = MAX_REPLY_BYTES - 256  # a reply has one long string at most; the rest of it fits in 256 bytes


def encode(message: Message) -> bytes:
    builder = OscMessageBuilder(message.address)
    for argument in message.arguments:
        if isinstance(argument, str):
            text = argument.replace("\0", "").encode(errors="replace")[:_LONGEST_TEXT_BYTES].decode(errors="ignore")
            builder.add_arg(text, "s")
        else:
            builder.add_arg(argument, "f" if isinstance(argument, float) else "i")
    return builder.build().dgram


def decode(datagram: bytes) -> Iterator[Message]:
    """The messages in a datagram; junk has none.

    Bundles are taken apart here, because python-osc never returns from one whose element has the size -4.
    """
    pending = [datagram]
    while pending:
        packet = pending.pop()
        if packet.startswith(_BUNDLE):
            elements, at = [], _BUNDLE_HEADER_BYTES
            while at < len(packet):
                end = at + 4 + int.from_bytes(packet[at : at + 4])
                elements.append(packet[at + 4 : end] if end <= len(packet) else b"")
                at = end
            pending += reversed(elements)
        elif packet.startswith(b"/"):
            try:
                parsed = OscMessage(packet)
            except Exception:  # besides its own error, the parser lets through those of struct, UTF-8 and dates
                continue
            yield Message(parsed.address, tuple(parsed.params))


def ask(port: int, request: Message, ending: str, *, patience_s: float = 60) -> Message:
    """The client's side: send a request, and wait for the reply whose verb is `ending`."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as line:
        line.settimeout(patience_s)
        try:
            line.sendto(encode(request), (HOST, port))
            while (reply := checked(next(decode(line.recv(2**16))))).verb != ending:
                pass
        except OSError as error:
            raise RetimbreError(
                "no_answer", f"Nothing comes back from UDP port {port}. Let the firewall pass {HOST}."
            ) from error
    return reply


@dataclass(frozen=True)
class OscPeer:
    through: socket.socket
    host: str
    port: int
    in_folder, listening = False, True

    def send(self, *messages: Message) -> None:
        for message in messages:
            with suppress(OSError):  # as good as lost on the way, which `status` is for
                self.through.sendto(encode(message), (self.host, self.port))

    def at_port(self, port: int) -> "OscPeer":
        return replace(self, port=port)


class OscPort:
    def __init__(self, port: int, *, or_any: bool) -> None:
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setblocking(False)
        if sys.platform == "win32":  # or another program could bind the same port, and take its datagrams
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        try:
            self.socket.bind((HOST, port))
        except OSError as error:
            if not or_any:
                self.socket.close()
                why = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
                raise RetimbreError(
                    "port_in_use", f"Cannot listen on UDP port {port}: {why}. {Cure.OTHER_PORT}"
                ) from error
            self.socket.bind((HOST, 0))
        self.number: int = self.socket.getsockname()[1]

    def wait(self, seconds: float) -> None:
        """Until a datagram comes. On Windows, `multiprocessing.connection.wait` would consume it."""
        select.select([self.socket], [], [], seconds)

    def requests(self) -> Iterator[tuple[Message, OscPeer]]:
        """A bounded number, so that a flood cannot hold up the heartbeat or the worker's events."""
        for _ in range(_DATAGRAMS_PER_TURN):
            try:
                datagram, sender = self.socket.recvfrom(2**16)
            except BlockingIOError:
                return
            except ConnectionResetError:  # Windows reports here that an earlier reply found no listener
                continue
            for message in decode(datagram):
                yield message, OscPeer(self.socket, *sender)

    def close(self) -> None:
        self.socket.close()
