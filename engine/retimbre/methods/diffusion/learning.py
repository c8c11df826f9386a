"""Setting textual inversion up with a style's examples."""

from collections.abc import Callable
from functools import partial

from retimbre.methods.choice import decide
from retimbre.methods.diffusion.backbones import catalog
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.backbones.loading import resident_backbone
from retimbre.methods.diffusion.drafts import rendered
from retimbre.methods.diffusion.embeddings import StyleEmbeddings
from retimbre.methods.diffusion.gain import GainRenderer
from retimbre.methods.diffusion.inversion import Inversion
from retimbre.methods.diffusion.judge import Judge
from retimbre.methods.diffusion.material import (
    JUDGED_SHIFTS,
    JUDGED_STUDIES,
    LEARNED_SHIFTS,
    LEARNED_STUDIES,
    pairs_of,
    studies_of,
    windows_of,
)
from retimbre.methods.diffusion.prepare import diffusion_of
from retimbre.methods.learner import TrainingSetup
from retimbre.methods.registry import TUNINGS
from retimbre.methods.resources import Resources
from retimbre.methods.sampler.prepare import corpus_for
from retimbre.request import TrainRequest
from retimbre.styles.blend import Blend
from retimbre.styles.format import Preset
from retimbre.system.progress import Tick, no_progress


def inversions_of(
    preset: Preset, backbone: Backbone, resources: Resources, tick: Tick = no_progress
) -> Callable[[str], Inversion]:
    """The start of a run, for any learner. A texture has no right way to play a note, so it learns from studies."""
    start = partial(Inversion, backbone, windows_of(preset))
    if not backbone.refines:
        return start
    if corpus_for(preset, resources.cache).pitched:
        return partial(start, pairs=pairs_of(preset, LEARNED_SHIFTS, resources, tick))
    return partial(start, studies=studies_of(preset, LEARNED_STUDIES, resources, tick))


def set_up(preset: Preset, request: TrainRequest, resources: Resources, tick: Tick) -> TrainingSetup:
    on_gpu = resources.device.type == "cuda" and catalog.is_installed("riffusion", resources.home)
    backbone = resident_backbone(request.backbone or ("riffusion" if on_gpu else "compact"), resources)
    styles = StyleEmbeddings(backbone, resources.cache)

    def closer(learned: Preset) -> float:
        settings = decide({"method": "diffusion"}, {}, TUNINGS[backbone.name])
        refine = GainRenderer(diffusion_of(styles, Blend.of([(learned, 1)]), settings), resources.device)
        judge = Judge(pairs_of(preset, JUDGED_SHIFTS, resources), studies_of(preset, JUDGED_STUDIES, resources))
        return judge.closer(lambda draft: rendered(draft, refine, resources))

    return TrainingSetup(
        inversions_of(preset, backbone, resources, tick)(request.learner),
        styles.profile(preset).stored_with(preset),
        catalog.ITERATIONS[backbone.name],
        backbone.fingerprint,
        backbone.name,
        judge=closer,
    )
