"""What the window remembers from one launch to the next."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from retimbre.live.settings import GATE
from retimbre.methods.registry import USUAL_LEARNER
from retimbre.settings import Value, validate
from retimbre_bridge import edited
from retimbre_bridge.play import USUAL_GATE_DB

FILE = "window.json"
MOST_BPM = 999
CLICK_BPMS = (30, 300)
MOST_BEATS = 7  # in a bar of the click
MOST_COUNT_IN = 2  # bars


class Plan(BaseModel):
    """How a style is to be learned. None leaves the choice to the engine."""

    learner: str = USUAL_LEARNER
    iterations: int | None = None
    backbone: str | None = None
    source: Path | None = None
    force: bool = False


class Mark(BaseModel):
    """What the user has said of a take. Its file never changes, since a project may point at it."""

    name: str = ""
    starred: bool = False


class Prefs(BaseModel):
    """The content of `window.json`. Fields that a later release adds are kept as they are."""

    model_config = ConfigDict(extra="allow")

    version: int = 1
    theme: Literal["dark", "light"] = "dark"
    view: str = "Try"
    layout: dict[str, str] = {}
    """Qt's saved geometry and splitter positions, in base 64."""
    output: str | None = None
    keyboard: str | None = None
    """The MIDI input that the Play view listens to."""
    hear: Literal["line", "chords", "drums"] = "line"
    gate: Annotated[float, Field(ge=GATE.low, le=GATE.high)] = USUAL_GATE_DB
    """With `hear`, for the Play view's audio input."""
    microphone: str | None = None
    """The last audio input, which a record button opens. No launch does."""
    click_bpm: Annotated[float, Field(ge=CLICK_BPMS[0], le=CLICK_BPMS[1])] = 120
    beats_per_bar: Annotated[int, Field(ge=1, le=MOST_BEATS)] = 4
    count_in: Annotated[int, Field(ge=0, le=MOST_COUNT_IN)] = 1
    """In bars."""
    click: bool = True
    """Whether it goes on after the count-in."""
    clips: list[str] = []
    """The latest first."""
    style: str = "erhu"
    other: str | None = None
    share: Annotated[float, Field(ge=0, le=1)] = 0.5
    settings: Annotated[dict[str, Value], AfterValidator(lambda settings: validate(settings))] = {}
    hidden: list[str] = []
    """Takes that were removed from the list."""
    marks: dict[str, Mark] = {}
    """By the take's path."""
    tempos: dict[str, Annotated[float, Field(ge=0, le=MOST_BPM)]] = {}
    """Those that were typed for recent clips, by path. 0 is no beat grid."""
    snap: bool = True
    show_notes: bool = True
    advanced: bool = False
    """Whether the Try view shows all the dials."""
    plans: dict[str, Plan] = {}
    """How each unfinished run was started, by its style's name, so that it can be resumed."""


def read_prefs(home: Path) -> tuple[Prefs, str | None]:
    """The good values, and what is wrong with the file, if anything."""
    reading = edited.read(home / FILE, Prefs)
    return reading.settings or Prefs(), reading.problem


def write_prefs(home: Path, prefs: Prefs, saved: Prefs) -> Path | None:
    """Write what has changed since `saved`, and so leave what was edited in the file meanwhile.

    Return where a file with a mistake was kept.
    """
    on_disk = edited.read(home / FILE, Prefs).settings or saved
    changes = {name: value for name, value in prefs if value != getattr(saved, name)}
    return edited.write(home / FILE, on_disk.model_copy(update=changes))
