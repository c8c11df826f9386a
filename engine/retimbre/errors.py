"""Expected failures: each has a stable code, and one line that gives the cause and the cure."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class RetimbreError(Exception):
    """`code` is for programs; `str(error)` is for people."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return printable(self.args[1])


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""


def printable(text: str) -> str:
    """Make line breaks and terminal escapes in a file's name visible instead of active."""
    return "".join(c if c.isprintable() or c in "\u3000\xa0" else ascii(c)[1:-1] for c in text)


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """Turn the operating system's refusal to write into an error that names the place."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RetimbreError("disk_full", f"There is no room left for {place}. Free some space.") from error
        reason = error.strerror or error
        raise RetimbreError("cannot_write", f"Cannot write {place}: {reason}. Choose a writable folder.") from error


def not_finite() -> RetimbreError:
    return RetimbreError(
        "not_finite", "The model's output was not finite. Try lower guidance or --device cpu, or learn the style again."
    )
