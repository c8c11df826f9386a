"""`retimbre pull`."""

from typing import Annotated

import typer

from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones import catalog, download
from retimbre_bridge.cli.console import can_ask, progress_bar, say


def pull(
    backbone: Annotated[str, typer.Argument(metavar="riffusion")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Download the Riffusion backbone, which wants a GPU."""
    from retimbre.home import home

    if backbone not in catalog.NAMES:
        raise RetimbreError("missing_backbone", f"There is no backbone {backbone!r}. Run `retimbre pull riffusion`.")
    if catalog.is_installed(backbone, home()):
        say(f"{backbone} is already installed, in {catalog.folder_of(backbone, home())}")
        return
    say(
        f"Riffusion is a {download.GIGABYTES} GB download, under the {download.LICENCE} licence: {download.LICENCE_URL}"
    )
    if not yes and can_ask():
        typer.confirm("Download it?", default=True, abort=True)
    with progress_bar("Riffusion") as progress:
        folder = download.pull_riffusion(home(), progress)
    say(f"Installed in {folder}")
