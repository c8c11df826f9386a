"""`retimbre device`."""

from typing import Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre.home import checked_device, home, read_stored_device, store_device
from retimbre.methods.libraries import require_torch
from retimbre_bridge.cli.console import remark, say


def device(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="auto (the fastest that works), cuda, cuda:N, mps or cpu.")
    ] = None,
) -> None:
    """Show or store the device that models run on, for the window and the DAWs too."""
    if name is None:
        try:
            name = read_stored_device(home())
        except RetimbreError as error:
            remark(str(error))
        say(name or "auto")
        return
    name = checked_device(name.lower())
    if name not in ("auto", "cpu"):
        require_torch()
        from retimbre.system.devices import choose_device

        choose_device(name)
    store_device(home(), name)
    where = "the fastest device that works" if name == "auto" else name
    say(f"From their next job, models run on {where}, unless --device names another.")
