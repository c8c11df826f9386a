"""Li et al.'s claim that a time-varying word beats a constant one, at several numbers of steps and with three seeds.

python benchmarks/time_variation.py CLIPS STYLES [--only NAME]... [--every N] [--backbone FOLDER]
python benchmarks/time_variation.py PLAYERS [--only NAME]... [--backbone FOLDER]

Both words are learned over the whole noise schedule, as Compact was, and not only where a render in one step needs
them. A seed decides the encoder's first weights, the batches and the render's noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import typer
from learned_styles import engine_on, material_in, playing, scored, styles_of

from retimbre.engine import Engine
from retimbre.methods.diffusion import inversion
from retimbre.methods.diffusion.backbones.catalog import ITERATIONS
from retimbre.methods.diffusion.learning import inversions_of
from retimbre.styles.format import Learned, Preset
from retimbre.system.devices import seeded

LEARNERS, SEEDS, STEPS = ("ti", "tve"), (0, 1, 2), (1, 4, 16)
_SKEW = 0.5  # of the timesteps, as in the recipe


def _seeded_by(seed: int, number: int, device: torch.device) -> object:
    return seeded(number + seed * 10_000, device)


def words_of(style: Preset, engine: Engine) -> Iterator[tuple[tuple[str, int], Preset]]:
    """For each learner and seed, the style with its word."""
    model = engine.backbone("compact")
    start = inversions_of(style, model, engine.resources)
    for learner, seed in product(LEARNERS, SEEDS):
        with patch.multiple(inversion, seeded=partial(_seeded_by, seed), _REFINER_SKEW=_SKEW):
            trainer = start(learner)
            losses = [trainer.advance() for _ in range(ITERATIONS[model.name])]
        facts = Learned(
            learner=learner,
            backbone="compact",
            fingerprint=model.fingerprint,
            iterations=len(losses),
            first_loss=losses[0],
            loss=losses[-1],
        )
        yield (learner, seed), replace(style, learned=facts, embedding=trainer.bake()["words"].numpy())


def main(folders: list[Path], only: list[str] | None = None, every: int = 1, backbone: str = "compact") -> None:
    material = material_in(folders, only, every)
    with engine_on(backbone) as engine:
        words = {style: dict(words_of(style, engine)) for style in styles_of(material)}
        systems = {
            f"{learner} {steps} {seed}": playing(
                {style: own[learner, seed] for style, own in words.items()},
                engine,
                {"steps": steps, "seed": seed},
            )
            for learner, steps, seed in product(LEARNERS, STEPS, SEEDS)
        }
        rows = scored(material, systems)
    print("| The mean of the seeds, and half their range |", " | ".join(rows[0].scores), "|")
    for steps, learner in product(STEPS, LEARNERS):
        names = (f"{learner} {steps} {seed}" for seed in SEEDS)
        means = np.array([np.mean([[*row.scores.values()] for row in rows if row.system == name], 0) for name in names])
        cells = (f"{mean:.3f} ± {spread / 2:.3f}" for mean, spread in zip(means.mean(0), np.ptp(means, 0), strict=True))
        print(f"| {learner}, steps {steps} |", " | ".join(cells), "|")


if __name__ == "__main__":
    typer.run(main)
