"""What the plug-in runs: `python -m retimbre_bridge.plugin HOME`. It starts an engine that outlives it."""

import logging
import os
import sys
from pathlib import Path

from retimbre_bridge.logs import logging_to, open_log, rotate
from retimbre_bridge.processes import ONE_THREAD, detach, python_command
from retimbre_bridge.protocol import JobFolder


def start(folder: JobFolder) -> None:
    """The engine is no child of the host, has none of its Python settings, and spins no threads on its cores."""
    folder.create()
    rotate(folder.log)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | ONE_THREAD
    with open_log(folder.log) as log:
        detach(python_command(str(__package__), str(folder.home), "--here"), folder.home, log, environment)


def serve(folder: JobFolder) -> None:
    """Unless an engine answers, or is on its way. One that is frozen is passed over."""
    from filelock import FileLock, Timeout

    folder.create()
    try:
        with FileLock(folder.root / "plugin.lock", timeout=0):
            from retimbre_bridge.plugin.door import is_answered

            if is_answered(folder.home):
                return
            from retimbre_bridge.plugin.server import Server

            server = Server(folder.home)
    except Timeout:
        return
    logging.getLogger(__package__).info("The plug-in's engine has started, as process %d", os.getpid())
    server.serve()


if __name__ == "__main__":
    home, *here = sys.argv[1:]
    if here:
        with logging_to(JobFolder(Path(home)).log):
            serve(JobFolder(Path(home)))
    else:
        start(JobFolder(Path(home)))
