"""Train Compact. Run the same command again to go on after a stop."""

import functools
from pathlib import Path
from typing import Annotated

import torch
import typer
from torch import Tensor

from recipe.data import group_audio, pictures_of
from recipe.instruments import Recordings
from recipe.training import Plan, train
from retimbre.devices import choose_device
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER


def main(
    work: Annotated[Path, typer.Argument(help="A folder for the data, the checkpoint and the finished `model`.")],
    start: Annotated[Path | None, typer.Option(help="Go on from this backbone, instead of from nothing.")] = None,
    steps: int = 14_000,
    cooling: Annotated[int, typer.Option(min=1, help="The last steps, over which the rate falls to nothing.")] = 6000,
    groups: Annotated[int, typer.Option(min=1, help="Groups of 15 clips to make.")] = 1200,
    batch: int = 12,
    columns: Annotated[int, typer.Option(min=4, max=64, help="The width of a crop, in 80 ms columns.")] = 16,
    rate: float = 1.5e-3,
    soundfont: Path = Path("/usr/share/sounds/sf3/FluidR3Mono_GM.sf3"),
    samples: Path = Path("/usr/share/sonic-pi/samples"),
    device: str = "auto",
) -> None:
    """Train Compact on synthetic clips. The default paths are those of Debian's packages."""
    torch.set_flush_denormal(True)
    recordings = functools.cache(lambda: Recordings(soundfont, samples))

    def group(seed: int) -> tuple[Tensor, list[bool]]:
        clips, pitched = group_audio(seed, recordings())
        return pictures_of(clips), pitched

    plan = Plan(steps, cooling, groups, batch, columns, rate, afresh=start is None)
    print(f"The backbone is in {train(start or COMPACT_FOLDER, group, plan, work, choose_device(device))}")


typer.run(main)
