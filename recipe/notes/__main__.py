"""Make the clips, then fit each network. Run `fit` again to go on after a stop."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer

from recipe.instruments import Recordings
from recipe.notes import training
from recipe.notes.data import labelled_clip
from recipe.notes.drums import Drums
from recipe.notes.speech import utterance

app = typer.Typer()
Work = Annotated[Path, typer.Argument(help="A folder for the clips, the checkpoints and the weights.")]
_FONTS = [Path("/usr/share/sounds/sf3") / name for name in ("FluidR3Mono_GM.sf3", "MuseScore_General_Lite.sf3")]


@app.command()
def clips(
    work: Work,
    count: int = 9000,
    soundfont: list[Path] = _FONTS,
    samples: Path = Path("/usr/share/sonic-pi/samples"),
) -> None:
    """Synthesize labelled clips of 5 s. The default paths are those of Debian's packages."""
    fonts = [Recordings(path, samples) for path in soundfont]
    drums, stores = Drums(fonts, samples), {}
    speech = [utterance(np.random.default_rng(seed)) for seed in range(min(count, 400))]
    work.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        for name, array in asdict(labelled_clip(seed, fonts, drums, speech)).items():
            if name not in stores:
                stores[name] = np.lib.format.open_memmap(work / f"{name}.npy", "w+", np.uint8, (count, *array.shape))
            stores[name][seed] = array


@app.command()
def fit(work: Work, network: str, steps: int) -> None:
    """Train the `note` or the `hit` network."""
    torch.set_flush_denormal(True)
    pictures, labels = (np.load(work / f"{network}_{kind}.npy", mmap_mode="r") for kind in ("picture", "labels"))
    print(f"The weights are in {training.fit(network, pictures, labels, steps, work)}")


app()
