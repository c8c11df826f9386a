"""What takes room in the home and can be removed. Only files that Retimbre made count, and links are not followed."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from retimbre.audio.folders import results_within
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.download import FILES
from retimbre.styles.format import SUFFIX
from retimbre.styles.library import trashed_at
from retimbre.system.files import HEX_NAME, files_within
from retimbre.system.locks import is_held, lock_for
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import JobFolder
from retimbre_bridge.server.pins import pins_in

KINDS = {
    "trash": "styles that were deleted or replaced",
    "checkpoints": "what lets a stopped training run resume",
    "leftovers": "parts of files and downloads that were cut short",
    "results": "renders that were sent with no output folder",
    "takes": "the window's renders",
}
RENDERS = ("results", "takes")
"""A project may point at these."""
_SETTLED_S = 3600  # what has not changed for this long is no longer being written
_RENDER = re.compile(r"[^.].*_[0-9]+\.wav", re.DOTALL)  # a render that its user has renamed is one to keep


@dataclass(frozen=True)
class Item:
    """A file that can be removed."""

    kind: str
    path: Path
    size: int
    time: float
    """Unix seconds of its last change, or of its way into the trash."""
    in_use: bool


def survey(home: Path, elsewhere: Sequence[Path] = ()) -> list[Item]:
    """Leftovers are also looked for under the folders `elsewhere`."""
    found = {}
    for kind, path, busy in _candidates(home, elsewhere):
        with suppress(OSError):  # it has just gone
            found[Path(os.path.realpath(path))] = (kind, path, path.lstat(), busy)
    used = _used_by_jobs(home)  # asked last, so that it covers a job that came during the search
    return [
        Item(
            kind,
            path,
            status.st_size,
            (kind == "trash" and trashed_at(path)) or status.st_mtime,
            busy or not used.isdisjoint((real, *real.parents)),
        )
        for real, (kind, path, status, busy) in found.items()
    ]


def remove(item: Item) -> None:
    try:
        item.path.unlink(missing_ok=True)
    except OSError as error:
        raise RetimbreError(
            "cannot_write", f"Cannot remove {item.path}: {error.strerror}. Close the program that has it open."
        ) from error
    with suppress(OSError):
        if item.kind == "checkpoints":
            lock_for(item.path).unlink()
        elif item.kind == "takes":
            item.path.parent.rmdir()


def _candidates(home: Path, elsewhere: Sequence[Path]) -> Iterator[tuple[str, Path, bool]]:
    """Each file's kind and path, and whether something other than a job of the engine is using it."""
    yield from (("trash", path, False) for path in files_within(home, f"trash/*{SUFFIX}") if trashed_at(path))
    for path in files_within(home, f"checkpoints/{HEX_NAME}.pt"):
        yield "checkpoints", path, is_held(lock_for(path))
    for kind, pattern in (("results", "results/*"), ("takes", "takes/*/*")):
        yield from ((kind, path, False) for path in results_within(home, pattern) if _RENDER.fullmatch(path.name))
    temporaries = [path for folder in (home, *elsewhere) for path in files_within(folder, f"**/.retimbre-{HEX_NAME}.*")]
    yield from (("leftovers", path, _is_fresh(path)) for path in temporaries + results_within(home, "scratch/*/*.wav"))
    parts = [path for name in FILES for path in files_within(home, f"backbones/riffusion.partial/{name}")]
    busy = any(map(_is_fresh, parts))
    yield from (("leftovers", path, busy) for path in parts)
    if not Client(home).heartbeat():
        yield from (("leftovers", path, False) for path in pins_in(JobFolder(home).pins))


def _is_fresh(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < _SETTLED_S
    except OSError:
        return True


def _used_by_jobs(home: Path) -> set[Path]:
    client = Client(home)
    return {Path(os.path.realpath(path)) for path in client.files_in_use()} if client.heartbeat() else set()
