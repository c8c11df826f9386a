"""Files that appear whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, writing_to

HEX_NAME = "[0-9a-f]" * 16
"""As a glob: the stem that Retimbre gives its temporary files, checkpoints and presets."""


def unlimited(path: Path) -> Path:
    """The path as the system should get it. Windows stops at 260 characters, unless it has the extended prefix."""
    return Path(extended(os.path.abspath(path))) if sys.platform == "win32" else path  # noqa: PTH100


def extended(absolute: str) -> str:
    r"""`C:\a` is `\\?\C:\a`, and `\\host\a` is `\\?\UNC\host\a`."""
    if absolute.startswith(("\\\\?\\", "\\\\.\\")):
        return absolute
    return "\\\\?\\" + ("UNC" + absolute[1:] if absolute.startswith("\\\\") else absolute)


@contextmanager
def temporary_in(folder: Path) -> Iterator[Path]:
    """A hidden name to write under. Whatever is not published by the end is removed."""
    with writing_to(folder):
        unlimited(folder).mkdir(parents=True, exist_ok=True)
        temporary = unlimited(folder) / f".retimbre-{secrets.token_hex(8)}.part"
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)


def publish(temporary: Path, names: Iterable[Path], *, replace: bool = False) -> Path:
    """Give a finished temporary file the first of `names` that is free, or the very first with `replace`."""
    with temporary.open("rb+") as file:
        os.fsync(file.fileno())
    for name in names:
        target = unlimited(name)
        if replace:
            temporary.replace(target)
            return name
        try:
            os.link(
                temporary, target, follow_symlinks=False
            )  # unlike a rename, this fails if the name was taken meanwhile
        except OSError:
            if os.path.lexists(target):
                continue
            temporary.rename(target)  # exFAT, the usual format of a sample drive, has no links
        return name
    raise already_exists(name)


def write_whole(path: Path, data: bytes, *, replace: bool = False) -> None:
    with temporary_in(path.parent) as temporary:
        temporary.write_bytes(data)
        publish(temporary, [path], replace=replace)


def files_within(root: Path, pattern: str) -> list[Path]:
    """The files that match a glob and really lie there: none is a link, or is reached through a link or a junction."""
    real = Path(os.path.realpath(root))
    return [
        path
        for path in root.glob(pattern)
        if Path(os.path.realpath(path)) == real / path.relative_to(root) and os.path.isfile(path)  # noqa: PTH113
    ]


def is_same_file(one: Path, other: Path) -> bool:
    """By identity, which sees through links and through a file system that ignores case."""
    try:
        return unlimited(one).samefile(unlimited(other))
    except OSError:
        return False


def already_exists(path: Path) -> RetimbreError:
    return RetimbreError("exists", f"{path} already exists. {Cure.OTHER_NAME}")
