"""Keeping other accounts away from the owner's audio. UDP names no user, so the owner's clients send a key."""

import os
import secrets
import stat
import sys
from pathlib import Path

from retimbre.audio.encode import names_a_file
from retimbre.errors import RetimbreError, writing_to
from retimbre_bridge.protocol import JobFolder, discard


class Key:
    """New at each start, in a file that only the owner can read."""

    def __init__(self, folder: JobFolder) -> None:
        self.path = folder.key
        # It starts with a letter, or Max and Pure Data could take it for a number.
        self._secret = (secrets.choice("abcdef") + secrets.token_hex(16)[1:]).encode()
        with writing_to(self.path):
            self.path.unlink(missing_ok=True)
            self.path.touch(0o600, exist_ok=False)
            self.path.write_bytes(self._secret)

    def check(self, text: str) -> None:
        if not secrets.compare_digest(text.encode(errors="replace"), self._secret):
            raise RetimbreError("bad_key", f"That is not the key of this engine. Read {self.path} again.")

    def close(self) -> None:
        discard(self.path)


def needs_key(what: str, cure: str = "Send") -> RetimbreError:
    return RetimbreError(
        "private", f"{what} needs the engine's key. {cure} the pair `key`, from the file that /retimbre/key names."
    )


def unshared_output(output: Path, home: Path) -> Path:
    """Where a job that came without the key may write, with links resolved. The folder is created.

    That is nowhere in the home but in `results`. Nor is it in a folder that another account controls, which could
    become a link into the home during the render.
    """
    if output == home / "results":
        return output
    name = output.name if names_a_file(output) else ""
    folder, home = (Path(os.path.realpath(path)) for path in (output.parent if name else output, home))
    with writing_to(output):
        in_home = _lies_in(folder, home) and not _lies_in(folder, home / "results")
        if not in_home and _is_unshared(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if _is_unshared(folder):  # another account may have made it first
                return folder / name
    where = "the engine's own data" if in_home else "a folder that other accounts control"
    raise needs_key(f"Writing in {folder}, {where},", "Leave `output` out, or send")


def _lies_in(folder: Path, root: Path) -> bool:
    """By identity as well as by name, since a file system may ignore case."""
    return any(one == root or (one.exists() and root.exists() and one.samefile(root)) for one in _and_parents(folder))


def _is_unshared(folder: Path) -> bool:
    if sys.platform == "win32":  # it has no modes, and only the user's profile is closed to others
        return _lies_in(folder, Path.home())
    return all(_is_in_safe_hands(one.lstat()) for one in _and_parents(folder) if os.path.lexists(one))


def _is_in_safe_hands(status: os.stat_result) -> bool:
    """Whether only the owner and root can remove or rename what the owner puts in a folder, as holds for /tmp too."""
    import grp
    import pwd

    writers = stat.S_IWOTH | stat.S_IWGRP
    try:
        if grp.getgrgid(status.st_gid).gr_name == pwd.getpwuid(os.geteuid()).pw_name:  # a group of one
            writers = stat.S_IWOTH
    except KeyError:
        pass
    return status.st_uid in (0, os.geteuid()) and bool(status.st_mode & stat.S_ISVTX or not status.st_mode & writers)


def _and_parents(folder: Path) -> tuple[Path, ...]:
    return folder, *folder.parents
