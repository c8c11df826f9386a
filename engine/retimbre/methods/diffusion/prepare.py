"""From styles and settings to a diffusion renderer."""

from functools import partial

from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones import catalog
from retimbre.methods.diffusion.backbones.loading import resident_backbone
from retimbre.methods.diffusion.embeddings import StyleEmbeddings
from retimbre.methods.diffusion.solver import schedule
from retimbre.methods.diffusion.transform import Diffusion
from retimbre.methods.mel.profile import Profile
from retimbre.methods.mel.renderer import MelRenderer
from retimbre.methods.registry import TUNINGS
from retimbre.methods.resources import Resources
from retimbre.settings import Settings
from retimbre.styles.blend import Blend


def prepare(blend: Blend, settings: Settings, resources: Resources) -> MelRenderer:
    assert settings.backbone, "the choice of a method that has backbones includes one"
    name = resources.stand_ins.get(settings.backbone, settings.backbone)
    for preset in blend.presets:
        if preset.learned and preset.learned.backbone == name and not catalog.is_installed(name, resources.home):
            again = ", or learn it again from its stored audio with `retimbre train`" if preset.examples else ""
            raise RetimbreError(
                "missing_backbone",
                f"{preset.name!r} was learned on {name}, which is not installed. Run `retimbre pull {name}`{again}.",
            )
    backbone = resident_backbone(name, resources)
    styles = StyleEmbeddings(backbone, resources.cache)
    embeddings = [styles.embedding(preset) for preset in blend.presets]
    timesteps = schedule(TUNINGS[backbone.name].depth(settings.strength), settings.steps)
    transform = Diffusion(
        backbone,
        timesteps,
        partial(styles.contexts, blend.presets, blend.weights, timesteps),
        settings.guidance,
        settings.seed,
        reduce_bias=settings.steps > 1,  # beside a single step, it would be a third of the work
        second_order=settings.quality != "paper",
    )
    profile = Profile.blend([one.profile for one in embeddings], blend.weights)
    return MelRenderer(transform, profile, settings, resources.device, [one.note for one in embeddings if one.note])
