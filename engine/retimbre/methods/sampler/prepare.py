"""The sampler's entry in the registry, and its renderer."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from retimbre.audio.buffer import DiskBuffer, Samples, resample, spans
from retimbre.dsp.crossover import low_pass
from retimbre.dsp.series import ramps
from retimbre.errors import RetimbreError
from retimbre.methods.resources import Resources
from retimbre.methods.sampler.bed import STRIDE
from retimbre.methods.sampler.dynamics import GAIN_HOP, groove
from retimbre.methods.sampler.instrument import instrument_of
from retimbre.methods.sampler.morph import morph
from retimbre.methods.sampler.performance import Performance
from retimbre.methods.sampler.unit import RATE, Instrument
from retimbre.progress import Progress, Tick, no_progress, part, stage
from retimbre.score.model import Score
from retimbre.score.transcribe import transcribe
from retimbre.settings import USUAL_STRENGTH, Settings
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset

_BLOCK = 300 * STRIDE
_AIR_HZ = 10_000
_OCTAVES = {1: "an octave", 2: "two octaves", 3: "three octaves", 4: "four octaves"}


def instrument_for(preset: Preset, cache: Cache, tick: Tick = no_progress) -> Instrument:
    return cache.get(("instrument", preset.digest), partial(instrument_of, preset.examples, tick))


def prepare(blend: Blend, settings: Settings, resources: Resources, score: Score | None = None) -> "Sampler":
    for preset in blend.presets:
        if not preset.examples:
            raise RetimbreError(
                "wrong_method", f"The sampler needs audio, and {preset.name!r} has none. Choose another method."
            )
    return Sampler(blend, settings, resources.cache, score)


@dataclass(frozen=True)
class Sampler:
    """The styles of a blend play in unison, each with its weight as its share of the power.

    With a written `score`, it plays that and does not listen to the clip.
    """

    blend: Blend
    settings: Settings
    cache: Cache
    score: Score | None

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        styles = [pair for pair in zip(self.blend.presets, self.blend.weights, strict=True) if pair[1]]
        tick = stage(progress, "analysing", 0, 0.1)
        instruments = [instrument_for(one, self.cache, part(tick, n, len(styles))) for n, (one, _) in enumerate(styles)]
        score = self.score or self._score(dry, rate, stage(progress, "analysing", 0.1, 0.6))
        length = max(round(frames * RATE / rate), 1)
        performances = [Performance(score, one, self.settings, length * dry.loop) for one in instruments]
        amount = self.settings.strength / USUAL_STRENGTH
        with ExitStack() as buffers:
            styled = wet if amount == 1 else buffers.enter_context(wet.blank(wet.width))
            played = styled if rate == RATE else buffers.enter_context(wet.blank(wet.width))
            _play(
                performances,
                [weight for _, weight in styles],
                score,
                self.settings,
                played,
                length,
                stage(progress, "stylizing", 0.6, 0.95),
            )
            if rate != RATE:
                resample(played, styled, frames / length if dry.loop else rate / RATE, frames)
            if self.settings.highs < 1 and rate > 2 * _AIR_HZ:
                low_pass(styled, lows := buffers.enter_context(wet.blank(wet.width)), _AIR_HZ, rate)
                highs = self.settings.highs
                styled.change(lambda block, at: highs * block + (1 - highs) * lows.read(at, at + len(block)))
            if amount != 1:
                morph(dry, styled, wet, rate, amount)
        notes = []
        for (preset, _), instrument, performance in zip(styles, instruments, performances, strict=True):
            notes += [f"In {preset.name!r}, {warning}." for warning in instrument.warnings]
            if octaves := performance.octaves:
                notes.append(
                    f"Moved {'up' if octaves > 0 else 'down'} {_OCTAVES.get(abs(octaves), f'{abs(octaves)} octaves')}, "
                    f"to where {preset.name!r} was recorded. With register set to clip, it stays where it was."
                )
        return notes

    def _score(self, dry: DiskBuffer, rate: int, tick: Tick) -> Score:
        digest = hashlib.sha256()
        for block in dry.blocks():
            digest.update(block.data)
        return self.cache.get(
            ("score", digest.digest(), dry.width, rate, dry.loop), lambda: transcribe(dry, rate, tick)
        )


def _play(
    performances: Sequence[Performance],
    weights: Sequence[float],
    score: Score,
    settings: Settings,
    out: DiskBuffer,
    length: int,
    tick: Tick,
) -> None:
    powers = []
    for start, stop in spans(length, _BLOCK, tick):
        mix = np.zeros((out.width, -(-(stop - start) // STRIDE) * STRIDE), np.float32)
        for performance, weight in zip(performances, weights, strict=True):
            performance.add_to(block := np.zeros_like(mix), start)
            mix += block * np.float32(weight**0.5)
        grains = mix.reshape(out.width, -1, GAIN_HOP)
        powers.append(np.vecdot(grains, grains).sum(0) / GAIN_HOP)
        out.append(mix[:, : stop - start].T)
    gains = groove(np.concatenate(powers), score, follow=settings.follow_level, tail_s=settings.tail)

    def shaped(block: Samples, at: int) -> Samples:
        return block * ramps(gains[at // GAIN_HOP :][: _BLOCK // GAIN_HOP + 1], GAIN_HOP)[: len(block), None]

    if gains.min() < 1:
        out.change(shaped, _BLOCK)
