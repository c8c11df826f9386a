"""Starting Retimbre's other processes."""

import multiprocessing
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TextIO

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""The environment in which BLAS starts no thread for each core. It reads these as it loads."""
NO_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_OWN_GROUP = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


def python_command(module: str, *arguments: str) -> list[str]:
    """The command that runs a module in this Python, which then imports nothing from the working folder."""
    return [sys.executable, "-P", "-m", module, *arguments]


def detach(command: Sequence[str], folder: Path, log: TextIO, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """Start an engine that outlives this process, and holds none of its files, devices or terminals."""
    return subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        env={**variables, "PYTHONIOENCODING": "utf-8:backslashreplace"},
        start_new_session=True,
        creationflags=NO_CONSOLE | _OWN_GROUP,
    )


def spawn(target: Callable[..., object], *arguments: object) -> tuple[BaseProcess, Connection]:
    """Run `target(pipe, *arguments)` in a new process that ends with this one. Return it, and the pipe's other end."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=target, args=(theirs, *arguments), daemon=True)
    with theirs:
        process.start()
    return process, ours
