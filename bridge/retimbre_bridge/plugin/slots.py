"""One instance's styles: the menu of its Style parameter, and the copies that its project holds."""

import logging
import threading
from contextlib import suppress

import numpy as np

from retimbre.errors import RetimbreError
from retimbre.live.instrument import Instrument
from retimbre.styles.library import key_of
from retimbre_bridge.plugin.analyser import Analyser
from retimbre_bridge.plugin.parameters import SLOTS
from retimbre_bridge.plugin.protocol import MAX_STYLES_BYTES, Bytes
from retimbre_bridge.plugin.stored import Stored, read_stored

MAX_PLAYED = 8
"""Styles that a project holds because its transport rolled over them, which automation may need again."""
_KEPT_FREE = 8  # slots that a large library does not fill
Outcome = Instrument | RetimbreError
_LOG = logging.getLogger(__name__)
_ROOM_BYTES = MAX_STYLES_BYTES - 2**17  # which leaves enough for the menu


class Slots:
    """The styles that an instance's Style parameter chooses among.

    A slot plays the project's copy. Without one, it takes a copy from the library. An empty one plays the first. `run`
    does all that is slow, and is the only one to change `stored`. The other calls return at once.
    """

    def __init__(self, data: Bytes, analyser: Analyser) -> None:
        self._analyser, self._change, self._closed = analyser, threading.Condition(), False
        self._damage: RetimbreError | None = None
        try:
            self.stored = read_stored(data)
        except RetimbreError as error:  # `stored` then stays as it is, and so the project keeps what it has
            self.stored, self._damage = Stored(), error
        self._outcomes: dict[int, Outcome] = {}
        self._wanted: dict[str, int] = {}
        self._played = [slot for slot, _ in self.stored.held]
        self._choice: tuple[int, str] | None = None

    @property
    def is_loading(self) -> bool:
        with self._change:
            return bool(self._choice) or any(slot not in self._outcomes for slot in self._wanted.values())

    def name_of(self, slot: int) -> str:
        return self.stored.menu[slot] or self.stored.menu[0]

    def is_settled(self, slot: int) -> bool:
        """Whether waiting would add nothing to what a project saves of it."""
        return not self._choice and (slot in self._outcomes or slot in dict(self.stored.held))

    def outcome(self, slot: int, user: str, *, wait: bool = False) -> Outcome | None:
        """None while it is loaded. Each `user` wants one slot at a time, so those that it passed over are skipped."""
        if self._wanted.get(user) != slot or (wait and (self._choice or slot not in self._outcomes)):
            with self._change:
                self._wanted[user] = slot
                self._change.notify_all()
                if wait:
                    self._change.wait_for(lambda: self._closed or (not self._choice and slot in self._outcomes))
        return self._outcomes.get(slot)

    def mark_played(self, slot: int) -> None:
        if self._played[-1:] != [slot]:
            with self._change:
                self._played = [*(other for other in self._played if other != slot), slot][-MAX_PLAYED:]
                self._change.notify_all()  # the oldest may no longer be needed

    def choose(self, slot: int, name: str) -> None:
        """Put the library's style of that name, as it now is, in a slot."""
        with self._change:
            self._choice = slot, name
            self._change.notify_all()

    def close(self) -> None:
        with self._change:
            self._closed = True
            self._change.notify_all()

    def run(self) -> None:
        """Until it is closed."""
        self._list_new_styles()
        while not self._closed:
            with self._change:
                self._change.notify_all()
                self._change.wait_for(lambda: self._closed or self._choice or self._unloaded() or self._unneeded())
                choice, unloaded, unneeded = self._choice, self._unloaded(), self._unneeded()
            if choice:
                self._load(*choice)
                with self._change:
                    self._choice = None if self._choice is choice else self._choice
            elif unloaded:
                self._load(unloaded[0])
            elif unneeded:
                self._drop(unneeded[0])

    def _needed(self) -> list[int]:
        return [*self._wanted.values(), *reversed(self._played)]

    def _unloaded(self) -> list[int]:
        return [slot for slot in self._needed() if slot not in self._outcomes]

    def _unneeded(self) -> list[int]:
        return [slot for slot in self._outcomes if slot not in self._needed()]

    def _load(self, slot: int, chosen: str | None = None) -> None:
        try:
            if self._damage and not chosen:
                raise self._damage
            preset = dict(self.stored.held).get(slot)
            if chosen or preset is None:
                preset = self._analyser.preset(chosen or self.name_of(slot))
                if chosen and key_of(chosen) != key_of(self.name_of(slot)):
                    self._rescue(slot)
                self._hold(slot, chosen or self.stored.menu[slot], preset)
            if chosen and self._damage:
                self._damage, self._outcomes = None, {}
            self._outcomes[slot] = self._analyser.instrument(preset)
        except RetimbreError as error:
            _LOG.warning("The plug-in cannot play its slot %d: %s", slot + 1, error)
            self._outcomes[slot] = error
        if chosen:
            self._list_new_styles()

    def _hold(self, slot: int, name: str, preset: Bytes) -> None:
        others = [pair for pair in self.stored.held if pair[0] != slot]
        if len(preset) + sum(len(one) for _, one in others) > _ROOM_BYTES:
            limit = MAX_STYLES_BYTES // 2**20
            raise RetimbreError("too_long", f"An instance holds {limit} MB of styles. Put this one in a new instance.")
        menu = self.stored.menu
        self.stored = Stored((*menu[:slot], name, *menu[slot + 1 :]), (*others, (slot, preset)))

    def _is_the_only_copy(self, slot: int) -> bool:
        """Whether the project holds a style there that the library cannot give again."""
        if (preset := dict(self.stored.held).get(slot)) is None:
            return False
        try:
            return not np.array_equal(preset, self._analyser.preset(self.name_of(slot)))
        except RetimbreError:
            return True

    def _rescue(self, slot: int) -> None:
        """Move an only copy to an empty slot, before another style takes its place."""
        if self._is_the_only_copy(slot):
            if not (free := self._free()):
                raise RetimbreError("too_long", "This slot has the only copy of its style. Choose another slot.")
            self._hold(free[0], self.name_of(slot), dict(self.stored.held)[slot])

    def _drop(self, slot: int) -> None:
        del self._outcomes[slot]
        if slot in dict(self.stored.held) and not self._is_the_only_copy(slot):
            self.stored = self.stored._replace(held=tuple(pair for pair in self.stored.held if pair[0] != slot))

    def _free(self) -> list[int]:
        held = dict(self.stored.held)
        return [slot for slot in range(SLOTS) if not self.stored.menu[slot] and slot not in held]

    def _list_new_styles(self) -> None:
        """They take the empty slots, so no other moves."""
        with suppress(RetimbreError):
            menu, listed = self.stored.menu, set(map(key_of, self.stored.menu))
            names = [name for name in self._analyser.names() if key_of(name) not in listed]
            if not self._damage and (new := dict(zip(self._free()[:-_KEPT_FREE], names, strict=False))):
                self.stored = self.stored._replace(menu=tuple(new.get(slot, name) for slot, name in enumerate(menu)))
