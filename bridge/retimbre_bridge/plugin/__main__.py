"""What the plug-in runs: `python -m retimbre_bridge.plugin HOME`. It starts an engine that outlives it."""

import logging
import os
import subprocess
import sys
from pathlib import Path

from retimbre_bridge.logs import logging_to, open_log, rotate
from retimbre_bridge.protocol import DETACHED, JobFolder

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""A pool of BLAS threads would spin on the host's cores."""


def detach(folder: JobFolder) -> None:
    """The engine so holds none of the host's files or devices, and is no child of it."""
    folder.create()
    rotate(folder.log)
    with open_log(folder.log) as log:
        subprocess.Popen(
            [sys.executable, "-P", "-m", __package__, str(folder.home), "--here"],
            cwd=folder.home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | _ONE_THREAD,
            start_new_session=True,
            creationflags=DETACHED,
        )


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
        detach(JobFolder(Path(home)))
