"""From styles and settings to a Gram-matching renderer."""

from functools import partial

from torch import Tensor

from retimbre.errors import RetimbreError
from retimbre.methods.gram.matching import GramMatching
from retimbre.methods.mel.examples import example_windows, excerpted
from retimbre.methods.mel.profile import Profile
from retimbre.methods.mel.renderer import MelRenderer
from retimbre.methods.resources import Resources
from retimbre.settings import USUAL_STRENGTH, Settings
from retimbre.styles.blend import Blend
from retimbre.styles.format import Preset

_MOST_WINDOWS = 24  # two minutes of a style, which bounds the time that its Gram matrices take
_DECADES = 4  # that the style's weight covers, from strength 0 to 1


def _prepare(blend: Blend, settings: Settings, resources: Resources, *, over_time: bool) -> MelRenderer:
    analyses = [resources.cache.get(("gram", preset.digest), partial(_analyse, preset)) for preset in blend.presets]
    style_gain = 10 ** (_DECADES * (settings.strength - USUAL_STRENGTH))
    transform = GramMatching(
        [(windows, share) for (windows, _), share in zip(analyses, blend.weights, strict=True)],
        over_time=over_time,
        balance=style_gain * settings.style_weight / settings.content_weight,
        steps=settings.steps,
        seed=settings.seed,
    )
    profile = Profile.blend([profile for _, profile in analyses], blend.weights)
    return MelRenderer(transform, profile, settings, resources.device)


prepare_over_time, prepare_2d = partial(_prepare, over_time=True), partial(_prepare, over_time=False)


def _analyse(preset: Preset) -> tuple[list[Tensor], Profile]:
    """Some windows from all through the examples, and the profile of them all."""
    if not preset.examples:
        raise RetimbreError(
            "wrong_method", f"The Gram methods need audio, and {preset.name!r} has none. Choose another method."
        )
    windows = list(example_windows(excerpted(preset.examples)))
    return windows[:: -(-len(windows) // _MOST_WINDOWS)], Profile.of(windows)
