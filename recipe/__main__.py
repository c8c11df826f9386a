"""Train Compact. Run the same command again to go on after a stop."""

import math
import time
from pathlib import Path
from typing import Annotated

import torch
import typer

from recipe.corpus import corpus_of
from recipe.training import Plan, train
from retimbre.system.devices import choose_device

_FONTS = [Path("/usr/share/sounds/sf3/FluidR3Mono_GM.sf3")]
_MAKING_SHARE = 0.4  # of --minutes


def main(
    work: Annotated[Path, typer.Argument(help="A folder for the data, the checkpoint and the finished `model`.")],
    start: Annotated[Path | None, typer.Option(help="Go on from this backbone, instead of from nothing.")] = None,
    steps: Annotated[int, typer.Option(min=1)] = 20_000,
    minutes: Annotated[
        float | None, typer.Option(help="Finish in about this time, with fewer groups and steps.")
    ] = None,
    groups: Annotated[int, typer.Option(min=1, help="Groups of nine pairs to make.")] = 2000,
    batch: int = 16,
    rate: float = 2e-3,
    soundfont: Annotated[list[Path], typer.Option(help="General MIDI. Repeat it for more sounds.")] = _FONTS,
    samples: Path = Path("/usr/share/sonic-pi/samples"),
    device: str = "auto",
) -> None:
    """Train Compact on synthetic clips. The default paths are those of Debian's packages."""
    torch.set_flush_denormal(True)
    chosen, end = choose_device(device), time.monotonic() + 60 * (minutes or math.inf)
    corpus = corpus_of(groups, work, soundfont, samples, minutes and 60 * minutes * _MAKING_SHARE)
    print(f"{len(corpus[0])} groups", flush=True)
    plan = Plan(steps, batch, rate, max(end - time.monotonic(), 1))
    print(f"The backbone is in {train(start, corpus, plan, work, chosen)}")


if __name__ == "__main__":
    typer.run(main)
