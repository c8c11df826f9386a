"""A process of the window's own, at a low priority, in which the sampler plays auditions.

It is not the resident engine, so no audition stands in a DAW's queue. Its results come back through the pipe, and its
scratch files have no names, so it leaves nothing behind however it ends. This loads no Qt.
"""

import signal
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
from threadpoolctl import threadpool_limits

from retimbre.errors import Cancelled, RetimbreError

_NICENESS = 5


def serve(pipe: Connection, home: Path, threads: int) -> None:
    """Answer each task with its result or its error. None, sent meanwhile, cancels it."""
    from retimbre.engine import Engine  # not in the window's process, which imports this module too

    def progress(*_: object) -> None:
        if pipe.poll():
            raise Cancelled

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    own = psutil.Process()
    if sys.platform == "win32":
        own.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        own.nice(max(own.nice(), _NICENESS))
    import_module("retimbre.methods.sampler.prepare")  # a limit reaches only the libraries that are loaded
    engine = Engine("cpu", home)
    with threadpool_limits(threads), suppress(EOFError, OSError):
        while True:
            if task := pipe.recv():
                try:
                    outcome = task.run(engine, progress)
                except (RetimbreError, Cancelled) as error:
                    outcome = error
                pipe.send(outcome)
