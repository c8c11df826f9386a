"""What the commands share: options, messages and a progress bar. Users' text is never read as markup."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from retimbre.errors import RetimbreError, printable
from retimbre.system.progress import Countdown, Progress

Backbone = Annotated[
    str | None, typer.Option(metavar="B", help="compact, riffusion, or a folder in diffusers' layout.")
]
Device = Annotated[str, typer.Option(metavar="D", help="cuda, mps, cpu, or auto, which follows `retimbre device`.")]
_LOG_EVERY_S = 10


def say(line: str) -> None:
    print(printable(line), flush=True)  # unlike typer's echo, this lands above a progress bar


def remark(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def can_ask() -> bool:
    """Whether somebody is there to answer. The input alone does not tell, as Windows calls NUL a terminal."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())


def complain(error: RetimbreError) -> None:
    remark(f"Error: {error}")


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    """A bar in a terminal, and a line now and then in a log."""
    countdown, logged = Countdown(), time.monotonic()

    def line_for(fraction: float, stage: str) -> str:
        left = countdown.seconds_left(fraction)
        return f"{title}: {stage}" + ("" if left is None else f", {int(left // 60)}:{int(left % 60):02} left")

    def log(fraction: float, stage: str) -> None:
        nonlocal logged
        line = line_for(fraction, stage)
        if time.monotonic() - logged > _LOG_EVERY_S:
            logged = time.monotonic()
            remark(f"{fraction:4.0%} {line}")

    if not sys.stderr.isatty():
        yield log
        return
    from rich import progress
    from rich.console import Console

    text = progress.TextColumn("{task.description}", markup=False)
    columns = (progress.BarColumn(24), progress.TaskProgressColumn(), text)
    console = Console(stderr=True, soft_wrap=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(printable(title), total=1)
        yield lambda fraction, stage: bar.update(
            task, completed=fraction, description=printable(line_for(fraction, stage))
        )
