"""One instance's control connection: it answers the plug-in's polls, and runs its slots and its window."""

import logging
import socket
import threading
import time
from pathlib import Path

from retimbre.errors import RetimbreError
from retimbre_bridge.plugin.analyser import Analyser
from retimbre_bridge.plugin.parameters import SLOTS
from retimbre_bridge.plugin.protocol import MAX_STYLES_BYTES, POLL, REPORT, SIZE, STATUS_TEXTS, Status, received
from retimbre_bridge.plugin.slots import Slots
from retimbre_bridge.plugin.window import Shown, Window

_LOG_EVERY_S = 2
_LOG = logging.getLogger(__name__)


class Instance:
    """One plug-in on a track. It reads the project's styles from `link`."""

    def __init__(self, link: socket.socket, analyser: Analyser, home: Path) -> None:
        (size,) = SIZE.unpack(received(link, SIZE.size).data)
        if size > MAX_STYLES_BYTES:
            raise ValueError("the stored styles are too large")
        self._link, self.slots = link, Slots(received(link, size), analyser)
        self._window = Window(home, lambda name: self.slots.choose(self._slot, name))
        self._told, self._slot, self._openings = self.slots.stored, 0, 0
        self._misses, self._logged_at = 0, 0.0

    def serve(self, compiled: threading.Event) -> None:
        """Until the plug-in has gone. No style is loaded before the synth is `compiled`."""

        def load() -> None:
            compiled.wait()
            self.slots.run()

        threading.Thread(target=load, daemon=True).start()
        try:
            while True:
                self._answer(*POLL.unpack(received(self._link, POLL.size).data), is_compiled=compiled.is_set())
        finally:
            self.slots.close()
            self._window.close()

    def _answer(self, slot: int, opens: int, misses: int, *, is_compiled: bool) -> None:
        if slot >= SLOTS:
            raise ValueError("there is no such slot")
        self._slot, self._openings = slot, self._openings + bool(opens)
        if misses > self._misses and time.monotonic() > self._logged_at + _LOG_EVERY_S:
            _LOG.info("An instance of the plug-in has missed %d blocks", misses - self._misses)
            self._misses, self._logged_at = misses, time.monotonic()
        outcome = self.slots.outcome(slot, "host")
        if isinstance(outcome, RetimbreError):
            status, text = Status.NO_STYLE, str(outcome)
        else:
            status = (Status.LOADING if is_compiled else Status.STARTING) if self.slots.is_loading else Status.READY
            text = STATUS_TEXTS[status]
        settled = slot if self.slots.is_settled(slot) else SLOTS
        stored = self.slots.stored  # read after that, so it is at least as new
        parts = [] if stored is self._told else stored.parts()
        self._told = stored
        for part in (memoryview(REPORT.pack(status, settled, sum(map(len, parts)))), *parts):
            self._link.sendall(part)
        self._window.show(Shown(slot, self.slots.name_of(slot), text, status == Status.NO_STYLE, self._openings))
