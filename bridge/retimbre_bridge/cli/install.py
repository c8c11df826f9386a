"""`retimbre install`."""

from pathlib import Path
from typing import Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre_bridge.cli.console import can_ask, say


def install(
    host: Annotated[str | None, typer.Argument(metavar="[plugin|live|reaper]", show_default=False)] = None,
    folder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A VST3 folder, Live's User Library or Reaper's resource folder."),
    ] = None,
    login: Annotated[
        bool | None, typer.Option("--login/--no-login", help="Start the engine at login, or stop doing so.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Remove what was installed. Styles and results stay.")] = False,
) -> None:
    """Add the VST3 plug-in to your DAWs, the device to Ableton Live, or the actions to Reaper."""
    from retimbre_bridge import install as installer

    if host:
        for line in installer.uninstall(host) if undo else installer.install(host, folder):
            say(line)
    elif login is None or undo or folder:
        raise RetimbreError("no_host", "No host was named. Run `retimbre install` with plugin, live or reaper.")
    if login is None and installer.starts_at_login():
        if undo and all(installer.status(name).state == "absent" for name in ("live", "reaper")):
            login = False
    elif login is None and host == "live" and not undo:
        if can_ask() and typer.confirm("The device cannot start the engine. Start it at each login?", True):
            login = True
        else:
            say("The device needs the engine: run `retimbre serve --detach` now, or `retimbre install --login`.")
    if login is not None:
        say(installer.set_start_at_login(login))
    if login:
        say("Until the next login, start it with `retimbre serve --detach`.")
