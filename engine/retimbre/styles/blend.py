"""What a user may give as a style, and what it stands for."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retimbre.audio.decode import Clip, name_of
from retimbre.cures import Cure
from retimbre.errors import RetimbreError, printable
from retimbre.settings import SETTINGS, Value, number_in, validate
from retimbre.styles.examples import gather
from retimbre.styles.format import MAX_BLEND, MAX_TAGS, SUFFIX, Preset, check_name, name_from, read_preset
from retimbre.styles.library import Library
from retimbre.system.files import unlimited
from retimbre.system.progress import Tick, no_progress, part

_Unweighted = str | os.PathLike[str] | Clip | Preset
Style = _Unweighted | tuple[_Unweighted, float]
"""Text is a preset's name, else a path, and may end in `:weight`. A path is audio, a folder of it, or a preset file."""


@dataclass(frozen=True)
class Blend:
    """One style or several, with weights that add to 1."""

    presets: tuple[Preset, ...]
    weights: tuple[float, ...]
    paths: tuple[Path, ...]
    remarks: tuple[str, ...]
    named: tuple[tuple[Preset, float], ...] = ()
    """`styles`, if `presets` has the parts of a saved blend in its place."""

    @classmethod
    def of(
        cls, named: Sequence[tuple[Preset, float]], paths: Sequence[Path] = (), remarks: Sequence[str] = ()
    ) -> "Blend":
        """With saved blends expanded."""
        members = [(one, round(share * weight, 6)) for style, share in named for one, weight in style.members]
        if len(members) > MAX_BLEND:
            raise RetimbreError(
                "bad_request", f"With those in saved blends, that is {len(members)} styles. Give at most {MAX_BLEND}."
            )
        presets, weights = zip(*members, strict=True)
        saved = any(style.parts for style, _ in named)
        return cls(presets, weights, tuple(paths), tuple(remarks), tuple(named) if saved else ())

    @property
    def styles(self) -> tuple[tuple[Preset, float], ...]:
        """As the user gave them, with their weights."""
        return self.named or tuple(zip(self.presets, self.weights, strict=True))

    @property
    def name(self) -> str:
        return "+".join(style.name for style, _ in self.styles)

    @property
    def settings(self) -> dict[str, Value]:
        """Those of the heaviest style."""
        return max(self.styles, key=lambda pair: pair[1])[0].settings

    def between(self, position: float) -> "Blend":
        """From its first style at 0 to its second at 1. A saved blend that is alone moves between its own two."""
        styles = [style for style, _ in self.named] if len(self.named) > 1 else self.presets
        if len(styles) != 2:
            raise RetimbreError("bad_setting", "A curve of blend moves from one style to another. Give two styles.")
        return Blend.of([(styles[0], 1 - position), (styles[1], position)], self.paths, self.remarks)


def saved_blend(name: str, blend: Blend, settings: Mapping[str, object]) -> Preset:
    """A preset that renders as `blend` does with `settings`, of which it keeps those that shape the sound.

    It holds copies of the styles. One style gives a plain preset, which can be learned again like any other.
    """
    given = {key: value for key, value in validate(settings).items() if SETTINGS[key].sound}
    stored = {key: value for key, value in blend.settings.items() if key != "steps" or "quality" not in given} | given
    if len(blend.presets) == 1:
        return replace(blend.presets[0], name=check_name(name), settings=stored)
    tags = tuple(dict.fromkeys(tag for preset in blend.presets for tag in preset.tags))[:MAX_TAGS]
    parts = tuple(
        (replace(preset, name=name_from(preset.name)), weight)
        for preset, weight in zip(blend.presets, blend.weights, strict=True)
    )
    return Preset(check_name(name), tags=tags, settings=stored, parts=parts)


def locate(text: str, library: Library) -> tuple[str | Path, float | None]:
    """Split a style's text into a preset's name or a path, and its weight. A colon that is part of either stays."""
    head, _, tail = text.rpartition(":")
    readings: list[tuple[str, float | None]] = [(text, None)]
    if head and not math.isnan(number_in(tail)):
        readings.append((head, number_in(tail)))
    for name, weight in readings:
        if entry := library.find(name):
            return entry.name, weight
        if name and os.path.exists(unlimited(path := Path(os.path.expanduser(name)))):  # noqa: PTH110, PTH111
            return path, weight
    if Path(name).suffix or Path(name).name != name:
        raise RetimbreError("unknown_style", f"{name} is neither a file nor a style. {Cure.LIST_STYLES}")
    return library.entry(name).name, weight


def blend_of(styles: Sequence[Style], library: Library, scratch: Path | None = None, tick: Tick = no_progress) -> Blend:
    """`tick` follows the reading of the styles that are audio."""
    if not 0 < len(styles) <= MAX_BLEND:
        raise RetimbreError("bad_request", f"A render cannot take {len(styles)} styles. Give 1 to {MAX_BLEND}.")
    presets, weights, paths, remarks = [], [], [], []
    for index, style in enumerate(styles):
        source, weight = style if isinstance(style, tuple) else (style, None)
        if isinstance(source, str):
            source, written = locate(source, library)
            weight = written if weight is None else weight
        if isinstance(source, str):
            presets.append(library.load(source))
        elif isinstance(source, Preset):
            presets.append(source)
        elif not isinstance(source, Clip) and Path(source).suffix.lower() == SUFFIX:
            presets.append(read_preset(Path(source)))
            paths.append(Path(source).absolute())
        else:
            audio = source if isinstance(source, Clip) else Path(source).absolute()
            examples, left_out = gather([audio], scratch, part(tick, index, len(styles)))
            presets.append(Preset(printable(name_of(audio)), examples))
            paths += [audio] if isinstance(audio, Path) else []
            remarks += left_out
        weights.append(weight)
    return Blend.of(list(zip(presets, shares(weights), strict=True)), paths, remarks)


def shares(weights: Sequence[float | None]) -> tuple[float, ...]:
    """Styles without a weight share what the others leave of 1, so `a` with `b:0.3` is 70 to 30."""
    given = [round(weight, 4) for weight in weights if weight is not None]
    if not all(0 <= weight <= 1000 for weight in given):
        raise RetimbreError("bad_request", "A blend's weight is out of range. Give a number from 0 to 1000.")
    left, unweighted = 1 - sum(given), len(weights) - len(given)
    if unweighted and left < -1e-9:
        raise RetimbreError("bad_request", "The weights leave nothing for the style that has none. Give each a weight.")
    filled = [max(left, 0) / unweighted if weight is None else round(weight, 4) for weight in weights]
    if not sum(filled):
        raise RetimbreError("bad_request", "Every style has weight 0. Give one of them more.")
    return tuple(round(weight / sum(filled), 6) for weight in filled)
