"""`retimbre clean`."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre_bridge.cli.console import complain, say
from retimbre_bridge.wording import counted

if TYPE_CHECKING:
    from retimbre_bridge.housekeeping import Item

_DAY_S = 24 * 3600


def clean(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FOLDER", help="Output folders in which to look for leftovers too."),
    ] = None,
    trash: Annotated[bool, typer.Option("--trash", help="Remove deleted and replaced styles for good.")] = False,
    checkpoints: Annotated[bool, typer.Option("--checkpoints", help="Stopped runs will start afresh.")] = False,
    leftovers: Annotated[bool, typer.Option("--leftovers", help="Remove files that were cut short.")] = False,
    results: Annotated[bool, typer.Option("--results", help="Remove the renders in <home>/results.")] = False,
    takes: Annotated[bool, typer.Option("--takes", help="Remove the window's takes.")] = False,
    older_than: Annotated[
        int | None, typer.Option(min=0, max=100_000, metavar="DAYS", help="Count and remove only what is older.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="In a terminal, do not ask before removing renders.")] = False,
) -> None:
    """Show what takes room in the data folder, and free what you choose."""
    from retimbre.home import home
    from retimbre_bridge.housekeeping import KINDS, RENDERS, survey

    if missing := [folder for folder in folders or () if not folder.is_dir()]:
        raise RetimbreError("not_found", f"{missing[0]} is not a folder. To choose what to remove, give a flag.")
    wanted = {"trash": trash, "checkpoints": checkpoints, "leftovers": leftovers, "results": results, "takes": takes}

    def look() -> list["Item"]:
        items = survey(home(), folders or ())
        return [item for item in items if older_than is None or time.time() - item.time > older_than * _DAY_S]

    items = look()
    if not any(wanted.values()):
        say(f"In {home()}:")
        for kind, meaning in KINDS.items():
            some = [item for item in items if item.kind == kind]
            busy = sum(item.in_use for item in some)
            say(
                f"  {kind:12}{_size(some):>9}{counted(len(some), 'file'):>13}   {meaning}"
                + (f" ({busy} in use)" if busy else "")
            )
        say(f"Nothing was removed. To free some, add any of {', '.join(f'--{kind}' for kind in KINDS)}.")
        return
    renders = [item for item in items if wanted[item.kind] and item.kind in RENDERS and not item.in_use]
    if renders and not yes and _in_terminal():
        typer.confirm(
            f"A project may still point at these renders. Remove {counted(len(renders), 'file')} for good?", abort=True
        )
        agreed = {item.path for item in items}
        items = [item for item in look() if item.path in agreed]  # a job may have come meanwhile
    chosen = [kind for kind in KINDS if wanted[kind]]
    if sum(_free(kind, [item for item in items if item.kind == kind]) for kind in chosen):
        raise typer.Exit(1)


def _in_terminal() -> bool:
    """Wider than `can_ask`, so that a pipe after the command does not remove renders unasked."""
    return bool(sys.stdin and sys.stdin.isatty())


def _free(kind: str, items: Sequence["Item"]) -> int:
    """Return how many could not be removed."""
    from retimbre_bridge.housekeeping import remove

    removed, busy = [], [item for item in items if item.in_use]
    for item in items:
        try:
            if not item.in_use:
                remove(item)
                removed.append(item)
        except RetimbreError as error:
            complain(error)
    say(
        f"{kind}: freed {_size(removed)} in {counted(len(removed), 'file')}."
        + (f" Kept {counted(len(busy), 'file')} in use." if busy else "")
    )
    return len(items) - len(removed) - len(busy)


def _size(items: Sequence["Item"]) -> str:
    from rich.filesize import decimal

    return decimal(sum(item.size for item in items))
