"""What an evaluation compares: our renders under several settings, or a folder of another tool's outputs."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from retimbre.audio.decode import Clip
from retimbre.audio.encode import slug
from retimbre.engine import Engine
from retimbre.errors import RetimbreError
from retimbre.methods.choice import on_the_sampler
from retimbre.request import RenderRequest
from retimbre.settings import Value, validate
from retimbre.styles.format import Preset
from retimbre_evaluation.equalizer import equalized
from retimbre_evaluation.material import Material, audio_in, output_stem, read_clip
from retimbre_evaluation.pairs import System

MAX_VARIANTS = 100


def variants(given: Mapping[str, Value], varied: Sequence[str]) -> dict[str, dict[str, Value]]:
    """The settings for every combination of values in texts such as `strength=0.5,0.8`, by a name for each."""
    lists = {}
    for text in varied:
        key, _, values = text.partition("=")
        checked = [validate({key.strip(): value}) for value in values.split(",")]
        lists[next(iter(checked[0]))] = checked
    if lists.keys() & given.keys() or len(lists) < len(varied):
        raise RetimbreError("bad_setting", "A setting that is varied is also given another way. Give it once.")
    if (lists.keys() | given.keys()) & {"start", "end", "keep_length"}:
        raise RetimbreError("bad_setting", "An evaluation scores whole clips. Use --seconds to shorten them.")
    if math.prod(map(len, lists.values())) > MAX_VARIANTS:
        raise RetimbreError("bad_request", f"That is over {MAX_VARIANTS} combinations of settings. Vary fewer.")
    named = {}
    for combination in itertools.product(*lists.values()):
        chosen = {name: value for one in combination for name, value in one.items()}
        name = ", ".join(str(value) if key == "method" else f"{key} {value}" for key, value in chosen.items())
        named[name or "retimbre"] = {**given, **chosen}
    return named


def rendered_by(
    engine: Engine, settings: Mapping[str, Value], backbone: str | None = None, preset_for: System[Preset] | None = None
) -> System[Clip]:
    """`preset_for` finds a preset that stands in for a style's audio."""

    def system(clip: Clip, style: Preset) -> Clip:
        preset = preset_for(clip, style) if preset_for else style
        result = engine.stylize(RenderRequest(source=clip, styles=[preset], settings=settings, backbone=backbone))
        assert result.audio is not None
        return Clip(result.audio, result.rate)

    return system


def learning_controls(engine: Engine, settings: Mapping[str, Value]) -> dict[str, System[Clip]]:
    """What a learned style has to beat: its instant result, and that result through a matching equalizer."""
    instant = lru_cache(1)(rendered_by(engine, on_the_sampler(settings)))  # the two are scored one after the other
    return {
        "instant": instant,
        "instant, equalized": lambda clip, style: equalized(instant(clip, style), style.examples),
    }


def folder_systems(folders: Sequence[Path], material: Material, taken: Collection[str]) -> dict[str, System[Clip]]:
    """Each is called by its folder's name, which must not be `taken`."""
    named = {folder.resolve().name: folder for folder in folders}
    if len(named) < len(folders) or named.keys() & taken:
        raise RetimbreError("bad_request", "A folder of outputs has the name of another system. Rename it.")
    return {name: folder_system(folder, material) for name, folder in named.items()}


def folder_system(folder: Path, material: Material) -> System[Clip]:
    """Another tool's outputs, named `<clip>_<style>` or `<clip>_<style>_1`. All must be there before any is scored."""
    files = {slug(path.stem): path for path in audio_in(folder)}
    found = {}
    for clip, style in material.pairs:
        stem = output_stem(clip, style)
        if not (path := files.get(stem) or files.get(f"{stem}_1")):
            raise RetimbreError("not_found", f"{folder} has no output called {stem}. Every pair needs one.")
        found[clip.name, style.name] = path

    def system(clip: Clip, style: Preset) -> Clip:
        output = read_clip(found[clip.name, style.name])
        frames = round(len(clip.samples) / clip.rate * output.rate)
        if len(output.samples) < frames - output.rate / 4:
            raise RetimbreError(
                "bad_audio", f"{found[clip.name, style.name]} is shorter than its clip. Render all of it."
            )
        return replace(output, samples=np.pad(output.samples, ((0, output.rate), (0, 0)))[:frames])

    return system
