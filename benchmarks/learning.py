"""What learning adds to the instant style, and with `--ablations` what each part of the method adds.

python benchmarks/learning.py CLIPS STYLES [--only NAME]... [--ablations]
python benchmarks/learning.py INSTRUMENTS [--ablations]

The first form takes the first 5 s of each clip and the first file of each style. The second takes true pairs.
"""

import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import typer

from retimbre.engine import Engine
from retimbre.request import TrainRequest
from retimbre.settings import Value
from retimbre.styles.format import TIMESTEPS, Preset
from retimbre_evaluation.listener import Listener
from retimbre_evaluation.material import load_material
from retimbre_evaluation.pairs import evaluate
from retimbre_evaluation.systems import learning_controls, rendered_by
from retimbre_evaluation.true_pairs import load_true_pairs


@dataclass(frozen=True)
class Variant:
    """`preset` is a key of what `presets_of` returns."""

    preset: str
    settings: dict[str, Value] = field(default_factory=lambda: {"method": "diffusion"})


HEADLINE = {
    "learned": Variant("tve", {}),
    "learned, with no verdict": Variant("tve"),
}
ABLATIONS = {
    "no inversion": Variant("instant"),
    "no studies": Variant("pairs"),
    "no adapter": Variant("tve-word"),
    "no adapter or time variation": Variant("frozen"),
    "plain inversion": Variant("ti"),
    "quality paper": Variant("tve-word", {"method": "diffusion", "quality": "paper"}),
    "guidance 3": Variant("tve", {"method": "diffusion", "guidance": 3}),
    "steps 4": Variant("tve", {"method": "diffusion", "steps": 4}),
}


def learned(style: Preset, learner: str, engine: Engine) -> Preset:
    engine.library.save(style, overwrite=True)
    began, run = time.perf_counter(), engine.train(TrainRequest(name=style.name, learner=learner))
    list(run.steps())
    print(f"{style.name}, {learner}: {run.save().closer:.1%} closer, {time.perf_counter() - began:.0f} s", flush=True)
    return engine.library.load(style.name)


def presets_of(style: Preset, engine: Engine, ablations: bool) -> dict[str, Preset]:
    presets = {"instant": style, "tve": learned(style, "tve", engine)}
    if ablations:
        presets |= {learner: learned(style, learner, engine) for learner in ("tve-word", "ti")}
        with patch("retimbre.methods.diffusion.learning.LEARNED_STUDIES", ()):
            presets["pairs"] = learned(style, "tve", engine)
    if (alone := presets.get("tve-word")) and alone.embedding is not None:
        presets["frozen"] = replace(
            alone, embedding=np.broadcast_to(alone.embedding[TIMESTEPS // 2], alone.embedding.shape)
        )
    return presets


def main(folders: list[Path], only: list[str] | None = None, ablations: bool = False) -> None:
    material = (
        load_material(folders[0], folders[1], 5, first_example=True) if folders[1:] else load_true_pairs(folders[0])
    )
    material = replace(material, pairs=[pair for pair in material.pairs if not only or pair[1].name in only])
    styles = list(dict.fromkeys(style for _, style in material.pairs))
    variants = HEADLINE | ABLATIONS if ablations else HEADLINE
    with tempfile.TemporaryDirectory() as home:
        engine = Engine(home=Path(home))
        presets = {style: presets_of(style, engine, ablations) for style in styles}
        controls = learning_controls(engine, {})
        systems = controls | {
            name: rendered_by(engine, one.settings, preset_for=lambda _, style, key=one.preset: presets[style][key])  # type: ignore[misc]
            for name, one in variants.items()
        }
        rows = [row for row, _ in evaluate(material, systems, Listener("openai/whisper-tiny"))]
    print("| |", " | ".join(rows[0].scores), "|")
    by_style = [(name, style.name) for style in styles for name in (*controls, *HEADLINE)]
    for system, style in [*((name, None) for name in systems), *by_style]:
        chosen = [list(row.scores.values()) for row in rows if row.system == system and style in (None, row.style)]
        print(f"| {style or 'all'}: {system} |", " | ".join(f"{mean:.3f}" for mean in np.mean(chosen, 0)), "|")


if __name__ == "__main__":
    typer.run(main)
