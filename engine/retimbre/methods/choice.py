"""Which method a render runs, and its settings decided. The window asks too, so this loads no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.catalog import kind_of
from retimbre.methods.registry import METHODS, NOTE_SETTINGS, Method, instant_method, method_of
from retimbre.methods.tuning import Tuning
from retimbre.settings import SETTINGS, Settings, Value
from retimbre.styles.format import Header, Preset

Styles = Sequence[Preset | Header]


def choose(
    styles: Styles, given: Mapping[str, Value], stored: Mapping[str, Value], backbone: str | None = None
) -> tuple[Settings, list[str]]:
    """The settings of a render, with its method and backbone, and a note if a setting is what chose the method."""
    if any(_stays_instant(style) for style in styles):  # its stored method must not hide that diffusion was asked for
        stored = off_the_sampler(stored)
    method, remarks = _method_for(styles, _asked(given, stored), backbone)
    backbone = (backbone or _backbone_for(styles, method)) if method.backbones else None
    tuning = method.backbones[kind_of(backbone)] if backbone else method.tuning
    settings = replace(decide({**given, "method": method.name}, stored, tuning), backbone=backbone)
    if method.backbones and not has_draft(styles, settings):
        settings, idle = settings.without(NOTE_SETTINGS)
        remarks += [f"With no draft from the sampler, {name} does nothing." for name in idle]
    return settings, remarks


def has_draft(styles: Styles, settings: Settings) -> bool:
    """Whether diffusion starts from the sampler's draft, and not from the clip."""
    with_audio = (style.examples if isinstance(style, Preset) else style.clips for style in styles)
    return settings.quality != "paper" and all(with_audio)


def needing_audio(method: str) -> tuple[str, ...]:
    """The settings that work on a clip's own sound, which a MIDI file does not have."""
    return ("mix", "keep_below", "words", *(["strength"] if method == instant_method().name else []))


def decide(given: Mapping[str, Value], stored: Mapping[str, Value], tuning: Tuning) -> Settings:
    """Fill in the defaults. A setting that does not act on the method stays at its own."""
    asked = _asked(given, stored)
    acting = {name: value for name, value in asked.items() if asked["method"] in SETTINGS[name].methods}
    settings = Settings(**{"guidance": tuning.guidance, **acting})  # type: ignore[arg-type]
    if settings.end is not None and settings.end <= settings.start:
        raise RetimbreError(
            "bad_setting",
            f"The region ends at {settings.end:g} s but starts at {settings.start:g} s. Give a later end.",
        )
    return settings if "steps" in acting else replace(settings, steps=tuning.steps(settings.quality, settings.strength))


def on_the_sampler(stored: Mapping[str, Value]) -> dict[str, Value]:
    """The settings of a style that learning did not improve."""
    return {**stored, "method": instant_method().name}


def off_the_sampler(stored: Mapping[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in stored.items() if (name, value) != ("method", instant_method().name)}


def _asked(given: Mapping[str, Value], stored: Mapping[str, Value]) -> dict[str, Value]:
    """A given setting beats a given quality, which beats the preset's `stored` settings."""
    return {**{name: value for name, value in stored.items() if name != "steps" or "quality" not in given}, **given}


def _stays_instant(style: Preset | Header) -> bool:
    """Whether it is a style that learning did not improve."""
    return style.learned is not None and style.settings.get("method") == instant_method().name


def _method_for(styles: Styles, asked: Mapping[str, Value], backbone: str | None) -> tuple[Method, list[str]]:
    if "method" in asked:
        return METHODS[str(asked["method"])], []
    if backbone:
        return next(method for method in METHODS.values() if method.backbones), []
    usual = instant_method()
    gained = (style for style in styles if not _stays_instant(style))
    if learned := [(style.name, method_of(style.learned.learner)) for style in gained if style.learned]:
        name, own = min(learned, key=lambda pair: pair[1].instant_rank)
        for other in styles:
            if not (method_of(other.learned.learner) is own if other.learned else own.instant_rank):
                raise RetimbreError(
                    "wrong_method",
                    f"A blend needs one method, and {name!r} was learned for {own.name} but {other.name!r} was not. "
                    "Choose another method, which will use their audio.",
                )
        return own, []
    for method in METHODS.values():
        for name, wanted in method.implied_by.items():
            if method is not usual and name in asked and wanted in (None, asked[name]):
                cause = f"{name} {wanted}" if wanted else name
                return method, [f"Rendered by {method.name}, since {cause} is set. Without it, {usual.name} is used."]
    return usual, []


def _backbone_for(styles: Styles, method: Method) -> str:
    usual = next(iter(method.backbones))
    needs = {(style.learned and style.learned.backbone) or usual: style for style in styles}
    if len(needs) > 1:
        uses = " but ".join(f"{style.name!r} runs on {name}" for name, style in needs.items())
        raise RetimbreError("wrong_backbone", f"A blend needs one backbone, and {uses}. {Cure.LEARN_BOTH}")
    return next(iter(needs), usual)
