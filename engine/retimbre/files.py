"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from retimbre.errors import RetimbreError, writing_to


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A hidden name to write under. Whatever is not published by the end is removed."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".retimbre-{secrets.token_hex(8)}.part"
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def publish(draft: Path, names: Iterable[Path], *, replace: bool = False) -> Path:
    """Give a finished draft the first of `names` that is free, or the very first with `replace`."""
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    for name in names:
        if replace:
            return draft.replace(name)
        try:
            os.link(draft, name)  # unlike a rename, this fails if another writer took the name first
        except OSError:
            if not os.path.lexists(name):  # exFAT, the usual format of a sample drive, has no links
                return draft.rename(name)
        else:
            return name
    raise already_exists(name)


def write_whole(path: Path, data: bytes, *, replace: bool = False) -> None:
    with draft_in(path.parent) as draft:
        draft.write_bytes(data)
        publish(draft, [path], replace=replace)


def already_exists(path: Path) -> RetimbreError:
    return RetimbreError("exists", f"{path} already exists. Choose another name, or replace it with --force.")
