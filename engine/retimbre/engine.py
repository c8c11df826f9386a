"""The engine: backbones and styles kept in memory, and the two jobs that use them."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from retimbre import __version__
from retimbre.audio.decode import Source, name_of
from retimbre.audio.encode import Destination, slug
from retimbre.backbones import catalog
from retimbre.backbones.base import Backbone
from retimbre.backbones.catalog import MAX_ITERATIONS
from retimbre.backbones.loading import load_backbone
from retimbre.devices import choose_device, precision_for, signal_device
from retimbre.errors import RetimbreError
from retimbre.home import home as default_home
from retimbre.learning.encoders import LEARNERS
from retimbre.learning.run import TrainingRun
from retimbre.methods.diffusion import Diffusion
from retimbre.methods.sampling import schedule
from retimbre.presets.examples import gather
from retimbre.presets.format import Preset, check_name
from retimbre.presets.library import Library
from retimbre.presets.styles import Blend, Style, blend_of
from retimbre.progress import Progress, unheard
from retimbre.render.pipeline import render
from retimbre.render.profile import Profile
from retimbre.results import Result
from retimbre.settings import decide, validate
from retimbre.voices import Voices

_INTEGER_CEILING = 10 ** (-0.1 / 20)


class Engine:
    """Use it from one thread at a time."""

    def __init__(self, device: str = "auto", home: Path | None = None) -> None:
        self.home = home or default_home()
        self.device = choose_device(device)
        self.library = Library(self.home)
        self._loaded: dict[Path, Voices] = {}

    @property
    def resident(self) -> list[str]:
        """The names of the backbones in memory."""
        return [voices.backbone.name for voices in list(self._loaded.values())]

    def backbone(self, name: str) -> Backbone:
        """Load a backbone by name or folder, or return the one in memory."""
        return self._voices(name).backbone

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
        voices = self._voices(backbone or self._backbone_for(blend))
        tuning = catalog.TUNINGS[voices.backbone.name]
        decided = replace(decide(given, blend.settings, tuning), method="diffusion")
        ready = [voices.voice(preset) for preset in blend.presets]
        timesteps = schedule(tuning.depth(decided.strength), decided.steps)
        contexts = partial(voices.contexts, blend.presets, blend.weights, timesteps)
        method = Diffusion(
            voices.backbone,
            timesteps,
            contexts,
            decided.guidance,
            decided.seed,
            reduce_bias=decided.steps > 1,  # beside a single step, it would be a third of the work
            second_order=decided.quality != "paper",
        )
        profile = Profile(torch.stack([voice.profile for voice in ready], -1) @ torch.tensor(blend.weights))
        notes = [*blend.notes, *(voice.note for voice in ready if voice.note)]
        used = {name: value for name, value in asdict(decided).items() if value is not None}
        named = [(preset.name, weight) for preset, weight in zip(blend.presets, blend.weights, strict=True)]
        scratch, device = self.home / "scratch", signal_device(self.device)
        with render(source, method, profile, decided, scratch=scratch, device=device, progress=progress) as rendered:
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
                method="diffusion",
                backbone=voices.backbone.name,
                device=str(self.device),
                settings=used,
                peak_db=round(20 * math.log10(peak * gain), 2) if peak else None,
                notes=notes,
            )
            if not destination:
                return replace(result, audio=np.concatenate(list(rendered.blocks())))
            recipe = {"retimbre": __version__, "styles": named, "backbone": result.backbone, "settings": used}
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
        iterations: int | None = None,
        backbone: str | None = None,
        force: bool = False,
    ) -> TrainingRun:
        """Set up a run. With no clips it learns the preset `name` again, from its stored audio."""
        name = check_name(name)
        if learner not in LEARNERS:
            raise RetimbreError("bad_request", f"There is no learner {learner[:40]!r}. Use {' or '.join(LEARNERS)}.")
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
        on_gpu = self.device.type != "cpu" and catalog.is_installed("riffusion", self.home)
        model = self.backbone(backbone or ("riffusion" if on_gpu else "compact"))
        return TrainingRun(
            preset,
            model,
            self.library,
            self.home / "checkpoints",
            learner=learner,
            iterations=iterations or catalog.ITERATIONS[model.name],
            overwrite=force or not clips,
            notes=notes,
        )

    def _voices(self, backbone: str) -> Voices:
        folder = catalog.require(os.fspath(backbone), self.home)
        if folder not in self._loaded:
            self._loaded[folder] = Voices(load_backbone(folder, self.device, precision_for(self.device)))
        return self._loaded[folder]

    def _backbone_for(self, blend: Blend) -> str:
        needs = {preset.learned.backbone if preset.learned else "compact": preset for preset in blend.presets}
        if len(needs) > 1:
            uses = " but ".join(f"{preset.name!r} runs on {name}" for name, preset in needs.items())
            raise RetimbreError(
                "wrong_backbone", f"A blend needs one backbone, and {uses}. Learn both on one with `retimbre train`."
            )
        [(name, preset)] = needs.items()
        if not catalog.is_installed(name, self.home):
            again = ", or learn it again from its stored audio with `retimbre train`" if preset.examples else ""
            raise RetimbreError(
                "missing_backbone",
                f"{preset.name!r} was learned on {name}, which is not installed. Run `retimbre pull {name}`{again}.",
            )
        return name
