"""From styles and settings to a diffusion renderer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from retimbre.audio.buffer import DiskBuffer
from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.choice import has_draft
from retimbre.methods.diffusion.backbones import catalog
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.backbones.loading import resident_backbone
from retimbre.methods.diffusion.embeddings import StyleEmbeddings
from retimbre.methods.diffusion.gain import GainRenderer
from retimbre.methods.diffusion.solver import schedule
from retimbre.methods.diffusion.transform import Diffusion
from retimbre.methods.mel.profile import Profile
from retimbre.methods.registry import METHODS, TUNINGS
from retimbre.methods.renderer import Renderer
from retimbre.methods.resources import Resources
from retimbre.score.note_list import NoteList
from retimbre.score.performance import Performance
from retimbre.settings import USUAL_STRENGTH, Settings
from retimbre.styles.blend import Blend
from retimbre.system.parallel import one_blas_thread
from retimbre.system.progress import Progress, within

_DRAFT_SHARE = 0.4  # of the progress
_LET_IN = 3  # times its noise floor, that is added at `cleanup` 0, since the model takes out what that dial lets in
_KEPT_FORMANT = 3  # semitones, from which the model leaves the draft's tone alone


@dataclass(frozen=True)
class Stages:
    """A renderer in which a model works on what `draft` has played, or on the clip if there is no draft."""

    draft: Renderer | None
    model_for: Callable[[DiskBuffer], Renderer]
    """It is given the clip."""
    remarks: Sequence[str] = ()

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        if not self.draft:
            return [*self.remarks, *self.model_for(dry)(dry, wet, rate=rate, frames=frames, progress=progress)]
        with wet.blank(wet.width) as draft:
            with one_blas_thread():
                remarks = self.draft(dry, draft, rate=rate, frames=frames, progress=within(progress, 0, _DRAFT_SHARE))
            draft.margins = dry.margins
            self.model_for(dry)(draft, wet, rate=rate, frames=frames, progress=within(progress, _DRAFT_SHARE, 1))
        return [*self.remarks, *remarks]


def prepare(
    blend: Blend, settings: Settings, resources: Resources, score: Performance | NoteList | None = None
) -> Stages:
    """A written or edited `score` has no sound but its draft, so even `quality paper` starts from that."""
    assert settings.backbone, "the choice of a method that has backbones includes one"
    backbone = _backbone_for(blend, resources.stand_ins.get(settings.backbone, settings.backbone), resources)
    styles, paper = StyleEmbeddings(backbone, resources.cache), settings.quality == "paper"
    remarks = [remark for preset in blend.presets if (remark := styles.embedding(preset).remark)]
    transform = diffusion_of(styles, blend, settings)
    drafted = has_draft(blend.presets, settings)
    playing = replace(settings, strength=USUAL_STRENGTH) if isinstance(score, Performance) else settings
    draft = METHODS["sampler"].prepare(blend, playing, resources, score) if drafted or score is not None else None
    if not drafted:
        from retimbre.methods.mel.renderer import MelRenderer  # scipy.signal is slow to import

        profile = None if paper else Profile.blend([styles.profile(one) for one in blend.presets], blend.weights)
        return Stages(draft, lambda _: MelRenderer(transform, profile, settings, resources.device), remarks)
    # Where a dial has moved the draft away from the example, the model is not to move it back.
    amount = min(1, settings.strength / USUAL_STRENGTH) * min(1, settings.tone / Settings.tone) * (1 - settings.words)
    amount *= max(1 - abs(settings.formant) / _KEPT_FORMANT, 0)
    level_amount = min(1, (1 - settings.follow_level) / (1 - Settings.follow_level))
    if settings.attack is not None or settings.release is not None:
        level_amount = 0
    background = _LET_IN * (1 - settings.cleanup)
    return Stages(draft, partial(GainRenderer, transform, resources.device, amount, level_amount, background), remarks)


def diffusion_of(styles: StyleEmbeddings, blend: Blend, settings: Settings) -> Diffusion:
    backbone, paper = styles.backbone, settings.quality == "paper"
    timesteps = schedule(TUNINGS[backbone.name].depth(settings.strength), settings.steps)
    return Diffusion(
        backbone,
        timesteps,
        partial(styles.contexts, blend.presets, blend.weights, timesteps, adapted=not paper),
        settings.guidance,
        settings.seed,
        # A model that sees the draft has no such bias, and beside a single step it would be a third of the work.
        reduce_bias=paper or (settings.steps > 1 and not backbone.refines),
        second_order=not paper,
    )


def _backbone_for(blend: Blend, name: str, resources: Resources) -> Backbone:
    for preset in blend.presets:
        if preset.learned and preset.learned.backbone == name and not catalog.is_installed(name, resources.home):
            cure = Cure.PULL_OR_LEARN if preset.examples else Cure.PULL
            raise RetimbreError(
                "missing_backbone",
                f"{preset.name!r} was learned on {name}, which is not installed. {cure.format(name)}",
            )
    return resident_backbone(name, resources)
