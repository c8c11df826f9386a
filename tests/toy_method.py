"""A whole method, as small as one can be: a ring modulator, whose carrier the seed tunes."""

import numpy as np

from retimbre.audio.buffer import BLOCK, spans
from retimbre.methods.registry import Method

ROW = Method("toy", "toy_method:prepare", slot=15, settings=("tone",))


def prepare(blend, settings, resources):
    hertz = resources.cache.get(("toy", blend.presets[0].digest, settings.seed), lambda: 100 + settings.seed)

    def render(dry, wet, *, rate, frames, progress):
        for start, stop in spans(frames, BLOCK, lambda fraction: progress(fraction, "stylizing")):
            wet.append(dry.read(start, stop) * np.cos(2 * np.pi * hertz * np.arange(start, stop) / rate)[:, None])
        return [f"Modulated at {hertz} Hz."]

    return render
