"""The engine: backbones and styles kept in memory, and the two jobs that use them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from retimbre import __version__
from retimbre.audio.decode import Source, name_of
from retimbre.audio.encode import Destination, slug
from retimbre.backbones import catalog
from retimbre.backbones.base import Backbone
from retimbre.backbones.catalog import MAX_ITERATIONS
from retimbre.devices import choose_device, signal_device
from retimbre.errors import RetimbreError
from retimbre.home import home as default_home
from retimbre.learning.lessons import voice_lesson, word_lesson
from retimbre.learning.run import TrainingRun
from retimbre.planner import Planner
from retimbre.presets.examples import gather
from retimbre.presets.format import LEARNERS, Preset, check_name
from retimbre.presets.library import Library
from retimbre.presets.styles import Style, blend_of
from retimbre.progress import Progress, unheard
from retimbre.render.pipeline import render
from retimbre.results import Result
from retimbre.settings import validate

_INTEGER_CEILING = 10 ** (-0.1 / 20)


class Engine:
    """Use it from one thread at a time."""

    def __init__(self, device: str = "auto", home: Path | None = None) -> None:
        self.home = home or default_home()
        self.device = choose_device(device)
        self.library = Library(self.home)
        self.planner = Planner(self.home, self.device)

    @property
    def resident(self) -> list[str]:
        """The names of the backbones in memory."""
        return [voices.backbone.name for voices in list(self.planner.loaded.values())]

    def backbone(self, name: str) -> Backbone:
        """Load a backbone by name or folder, or return the one in memory."""
        return self.planner.voices(name).backbone

    def stylize(
        self,
        source: Source,
        styles: Sequence[Style],
        output: Path | None = None,
        settings: Mapping[str, object] | None = None,
        *,
        backbone: str | None = None,
        force: bool = False,
        progress: Progress = unheard,
    ) -> Result:
        """Render to `output`, a file or a folder, or else into memory. `progress` may raise to cancel."""
        given = validate(settings or {})
        blend = blend_of(styles, self.library)
        destination = output and Destination(output.absolute(), f"{slug(name_of(source))}_{slug(blend.name)}", force)
        if destination:
            destination.check([*blend.paths, *([source] if isinstance(source, Path) else [])])
        progress(0, "loading")
        plan = self.planner.plan(blend, given, backbone)
        decided, notes = plan.settings, [*blend.notes, *plan.notes]
        named = [(preset.name, weight) for preset, weight in zip(blend.presets, blend.weights, strict=True)]
        scratch, device = self.home / "scratch", signal_device(self.device)
        with render(
            source, plan.method, plan.profile, decided, scratch=scratch, device=device, progress=progress
        ) as rendered:
            progress(0.99, "writing")
            peak, gain = rendered.peak(), 1.0
            if peak > 1 and destination and not destination.is_float:
                gain = _INTEGER_CEILING / peak
                notes.append(
                    f"Turned down by {-20 * math.log10(gain):.1f} dB so as not to clip. A .wav keeps its level."
                )
            result = Result(
                path=None,
                rate=rendered.rate,
                channels=rendered.channels,
                frames=rendered.frames,
                styles=named,
                method=decided.method,
                backbone=plan.backbone,
                device=str(self.device),
                settings=decided.used,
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

    def train(
        self,
        name: str,
        clips: Sequence[Source] = (),
        *,
        learner: str = "tve",
        source: Sequence[Source] = (),
        iterations: int | None = None,
        backbone: str | None = None,
        force: bool = False,
    ) -> TrainingRun:
        """Set up a run. With no clips it learns the preset `name` again, from its stored audio.

        `source` is for CycleBEGAN: recordings of the singer whose voice is to be changed into that of the clips.
        """
        name = check_name(name)
        if learner not in LEARNERS:
            raise RetimbreError("bad_request", f"There is no learner {learner[:40]!r}. Use {' or '.join(LEARNERS)}.")
        if learner == "cyclebegan" and not source:
            raise RetimbreError("bad_request", "CycleBEGAN needs the singer to convert from. Give those as --source.")
        if source and learner != "cyclebegan":
            raise RetimbreError("bad_request", "Only CycleBEGAN takes a source. Add --learner cyclebegan.")
        if iterations is not None and not 0 < iterations <= MAX_ITERATIONS:
            raise RetimbreError("bad_request", f"iterations cannot be {iterations}. Give 1 to {MAX_ITERATIONS}.")
        if clips:
            if not force:
                self.library.require_free(name)
            examples, notes = gather(clips)
            preset = Preset(name, examples)
        else:
            stored, notes = self.library.load(name), []
            if not stored.examples:
                raise RetimbreError("bad_request", f"{name!r} has no stored audio to learn from. Give some clips.")
            preset = Preset(stored.name, stored.examples, stored.tags, stored.settings)
        if source:
            others, left_out = gather(source)
            lesson, notes = voice_lesson(preset.examples, others), notes + left_out
        else:
            on_gpu = self.device.type != "cpu" and catalog.is_installed("riffusion", self.home)
            model = self.backbone(backbone or ("riffusion" if on_gpu else "compact"))
            lesson = word_lesson(learner, preset.examples, model)
        return TrainingRun(
            preset,
            lesson,
            self.library,
            self.home / "checkpoints",
            iterations=iterations,
            overwrite=force or not clips,
            notes=notes,
        )
