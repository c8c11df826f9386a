"""The process that reads the library and analyses styles, so that none of that holds up a block."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import psutil

from retimbre.errors import RetimbreError
from retimbre.live.instrument import Instrument, instrument_of
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset, read_preset
from retimbre.styles.library import Library
from retimbre.system.files import temporary_in
from retimbre_bridge.play.parts import Assembly, parts_of
from retimbre_bridge.plugin.protocol import Bytes
from retimbre_bridge.processes import spawn

T = TypeVar("T")
_NICENESS = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5)  # under the host's own threads


class Analyser:
    """The hold on that process.

    Any thread may call it, and waits its turn. A process that has died is replaced at the next call.
    """

    def __init__(self, home: Path) -> None:
        self._home, self._turn, self._instruments = home, threading.RLock(), Cache()
        self._pipe: Connection | None = spawn(_answer, self._home)[1]

    def names(self) -> list[str]:
        """Of the library's styles that can be played."""
        return self._ask(_names)

    def preset(self, name: str) -> Bytes:
        """A style of the library as a preset file, with only what a stream plays."""
        return self._ask(_preset, name)

    def instrument(self, preset: Bytes) -> Instrument:
        key = "plug-in", hashlib.sha256(preset.data).digest()
        with self._turn:
            return self._instruments.get(key, lambda: self._ask(_instrument, preset))

    def _ask(self, question: Callable[..., T], *arguments: object) -> T:
        with self._turn:
            self._pipe = self._pipe or spawn(_answer, self._home)[1]
            try:
                _send(self._pipe, (question, arguments))
                (answer,) = _receive(self._pipe)
            except (OSError, EOFError) as error:
                self._pipe = None
                raise RetimbreError("crashed", "The style's analysis crashed. Choose the style again.") from error
        if isinstance(answer, RetimbreError):
            raise answer
        return cast(T, answer)


def _send(pipe: Connection, value: tuple[object, ...]) -> None:
    for part in parts_of(value):
        pipe.send(part)


def _receive(pipe: Connection) -> Any:
    assembly = Assembly()
    while (value := assembly.take(pipe.recv())) is None:
        pass
    return value


def _answer(pipe: Connection, home: Path) -> None:
    with suppress(psutil.Error):
        psutil.Process().nice(_NICENESS)
    library = Library(home)
    with suppress(OSError, EOFError):  # the engine has gone
        while True:
            question, arguments = _receive(pipe)
            try:
                answer = question(library, *arguments)
            except RetimbreError as error:
                answer = error
            except Exception:
                logging.getLogger(__name__).exception("A style could not be analysed")
                answer = RetimbreError("crashed", "The style could not be analysed. See engine.log for the cause.")
            _send(pipe, (answer,))
    os._exit(0)


def _names(library: Library) -> list[str]:
    return [entry.name for entry in library.scan()[0] if entry.header.has_audio]


def _preset(library: Library, name: str) -> Bytes:
    def audible(preset: Preset) -> Preset:
        parts = tuple((audible(part), weight) for part, weight in preset.parts)
        return Preset(preset.name, preset.examples, preset.tags, preset.settings, parts=parts)

    preset = library.load(name)
    if not preset.header.has_audio:
        raise RetimbreError("wrong_method", f"The plug-in plays a style's audio, and {name!r} has none.")
    return np.frombuffer(audible(preset).to_bytes(), np.uint8)


def _instrument(library: Library, preset: Bytes) -> Instrument:
    with temporary_in(library.folder.with_name("scratch")) as file:
        file.write_bytes(preset.data)
        try:
            style = read_preset(file)
        except RetimbreError as error:
            raise RetimbreError(error.code, str(error).replace(str(file), "The style in this project")) from error
    return instrument_of(Blend.of([(style, 1)]), Cache())
