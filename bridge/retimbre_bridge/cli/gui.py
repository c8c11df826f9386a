"""`retimbre gui`."""

import os
import sys

import typer

from retimbre.errors import RetimbreError

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def gui() -> None:
    """Open the window, to manage styles, train them and hear the result."""
    from importlib.metadata import entry_points

    if sys.platform == "linux" and not any(os.environ.get(name) for name in _DISPLAYS):  # Qt would abort
        raise RetimbreError("no_display", "There is no display to open the window on. Run it from a desktop.")
    try:
        main = entry_points(group="retimbre.gui")["window"].load()
    except (KeyError, ImportError) as error:
        raise RetimbreError(
            "no_window", f"The window cannot be loaded ({error}). Install what is missing, or Retimbre again."
        ) from error
    raise typer.Exit(main())
