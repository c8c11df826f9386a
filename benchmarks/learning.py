"""What learning adds to the instant style, and with `--ablations` what each part of the method adds.

python benchmarks/learning.py CLIPS STYLES [--only NAME]... [--every N] [--ablations] [--backbone FOLDER]
python benchmarks/learning.py PLAYERS [--only NAME]... [--ablations] [--backbone FOLDER]
"""

import time
from pathlib import Path

import numpy as np
import typer
from learned_styles import engine_on, material_in, playing, scored, styles_of

from retimbre.engine import Engine
from retimbre.request import TrainRequest
from retimbre.settings import Value
from retimbre.styles.format import Preset
from retimbre_evaluation.systems import learning_controls

Variants = dict[str, tuple[str, dict[str, Value]]]
"""For each name, which preset plays, and the settings."""
HEADLINE: Variants = {"learned": ("learned", {}), "learned, with no verdict": ("learned", {"method": "diffusion"})}
ABLATIONS: Variants = {
    "no inversion": ("instant", {"method": "diffusion"}),
    "guidance 3": ("learned", {"method": "diffusion", "guidance": 3}),
    "quality paper": ("learned", {"method": "diffusion", "quality": "paper"}),
}


def learned(style: Preset, engine: Engine) -> Preset:
    engine.library.save(style, overwrite=True)
    began, run = time.perf_counter(), engine.train(TrainRequest(name=style.name))
    list(run.steps())
    print(f"{style.name}: {run.save().closer:.1%} closer, {time.perf_counter() - began:.0f} s", flush=True)
    return engine.library.load(style.name)


def main(
    folders: list[Path],
    only: list[str] | None = None,
    every: int = 1,
    ablations: bool = False,
    backbone: str = "compact",
) -> None:
    material = material_in(folders, only, every)
    styles, variants = styles_of(material), HEADLINE | ABLATIONS if ablations else HEADLINE
    with engine_on(backbone) as engine:
        presets = {style: {"instant": style, "learned": learned(style, engine)} for style in styles}
        controls = learning_controls(engine, {})
        systems = controls | {
            name: playing({style: presets[style][key] for style in styles}, engine, settings)
            for name, (key, settings) in variants.items()
        }
        rows = scored(material, systems)
    print("| |", " | ".join(rows[0].scores), "|")
    by_style = [(name, style.name) for style in styles for name in (*controls, *HEADLINE)]
    for system, style in [*((name, None) for name in systems), *by_style]:
        chosen = [list(row.scores.values()) for row in rows if row.system == system and style in (None, row.style)]
        print(f"| {style or 'all'}: {system} |", " | ".join(f"{mean:.3f}" for mean in np.mean(chosen, 0)), "|")


if __name__ == "__main__":
    typer.run(main)
