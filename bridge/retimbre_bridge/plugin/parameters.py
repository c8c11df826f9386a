"""The plug-in's parameters. Projects store their ids and positions, so those never change."""

from collections.abc import Mapping
from typing import NamedTuple

from retimbre.front_row import FRONT_ROW, label_of
from retimbre.live.settings import GATE, LIVE_SETTINGS, LOOK_AHEAD
from retimbre.settings import Setting, Value
from retimbre_bridge.plugin.protocol import STATUS_TEXTS

SLOTS = 128
FACTORY_MENU = (
    *("solo-cello", "alto-sax", "breathy-flute", "erhu", "string-section", "choir-aah", "talking-choir", "talk-box"),
    *("robot-voice", "guitar", "soft-harp", "tine-piano", "drawbar-organ", "wood-marimba", "steel-drum", "glass-bells"),
    *("synth-brass", "supersaw", "synth-echo", "chiptune", "warm-pad", "upright-bass", "sub-bass", "reese-bass"),
    *("squelch-bass", "studio-kit", "machine-kit", "body-percussion", "tuned-tabla", "birds", "water", "rain-shower"),
    "high-wind",
)
"""How a new instance's slots begin. Append only."""
CONTROLLER_IDS, NOTE_IDS, IDS_PER_CHANNEL = 0x1000, 0x2000, 0x100
"""VST3 sends MIDI's controllers as parameters. A note has an id too, with its velocity as the position."""
BEND = 129
CONTROLLERS = {
    101: 127,
    100: 127,
    99: 127,
    98: 127,
    6: 0,
    38: 0,
    121: 0,
    120: 0,
    123: 0,
    7: 100,
    10: 64,
    11: 127,
    64: 0,
    66: 0,
    BEND: 8192,
}
"""Those that the interpreter reads, each with its position at rest. On one frame they act in this order."""
_NEED_AUDIO = ("mix", "keep_below", "register", "words", "hear", "gate")
_UNITS = {"transpose": "st", "formant": "st", "keep_below": "Hz", "ceiling": "dB", "attack": "s", "release": "s"}
_TRAVELS = {"seed": (0, 127, 1), "polyphony": (0, 16, 1)}
_RESTS = {"ceiling": -0.3}  # what it is when it is left out
SWITCH = ("Off", "On")
_SWITCHES = {"register": "Keep register", "drums": "Mute drums"}
"""Hosts may draw a list of two as a bare switch, so its title says what the second is."""


class Parameter(NamedTuple):
    """A VST3 parameter.

    Its positions run from 0 to `last`. Each stands for one of `choices`, or else for `low + step * position`.
    """

    id: int
    name: str
    title: str
    last: int
    default: int = 0
    choices: tuple[str, ...] = ()
    low: float = 0
    step: float = 1
    units: str = ""
    unset: str = ""
    """If it has this, that is what position 0 is called, which leaves the setting out."""

    @property
    def needs_audio(self) -> bool:
        """Whether it acts on the effect alone."""
        return self.name in _NEED_AUDIO

    def value_at(self, position: int) -> Value | None:
        if self.choices:
            return self.choices[position]
        return None if self.unset and not position else round(self.low + self.step * position, 6)


def _listing(id_: int, name: str, title: str, choices: tuple[str, ...], default: int = 0) -> Parameter:
    return Parameter(id_, name, title, len(choices) - 1, default, choices)


def _of(setting: Setting) -> Parameter:
    name, title, default = setting.name, label_of(setting.name), _RESTS.get(setting.name, setting.default)
    assert setting.order is not None
    if setting.choices:
        rest = setting.choices.index(str(default))
        return _listing(setting.order, name, _SWITCHES.get(name, title), setting.choices, rest)
    low, high, step = _TRAVELS.get(name) or setting.travel or (setting.low, setting.high, 0.001)
    if default is None:
        low -= step
    units = _UNITS.get(name, "%" if high == 1 else "")
    last, rest = round((high - low) / step), 0 if default is None else round((float(default) - low) / step)
    return Parameter(setting.order, name, title, last, rest, (), low, step, units, "Own" if default is None else "")


STYLE = Parameter(200, "style", "Style", SLOTS - 1)
WINDOW = _listing(201, "window", "Open window", SWITCH)
STATUS = _listing(202, "status", "Status", tuple(STATUS_TEXTS.values()))
NEWS = Parameter(203, "news", "Changes", 999)
"""A hidden count of changes to the stored styles. A host hands it back on the one thread that may call the host."""
AHEAD = _listing(204, LOOK_AHEAD.name, "Full look-ahead", LOOK_AHEAD.choices)
OWN_DIALS = _listing(205, "own_dials", "Style's own dials", SWITCH, 1)
MPE = _listing(206, "mpe", "MPE", SWITCH)
_GATE = Parameter(207, GATE.name, "Gate", 71, low=-91, units="dB", unset="Off")
_FRONT = list(FRONT_ROW)
DIALS = [
    *map(_of, sorted(LIVE_SETTINGS, key=lambda one: _FRONT.index(one.name) if one.name in _FRONT else len(_FRONT))),
    _GATE,
]
"""Those that are a stream's settings."""
HEAR = next(one for one in DIALS if one.name == "hear")
PARAMETERS = {one.id: one for one in (STYLE, WINDOW, STATUS, AHEAD, *DIALS, OWN_DIALS, MPE, NEWS)}
"""By id, in the order in which hosts show them."""


def setting_at(dial: Parameter, positions: Mapping[int, int]) -> Value | None:
    """None is the style's own value, which a dial at its default has. `hear` never does, as it sets the latency."""
    is_left = positions[dial.id] == dial.default and positions[OWN_DIALS.id] and dial is not HEAR
    return None if is_left else dial.value_at(positions[dial.id])
