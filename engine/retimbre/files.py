"""Files that appear whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from retimbre.errors import RetimbreError, writing_to

HEX_NAME = "[0-9a-f]" * 16
"""As a glob: the stem that Retimbre gives its drafts, checkpoints and presets."""


def unlimited(path: Path) -> Path:
    """The path as the system should get it. Windows stops at 260 characters, unless it has the extended prefix."""
    return Path(extended(os.path.abspath(path))) if sys.platform == "win32" else path  # noqa: PTH100


def extended(absolute: str) -> str:
    r"""`C:\a` is `\\?\C:\a`, and `\\host\a` is `\\?\UNC\host\a`."""
    if absolute.startswith(("\\\\?\\", "\\\\.\\")):
        return absolute
    return "\\\\?\\" + ("UNC" + absolute[1:] if absolute.startswith("\\\\") else absolute)


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A hidden name to write under. Whatever is not published by the end is removed."""
    with writing_to(folder):
        unlimited(folder).mkdir(parents=True, exist_ok=True)
        draft = unlimited(folder) / f".retimbre-{secrets.token_hex(8)}.part"
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def created(draft: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """A new file, unbuffered. Write through it and never by its name, which the folder's owner can swap.

    A `private` one is its owner's alone from the start: the mode, unlike the umask, also bounds a default POSIX ACL.
    """
    mode = 0o600 if private else 0o666
    with open(draft, "xb+", buffering=0, opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if private and not _is_private(file.fileno(), draft):
            raise RetimbreError(
                "private",
                f"Other accounts could read a result in {draft.parent}. "
                "Send the engine's key with the request, or choose a folder in your own home folder.",
            )
        yield file


def _is_private(descriptor: int, path: Path) -> bool:
    status = os.fstat(descriptor)
    if sys.platform == "win32":  # it ignores the mode, and a file takes its folder's permissions
        real = path.resolve()
        return real.is_relative_to(unlimited(Path.home()).resolve()) and os.path.samestat(status, real.stat())
    if sys.platform == "darwin" and _macos_ignores_mode(descriptor):
        return False
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _macos_ignores_mode(descriptor: int) -> bool:
    """There an inherited ACL overrides the mode, and on a volume that ignores ownership every account is the owner."""
    import ctypes

    import psutil

    system, extended = ctypes.CDLL(None), 0x100  # ACL_TYPE_EXTENDED
    system.acl_get_fd_np.restype = ctypes.c_void_p
    if acl := system.acl_get_fd_np(descriptor, extended):
        system.acl_free(ctypes.c_void_p(acl))
        return True
    shared = (Path(one.mountpoint) for one in psutil.disk_partitions(all=True) if "ignore-ownership" in one.opts)
    return any(volume.stat().st_dev == os.fstat(descriptor).st_dev for volume in shared)


def publish(draft: Path, names: Iterable[Path], *, replace: bool = False) -> Path:
    """Give a finished draft the first of `names` that is free, or the very first with `replace`."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    for name in names:
        target = unlimited(name)
        if replace:
            draft.replace(target)
            return name
        try:
            os.link(draft, target, follow_symlinks=False)  # unlike a rename, this fails if the name was taken meanwhile
        except OSError:
            if os.path.lexists(target):
                continue
            draft.rename(target)  # exFAT, the usual format of a sample drive, has no links
        return name
    raise already_exists(name)


def write_whole(path: Path, data: bytes, *, replace: bool = False) -> None:
    with draft_in(path.parent) as draft:
        draft.write_bytes(data)
        publish(draft, [path], replace=replace)


def files_within(root: Path, pattern: str) -> list[Path]:
    """The files that match a glob and really lie there: none is a link, or is reached through a link or a junction."""
    real = Path(os.path.realpath(root))
    return [
        path
        for path in root.glob(pattern)
        if Path(os.path.realpath(path)) == real / path.relative_to(root) and os.path.isfile(path)  # noqa: PTH113
    ]


def already_exists(path: Path) -> RetimbreError:
    return RetimbreError("exists", f"{path} already exists. Choose another name, or replace it with --force.")
