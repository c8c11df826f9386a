"""What the window remembers from one launch to the next."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from retimbre.files import write_whole
from retimbre.methods.registry import USUAL_LEARNER
from retimbre.settings import Value


class Plan(BaseModel):
    """None leaves the choice to the engine."""

    learner: str = USUAL_LEARNER
    iterations: int | None = None
    backbone: str | None = None
    source: Path | None = None
    force: bool = False


class Prefs(BaseModel):
    """Fields that a later release adds are kept as they are."""

    model_config = ConfigDict(extra="allow")

    version: int = 1
    theme: Literal["dark", "light"] = "dark"
    view: str = "Try"
    layout: dict[str, str] = {}
    """Qt's saved geometry and splitter positions, in base 64."""
    output: str | None = None
    clips: list[str] = []
    """The latest first."""
    style: str = "erhu"
    other: str | None = None
    share: Annotated[float, Field(ge=0, le=1)] = 0.5
    settings: dict[str, Value] = {}
    hidden: list[str] = []
    """Takes that were removed from the list."""
    plans: dict[str, Plan] = {}
    """How each unfinished run was started, by its style's name, so that it can be resumed."""


def read_prefs(home: Path) -> Prefs:
    """A missing or damaged file gives the defaults: nothing in it is work that could be lost."""
    try:
        return Prefs.model_validate_json((home / "window.json").read_text("utf-8-sig", "replace"))
    except (OSError, ValidationError):
        return Prefs()


def write_prefs(home: Path, prefs: Prefs) -> None:
    write_whole(home / "window.json", prefs.model_dump_json(indent=1).encode(), replace=True)
