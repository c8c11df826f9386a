"""A style's strokes and pads, made ready to see and to hear. Finding them is slow, and so is importing this."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import Samples
from retimbre.corpus.inventory import Found
from retimbre.corpus.kit import picks_of, pinned_stroke
from retimbre.corpus.survey import survey
from retimbre.corpus.unit import RATE, Stroke
from retimbre.live.chain import KEY_GAIN
from retimbre.styles.cache import Cache
from retimbre.styles.examples import Example
from retimbre.styles.format import read_preset
from retimbre.styles.pins import PadName, Pin
from retimbre_bridge.play.cues import Preview
from retimbre_gui.state.units import envelope_of

_REGISTERS = {"Low": 60, "Mid": 100, "High": np.inf}  # the brightness, as a MIDI key, up to which a stroke is called so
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
    """`strokes` run from dull to bright. Each pad has its cut, if it has one, and the semitones that it is moved by."""

    examples: tuple[Example, ...]
    strokes: list[Cut]
    pads: dict[PadName, tuple[Cut | None, float]]
    width: float


def kit_in(path: Path, cache: Cache) -> Kit:
    preset = read_preset(path)
    examples = preset.examples
    corpus, found = cache.get(("survey", preset.survey_digest), partial(survey, examples))

    def cut(title: str, example: int, span: Pin | Found, stroke: Stroke) -> Cut:
        place, pcm = span if isinstance(span, Pin) else span.place, examples[example].pcm
        start, end = min(place.start, len(pcm) - 1), min(place.end, len(pcm))
        envelope = envelope_of(replace(examples[example], pcm=pcm[start:end]))
        return Cut(title, example, start, end, envelope, stroke, None if isinstance(span, Pin) else span)

    strokes, counts = list[Cut](), Counter[str]()
    struck = [(one, one.sound) for one in found if isinstance(one.sound, Stroke)]
    for one, stroke in sorted(struck, key=lambda pair: pair[1].brightness):
        register = next(name for name, top in _REGISTERS.items() if stroke.brightness <= top)
        counts[register] += 1
        strokes.append(cut(f"{register} {counts[register]}", one.example, one, stroke))
    cuts = {one.stroke: one for one in strokes}
    pads = {
        name: (None if pick.stroke is None else cuts[corpus.strokes[pick.stroke]], pick.shift)
        for name, pick in picks_of(corpus.strokes).items()
    }
    for name, (example, pin) in preset.header.pins.items():
        pads[name] = cut("Pinned", example, pin, pinned_stroke(examples[example], pin)), 0
    return Kit(examples, strokes, pads, corpus.width)
