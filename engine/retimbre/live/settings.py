"""Which settings act on a stream. It loads no numpy, so the command line's help can ask."""

from collections.abc import Mapping
from dataclasses import replace

from retimbre.errors import RetimbreError
from retimbre.methods.registry import instant_method
from retimbre.settings import SETTINGS, SOUND_SETTINGS, Setting, Settings, Value, validate

GATE = Setting("Input that peaks under this level, in dBFS, is taken for silence.", -120, 0, name="gate")
LOOK_AHEAD = Setting(
    "short is for performing, and full for mixing.", options=("short", "full"), name="look_ahead", kind=str
)
CLIP_SETTINGS = ("strength", "mix", "keep_below", "transpose", "polyphony", "drums", "words", "scale")
"""Where only keys give the notes, a style's stored values of these are left out, so that each key plays its pitch."""
_NAMES = {*CLIP_SETTINGS, *instant_method().settings, "seed", "ceiling", "room"}
_OTHERWISE = (
    replace(SETTINGS["hear"], help="What the input is.", options=("line", "chords", "drums"), default="line"),
    replace(SETTINGS["drums"], help="Whether the hits that are heard are played.", options=("restyle", "mute")),
    replace(SETTINGS["ceiling"], help="The highest peak, in dBFS. Left out, it is -0.3."),
)
_LIVE = {one.name: one for one in (*SOUND_SETTINGS, *_OTHERWISE) if one.name in _NAMES}
LIVE_SETTINGS = list(_LIVE.values())
_CURES = {
    "method": f"A stream plays on the {instant_method().name}.",
    "hear": "Give line, chords or drums.",
    "drums": "Give restyle or mute.",
    "curve": "Move the setting with `set` instead.",
    "rate": "Make a new stream for another rate.",
}


def is_live(name: str, value: Value) -> bool:
    return name in _LIVE and (not _LIVE[name].choices or value in _LIVE[name].choices)


def checked(given: Mapping[str, object]) -> dict[str, Value | None]:
    """By their names with `_`, and with `gate`. None stays, for a setting that goes back to the style.

    A setting that cannot act live is refused, unless it is at its default.
    """
    values: dict[str, Value | None] = {key.replace("-", "_"): None for key in given}
    if (gate := given.get(GATE.name)) is not None:
        values[GATE.name] = GATE.parse(gate)
    for name, value in validate({key: value for key, value in given.items() if key != GATE.name}).items():
        if is_live(name, value):
            values[name] = value
        elif name in _NAMES or value != (instant_method().name if name == "method" else SETTINGS[name].default):
            cure = _CURES.get(name, "Leave it out, or render a clip.")
            raise RetimbreError("bad_setting", f"{SETTINGS[name].flag} cannot be {str(value)[:40]!r} live. {cure}")
    return values


def decided(given: Mapping[str, Value | None], stored: Mapping[str, Value], *, listen: bool) -> Settings:
    """A given setting beats the style's own."""
    own = {name: value for name, value in stored.items() if is_live(name, value)}
    own = {name: value for name, value in own.items() if listen or name not in CLIP_SETTINGS}
    asked = {name: value for name, value in given.items() if value is not None and name != GATE.name}
    return Settings(**{"hear": "line", **own, **asked})  # type: ignore[arg-type]
