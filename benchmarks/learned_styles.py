"""What the two benchmarks of learning share: their material, and the scores of each system on it."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from retimbre.audio.decode import Clip
from retimbre.engine import Engine
from retimbre.settings import Value
from retimbre.styles.format import Preset
from retimbre_evaluation.listener import Listener
from retimbre_evaluation.material import Material, load_material
from retimbre_evaluation.pairs import Row, System, evaluate
from retimbre_evaluation.performances import load_performances
from retimbre_evaluation.systems import rendered_by


def material_in(folders: Sequence[Path], only: Sequence[str] | None, every: int = 1) -> Material:
    """Performance pairs from one folder. From two, the first 5 s of every nth clip under each style's first file."""
    if len(folders) == 1:
        material = load_performances(folders[0])
    else:
        material = load_material(folders[0], folders[1], 5, first_example=True)
    clips = material.clips[::every]
    pairs = [(clip, style) for clip, style in material.pairs if clip in clips and (not only or style.name in only)]
    return replace(material, pairs=pairs)


def styles_of(material: Material) -> list[Preset]:
    return list(dict.fromkeys(style for _, style in material.pairs))


@contextmanager
def engine_on(backbone: str) -> Iterator[Engine]:
    """With a home of its own. `backbone` stands in for Compact."""
    with tempfile.TemporaryDirectory() as home:
        engine = Engine(home=Path(home))
        engine.resources.stand_ins["compact"] = backbone
        yield engine


def playing(presets: Mapping[Preset, Preset], engine: Engine, settings: Mapping[str, Value]) -> System[Clip]:
    """`presets` has what was learned for each style."""
    return rendered_by(engine, settings, preset_for=lambda _, style: presets[style])


def scored(material: Material, systems: dict[str, System[Clip]]) -> list[Row]:
    return [row for row, _ in evaluate(material, systems, Listener("openai/whisper-tiny"))]
