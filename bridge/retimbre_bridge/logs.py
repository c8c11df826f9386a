"""`<home>/engine.log`, to which both of the engine's processes append, however they were started."""

import faulthandler
import logging
import os
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from retimbre.errors import RetimbreError, writing_to

MAX_BYTES = 2**20
_START = "--- Starting the engine"
_ERROR = "Error: "


def open_log(path: Path, *, starting: bool = False) -> TextIO:
    """It names the owner's files, so it is theirs alone."""
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        file = path.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
        if starting:
            print(_START, file=file)
    return file


@contextmanager
def logging_to(path: Path, *, starting: bool = False) -> Iterator[None]:
    """Log to the file for the rest of this process, and to the terminal if there is one. A failure is logged too.

    Under pythonw a process has no standard streams, and Windows does not append through a stream that was inherited.
    So where there is no terminal, this process's own handle takes their place.
    """
    redirected = _is_open_on(sys.stderr, path)
    file = open_log(path, starting=starting and not redirected)
    if redirected or sys.stderr is None:
        sys.stdout = sys.stderr = file
    faulthandler.enable(file)
    handlers = [logging.StreamHandler(stream) for stream in {file, sys.stderr}]
    for handler in handlers:
        handler.addFilter(logging.Filter("retimbre_bridge"))  # python-osc would log a line for each junk datagram
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %X", level=logging.INFO, handlers=handlers)
    try:
        yield
    except Exception as error:
        if sys.stderr is not file:  # where it is, whoever catches this prints it there
            with suppress(OSError):
                text = f"{_ERROR}{error}" if isinstance(error, RetimbreError) else traceback.format_exc()
                print(text, file=file)
        raise


def rotate(path: Path) -> None:
    """Move a long log's lines to `engine.old.log`. It is copied, since its writers keep it open."""
    with suppress(OSError):
        if path.stat().st_size > MAX_BYTES:
            shutil.copy(path, path.with_suffix(".old.log"))
            os.truncate(path, 0)


def last_error(path: Path) -> str | None:
    """What ended the latest start, if it said."""
    latest = path.read_text("utf-8", "replace").rpartition(_START)[2] if path.is_file() else ""
    return next((line.removeprefix(_ERROR) for line in reversed(latest.splitlines()) if line.startswith(_ERROR)), None)


def _is_open_on(stream: TextIO | None, path: Path) -> bool:
    try:
        return stream is not None and os.path.samestat(os.fstat(stream.fileno()), path.stat())
    except (OSError, ValueError):
        return False
