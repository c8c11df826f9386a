"""Which MIDI input is used, and what its controllers, notes and programs do. Users edit it as `<home>/midi.json`."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from retimbre.errors import RetimbreError
from retimbre.methods.registry import METHODS
from retimbre.settings import SETTINGS, SOUND_SETTINGS, Setting, Value
from retimbre.styles.library import Library
from retimbre_bridge import edited, programs

FILE = "midi.json"
VIRTUAL_PORT = "Retimbre"
"""The name that makes the engine offer an input of its own, on macOS and Linux."""
Action = Literal["again", "new_seed", "cancel"]
ACTIONS: dict[Action, str] = {
    "again": "Render the last clip again, with the style and the settings as MIDI has left them.",
    "new_seed": "The same, with a new random seed.",
    "cancel": "Cancel the renders of the last clip. Training goes on.",
}
ANY_METHOD = "any_method"
"""A second controller for `method`. The first has its four values, and this one a fixed slot for every method."""
CONTROLLABLE = (*(setting.name for setting in SOUND_SETTINGS), ANY_METHOD)
_ANY_METHOD_CONTROLLER = 119
_SLOT_WIDTH = 8  # positions of that controller for each method
_FIRST_METHODS = 4  # that the controller of `method` reaches
TARGETS: tuple[str, ...] = (*CONTROLLABLE, *get_args(Action))
_FIRST_NOTE = 36  # the first pad of a drum rack
FIXED_PROGRAMS = dict(
    enumerate(
        (
            *("alto-sax", "body-percussion", "breathy-flute", "choir-aah", "high-wind", "machine-kit", "rain-shower"),
            *("reese-bass", "soft-harp", "solo-cello", "squelch-bass", "string-section", "studio-kit", "sub-bass"),
            *("synth-brass", "tine-piano", "tuned-tabla", "upright-bass", "warm-pad", "wood-marimba"),
            *("talking-choir", "robot-voice", "talk-box"),
        ),
        100,
    )
)
"""Factory styles that the count through the library passes over, so that no saved program change moves. Append only."""
_Number = Annotated[int, Field(ge=0, le=127)]


class MidiMap(BaseModel):
    """The content of `midi.json`.

    `channel` is 1 to 16, or None for all. A program that is not in `programs` counts through the library.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    version: Annotated[int, Field(ge=1)] = 1
    port: str | None = None
    channel: Annotated[int, Field(ge=1, le=16)] | None = None
    controllers: dict[str, _Number] = {
        one.name: one.controller for one in SOUND_SETTINGS if one.controller is not None
    } | {ANY_METHOD: _ANY_METHOD_CONTROLLER}
    notes: dict[Action, _Number] = {action: at for at, action in enumerate(ACTIONS, _FIRST_NOTE)}
    programs: dict[_Number, str] = {}

    @field_validator("version")
    @classmethod
    def _not_newer(cls, version: int) -> int:
        if version > 1:
            raise ValueError("a newer Retimbre wrote it")
        return version

    @field_validator("controllers")
    @classmethod
    def _known(cls, controllers: dict[str, int]) -> dict[str, int]:
        if unknown := [name for name in controllers if name not in CONTROLLABLE]:
            raise ValueError(f"{unknown[0][:40]!r} is no setting{_hint(unknown[0])}")
        return controllers

    def number_of(self, target: str) -> int | None:
        return next((at for name, at in (*self.controllers.items(), *self.notes.items()) if name == target), None)

    def bind(self, target: str, number: int | None) -> Self:
        """Give a setting its controller, or an action its note, and take that from any other. None unbinds."""
        table = "controllers" if target in CONTROLLABLE else "notes"
        kept = {name: old for name, old in getattr(self, table).items() if name != target and old != number}
        return self.model_validate(self.model_dump() | {table: kept if number is None else kept | {target: number}})


def _hint(name: str) -> str:
    return "".join(f" (did you mean {near!r}?)" for near in get_close_matches(name.lower(), CONTROLLABLE, 1))


def parse_map(text: str) -> MidiMap:
    """A map from a program, which has to be right in every part."""
    midi_map, faults = edited.parse(text.encode(errors="replace"), MidiMap)
    if faults or not midi_map:
        raise RetimbreError("bad_midi_map", f"That is not a usable MIDI map: {faults[0]}. Mend it.")
    return midi_map


def style_at(program: int, midi_map: MidiMap, library: Library) -> str | None:
    """The style that is pinned to a program number, else the one that was given that number, else a fixed one."""
    if pinned := midi_map.programs.get(program):
        return library.entry(pinned).name
    counted = [one.name for one in library.scan()[0] if not (one.factory and one.name in FIXED_PROGRAMS.values())]
    return programs.numbered(counted, library.folder.parent).get(program) or FIXED_PROGRAMS.get(program)


def read_map(home: Path) -> edited.Reading[MidiMap]:
    return edited.read(home / FILE, MidiMap)


def load_map(home: Path) -> MidiMap:
    """Like `read_map`, but raise what is wrong with the file."""
    reading = read_map(home)
    if reading.problem or not reading.settings:
        raise RetimbreError("bad_midi_map", str(reading.problem))
    return reading.settings


def save_map(home: Path, midi_map: MidiMap) -> Path | None:
    """Return where a file with a mistake was kept."""
    return edited.write(home / FILE, midi_map)


def change_at(target: str, position: int) -> tuple[str, Value] | None:
    """The setting that one of CONTROLLABLE sets at 0 to 127, and its value. None is a slot that no method has yet."""
    if target != ANY_METHOD:
        return target, value_at(SETTINGS[target], position)
    return next((("method", name) for name, row in METHODS.items() if row.slot == position // _SLOT_WIDTH), None)


def value_at(setting: Setting, position: int) -> Value:
    """What a controller's 0 to 127 means. A range of whole numbers too wide for it, like the seed's, is cut short."""
    if setting.choices:
        choices = setting.choices[:_FIRST_METHODS] if setting.name == "method" else setting.choices
        return choices[position * len(choices) // 128]
    if setting.travel:
        first, last, step = setting.travel
        return setting.parse(first + step * round((last - first) / step * position / 127))
    if setting.kind is bool:
        return position >= 64
    if setting.kind is int:
        return round(setting.low + min(setting.high - setting.low, 127) * position / 127)
    return setting.parse(setting.low + (setting.high - setting.low) * position / 127)
