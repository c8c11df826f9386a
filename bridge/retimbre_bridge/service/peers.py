"""What a transport gives the handlers: a request, and whoever sent it."""

from typing import Protocol

from retimbre_bridge.protocol import Message


class Peer(Protocol):
    """Peers that stand for the same client are equal."""

    @property
    def private(self) -> bool:
        """Whether it came through the job folder, and so is the home's owner."""

    def send(self, *messages: Message) -> None: ...

    def at_port(self, port: int) -> "Peer":
        """The same client, hearing its replies on another port."""


def error(id_: str, code: str, text: str) -> Message:
    return Message.of("error", id_, code, text)
