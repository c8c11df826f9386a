"""The engine in this process: it takes requests, and keeps models and what it has derived from styles in memory."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from retimbre import __version__
from retimbre.audio.decode import kind_of_input, name_of
from retimbre.audio.encode import Destination, slug
from retimbre.errors import RetimbreError
from retimbre.home import home as default_home
from retimbre.methods.choice import choose
from retimbre.methods.diffusion.backbones.catalog import kind_of
from retimbre.methods.registry import METHODS, learners
from retimbre.methods.resources import Resources
from retimbre.progress import Progress, no_progress
from retimbre.render import render
from retimbre.request import RenderRequest, TrainRequest
from retimbre.results import Result
from retimbre.settings import validate
from retimbre.styles.blend import blend_of
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.styles.library import Library
from retimbre.styles.target import Baseline, Target

if TYPE_CHECKING:
    from retimbre.methods.diffusion.backbones.base import Backbone
    from retimbre.training import TrainingRun

_INTEGER_CEILING = 10 ** (-0.1 / 20)


class Engine:
    """Use it from one thread at a time. It loads nothing until a request needs it."""

    def __init__(self, device: str = "auto", home: Path | None = None) -> None:
        self.home = home or default_home()
        self.resources = Resources(self.home, device)
        self.library = Library(self.home)

    @property
    def resident(self) -> list[str]:
        """The names of the backbones in memory."""
        return [model.name for model in list(self.resources.models.values())]

    def backbone(self, name: str) -> "Backbone":
        """Load a backbone by name or folder, or return the one in memory."""
        from retimbre.methods.diffusion.backbones.loading import resident_backbone

        return resident_backbone(name, self.resources)

    def stylize(self, request: RenderRequest, progress: Progress = no_progress) -> Result:
        """`progress` may raise to cancel."""
        source, output, blend = request.source, request.output, blend_of(request.styles, self.library)
        stem = f"{slug(name_of(source))}_{slug(blend.name)}"
        destination = output and Destination(output.absolute(), stem, request.force, request.private)
        if destination:
            destination.check([*blend.paths, *([source] if isinstance(source, Path) else [])])
        settings, why = choose(blend.presets, validate(request.settings), blend.settings, request.backbone)
        method = METHODS[settings.method]
        if (kind := kind_of_input(source)) not in method.inputs:
            raise RetimbreError(
                "bad_audio",
                f"{source} is {kind.upper()}, not audio, which {method.name} needs. Bounce it first.",
            )
        progress(0, "loading")
        renderer = method.prepare(blend, settings, self.resources)
        named = [(preset.name, weight) for preset, weight in zip(blend.presets, blend.weights, strict=True)]
        with render(source, renderer, settings, scratch=self.home / "scratch", progress=progress) as rendered:
            notes = [*blend.notes, *why, *rendered.notes]
            progress(0.99, "writing")
            peak, gain = rendered.peak, 1.0
            if peak > 1 and destination and not destination.is_float:
                gain = _INTEGER_CEILING / peak
                notes.append(
                    f"Turned down by {-20 * math.log10(gain):.1f} dB so as not to clip. A .wav keeps its level."
                )
            result = Result(
                path=None,
                rate=rendered.region.rate,
                channels=rendered.region.channels,
                frames=rendered.frames,
                styles=named,
                method=settings.method,
                backbone=settings.backbone and kind_of(settings.backbone),
                device=self.resources.device_name if method.uses_torch else "cpu",
                settings=settings.used,
                peak_db=round(20 * math.log10(peak * gain), 2) if peak else None,
                notes=notes,
            )
            if not destination:
                return replace(result, audio=np.concatenate(list(rendered.blocks())))
            recipe = {
                "retimbre": __version__,
                "styles": named,
                "backbone": result.backbone,
                "settings": result.settings,
            }
            path = destination.write(
                (block * np.float32(gain) for block in rendered.blocks()),
                rate=result.rate,
                channels=result.channels,
                frames=result.frames,
                comment=json.dumps(recipe),
            )
            return replace(result, path=path)

    def train(self, request: TrainRequest, *, baseline: Baseline | None = None) -> "TrainingRun":
        """Set a run up. The caller takes its steps, and then saves it. A run that has waited has a `baseline`."""
        target = Target(request.name, self.library, baseline)
        if request.clips:
            target.for_new_examples(force=request.force)
            examples, notes = gather(request.clips)
            preset = Preset(request.name, examples)
        else:
            preset, notes = target.for_stored_examples(request.learner, force=request.force), []
        from retimbre.training import TrainingRun

        setup = learners()[request.learner].set_up(preset, request, self.resources)
        return TrainingRun(preset, request, setup, target, self.home / "checkpoints", notes)
