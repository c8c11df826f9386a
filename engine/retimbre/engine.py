"""The engine in this process: it takes requests, and keeps models and what it has derived from styles in memory."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from retimbre import __version__
from retimbre.audio.decode import Source, name_of, open_audio
from retimbre.audio.encode import Destination, portable, slug
from retimbre.audio.folders import RECIPE_KEY
from retimbre.audio.names import is_midi
from retimbre.audio.writer import Audio
from retimbre.curves import BLEND
from retimbre.home import home as default_home
from retimbre.methods.choice import choose
from retimbre.methods.diffusion.backbones.catalog import kind_of
from retimbre.methods.libraries import require_torch
from retimbre.methods.registry import METHODS, learners
from retimbre.methods.resources import Resources
from retimbre.render.stage import Rendered, render
from retimbre.request import RenderRequest, TrainRequest
from retimbre.results import Result
from retimbre.score.note_file import digest_of, notes_from
from retimbre.score.note_list import NoteList
from retimbre.settings import Settings, Value, validate
from retimbre.styles.blend import Blend, Style, blend_of
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.styles.library import Library
from retimbre.styles.target import Baseline, Target
from retimbre.system.progress import Progress, Tick, no_progress, stage, within

if TYPE_CHECKING:
    from retimbre.methods.diffusion.backbones.base import Backbone
    from retimbre.training import TrainingRun

_COMMENT_BYTES = 2000  # libsndfile passes over a longer one
_STYLE_SHARE = 0.25  # of the progress, where a style is audio that has to be read


class Engine:
    """Use it from one thread at a time. It loads nothing until a request needs it."""

    def __init__(self, device: str = "auto", home: Path | None = None) -> None:
        self.home = home or default_home()
        self.resources = Resources(self.home, device)
        self.library, self.scratch = Library(self.home), self.home / "scratch"

    @property
    def resident(self) -> list[str]:
        """The names of the backbones in memory."""
        return [model.name for model in list(self.resources.models.values())]

    def backbone(self, name: str) -> "Backbone":
        """Load a backbone by name or folder, or return the one in memory."""
        require_torch()
        from retimbre.methods.diffusion.backbones.loading import resident_backbone

        return resident_backbone(name, self.resources)

    def blend(self, styles: Sequence[Style], tick: Tick = no_progress) -> Blend:
        """Read styles once, for several renders."""
        return blend_of(styles, self.library, self.scratch, tick)

    def transcribe(self, source: Source, settings: Mapping[str, object], progress: Progress = no_progress) -> NoteList:
        """The notes that a render of the clip would play."""
        from retimbre.render.hearing import notes_heard_in

        chosen = Settings(**validate(settings))  # type: ignore[arg-type]
        return notes_heard_in(source, chosen, self.resources.cache, self.scratch, progress)

    def stylize(self, request: RenderRequest, progress: Progress = no_progress, blend: Blend | None = None) -> Result:
        """`progress` may raise to cancel. `blend` is the request's styles, if they have been read already."""
        source, begun = request.source, 0.0

        def reading_styles(fraction: float) -> None:
            nonlocal begun
            progress(begun := _STYLE_SHARE * fraction, "loading")

        blend = blend or self.blend(request.styles, reading_styles)
        settings, why = settings_for(request, blend)
        method = METHODS[settings.method]
        score = None if request.score is None else notes_from(request.score)
        has_audio = all(preset.examples for preset in blend.presets)
        if score is not None and not is_midi(source) and not (method.plays_midi and has_audio):
            score, why = None, [*why, "This method restyles the clip's audio, so the edited notes are left out."]
        stem = f"{portable(request.name) if request.name else slug(name_of(source))}_{slug(blend.name)}"
        destination = request.output and Destination(request.output.absolute(), stem, request.force, settings.bits)
        if destination:
            destination.check([*blend.paths, *([source] if isinstance(source, Path) else [])])
        if "register" in method.settings and not is_midi(source) and _names_its_root(source):
            settings = replace(settings, register="clip")
        progress(begun, "loading")
        self.resources.heard = None
        with self._render(source, blend, settings, score, rest := within(progress, begun, 1)) as rendered:
            rest(0.99, "writing")
            result = Result(
                path=None,
                rate=rendered.region.rate,
                channels=rendered.region.channels,
                frames=rendered.frames,
                styles=[(preset.name, weight) for preset, weight in zip(blend.presets, blend.weights, strict=True)],
                method=settings.method,
                backbone=settings.backbone and kind_of(settings.backbone),
                device=self.resources.device_name if method.uses_torch else "cpu",
                settings=settings.used,
                peak_db=_decibels(rendered.peak),
                heard=self.resources.heard,
                notes=[
                    *blend.remarks,
                    *why,
                    *(self.resources.device_remarks if method.uses_torch else []),
                    *rendered.remarks,
                ],
            )
            if not destination:
                return replace(result, audio=np.concatenate(list(rendered.blocks())))
            saved = destination.save(_audio_of(result, rendered, score), rendered.peak)
            return replace(result, path=saved.path, peak_db=_decibels(saved.peak), notes=result.notes + saved.remarks)

    @contextmanager
    def _render(
        self, source: Source, blend: Blend, settings: Settings, score: NoteList | None, progress: Progress
    ) -> Iterator[Rendered]:
        if isinstance(source, Path) and is_midi(source):
            from retimbre.render.midi import render_midi  # scipy is slow to import

            with render_midi(
                source, blend, settings, self.resources, score, scratch=self.scratch, progress=progress
            ) as played:
                yield played
            return
        from retimbre.render.automation import prepare  # as above

        given = () if score is None else (score,)
        renderer, remarks = prepare(METHODS[settings.method], blend, settings, self.resources, *given)
        with render(source, renderer, settings, scratch=self.scratch, progress=progress) as rendered:
            if settings.rate not in (None, rendered.region.rate):
                remarks.append("Audio keeps its own sample rate: rate is for MIDI files.")
            if settings.tempo:
                remarks.append("Audio keeps its own timing: tempo is for MIDI files.")
            yield replace(rendered, remarks=[*remarks, *rendered.remarks])

    def train(
        self, request: TrainRequest, progress: Progress = no_progress, *, baseline: Baseline | None = None
    ) -> "TrainingRun":
        """Set a run up. The caller takes its steps, and then saves it. A run that has waited has a `baseline`.

        `progress` follows the reading and the analysis of the clips, and may raise to cancel.
        """
        target = Target(request.name, self.library, baseline)
        if request.clips:
            target.for_new_examples(force=request.force)
            examples, remarks = gather(request.clips, self.scratch, stage(progress, "loading", 0, 0.5))
            preset = Preset(request.name, examples)
        else:
            preset, remarks = target.for_stored_examples(request.learner, force=request.force), []
        require_torch()
        from retimbre.training import TrainingRun

        setup = learners()[request.learner].set_up(
            preset, request, self.resources, stage(progress, "analysing", 0.5, 1)
        )
        return TrainingRun(
            preset, request, setup, target, self.home / "checkpoints", remarks + list(self.resources.device_remarks)
        )


def settings_for(request: RenderRequest, blend: Blend) -> tuple[Settings, Sequence[str]]:
    """With remarks on what was chosen. It refuses settings that do not suit the styles, whatever the clip."""
    settings, why = choose(blend.presets, validate(request.settings), blend.settings, request.backbone)
    if BLEND in settings.curves:
        blend.between(0)  # It refuses any number of styles but two.
    return settings, why


def _names_its_root(source: Source) -> bool:
    """Such a clip is a sampler's note. If `register auto` moved it, two notes of one instrument could meet."""
    with open_audio(source) as stream:
        return stream.metadata.root is not None


def _decibels(peak: float) -> float | None:
    return round(20 * math.log10(peak), 2) if peak else None


def _comment_of(result: Result, score: NoteList | None) -> str:
    """The recipe, as far as it fits. What gives way is first the curves, and then the ends of the styles' names."""
    edited = {} if score is None else {"score": digest_of(score)}

    def spelled(settings: Mapping[str, Value], letters: int) -> str:
        styles = [(name[:letters], weight) for name, weight in result.styles]
        recipe = {RECIPE_KEY: __version__, "styles": styles, "backbone": result.backbone, "settings": settings}
        return json.dumps(recipe | edited, ensure_ascii=False)

    settings, letters = result.settings, max(len(name) for name, _ in result.styles)
    while len((comment := spelled(settings, letters)).encode()) > _COMMENT_BYTES:
        if "curve" in settings:
            settings = {name: value for name, value in settings.items() if name != "curve"}
        else:
            letters -= 1
    return comment


def _audio_of(result: Result, rendered: Rendered, score: NoteList | None) -> Audio:
    return Audio(
        rendered.blocks(),
        result.rate,
        result.channels,
        result.frames,
        _comment_of(result, score),
        rendered.metadata,
        seed=result.seed,
        ceiling=rendered.ceiling,
    )
