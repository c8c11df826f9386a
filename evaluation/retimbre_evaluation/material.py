"""The clips and styles of an evaluation, read and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from retimbre.audio.decode import Clip, open_audio, read_audio
from retimbre.audio.encode import slug
from retimbre.audio.names import AUDIO_SUFFIXES
from retimbre.errors import RetimbreError
from retimbre.styles.examples import EXAMPLE_RATE, gather
from retimbre.styles.format import SUFFIX, Preset, read_preset

MIN_SECONDS = 1
MAX_SECONDS = 600


@dataclass(frozen=True)
class Material:
    clips: list[Clip]
    styles: list[Preset]
    pairs: list[tuple[Clip, Preset]]
    remarks: list[str]
    answers: dict[tuple[Clip, Preset], Clip] = field(default_factory=dict)
    """The right output for each pair, where that is known."""


def example_of(style: Preset) -> Clip:
    return Clip(np.concatenate([example.mono for example in style.examples]), EXAMPLE_RATE, style.name)


def output_stem(clip: Clip, style: Preset) -> str:
    return f"{slug(clip.name)}_{slug(style.name)}"


def audio_in(folder: Path, *, folders: bool = False, suffixes: frozenset[str] = AUDIO_SUFFIXES) -> list[Path]:
    if not folder.is_dir():
        raise RetimbreError("not_found", f"{folder} is not a folder. Give a folder of audio files.")
    visible = sorted(folder.glob("[!.]*"))
    return [path for path in visible if (folders if path.is_dir() else path.suffix.lower() in suffixes)]


def scorable(clip: Clip, label: object) -> Clip:
    if len(clip.samples) < MIN_SECONDS * clip.rate or not np.ptp(clip.samples.reshape(len(clip.samples), -1).mean(1)):
        raise RetimbreError(
            "bad_audio", f"{label} is silent in mono or under {MIN_SECONDS} s, so it has no score. Replace it."
        )
    return clip


def read_clip(path: Path, seconds: float | None = None) -> Clip:
    with open_audio(path) as stream:
        if stream.seconds > MAX_SECONDS:
            raise RetimbreError("too_long", f"{path} is over {MAX_SECONDS // 60} minutes long. Score an excerpt.")
    clip = read_audio(path)
    return scorable(replace(clip, samples=clip.samples[: round(seconds * clip.rate) if seconds else None]), path)


def require_distinct(names: Sequence[str], folder: Path) -> None:
    if len({slug(name).casefold() for name in names}) < len(names):
        raise RetimbreError("bad_request", f"Two names in {folder} are nearly the same. Rename one.")


def _style_in(path: Path, itself: Clip | None) -> tuple[Preset, list[str]]:
    """The style, and remarks on what was left out of it. `itself` stands in for a file that is one of the clips."""
    if path.suffix.lower() != SUFFIX or path.is_dir():
        examples, left_out = gather([itself or path])
        return Preset(path.stem, examples), left_out
    if not (preset := read_preset(path)).examples:
        raise RetimbreError("bad_preset", f"{path} has no audio of its own to score against. Give a style that has.")
    return replace(preset, name=path.stem), []


def load_material(clips: Path, styles: Path, seconds: float | None = None, *, first_example: bool = False) -> Material:
    """Each file in `clips` is a clip. Each audio file, preset file or folder in `styles` is a style.

    A style that is also one of the clips is cut to `seconds` like it, and is not paired with it.
    """
    clip_paths, style_paths = audio_in(clips), audio_in(styles, folders=True, suffixes=AUDIO_SUFFIXES | {SUFFIX})
    if not clip_paths or len(style_paths) < 2:
        raise RetimbreError(
            "bad_request",
            f"Found {len(clip_paths)} clips and {len(style_paths)} styles. Give at least 1 clip and 2 styles.",
        )
    for folder, paths in ((clips, clip_paths), (styles, style_paths)):
        require_distinct([path.stem for path in paths], folder)
    read = {path: read_clip(path, seconds) for path in clip_paths}
    presets, remarks, selves = [], [], set()
    for path in style_paths:
        itself = next((clip for other, clip in read.items() if path.exists() and other.samefile(path)), None)
        style, left_out = _style_in(path, itself)
        presets.append(replace(style, examples=style.examples[: 1 if first_example else None]))
        scorable(example_of(presets[-1]), path)
        selves.add((itself, presets[-1]))
        remarks += left_out
    pairs = [(clip, style) for clip in read.values() for style in presets if (clip, style) not in selves]
    return Material(list(read.values()), presets, pairs, remarks)
