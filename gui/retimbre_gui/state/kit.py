"""A style's strokes and pads, made ready to see and to hear. Finding them is slow, and so is importing this."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.corpus.inventory import Found
from retimbre.corpus.kit import is_kick, picks_of
from retimbre.corpus.pinning import cut_stroke, lone_length
from retimbre.corpus.survey import survey
from retimbre.corpus.unit import RATE, Stroke
from retimbre.live.chain import KEY_GAIN
from retimbre.styles.cache import Cache
from retimbre.styles.examples import Example
from retimbre.styles.format import read_preset
from retimbre.styles.pins import PadName
from retimbre_bridge.play.cues import Preview
from retimbre_gui.state.units import envelope_of

_BRIGHT = 100  # a MIDI key, at 2.6 kHz, over which a stroke is called high
_PEAK = 0.9


@dataclass(frozen=True, eq=False)
class Cut:
    """Frames `start` to `end` of the example of that index. It is `found` by the analysis, or else pinned."""

    title: str
    example: int
    start: int
    end: int
    envelope: Samples
    stroke: Stroke
    found: Found | None = None

    def preview(self, gain: float, width: float) -> Preview:
        """At about the level at which the synth plays it from keys."""
        mid, side = self.stroke.audio * np.float32(gain * KEY_GAIN / 2**0.5)
        samples = np.stack([mid + width * side, mid - width * side], 1)
        return Preview(np.asarray(samples / max(np.abs(samples).max() / _PEAK, 1), np.float32), RATE)


@dataclass(frozen=True, eq=False)
class Kit:
    """A style's drum kit.

    `strokes` run from dull to bright. Each pad has its cut, if it has one, and the semitones that it is moved by.
    """

    examples: tuple[Example, ...]
    strokes: list[Cut]
    pads: dict[PadName, tuple[Cut | None, float]]
    width: float


def kit_in(path: Path, cache: Cache) -> Kit:
    preset = read_preset(path)
    examples = preset.examples
    corpus, found = cache.get(("survey", preset.survey_digest), partial(survey, examples))

    def cut(title: str, index: int, start: int, end: int, found: Found | None = None) -> Cut:
        example = examples[index]
        start = min(start, len(example.pcm) - 1)
        if found:
            end = start + lone_length(replace(example, pcm=example.pcm[start:end]).samples)
        envelope = envelope_of(replace(example, pcm=example.pcm[start:end]))
        return Cut(title, index, start, end, envelope, cut_stroke(example, start, end), found)

    cuts, counts = dict[Stroke, Cut](), Counter[str]()
    struck = [(one, one.sound) for one in found if isinstance(one.sound, Stroke)]
    for one, stroke in sorted(struck, key=lambda pair: (not is_kick(pair[1]), pair[1].brightness)):
        register = "Low" if is_kick(stroke) else "High" if stroke.brightness > _BRIGHT else "Mid"
        counts[register] += 1
        cuts[stroke] = cut(f"{register} {counts[register]}", one.example, one.detected.start, one.detected.end, one)
    pads = {
        name: (None if pick.stroke is None else cuts[corpus.strokes[pick.stroke]], pick.shift)
        for name, pick in picks_of(corpus.strokes).items()
    }
    for name, (example, pin) in preset.header.pins.items():
        pads[name] = cut("Pinned", example, pin.start, pin.end), 0
    return Kit(examples, list(cuts.values()), pads, corpus.width)
