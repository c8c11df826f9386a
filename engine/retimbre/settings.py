"""The render settings, each declared once. Validation, flags, OSC keys, MIDI, widgets and the docs read `SETTINGS`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Annotated, get_args

from retimbre.curves import BLEND, Points, parse_curves, spelled
from retimbre.errors import RetimbreError
from retimbre.methods.registry import METHODS, method_names

Value = float | int | bool | str
MAX_SEED = 2**24 - 1  # the largest whole number that survives OSC's 32-bit floats
MAX_SECONDS = 3 * 3600
USUAL_STRENGTH, USUAL_RATE = 0.65, 48_000
_SWITCH = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}
TONICS = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
SCALES = ("off", *(f"{tonic} {mode}" for mode in ("major", "minor", "chromatic") for tonic in TONICS))
"""Saved Sets and projects store a place in it, so it grows only at its end."""
_FLATS = {f"{above}b".lower(): tonic.lower() for tonic, above in zip(TONICS, (*TONICS[1:], "C"), strict=True)}


@dataclass(frozen=True)
class Setting:
    """What is known of a field of `Settings`, which gives it its `name`, `kind` and `default`."""

    help: str = ""
    low: float = 0
    high: float = 1
    options: tuple[str, ...] | Callable[[], tuple[str, ...]] = ()
    travel: tuple[float, float, float] | None = None
    """The first and last value and the step of a knob, where the whole range would be too coarse or out of tune."""
    sound: bool = True
    """Whether a preset may store it, and MIDI and the hosts' controls move it."""
    shared: bool = False
    """Whether it acts on every method. If not, it acts on those whose rows name it."""
    automatic: bool = False
    """Whether the style, the method or the backbone decides it when it is left out. Its `default` is then None."""
    moves: bool = False
    """Whether it can follow a curve."""
    summary: str = ""
    """Its options in a few words, where they are too many to list."""
    respell: Callable[[str], str] = str
    """Turns another name for an option into its own. Both are in lower case."""
    reader: Callable[[object], str] | None = None
    """Checks and spells a setting that is text of its own form."""
    controller: int | None = None
    """Its MIDI controller in the default map."""
    order: int | None = None
    """Its place among the hosts' controls. Live's automation and Reaper's saved state go by it, so it never changes."""
    name: str = ""
    kind: type = float
    default: Value | None = None

    @property
    def choices(self) -> tuple[str, ...]:
        return self.options() if callable(self.options) else self.options

    @property
    def methods(self) -> tuple[str, ...]:
        """Those that it acts on."""
        return tuple(name for name in method_names() if self.shared or self.name in METHODS[name].settings)

    @property
    def flag(self) -> str:
        return self.name.replace("_", "-")

    @property
    def span(self) -> str:
        """The legal values, in words."""
        if self.kind is bool or self.reader:
            return "NAME=T:V,T:V" if self.reader else "0 or 1"
        return (self.summary or ", ".join(self.choices)) if self.choices else f"{self.low:.10g} to {self.high:.10g}"

    def parse(self, given: object) -> Value:
        """Accept a number or its decimal string. Floats are rounded, so that every transport agrees on them."""
        if self.reader:
            return self.reader(given)
        text = str(given).strip().lower()
        if self.choices:
            if choice := {one.lower(): one for one in self.choices}.get(self.respell(text.removesuffix(".0"))):
                return int(choice) if self.kind is int else choice
        elif self.kind is bool:
            if text.removesuffix(".0") in _SWITCH:
                return _SWITCH[text.removesuffix(".0")]
        else:
            # Times keep microseconds, which is what it takes to name one sample.
            number = round(number_in(text), 6 if self.high == MAX_SECONDS else 4)
            if self.low <= number <= self.high and (self.kind is float or number.is_integer()):
                return number + 0.0 if self.kind is float else int(number)
        numbers = {int: "a whole number from ", float: "a number from "}
        wanted = ("one of " if self.choices and not self.summary else numbers.get(self.kind, "")) + self.span
        raise RetimbreError("bad_setting", f"{self.flag} cannot be {str(given)[:40]!r}. Give {wanted}.")


def number_in(text: str) -> float:
    """The number that `text` spells, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _scale_named(text: str) -> str:
    """It takes flats, a hyphen for the space, and a chromatic scale with no tonic."""
    words = text.replace("♯", "#").replace("♭", "b").replace("-", " ").replace("_", " ").split()
    return "c chromatic" if words == ["chromatic"] else " ".join(_FLATS.get(word, word) for word in words)


def curves_in(given: object) -> dict[str, Points]:
    return parse_curves(given, curve_ranges(), MAX_SECONDS)


def curve_ranges() -> dict[str, tuple[float, float]]:
    """The lowest and the highest value of all that can follow a curve, in the order of the hosts' controls."""
    return {BLEND: (0, 1)} | {one.name: (one.low, one.high) for one in SOUND_SETTINGS if one.moves}


# fmt: off
@dataclass(frozen=True)
class Settings:
    """Every setting of one render, decided."""

    strength: Annotated[float, Setting(
        "Moves the sound from the clip to the style. Over its default, the style takes over the playing too.",
        shared=True, moves=True, controller=20, order=0)] = USUAL_STRENGTH
    guidance: Annotated[float, Setting(
        "How much the style's character is exaggerated.",
        1, 10, automatic=True, moves=True, controller=21, order=1)] = 1.0
    steps: Annotated[int, Setting(
        "How many passes diffusion or a Gram method makes. More are slower, and no better on Compact.",
        1, 100, automatic=True, controller=22, order=2)] = 1
    seed: Annotated[int, Setting(
        "Each seed gives another take; the same seed gives the same one.",
        0, MAX_SEED, shared=True, controller=23, order=3)] = 0
    quality: Annotated[str, Setting(
        "Sets the steps, and the care over any phase that must be rebuilt. paper is the published method alone.",
        options=("draft", "standard", "paper"), controller=24, order=4)] = "standard"
    mix: Annotated[float, Setting(
        "Dry/wet: 0 is the clip, 1 is the stylized sound alone.",
        shared=True, moves=True, controller=25, order=5)] = 1.0
    tone: Annotated[float, Setting(
        "How fully every note has the example's own brightness and body.",
        moves=True, controller=26, order=6)] = 0.9
    highs: Annotated[float, Setting(
        "The level of the air above 10 kHz: the style's, or under the Gram methods and voices the clip's own.",
        moves=True, controller=27, order=7)] = 1.0
    follow_level: Annotated[float, Setting(
        "How closely the level follows the clip's. At 0 the sampler's notes have the example's attack and decay.",
        moves=True, controller=28, order=8)] = 0.6
    loop: Annotated[bool, Setting(
        "Make the end run into the start without a seam.", shared=True, controller=29, order=9)] = False
    cleanup: Annotated[float, Setting(
        "How much hiss, warble and stray notes are taken out.", moves=True, controller=30, order=10)] = 1.0
    method: Annotated[str, Setting(
        "The method to run. Left out, the style decides.",
        options=method_names, shared=True, automatic=True, controller=31, order=11)] = ""
    octave: Annotated[int, Setting(
        "Move a voice by an octave. Training sets it, from the two singers' ranges.",
        -1, 1, controller=102, order=12)] = 0
    follow_pitch: Annotated[float, Setting(
        "1 keeps the clip's bends and vibrato; 0 plays steady notes with the example's own.",
        moves=True, controller=103, order=13)] = 0.7
    register: Annotated[str, Setting(
        "auto may move the melody by whole octaves, to where the example is real; clip leaves it where it is.",
        options=("auto", "clip"), controller=104, order=14)] = "auto"
    transpose: Annotated[float, Setting(
        "Move the notes by this many semitones.",
        -24, 24, travel=(-24, 24, 1), moves=True, controller=105, order=15)] = 0.0
    polyphony: Annotated[int, Setting(
        "The most notes to play at once. 1 is the lead alone, and 0 is no limit.", 0, 16, controller=106, order=16)] = 0
    keep_below: Annotated[float, Setting(
        "Keep the clip's own sound under this frequency, in Hz. 0 is off.",
        0, 20_000, travel=(0, 1000, 10), shared=True, controller=107, order=17)] = 0.0
    tail: Annotated[float, Setting(
        "Seconds for the last notes to ring past the end. In a loop they wrap into its start.",
        0, 30, travel=(0, 10, 0.1), shared=True, controller=108, order=18)] = 0.0
    ceiling: Annotated[float | None, Setting(
        "The highest peak, in dBFS. Left out, it is the higher of the clip's own peak and -0.3.",
        -60, 24, travel=(-10, 0, 0.1), shared=True, controller=109, order=19)] = None
    drums: Annotated[str, Setting(
        "What becomes of a mix's drums: they are restyled with the rest, kept as they are, or taken out.",
        options=("restyle", "keep", "mute"), shared=True, controller=110, order=20)] = "restyle"
    hear: Annotated[str, Setting(
        "What the clip is: a single line, chords or a mix, or drums. auto decides, and follows a clip that changes.",
        options=("auto", "line", "chords", "drums"), controller=111, order=21)] = "auto"
    words: Annotated[float, Setting(
        "How much of the clip's vowels and consonants the style speaks.", moves=True, controller=112, order=22)] = 0.0
    scale: Annotated[str, Setting(
        "Snap the notes to a key. Slides between them stay, as far as follow-pitch says.",
        options=SCALES, summary="off, or a tonic with major, minor or chromatic, as in F# minor", respell=_scale_named,
        controller=113, order=23)] = "off"
    attack: Annotated[float | None, Setting(
        "Seconds in which a note rises to its full level. Left out, it is the example's own.",
        0, 10, travel=(0, 1, 0.01), controller=114, order=24)] = None
    release: Annotated[float | None, Setting(
        "Seconds in which a note that has ended dies away. Left out, it is the example's own.",
        0, 30, travel=(0, 5, 0.05), controller=115, order=25)] = None
    formant: Annotated[float, Setting(
        "Move the body's resonances by this many semitones, at the same pitch. Down is larger, and up is smaller.",
        -12, 12, travel=(-12, 12, 0.25), moves=True, controller=116, order=26)] = 0.0
    room: Annotated[float, Setting(
        "How much reverb there is, with the decay and colour of the example's own room.",
        shared=True, moves=True, controller=117, order=27)] = 0.0
    width: Annotated[float | None, Setting(
        "0 is mono, and 1 is wide. Left out, it is the clip's. Given for a mono clip, the result is stereo.",
        controller=118, order=28)] = None
    start: Annotated[float, Setting(
        "Where the region starts, in seconds.", 0, MAX_SECONDS, sound=False, shared=True)] = 0.0
    end: Annotated[float | None, Setting(
        "Where the region ends, in seconds.", 0, MAX_SECONDS, sound=False, shared=True)] = None
    keep_length: Annotated[bool, Setting(
        "Return the whole file, with only the region changed.", sound=False, shared=True)] = False
    content_weight: Annotated[float, Setting(
        "How much the Gram methods hold to the clip.", 0.01, 100, sound=False)] = 1.0
    style_weight: Annotated[float, Setting(
        "How much the Gram methods move to the style.", 0.01, 100, sound=False)] = 1.0
    bits: Annotated[int | None, Setting(
        "The file's bit depth: 16 or 24 with dither, or 32 for float. Left out, WAV is float, and FLAC and AIFF 24.",
        options=("16", "24", "32"), sound=False, shared=True)] = None
    rate: Annotated[int | None, Setting(
        "The sample rate for a MIDI file, in Hz. Left out, it is 48000. Audio keeps its own.",
        8000, 192_000, sound=False, shared=True)] = None
    tempo: Annotated[float | None, Setting(
        "Beats a minute, for a MIDI file that states none. Left out, it is 120.",
        4, 1000, sound=False, shared=True)] = None
    curve: Annotated[str | None, Setting(
        "A setting along the clip, in seconds, as in mix=0:0,4:1. blend moves from the first style to the second.",
        reader=lambda given: spelled(curves_in(given)), sound=False, shared=True)] = None
    backbone: str | None = None
    """A name or a folder, for a method that has backbones. It comes from the request or the style."""

    @cached_property
    def curves(self) -> dict[str, Points]:
        """By the name of the setting, whose own value they override."""
        return curves_in(self.curve or "")

    def values_of(self, name: str) -> list[float]:
        """A setting's values at the points of its curve, or its one value."""
        return [value for _, value in self.curves.get(name, [(0, getattr(self, name))])]

    def without(self, names: Sequence[str]) -> tuple["Settings", list[str]]:
        """With these at their defaults and with no curve, and the names of those that this changed."""
        usual = {name: getattr(Settings, name) for name in names}
        changed = [name for name in names if name in self.curves or getattr(self, name) != usual[name]]
        curve = spelled({name: points for name, points in self.curves.items() if name not in names})
        return replace(self, curve=curve or None, **usual), changed

    @property
    def used(self) -> dict[str, Value]:
        """Those that have a value, and act on the method."""
        acting = ((name, getattr(self, name)) for name, setting in SETTINGS.items() if self.method in setting.methods)
        return {name: value for name, value in acting if value is not None}
# fmt: on


def _declared(name: str, annotation: object) -> Setting:
    kind, setting = get_args(annotation)
    assert isinstance(setting, Setting)
    default = None if setting.automatic else getattr(Settings, name)
    return replace(setting, name=name, kind=next(iter(get_args(kind)), kind), default=default)


SETTINGS = {name: _declared(name, hint) for name, hint in Settings.__annotations__.items() if name != "backbone"}
SOUND_SETTINGS = sorted((one for one in SETTINGS.values() if one.sound), key=lambda one: one.order or 0)
"""In the order of the hosts' controls."""


def validate(given: Mapping[str, object]) -> dict[str, Value]:
    """Check settings by name, spelled with `-` or `_`. Those that are None are left out."""
    checked = {}
    for key, value in given.items():
        name = key.replace("-", "_")
        if name not in SETTINGS:
            near = get_close_matches(name, SETTINGS, 1)
            cure = f"Did you mean {near[0]}?" if near else f"The settings are {', '.join(SETTINGS)}."
            raise RetimbreError("bad_setting", f"There is no setting {key[:40]!r}. {cure}")
        if value is not None:
            checked[name] = SETTINGS[name].parse(value)
    return checked
