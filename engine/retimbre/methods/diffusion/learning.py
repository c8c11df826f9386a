"""Setting textual inversion up with a style's examples."""

from retimbre.methods.diffusion.backbones import catalog
from retimbre.methods.diffusion.backbones.loading import resident_backbone
from retimbre.methods.diffusion.embeddings import encode_examples
from retimbre.methods.diffusion.inversion import Inversion
from retimbre.methods.learner import TrainingSetup
from retimbre.methods.resources import Resources
from retimbre.request import TrainRequest
from retimbre.styles.format import Preset


def set_up(preset: Preset, request: TrainRequest, resources: Resources) -> TrainingSetup:
    on_gpu = resources.device.type != "cpu" and catalog.is_installed("riffusion", resources.home)
    backbone = resident_backbone(request.backbone or ("riffusion" if on_gpu else "compact"), resources)
    latents, profile = encode_examples(preset.examples, backbone)
    if not latents.isfinite().all() and backbone.use_full_precision():
        latents, profile = encode_examples(preset.examples, backbone)
    return TrainingSetup(
        Inversion(backbone, latents, request.learner),
        profile.stored_with(preset),
        "words",
        catalog.ITERATIONS[backbone.name],
        backbone.fingerprint,
        backbone.name,
    )
