"""An instance's window, which is a process of its own. Each tells the other in lines of JSON."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from retimbre_bridge.processes import python_command

_HOSTS_OWN = ("QT_PLUGIN_PATH", "QT_QPA_PLATFORM_PLUGIN_PATH")  # which a host that is built on Qt may have set


class Shown(NamedTuple):
    """What the window is told. It comes to the front whenever `openings` grows. It answers with a style's name."""

    slot: int
    style: str
    status: str
    is_problem: bool
    openings: int


class Window:
    def __init__(self, home: Path, chosen: Callable[[str], object]) -> None:
        self._home, self._chosen = home, chosen
        self._process: subprocess.Popen[bytes] | None = None
        self._shown: Shown | None = None

    def show(self, shown: Shown) -> None:
        """Open it if `openings` has grown, and keep it up to date while it is open."""
        before, self._shown = self._shown, shown
        if shown.openings > (before.openings if before else 0) and not self._is_open():
            self._process = subprocess.Popen(
                python_command("retimbre_gui.plugin_window"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=sys.stderr,
                bufsize=0,
                env={name: value for name, value in os.environ.items() if name not in _HOSTS_OWN}
                | {"RETIMBRE_HOME": str(self._home)},
            )
            threading.Thread(target=self._listen, args=[self._process], daemon=True).start()
        if shown != before and self._process and self._process.stdin:
            with suppress(OSError, ValueError):  # it has been closed
                self._process.stdin.write(json.dumps(shown).encode() + b"\n")

    def close(self) -> None:
        """The window leaves when its input ends."""
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def _is_open(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        with process:
            for line in process.stdout or ():
                with suppress(ValueError):  # a library may print too
                    self._chosen(str(json.loads(line)))
