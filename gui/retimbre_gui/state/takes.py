"""Takes on disk. A DAW may point at any of them, so the window never moves, replaces or deletes one.

Each clip has a folder, found by its audio rather than its path, and each take carries its own settings. So there is
no index to lose, and a take that was finished while the window was closed is listed like any other.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import soundfile
from pydantic import BaseModel, Field, ValidationError

from retimbre.audio.encode import slug
from retimbre.errors import RetimbreError
from retimbre.front_row import label_of
from retimbre.methods.registry import instant_method
from retimbre.settings import SETTINGS, Value, curves_in, validate
from retimbre_gui.formatting import blend_name, spoken
from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.playback.sound import Sound
from retimbre_gui.state.prefs import Mark

COPY_FORMATS = {".wav": "WAV, 32-bit float", ".flac": "FLAC, 24-bit", ".aiff": "AIFF, 24-bit", ".aif": "AIFF, 24-bit"}
_MARK = 10  # digits of a clip's digest, in the name of its folder


class Recipe(BaseModel):
    """What the engine writes into a result's comment."""

    styles: list[tuple[str, float]] = []
    backbone: str | None = None
    settings: dict[str, Value] = {}
    score: Annotated[str | None, Field(pattern="^[0-9a-f]{16}$")] = None
    """The digest of the notes that it was given, if it did not play the clip's own."""


@dataclass(frozen=True)
class Take:
    path: Path
    number: int
    recipe: Recipe
    mark: Mark = field(default_factory=Mark)

    @property
    def style(self) -> str:
        return blend_name(self.recipe.styles) or self.path.stem

    @property
    def name(self) -> str:
        return self.mark.name or self.style

    @property
    def file_name(self) -> str:
        """For a copy. A name that ends in .flac, say, asks for that format."""
        stem, dot, ending = self.mark.name.rpartition(".")
        if dot + ending.lower() in COPY_FORMATS:
            return f"{slug(stem)}.{ending.lower()}"
        return slug(self.mark.name) + self.path.suffix if self.mark.name else self.path.name

    @property
    def start(self) -> float:
        """Where the file begins, in the clip's time."""
        settings = self.recipe.settings
        return 0.0 if settings.get("keep_length") else float(settings.get("start", 0))

    def region(self, seconds: float) -> Span | None:
        """The part that was changed, of a clip that long. None is all of it."""
        start, end = float(self.recipe.settings.get("start", 0)), self.recipe.settings.get("end")
        return (start, min(float(end or seconds), seconds)) if start or end else None

    def describe(self, *, brief: bool) -> str:
        """Its sound settings. The brief form leaves out those at their default, and the usual method."""
        shown = [
            f"{label_of(name).lower()} {spoken(value)}"
            for name, value in self.recipe.settings.items()
            if SETTINGS[name].sound and not (brief and value in (SETTINGS[name].default, instant_method().name))
        ]
        curves = curves_in(self.recipe.settings.get("curve", ""))
        edited = ["piano roll"] if self.recipe.score else []
        return " · ".join([*edited, *(f"{label_of(name).lower()} curve" for name in curves), *shown])


def takes_root(home: Path) -> Path:
    return home / "takes"


def folder_with(digest: str, home: Path) -> Path | None:
    """That of the clip with this digest, if it has one yet."""
    return min(takes_root(home).glob(f"*-{digest[:_MARK]}"), default=None)


def folder_for(clip: Sound, home: Path) -> Path:
    return folder_with(clip.digest, home) or takes_root(home) / f"{slug(clip.name)}-{clip.digest[:_MARK]}"


def takes_in(folder: Path) -> list[Take]:
    """The oldest first."""
    paths = sorted(folder.glob("[!.]*.wav"), key=lambda path: (path.lstat().st_mtime_ns, path.name))
    return [Take(path, number, _recipe(path)) for number, path in enumerate(paths, 1)]


def _recipe(path: Path) -> Recipe:
    """Empty if another program has saved over the comment. The take is still listed."""
    try:
        with soundfile.SoundFile(path) as file:
            recipe = Recipe.model_validate_json(file.comment)
        recipe.settings = validate({name: value for name, value in recipe.settings.items() if name in SETTINGS})
    except (soundfile.SoundFileError, ValidationError, RetimbreError):
        return Recipe()
    return recipe
