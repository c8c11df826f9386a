"""Scoring what each system made of each pair of a clip and a style."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.styles.format import Preset
from retimbre_evaluation.clap import Clap
from retimbre_evaluation.equalizer import equalized
from retimbre_evaluation.listener import Likeness, Listener
from retimbre_evaluation.material import Material, example_of, scorable
from retimbre_evaluation.measures import features_of, score

T = TypeVar("T")
System = Callable[[Clip, Preset], T]
CONTROLS: dict[str, System[Clip]] = {
    "input": lambda clip, _: clip,
    "equalizer": lambda clip, style: equalized(clip, style.examples),
}


@dataclass(frozen=True)
class Row:
    clip: str
    style: str
    system: str
    scores: dict[str, float]


def output_of(name: str, system: System[Clip], clip: Clip, style: Preset) -> Clip:
    return scorable(system(clip, style), f"{name}'s output for {clip.name} and {style.name}")


def evaluate(
    material: Material, systems: dict[str, System[Clip]], listener: Listener, clap: Clap | None = None
) -> Iterator[tuple[Row, Clip]]:
    """Score the controls and each system on every pair."""
    examples = [example_of(style) for style in material.styles]
    wanted, described = [features_of(example) for example in examples], [listener.describe(c) for c in material.clips]
    likeness = Likeness(described, [listener.describe(example) for example in examples])
    heard = dict(zip(material.clips, described, strict=True))
    descriptions = [clap.read(style.name) for style in material.styles] if clap else []
    for clip, pairs in itertools.groupby(material.pairs, lambda pair: pair[0]):
        kept, content = features_of(clip), clap.hear(clip) if clap else None
        for (_, style), (name, system) in itertools.product(pairs, (CONTROLS | systems).items()):
            output, index = output_of(name, system, clip, style), material.styles.index(style)
            features, sound = (
                (kept, heard[clip]) if output is clip else (features_of(output), listener.describe(output))
            )
            scores = score(features, kept, wanted[index]) | likeness.score(sound, heard[clip], index)
            if clap and content is not None:
                scores |= clap.score(output, content, descriptions[index])
            yield Row(clip.name, style.name, name, scores), output


def summarize(rows: list[Row], *, halves: bool = True) -> dict[str, dict[str, dict[str, float]]]:
    """Mean scores by group and system. The halves take every other style, so settings can be chosen on one alone."""
    styles = list(dict.fromkeys(row.style for row in rows))
    groups = {"all styles": styles} | ({"first half": styles[::2], "second half": styles[1::2]} if halves else {})
    groups |= {f"style {style}": [style] for style in styles}

    def means(members: list[str], system: str) -> dict[str, float]:
        chosen = [row.scores for row in rows if row.style in members and row.system == system]
        return {measure: float(np.mean([scores[measure] for scores in chosen])) for measure in chosen[0]}

    systems = dict.fromkeys(row.system for row in rows)
    return {group: {system: means(members, system) for system in systems} for group, members in groups.items()}
