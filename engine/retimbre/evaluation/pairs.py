"""Every clip with every style: finding them, and scoring what a system made of each pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retimbre.audio.decode import AUDIO_SUFFIXES, Clip, open_audio, read_audio
from retimbre.audio.encode import slug
from retimbre.errors import RetimbreError
from retimbre.evaluation.equalizer import equalized
from retimbre.evaluation.listener import Likeness, Listener
from retimbre.evaluation.measures import features_of, score
from retimbre.presets.examples import EXAMPLE_RATE, gather
from retimbre.presets.format import Preset

MEASURES = ("melody", "rhythm", "timbre", "likeness", "picked")
MIN_SECONDS, MAX_SECONDS = 1, 600
System = Callable[[Clip, Preset], Clip]


@dataclass(frozen=True)
class Row:
    clip: str
    style: str
    system: str
    scores: dict[str, float]


@dataclass(frozen=True)
class Material:
    clips: list[Clip]
    styles: list[Preset]
    notes: list[str]


def example_of(style: Preset) -> Clip:
    return Clip(np.concatenate([example.samples for example in style.examples]), EXAMPLE_RATE, style.name)


def _audio_in(folder: Path, *, folders: bool = False) -> list[Path]:
    if not folder.is_dir():
        raise RetimbreError("not_found", f"{folder} is not a folder. Give a folder of audio files.")
    visible = sorted(folder.glob("[!.]*"))
    return [path for path in visible if (folders if path.is_dir() else path.suffix.lower() in AUDIO_SUFFIXES)]


def _scorable(clip: Clip, label: object) -> Clip:
    if len(clip.samples) < MIN_SECONDS * clip.rate or not np.ptp(clip.samples.reshape(len(clip.samples), -1).mean(1)):
        raise RetimbreError(
            "bad_audio", f"{label} is silent in mono or under {MIN_SECONDS} s, so it has no score. Replace it."
        )
    return clip


def _read(path: Path, seconds: float | None = None) -> Clip:
    with open_audio(path) as stream:
        if stream.seconds > MAX_SECONDS:
            raise RetimbreError("too_long", f"{path} is over {MAX_SECONDS // 60} minutes long. Score an excerpt.")
    clip = read_audio(path)
    return _scorable(replace(clip, samples=clip.samples[: round(seconds * clip.rate) if seconds else None]), path)


def load_material(clips: Path, styles: Path, seconds: float | None = None) -> Material:
    """Each file in `clips` is a clip. Each file or folder in `styles` is a style."""
    clip_paths, style_paths = _audio_in(clips), _audio_in(styles, folders=True)
    if not clip_paths or len(style_paths) < 2:
        raise RetimbreError(
            "bad_request",
            f"Found {len(clip_paths)} clips and {len(style_paths)} styles. Give at least 1 clip and 2 styles.",
        )
    for paths in (clip_paths, style_paths):
        if len({slug(path.stem).casefold() for path in paths}) < len(paths):
            raise RetimbreError("bad_request", f"Two names in {paths[0].parent} are nearly the same. Rename one.")
    presets, notes = [], []
    for path in style_paths:
        examples, left_out = gather([path])
        presets.append(Preset(path.stem, examples))
        _scorable(example_of(presets[-1]), path)
        notes += left_out
    return Material([_read(path, seconds) for path in clip_paths], presets, notes)


def folder_system(folder: Path, material: Material) -> System:
    """Another tool's outputs, named `<clip>_<style>` or `<clip>_<style>_1`. All must be there before any is scored."""
    files = {slug(path.stem): path for path in _audio_in(folder)}
    found = {}
    for clip in material.clips:
        for style in material.styles:
            stem = f"{slug(clip.name)}_{slug(style.name)}"
            if not (path := files.get(stem) or files.get(f"{stem}_1")):
                raise RetimbreError("not_found", f"{folder} has no output called {stem}. Every pair needs one.")
            found[clip.name, style.name] = path

    def system(clip: Clip, style: Preset) -> Clip:
        output = _read(found[clip.name, style.name])
        frames = round(len(clip.samples) / clip.rate * output.rate)
        if len(output.samples) < frames - output.rate / 4:
            raise RetimbreError(
                "bad_audio", f"{found[clip.name, style.name]} is shorter than its clip. Render all of it."
            )
        return replace(output, samples=np.pad(output.samples, ((0, output.rate), (0, 0)))[:frames])

    return system


CONTROLS: dict[str, System] = {
    "input": lambda clip, _: clip,
    "equalizer": lambda clip, style: equalized(clip, style.examples),
}


def evaluate(material: Material, systems: dict[str, System], listener: Listener) -> Iterator[tuple[Row, Clip]]:
    """Score the controls and each system on every pair."""
    examples = [example_of(style) for style in material.styles]
    wanted, described = [features_of(example) for example in examples], [listener.describe(c) for c in material.clips]
    likeness = Likeness(described, [listener.describe(example) for example in examples])
    for clip, heard in zip(material.clips, described, strict=True):
        kept = features_of(clip)
        for index, style in enumerate(material.styles):
            for name, system in (CONTROLS | systems).items():
                output = _scorable(system(clip, style), f"{name}'s output for {clip.name} and {style.name}")
                features, sound = (kept, heard) if output is clip else (features_of(output), listener.describe(output))
                scores = score(features, kept, wanted[index]) | likeness.score(sound, heard, index)
                yield Row(clip.name, style.name, name, scores), output


def summarize(rows: list[Row]) -> dict[str, dict[str, dict[str, float]]]:
    """Mean scores by group and system. The halves take every other style, so settings can be chosen on one alone."""
    styles = list(dict.fromkeys(row.style for row in rows))
    groups = {"all styles": styles, "first half": styles[::2], "second half": styles[1::2]}
    groups |= {f"style {style}": [style] for style in styles}

    def means(members: list[str], system: str) -> dict[str, float]:
        chosen = [row.scores for row in rows if row.style in members and row.system == system]
        return {measure: float(np.mean([scores[measure] for scores in chosen])) for measure in MEASURES}

    systems = dict.fromkeys(row.system for row in rows)
    return {group: {system: means(members, system) for system in systems} for group, members in groups.items()}
