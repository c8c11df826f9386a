"""From styles and settings to a method that is ready to run. Backbones and studied examples stay in memory here."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from retimbre.backbones import catalog
from retimbre.backbones.loading import load_backbone
from retimbre.devices import precision_for
from retimbre.errors import RetimbreError
from retimbre.learning.windows import example_windows
from retimbre.methods.catalog import method_for, settings_for
from retimbre.methods.conversion import Conversion, Generator
from retimbre.methods.diffusion import Diffusion
from retimbre.methods.gram import GramMatching
from retimbre.methods.sampling import schedule
from retimbre.presets.format import Preset
from retimbre.presets.styles import Blend
from retimbre.render.profile import Profile
from retimbre.render.windows import Method
from retimbre.settings import USUAL_STRENGTH, Settings, Value
from retimbre.voices import Recent, Voices

_MOST_GRAM_WINDOWS = 24
_GRAM_DECADES = 4  # that the style's weight covers, from strength 0 to 1


@dataclass(frozen=True)
class Plan:
    method: Method
    profile: Profile
    settings: Settings
    backbone: str | None = None
    notes: tuple[str, ...] = ()


class Planner:
    def __init__(self, home: Path, device: torch.device) -> None:
        self._home, self._device = home, device
        self.loaded: dict[Path, Voices] = {}
        self._studied = Recent[tuple[list[Tensor], Profile]](4)

    def voices(self, backbone: str) -> Voices:
        folder = catalog.require(os.fspath(backbone), self._home)
        if folder not in self.loaded:
            self.loaded[folder] = Voices(load_backbone(folder, self._device, precision_for(self._device)))
        return self.loaded[folder]

    def plan(self, blend: Blend, given: Mapping[str, Value], backbone: str | None) -> Plan:
        methods = {method_for({**blend.settings, **given}, one.learned, backbone): one.name for one in blend.presets}
        if len(methods) > 1:
            raise RetimbreError(
                "wrong_method",
                f"A blend needs one method, and {methods['cyclebegan']!r} is a CycleBEGAN voice but "
                f"{methods['diffusion']!r} is not. Choose another method, which will use their audio.",
            )
        [method] = methods
        if method == "diffusion":
            voices = self.voices(backbone or self._backbone_for(blend))
            return _diffusion(voices, blend, settings_for(method, voices.backbone.name, given, blend.settings))
        settings = settings_for(method, None, given, blend.settings)
        return _conversion(blend, settings) if method == "cyclebegan" else self._gram(blend, settings)

    def _backbone_for(self, blend: Blend) -> str:
        needs = {(preset.learned and preset.learned.backbone) or "compact": preset for preset in blend.presets}
        if len(needs) > 1:
            uses = " but ".join(f"{preset.name!r} runs on {name}" for name, preset in needs.items())
            raise RetimbreError(
                "wrong_backbone", f"A blend needs one backbone, and {uses}. Learn both on one with `retimbre train`."
            )
        [(name, preset)] = needs.items()
        if not catalog.is_installed(name, self._home):
            again = ", or learn it again from its stored audio with `retimbre train`" if preset.examples else ""
            raise RetimbreError(
                "missing_backbone",
                f"{preset.name!r} was learned on {name}, which is not installed. Run `retimbre pull {name}`{again}.",
            )
        return name

    def _gram(self, blend: Blend, settings: Settings) -> Plan:
        studies = [self._studied.get(preset.digest, partial(_study, preset)) for preset in blend.presets]
        lean = 10 ** (_GRAM_DECADES * (settings.strength - USUAL_STRENGTH))
        method = GramMatching(
            [(windows, share) for (windows, _), share in zip(studies, blend.weights, strict=True)],
            over_time=settings.method == "gram-time",
            balance=lean * settings.style_weight / settings.content_weight,
            steps=settings.steps,
            seed=settings.seed,
        )
        return Plan(method, Profile.blend([profile for _, profile in studies], blend.weights), settings)


def _study(preset: Preset) -> tuple[list[Tensor], Profile]:
    """Some windows from all through the examples, and the profile of them all."""
    if not preset.examples:
        raise RetimbreError(
            "wrong_method", f"The Gram methods need audio, and {preset.name!r} has none. Choose another method."
        )
    windows = list(example_windows(preset.examples))
    return windows[:: -(-len(windows) // _MOST_GRAM_WINDOWS)], Profile.of(windows)


def _diffusion(voices: Voices, blend: Blend, settings: Settings) -> Plan:
    backbone, ready = voices.backbone, [voices.voice(preset) for preset in blend.presets]
    timesteps = schedule(catalog.TUNINGS[backbone.name].depth(settings.strength), settings.steps)
    method = Diffusion(
        backbone,
        timesteps,
        partial(voices.contexts, blend.presets, blend.weights, timesteps),
        settings.guidance,
        settings.seed,
        reduce_bias=settings.steps > 1,  # beside a single step, it would be a third of the work
        second_order=settings.quality != "paper",
    )
    profile = Profile.blend([voice.profile for voice in ready], blend.weights)
    return Plan(method, profile, settings, backbone.name, tuple(voice.note for voice in ready if voice.note))


def _conversion(blend: Blend, settings: Settings) -> Plan:
    generators = []
    for preset, share in zip(blend.presets, blend.weights, strict=True):
        if preset.generator is None:
            raise RetimbreError(
                "wrong_method",
                f"{preset.name!r} is not a CycleBEGAN voice. Choose another method, or learn one with "
                "`retimbre train --learner cyclebegan --source FOLDER`.",
            )
        generators.append((Generator.of(torch.tensor(preset.generator)), share * settings.strength / USUAL_STRENGTH))
    profile = Profile.blend([Profile.stored_in(preset) for preset in blend.presets], blend.weights)
    return Plan(Conversion(generators), profile, settings)
