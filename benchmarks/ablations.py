"""The ablations of Li et al. on Compact, and sweeps of strength and guidance, with their spread over seeds.

Usage: python benchmarks/ablations.py CLIPS STYLES [NAME...]

The first 5 s of each clip are rendered in the styles named, or in all. `picked` is always out of all.
"""

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from torch import Tensor

from retimbre.audio.decode import Clip
from retimbre.engine import Engine
from retimbre.methods.diffusion.prepare import prepare
from retimbre.methods.diffusion.transform import Diffusion
from retimbre.methods.mel.renderer import MelRenderer
from retimbre.methods.mel.windows import WindowTransform
from retimbre.methods.resources import Resources
from retimbre.progress import Tick
from retimbre.request import TrainRequest
from retimbre.settings import Settings, Value
from retimbre.styles.blend import Blend
from retimbre.styles.format import Preset
from retimbre_evaluation.listener import Listener
from retimbre_evaluation.material import load_material
from retimbre_evaluation.pairs import Row, System, evaluate
from retimbre_evaluation.summary import ALL, groups_of, summarize
from retimbre_evaluation.systems import rendered_by

SEEDS = (0, 1, 2)
_FROZEN_AT = 500


class Untouched:
    """In the model's place, this shows what the rest of the render path does alone."""

    batch_size = 1

    def __call__(self, mels: Tensor, indices: Sequence[int], tick: Tick) -> Tensor:
        return mels


@dataclass(frozen=True)
class Variant:
    words: str = "tve"
    settings: dict[str, Value] = field(default_factory=dict)
    alter: Callable[[Diffusion], WindowTransform] = lambda method: method


def biased(method: Diffusion) -> Diffusion:
    return replace(method, reduce_bias=False)


VARIANTS = {
    "full method": Variant(),
    "no time variation": Variant("frozen"),
    "no bias reduction": Variant(alter=biased),
    "plain inversion": Variant("ti", alter=biased),
    "no inversion": Variant("instant"),
    "no model": Variant(alter=lambda _: Untouched()),
    **{f"strength {value}": Variant(settings={"strength": value}) for value in (0.3, 0.5, 0.9)},
    **{f"guidance {value}": Variant(settings={"guidance": value}) for value in (1, 4, 7)},
}


def prepare_variant(variant: Variant, blend: Blend, settings: Settings, resources: Resources) -> MelRenderer:
    renderer = prepare(blend, settings, resources)
    assert isinstance(renderer.transform, Diffusion)
    return replace(renderer, transform=variant.alter(renderer.transform))


def learned(engine: Engine, style: Preset) -> dict[str, Preset]:
    engine.library.save(style, overwrite=True)
    presets = {"instant": style}
    for learner in ("tve", "ti"):
        run = engine.train(TrainRequest(name=style.name, learner=learner))
        list(run.steps())
        presets[learner] = run.snapshot()
    words = presets["tve"].words
    assert words is not None
    return presets | {"frozen": replace(presets["tve"], words=np.broadcast_to(words[_FROZEN_AT], words.shape))}


def main(clips: Path, styles: Path, names: list[str], home: Path) -> None:
    material, engine = load_material(clips, styles, seconds=5), Engine(home=home)
    material = replace(material, pairs=[pair for pair in material.pairs if pair[1].name in names or not names])
    presets = {style.name: learned(engine, style) for style in dict.fromkeys(style for _, style in material.pairs)}

    def system(variant: Variant, seed: int) -> System[Clip]:
        def render(clip: Clip, style: Preset) -> Clip:
            settings: dict[str, Value] = {**variant.settings, "seed": seed, "method": "diffusion"}
            with patch(f"{prepare.__module__}.prepare", partial(prepare_variant, variant)):
                return rendered_by(engine, settings)(clip, presets[style.name][variant.words])

        return render

    systems = {f"{name} {seed}": system(variant, seed) for name, variant in VARIANTS.items() for seed in SEEDS}
    rows: list[Row] = [row for row, _ in evaluate(material, systems, Listener("openai/whisper-tiny"))]
    means = summarize(rows, groups_of(material))[ALL]
    print("| |", " | ".join(rows[0].scores), "|")
    for name in VARIANTS:
        runs = np.array([list(means[f"{name} {seed}"].values()) for seed in SEEDS])
        cells = (f"{mean:.3f} ± {spread:.3f}" for mean, spread in zip(runs.mean(0), runs.std(0, ddof=1), strict=True))
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:], Path(folder))
