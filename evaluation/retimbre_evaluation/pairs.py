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
from retimbre_evaluation.measures import features_of, mel_distance, score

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


def pasted(clip: Clip, style: Preset) -> Clip:
    """The example from its first sound on, repeated or cut to the clip's length."""
    example = example_of(style)
    frames = round(len(clip.samples) / clip.rate * example.rate)
    return Clip(np.resize(np.trim_zeros(example.samples, "f"), frames), example.rate)


def controls_for(material: Material) -> dict[str, System[Clip]]:
    controls = CONTROLS | {"pasted example": pasted}
    if material.answers:
        controls["right answer"] = lambda clip, style: material.answers[clip, style]
    return controls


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
        for _, style in pairs:
            index, answer = material.styles.index(style), material.answers.get((clip, style))
            right = (features_of(answer), listener.describe(answer)) if answer else None
            for name, system in (controls_for(material) | systems).items():
                output = output_of(name, system, clip, style)
                features, sound = (
                    (kept, heard[clip]) if output is clip else (features_of(output), listener.describe(output))
                )
                scores = score(features, kept, wanted[index]) | likeness.score(sound, heard[clip], index)
                if right:
                    scores["mel_distance"] = mel_distance(features, right[0])
                    scores["listener_distance"] = max(1 - likeness.cosine(sound, right[1]), 0)
                if clap and content is not None:
                    scores |= clap.score(output, content, descriptions[index])
                yield Row(clip.name, style.name, name, scores), output
