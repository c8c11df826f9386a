"""Whoever sent a request, as the handlers see them."""

from typing import Protocol

from retimbre_bridge.protocol import Message


class Peer(Protocol):
    """A client to reply to. Peers that stand for the same client are equal."""

    @property
    def in_folder(self) -> bool:
        """Whether it came through the job folder, and so is the home's owner."""

    @property
    def listening(self) -> bool:
        """False once it is known to want no more replies."""

    def send(self, *messages: Message) -> None: ...

    def at_port(self, port: int) -> "Peer":
        """The same client, hearing its replies on another port."""
