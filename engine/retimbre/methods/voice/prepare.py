"""From voices and settings to a renderer that converts singing."""

import torch

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.mel.profile import Profile
from retimbre.methods.mel.renderer import MelRenderer
from retimbre.methods.resources import Resources
from retimbre.methods.voice.conversion import Conversion, Generator
from retimbre.settings import USUAL_STRENGTH, Settings
from retimbre.styles.blend import Blend


def prepare(blend: Blend, settings: Settings, resources: Resources) -> MelRenderer:
    generators = []
    for preset, share in zip(blend.presets, blend.weights, strict=True):
        if preset.generator is None:
            raise RetimbreError("wrong_method", f"{preset.name!r} is not a CycleBEGAN voice. {Cure.LEARN_VOICE}")
        generators.append((Generator.of(torch.tensor(preset.generator)), share * settings.strength / USUAL_STRENGTH))
    profile = Profile.blend([Profile.stored_in(preset) for preset in blend.presets], blend.weights)
    return MelRenderer(Conversion(generators), profile, settings, resources.device, only_filters=True)
