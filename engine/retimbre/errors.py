"""Expected failures: each has a stable code, and one line that gives the cause and the cure."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retimbre.cures import Cure, advised

# Controls, surrogates, line and paragraph separators, and the marks that reorder the text after them
_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")


class RetimbreError(Exception):
    """`code` is for programs; `str(error)` is for people. `cure` is set where each interface words the cure itself."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.cure = advised(message).cure

    def __str__(self) -> str:
        return printable(self.args[1])


class Cancelled(Exception):
    """Raised by a progress callback to stop the work that called it."""


def printable(text: str) -> str:
    """Make line breaks and terminal escapes in a file's name visible instead of active."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def reason_and_cure(error: OSError, usual_cure: str) -> str:
    """macOS's privacy protection refuses with EPERM, where a file's permissions give EACCES."""
    protected = (
        "macOS may be protecting it. Allow it under System Settings > Privacy & Security > Files and Folders, "
        f"or {Cure.ALLOW_PROGRAM}"
    )
    cure = protected if error.errno == errno.EPERM and sys.platform == "darwin" else usual_cure
    return f"{error.strerror or error}. {cure}"


def cannot_read(path: Path, error: OSError) -> RetimbreError:
    return RetimbreError("bad_audio", f"Cannot read {path}: {reason_and_cure(error, 'Check its permissions.')}")


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal to write into an error that names the path."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RetimbreError("disk_full", f"There is no room left for {path}. Free some space.") from error
        why = reason_and_cure(error, "Choose a writable folder.")
        raise RetimbreError("cannot_write", f"Cannot write {path}: {why}") from error


def unexpected(error: Exception, cure: str) -> RetimbreError:
    """A bug's exception as one line, where other work has to go on."""
    return RetimbreError("internal", f"It failed unexpectedly ({summary_of(error)}). {cure}")


def summary_of(error: BaseException) -> str:
    """Its type and the start of its text."""
    return printable(f"{type(error).__name__}: {error}".partition("\n")[0])[:300]


def not_finite() -> RetimbreError:
    return RetimbreError("not_finite", f"The model's output was not finite. {Cure.LOWER_GUIDANCE}")
