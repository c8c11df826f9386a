"""The one table of render settings. Validation, flags, OSC keys, MIDI, widgets and the reference page read it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from difflib import get_close_matches

from retimbre.errors import RetimbreError

Value = float | int | bool | str
MAX_SEED = 2**24 - 1  # the largest whole number that survives OSC's 32-bit floats
MAX_SECONDS = 3 * 3600
USUAL_STRENGTH = 0.65
GRAM_METHODS = ("gram-time", "gram-2d")
METHODS = ("diffusion", *GRAM_METHODS, "cyclebegan")
_SWITCH = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}


@dataclass(frozen=True)
class Setting:
    """`default` is None where the backbone or the clip decides. A preset may store the `sound` settings."""

    name: str
    kind: type
    default: Value | None
    help: str
    low: float = 0
    high: float = 1
    choices: tuple[str, ...] = ()
    sound: bool = True
    methods: tuple[str, ...] = METHODS
    """Those that it acts on."""

    @property
    def flag(self) -> str:
        return self.name.replace("_", "-")

    @property
    def span(self) -> str:
        """The legal values, in words."""
        if self.kind is bool:
            return "0 or 1"
        return ", ".join(self.choices) if self.choices else f"{self.low:.10g} to {self.high:.10g}"

    def parse(self, given: object) -> Value:
        """Accept a number or its decimal string. Floats are rounded, so that every transport agrees on them."""
        text = str(given).strip().lower()
        if self.choices:
            if text in self.choices:
                return text
        elif self.kind is bool:
            if text.removesuffix(".0") in _SWITCH:
                return _SWITCH[text.removesuffix(".0")]
        else:
            # Times keep microseconds, which is what it takes to name one sample.
            number = round(number_in(text), 6 if self.high == MAX_SECONDS else 4)
            if self.low <= number <= self.high and (self.kind is float or number.is_integer()):
                return number + 0.0 if self.kind is float else int(number)
        wanted = {int: "a whole number from ", float: "a number from ", str: "one of "}.get(self.kind, "") + self.span
        raise RetimbreError("bad_setting", f"{self.flag} cannot be {str(given)[:40]!r}. Give {wanted}.")


def number_in(text: str) -> float:
    """The number that `text` spells, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan


SETTINGS: dict[str, Setting] = {
    setting.name: setting
    for setting in (
        Setting("strength", float, USUAL_STRENGTH,
                "How far the sound moves toward the style. Higher keeps less of the melody."),
        Setting("guidance", float, None, "How much the style's character is exaggerated.", 1, 10,
                methods=("diffusion",)),
        Setting("steps", int, None, "Steps of denoising, or of Gram matching. More are slower and finer.", 1, 100,
                methods=("diffusion", *GRAM_METHODS)),
        Setting("seed", int, 0, "Each seed gives another take; the same seed gives the same one.", 0, MAX_SEED),
        Setting("quality", str, "standard", "Sets the steps and the care taken over phase.",
                choices=("draft", "standard", "paper")),
        Setting("mix", float, 1.0, "Dry/wet: 0 is the clip, 1 is the stylized sound alone."),
        Setting("tone", float, 0.9, "How closely the result is matched to the example's tone and clarity."),
        Setting("highs", float, 1.0, "How much of the clip's air above 10 kHz comes back."),
        Setting("follow_level", float, 0.6, "How closely the level follows the clip's rises and falls."),
        Setting("loop", bool, False, "Make the end run into the start without a seam."),
        Setting("cleanup", float, 1.0, "How much hiss, warble and stray notes are taken out."),
        Setting("method", str, None, "The method to run. Left out, the style decides.", choices=METHODS),
        Setting("octave", int, 0, "Move a voice by an octave. Training sets it, from the two singers' ranges.", -1, 1,
                methods=("cyclebegan",)),
        Setting("start", float, 0.0, "Where the region starts, in seconds.", 0, MAX_SECONDS, sound=False),
        Setting("end", float, None, "Where the region ends, in seconds.", 0, MAX_SECONDS, sound=False),
        Setting("keep_length", bool, False, "Return the whole file, with only the region changed.", sound=False),
        Setting("content_weight", float, 1.0, "How much the Gram methods hold to the clip.", 0.01, 100,
                sound=False, methods=GRAM_METHODS),
        Setting("style_weight", float, 1.0, "How much the Gram methods move to the style.", 0.01, 100,
                sound=False, methods=GRAM_METHODS),
    )
}  # fmt: skip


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


@dataclass(frozen=True)
class Settings:
    """Every setting of one render, decided."""

    strength: float
    guidance: float
    steps: int
    seed: int
    quality: str
    mix: float
    tone: float
    highs: float
    follow_level: float
    loop: bool
    cleanup: float
    method: str
    octave: int
    start: float
    end: float | None
    keep_length: bool
    content_weight: float
    style_weight: float

    @property
    def used(self) -> dict[str, Value]:
        """Those that have a value, and act on the method."""
        values = asdict(self).items()
        return {name: value for name, value in values if value is not None and self.method in SETTINGS[name].methods}


@dataclass(frozen=True)
class Tuning:
    """How the dials act on one backbone, or on a method that has none."""

    guidance: float = 1.0
    draft_steps: int = 1
    standard_steps: int = 1
    paper_steps: int = 50
    least_depth: float = 1.0
    """The share of the noise schedule below which the backbone changes nothing that can be heard."""
    curve: float = 1.0
    """Over 1, the dial slows toward the top, where each timestep counts for more."""

    def depth(self, strength: float) -> float:
        """The share of the noise schedule that a strength stands for."""
        return 1 - (1 - self.least_depth) * math.pow(1 - strength, self.curve)

    def steps(self, quality: str, strength: float) -> int:
        paper = max(1, round(self.paper_steps * self.depth(strength)))
        return {"draft": self.draft_steps, "standard": self.standard_steps, "paper": paper}[quality]


def decide(given: Mapping[str, Value], stored: Mapping[str, Value], tuning: Tuning) -> Settings:
    """A given setting beats a given quality, which beats the preset's `stored` settings, which beat the defaults."""
    values: dict[str, Value | None] = {name: setting.default for name, setting in SETTINGS.items()}
    values |= {"guidance": tuning.guidance, "method": METHODS[0]}
    values |= {**stored, **({"steps": None} if "quality" in given else {}), **given}
    values["steps"] = values["steps"] or tuning.steps(str(values["quality"]), float(values["strength"] or 0))
    if values["method"] not in SETTINGS["octave"].methods:
        values["octave"] = 0
    settings = Settings(**values)  # type: ignore[arg-type]
    if settings.end is not None and settings.end <= settings.start:
        raise RetimbreError(
            "bad_setting",
            f"The region ends at {settings.end:g} s but starts at {settings.start:g} s. Give a later end.",
        )
    return settings
