"""The sampler's drafts of short clips in memory, for a model to learn from."""

from dataclasses import replace

import numpy as np

from retimbre import demo
from retimbre.audio.buffer import DiskBuffer, Samples
from retimbre.dsp.mel import RATE
from retimbre.methods.registry import METHODS
from retimbre.methods.renderer import Renderer
from retimbre.methods.resources import Resources
from retimbre.settings import Settings
from retimbre.styles.blend import Blend
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.system.progress import no_progress

AS_PLAYED = Settings(register="clip")
"""The default sound, with every note where it was."""


def replayed(clip: Samples, source: demo.ToneSource, resources: Resources) -> Samples:
    """The clip's notes on a plain instrument, with little left of the clip's own attacks and decays."""

    def instrument() -> Preset:
        return Preset("stand-in", gather([demo.play([(0, 1.2, 52), (1.5, 1.2, 67)], source, 3)])[0])

    preset = resources.cache.get(("stand-in", source), instrument)
    return draft_of(clip, preset, resources, replace(AS_PLAYED, follow_level=0.3))


def draft_of(clip: Samples, preset: Preset, resources: Resources, settings: Settings = AS_PLAYED) -> Samples:
    return rendered(clip, METHODS["sampler"].prepare(Blend.of([(preset, 1)]), settings, resources), resources)


def rendered(clip: Samples, renderer: Renderer, resources: Resources) -> Samples:
    """Both are mono, at the spectrogram's rate."""
    with DiskBuffer(1, resources.home) as dry, dry.blank(1) as wet:
        dry.append(clip[:, None])
        renderer(dry, wet, rate=RATE, frames=len(clip), progress=no_progress)
        return np.asarray(wet.read(0, len(clip))[:, 0])
