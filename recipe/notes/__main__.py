"""Make the clips, then fit each network. Run `fit` again to go on after a stop."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
import typer
from numpy.random import Generator

from recipe.instruments import Recordings
from recipe.notes import solos, stems, training
from recipe.notes.data import labelled_beat, labelled_clip
from recipe.notes.drums import Drums
from recipe.notes.optimizing import RATE
from recipe.notes.speech import natural_utterance, utterance
from recipe.scores import Signal

app = typer.Typer()
Work = Annotated[Path, typer.Argument(help="A folder for the clips, the checkpoints and the weights.")]
_FONTS = [Path("/usr/share/sounds/sf3") / name for name in ("FluidR3Mono_GM.sf3", "MuseScore_General_Full.sf3")]
_SAMPLES = Path("/usr/share/sonic-pi/samples")


@app.command()
def clips(work: Work, count: int = 7000, soundfont: list[Path] = _FONTS, samples: Path = _SAMPLES) -> None:
    """Synthesize labelled clips of 5 s. The default paths are those of Debian's packages."""
    _store(labelled_clip, work, count, soundfont, samples)


@app.command()
def beats(work: Work, count: int = 3000, soundfont: list[Path] = _FONTS, samples: Path = _SAMPLES) -> None:
    """Synthesize labelled clips of 5 s of a kit or a beatboxer."""
    _store(labelled_beat, work, count, soundfont, samples)


@app.command()
def bands(work: Work, count: int = 3000, soundfont: list[Path] = _FONTS, samples: Path = _SAMPLES) -> None:
    """Synthesize clips of 5 s with the drums apart from the rest."""
    _store(stems.stems_of, work, count, soundfont, samples)


@app.command()
def lines(work: Work, count: int = 40_000, soundfont: list[Path] = _FONTS, samples: Path = _SAMPLES) -> None:
    """Synthesize clips of 5 s that are a single line, or more. The shipped hit network hears them."""
    _store(solos.labelled_solo, work, count, soundfont, samples, (utterance, natural_utterance))


def _store(
    make: Callable[..., Any],
    work: Path,
    count: int,
    soundfonts: list[Path],
    samples: Path,
    voices: Sequence[Callable[[Generator], Signal]] = (utterance,),
) -> None:
    fonts = [Recordings(path, samples) for path in soundfonts]
    drums, stores = Drums(fonts, samples), {}
    speech = [voices[seed % len(voices)](np.random.default_rng(seed)) for seed in range(min(count, 400))]
    work.mkdir(parents=True, exist_ok=True)
    for seed in range(count):
        for name, array in asdict(make(seed, fonts, drums, speech)).items():
            if name not in stores:
                stores[name] = np.lib.format.open_memmap(work / f"{name}.npy", "w+", array.dtype, (count, *array.shape))
            stores[name][seed] = array


@app.command()
def fit(work: Work, network: str, steps: int, start: Path | None = None, rate: float = RATE) -> None:
    """Train `note` or `live_note` on the clips, `live_hit` on the beats, `hit` on both, `drum` on the bands, or
    `line` on the lines.

    All but the last two can go on from the weights in `start`, for which a lower learning `rate` is better.
    """
    torch.set_flush_denormal(True)
    if network == "drum":
        names, train = ("drums", "rest"), partial(stems.fit)
    elif network == "line":
        names, train = ("line_cues", "line_labels"), partial(solos.fit)
    else:
        names = f"{network}_spectrogram", training.NETWORKS[network].labels
        train = partial(training.fit, network, start=start, rate=rate)
    first, second = (np.load(work / f"{name}.npy", mmap_mode="r") for name in names)
    if network == "hit":
        first, second = (
            np.r_[one, np.load(work / f"beat_{kind}.npy")] for one, kind in ((first, "spectrogram"), (second, "labels"))
        )
    print(f"The weights are in {train(first, second, steps, work)}")


app()
