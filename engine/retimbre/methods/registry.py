"""The methods, one row each. Menus, help, the docs' tables and validation all read these rows.

A row is plain data and names its code as text, so listing the methods imports none of them.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from retimbre.methods.libraries import require_torch
from retimbre.methods.tuning import Tuning


@dataclass(frozen=True)
class Learner:
    """A way of training a style. `entry` is `module:function`, with the signature of `methods.learner.SetUp`."""

    name: str
    title: str
    help: str
    entry: str
    takes_source: bool = False
    """Whether it also needs recordings of the sound to convert from."""
    is_alias: bool = False
    """Whether it is only another name that presets and scripts use, which menus leave out."""

    def set_up(self, *arguments: Any) -> Any:
        return pkgutil.resolve_name(self.entry)(*arguments)


@dataclass(frozen=True)
class Method:
    """`entry` is `module:function`, with the signature of `methods.renderer.Prepare`."""

    name: str
    entry: str
    slot: int
    """Its place in every menu and on the MIDI controllers. Saved Sets store the place, so it never changes."""
    settings: tuple[str, ...] = ()
    """Those that act on it, besides the ones that `Setting.shared` gives every method."""
    plays_midi: bool = False
    """Whether its `entry` also takes a performance. If not, MIDI reaches it as the draft of a method that does."""
    follows_curves: bool = False
    """Whether its renderer does. If not, it is run at several values, and the results are crossfaded."""
    uses_torch: bool = False
    learners: tuple[Learner, ...] = ()
    """A style that one of these has learned runs on this method."""
    instant_rank: int = 0
    """The highest plays instant styles. Above 0, a method can blend instant styles with its own learned ones."""
    implied_by: Mapping[str, str | None] = field(default_factory=dict)
    """Settings that ask for this method for an instant style: with that value, or with any if None."""
    tuning: Tuning = field(default_factory=Tuning)
    backbones: Mapping[str, Tuning] = field(default_factory=dict)
    """The models that it runs on, the usual one first, each with a tuning in place of the row's."""

    def prepare(self, *arguments: Any) -> Any:
        if self.uses_torch:
            require_torch()
        return pkgutil.resolve_name(self.entry)(*arguments)


TUNINGS = {
    "compact": Tuning(guidance=1.0, draft_steps=1, standard_steps=1, least_depth=0.0, curve=3.0),
    "riffusion": Tuning(guidance=4.0, draft_steps=5, standard_steps=10, least_depth=0.0, curve=1.0),
}
_MEL = ("quality", "tone", "highs", "follow_level", "cleanup")
NOTE_SETTINGS = (
    *("follow_pitch", "register", "transpose", "polyphony", "hear", "words"),
    *("scale", "attack", "release", "formant", "width"),
)
"""Those that act on the notes that the sampler plays, and so on diffusion only where it has a draft."""
_GRAM = (*_MEL, "steps", "content_weight", "style_weight")
_INVERSION = "retimbre.methods.diffusion.learning:set_up"
_GRAM_TUNING = Tuning(draft_steps=2, standard_steps=6, paper_steps=30)

METHODS: dict[str, Method] = {
    method.name: method
    for method in (
        Method(
            "diffusion",
            "retimbre.methods.diffusion.prepare:prepare",
            slot=0,
            settings=(*_MEL, "guidance", "steps", *NOTE_SETTINGS),
            plays_midi=True,
            uses_torch=True,
            learners=(
                Learner("tve", "Time-varying", "a word that varies with the timestep, as in the paper", _INVERSION),
                Learner("tve-word", "Time-varying", "another name for tve", _INVERSION, is_alias=True),
                Learner("ti", "Constant", "one constant word, which does as well on Compact", _INVERSION),
            ),
            instant_rank=1,
            implied_by={"guidance": None, "steps": None, "quality": "paper"},
            backbones=TUNINGS,
        ),
        Method(
            "gram-time",
            "retimbre.methods.gram.prepare:prepare_over_time",
            slot=1,
            settings=_GRAM,
            uses_torch=True,
            tuning=_GRAM_TUNING,
        ),
        Method(
            "gram-2d",
            "retimbre.methods.gram.prepare:prepare_2d",
            slot=2,
            settings=_GRAM,
            uses_torch=True,
            tuning=_GRAM_TUNING,
        ),
        Method(
            "cyclebegan",
            "retimbre.methods.voice.prepare:prepare",
            slot=3,
            settings=(*_MEL, "octave"),
            uses_torch=True,
            learners=(
                Learner(
                    "cyclebegan",
                    "Voice (CycleBEGAN)",
                    "a voice",
                    "retimbre.methods.voice.learning:set_up",
                    takes_source=True,
                ),
            ),
        ),
        Method(
            "sampler",
            "retimbre.methods.sampler.prepare:prepare",
            slot=4,
            settings=("tone", "highs", "cleanup", "follow_level", *NOTE_SETTINGS),
            plays_midi=True,
            follows_curves=True,
            instant_rank=2,
        ),
    )
}


def method_names() -> tuple[str, ...]:
    """In the order of their slots."""
    return tuple(sorted(METHODS, key=lambda name: METHODS[name].slot))


def instant_method() -> Method:
    """The one that plays instant styles."""
    return max(METHODS.values(), key=lambda method: method.instant_rank)


def learners() -> dict[str, Learner]:
    """By name, the usual one first."""
    return {learner.name: learner for method in METHODS.values() for learner in method.learners}


def method_of(learner: str) -> Method:
    """The method that runs what a learner has learned."""
    return next(method for method in METHODS.values() if any(one.name == learner for one in method.learners))


USUAL_LEARNER = next(iter(learners()))
