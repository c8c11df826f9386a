"""The hold on the process that sounds the notes. It is started again when its output goes, or the default moves."""

import json
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING

from retimbre_bridge.play.outputs import start
from retimbre_bridge.play.parts import parts_of

if TYPE_CHECKING:
    from retimbre.synth.live import Patch

_RETRY_S = 1
_REPORTS_A_LOOK = 4  # 2 s between looks at the default output, each of which starts a process
_LOOKING_S = 5  # after which a look is given up
_MOVES_NO_STREAM = ("darwin", "win32")  # on Linux, the sound server takes a stream along to a new default
_STOPPED = "The audio output stopped. Playing goes on once it is back."


class Output:
    """`changed` is called, from another thread, when `problem` or `is_open` does. It has no problem while it opens."""

    def __init__(self, name: str, block: int, cure: str, changed: Callable[[], object]) -> None:
        self.problem: str | None = None
        self.is_open = False
        self.dropouts = 0
        self._arguments, self._changed = (name, str(block), cure), changed
        self._patch: Patch | None = None
        self._pipe: IO[bytes] | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._closed, self._writing, self._loading = threading.Event(), threading.Lock(), threading.RLock()
        self._keeper = threading.Thread(target=self._keep_open, daemon=True)
        self._keeper.start()

    def send(self, message: object) -> None:
        """What is sent while there is no output is dropped."""
        with self._writing, suppress(OSError, ValueError):
            if pipe := self._pipe:
                pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
                pipe.flush()

    def load(self, patch: "Patch | None") -> None:
        with self._loading:
            self._patch = patch
            for part in parts_of(patch) if patch else ():
                self.send(part)

    def close(self) -> None:
        self._closed.set()
        while self._keeper.is_alive():
            if self._process:
                self._process.kill()
            self._keeper.join(0.05)

    def _keep_open(self) -> None:
        while not self._closed.is_set():
            problem: str | None = _STOPPED
            with suppress(OSError), start("retimbre_bridge.play.sounder", *self._arguments) as self._process:
                problem = self._follow(self._process)
            self._pipe, self.is_open = None, False
            if problem != self.problem and not self._closed.is_set():
                self.problem = problem
                self._changed()
            if problem:
                self._closed.wait(_RETRY_S)

    def _follow(self, process: subprocess.Popen[bytes]) -> str | None:
        """Until it ends, and return why it did. None is no problem: the system has another default output now."""
        earlier, default = self.dropouts, None
        for count, facts in enumerate(map(json.loads, process.stdout or ())):
            if "problem" in facts:
                return str(facts["problem"])
            if "started" in facts:
                with self._loading:
                    self._pipe, self.problem = process.stdin, None
                    self.load(self._patch)
                self.is_open, default = True, facts["default"]
                self._changed()
            else:
                self.dropouts = earlier + facts["dropouts"]
                if default and count % _REPORTS_A_LOOK == 0 and _default_has_left(default):
                    process.kill()
                    return None
        return _STOPPED


def _default_has_left(name: str) -> bool:
    if sys.platform not in _MOVES_NO_STREAM:
        return False
    with start("retimbre_bridge.play.outputs") as process:
        try:
            return bool(json.loads(process.communicate(timeout=_LOOKING_S)[0])["default"] != name)
        except (subprocess.TimeoutExpired, ValueError, KeyError):
            process.kill()
            return False
