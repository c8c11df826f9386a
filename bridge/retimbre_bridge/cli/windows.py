"""What Unix's shells and terminals do for a command, and Windows leaves to it."""

import functools
import glob
import io
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import typer

IS_WINDOWS = os.name == "nt"


def prepare_streams() -> None:
    """Redirected output is in the code page on Windows, which lacks most letters. Under pythonw there is none."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            utf8 = IS_WINDOWS and not os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding="utf-8" if utf8 else None, errors="backslashreplace")


def arguments() -> list[str]:
    """The command's, with a leading `~` expanded. Left to itself, typer would expand `%X%`, `$X` and `[...]` too."""
    return [
        os.path.expanduser(word) if IS_WINDOWS and re.match(r"~([/\\]|$)", word) else word  # noqa: PTH111
        for word in sys.argv[1:]
    ]


def expand_wildcards_for(app: typer.Typer) -> None:
    """Let `*` and `?` match files wherever a command takes several paths. Any other text stays as it was typed."""
    for command in app.registered_commands:
        command.callback = command.callback and _expanding(command.callback)
    for group in app.registered_groups:
        if group.typer_instance:
            expand_wildcards_for(group.typer_instance)


def _expanding(command: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(command)
    def run(**given: object) -> object:
        for name, value in given.items():
            if IS_WINDOWS and isinstance(value, list) and all(isinstance(item, Path) for item in value):
                given[name] = [match for path in value for match in _matches(path)]
        return command(**given)

    return run


def _matches(path: Path) -> list[Path]:
    """No name on Windows holds `*` or `?`, but many hold `[`. With no match the path stays, for the error to name."""
    found = glob.glob(str(path).replace("[", "[[]"), recursive=True) if re.search(r"[*?]", str(path)) else []  # noqa: PTH207
    return sorted(map(Path, found)) or [path]
