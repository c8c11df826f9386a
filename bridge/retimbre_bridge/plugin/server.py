"""The plug-in's engine: a thread for each connection, until no instance has needed it for a while."""

import gc
import logging
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from retimbre.errors import RetimbreError
from retimbre.live.chain import warm_up
from retimbre_bridge.plugin.analyser import Analyser
from retimbre_bridge.plugin.door import Door, Identity
from retimbre_bridge.plugin.instance import Instance
from retimbre_bridge.plugin.protocol import Role
from retimbre_bridge.plugin.track import Track

LINGER_S = 20  # with no instance, in which the next project may open
_SWITCH_INTERVAL_S = 0.0002  # how long a block may have to wait for another thread's Python
_LOG = logging.getLogger(__name__)


class Server:
    def __init__(self, home: Path) -> None:
        self._home, self._analyser, self._compiled = home, Analyser(home), threading.Event()
        self._instances: dict[Identity, Instance] = {}
        self._listing, self._needed_at = threading.Lock(), time.monotonic()
        self._door = Door(home)

    def serve(self, linger_s: float = LINGER_S) -> None:
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        threading.Thread(target=self._compile, daemon=True).start()
        self._door.listener.settimeout(linger_s / 20)
        try:
            while self._instances or time.monotonic() < self._needed_at + linger_s or not self._compiled.is_set():
                with suppress(TimeoutError, ConnectionError):
                    link, _ = self._door.listener.accept()
                    threading.Thread(target=self._attend, args=[link], daemon=True).start()
        finally:
            self._door.close()

    def _compile(self) -> None:
        try:
            warm_up(listen=True)
            gc.freeze()  # a pass over all that was imported would take several blocks
        finally:
            self._compiled.set()

    def _attend(self, link: socket.socket) -> None:
        with link:
            try:
                role, identity = self._door.admit(link)
                self._needed_at = time.monotonic()
                self._control(link, identity) if role == Role.CONTROL else self._play(link, identity)
            except OSError:  # the other end has gone, or is no plug-in of ours
                pass
            except (ValueError, RetimbreError) as error:
                _LOG.warning("The plug-in's connection was closed: %s", error)

    def _control(self, link: socket.socket, identity: Identity) -> None:
        instance = Instance(link, self._analyser, self._home)
        with self._listing:
            self._instances[identity] = instance
        try:
            instance.serve(self._compiled)
        finally:
            with self._listing:
                self._needed_at = time.monotonic()
                if self._instances.get(identity) is instance:
                    del self._instances[identity]

    def _play(self, link: socket.socket, identity: Identity) -> None:
        """The plug-in connects its audio once its first poll has been answered."""
        if instance := self._instances.get(identity):
            Track(instance.slots).serve(link)
