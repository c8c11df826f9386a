"""The sampler's entry in the registry, and its renderer."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from retimbre.audio.buffer import DiskBuffer, resample
from retimbre.corpus.bank import Bank, bank_of, zones_for
from retimbre.corpus.pinning import with_pins
from retimbre.corpus.survey import corpus_of
from retimbre.corpus.unit import RATE, Corpus
from retimbre.curves import BLEND, Points
from retimbre.errors import RetimbreError
from retimbre.methods.resources import Resources
from retimbre.methods.sampler.morph import morph
from retimbre.methods.sampler.offline import Layer, from_start, play
from retimbre.methods.sampler.plan import octaves_for, plan_of
from retimbre.methods.sampler.speaking import hear_for, revoicing_by, singer_in, speak, speech_of, spoken_plan
from retimbre.score.edited import edited_score
from retimbre.score.events import MAX_VOICES
from retimbre.score.model import STEP_S, Score
from retimbre.score.note_list import NoteList
from retimbre.score.performance import Performance, from_score
from retimbre.score.transcribe import transcribe
from retimbre.settings import USUAL_STRENGTH, Settings
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset
from retimbre.system.progress import Progress, Tick, no_progress, part, stage
from retimbre.words.singer import Speech

_OCTAVES = {1: "an octave", 2: "two octaves", 3: "three octaves", 4: "four octaves"}


def corpus_for(preset: Preset, cache: Cache, tick: Tick = no_progress) -> Corpus:
    return with_pins(
        cache.get(("corpus", preset.survey_digest), partial(corpus_of, preset.examples, tick)), preset.examples
    )


def bank_for(preset: Preset, cache: Cache, keys: set[int]) -> Bank:
    """With the takes that these keys can need."""
    corpus = corpus_for(preset, cache)
    zones = zones_for(corpus, keys)
    return cache.get(("bank", preset.digest, zones), partial(bank_of, corpus, zones))


def score_for(dry: DiskBuffer, rate: int, hear: str, cache: Cache, tick: Tick = no_progress) -> Score:
    digest = hashlib.sha256()
    for block in dry.blocks():
        digest.update(block.data)
    key = ("score", digest.digest(), dry.width, rate, dry.loop, hear)
    return cache.get(key, lambda: transcribe(dry, rate, tick, hear))


def prepare(
    blend: Blend, settings: Settings, resources: Resources, given: Performance | NoteList | None = None
) -> "Sampler":
    for preset in blend.presets:
        if not preset.examples:
            raise RetimbreError(
                "wrong_method", f"The sampler needs audio, and {preset.name!r} has none. Choose another method."
            )
    if isinstance(given, NoteList):
        return Sampler(blend, settings, resources, None, given)
    return Sampler(blend, settings, resources, given)


@dataclass(frozen=True)
class Sampler:
    """The styles of a blend play in unison, each with its weight as its share of the power.

    If a performance is `given`, it plays that and does not listen to the clip. Notes that were `edited`
    take the place of those that it hears, in the octave that those would have.
    """

    blend: Blend
    settings: Settings
    resources: Resources
    given: Performance | None
    edited: NoteList | None = None

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        settings, styles, remarks = self.settings, self._weighted(), []
        tick = stage(progress, "analysing", 0, 0.1)
        corpora = [
            corpus_for(one, self.resources.cache, part(tick, n, len(styles))) for n, (one, _) in enumerate(styles)
        ]
        speech = speech_of(dry, rate) if not self.given and max(settings.values_of("words")) > 0 else None
        hear = hear_for(settings.hear, speech)
        performance = self.given or self._heard(dry, rate, hear, stage(progress, "analysing", 0.1, 0.6))
        if self.edited is not None and not len(performance.starts):  # or the loudness match would raise what is left
            wet.pad(frames)
            return ["The edited score has no notes here, so nothing is played."]
        layers, singers = [], []
        for (preset, weight), corpus in zip(styles, corpora, strict=True):
            if singer := self._singer(preset, corpus) if speech and speech.is_voice else None:
                singers.append((singer, weight))
                remarks.append(f"{preset.name!r} is taken for a singer, so the words have that singer's vowels.")
            if speech:
                plan = spoken_plan(performance, corpus, settings, speech, singer)
            else:
                plan = plan_of(performance, corpus, settings, octaves_for(performance, corpus, settings))
            layers.append(Layer(bank_for(preset, self.resources.cache, plan.keys), plan, weight))
            remarks += [f"In {preset.name!r}, {warning}." for warning in corpus.warnings]
            if octaves := plan.octaves:
                remarks.append(
                    f"Moved {'up' if octaves > 0 else 'down'} {_OCTAVES.get(abs(octaves), f'{abs(octaves)} octaves')}, "
                    f"to where {preset.name!r} was recorded. With register set to clip, it stays where it was."
                )
        length, morphs = max(round(frames * RATE / rate), 1), min(settings.values_of("strength")) < USUAL_STRENGTH
        played_share = 0.75 if speech else 0.95
        with ExitStack() as buffers:
            styled = buffers.enter_context(wet.blank(wet.width)) if morphs else wet
            played = styled if rate == RATE else buffers.enter_context(wet.blank(wet.width))
            playing = stage(progress, "stylizing", 0.6, played_share)
            if stolen := play(layers, performance, settings, played, length, playing):
                remarks.append(f"{stolen} of the notes were cut short, as only {MAX_VOICES} can sound at once.")
            if rate != RATE:
                resample(played, styled, frames / length if dry.loop else rate / RATE, frames)
            if speech:
                revoicing = revoicing_by(singers, speech, rate) if singers else None
                speak(dry, styled, rate, settings, revoicing, stage(progress, "stylizing", played_share, 0.95))
            if morphs:
                morph(dry, styled, wet, rate, settings)
        return remarks

    def _weighted(self) -> list[tuple[Preset, Points]]:
        """Each style that is heard, with its weight along the region."""
        if BLEND not in self.settings.curves:
            return [
                (one, ((0, weight),))
                for one, weight in zip(self.blend.presets, self.blend.weights, strict=True)
                if weight
            ]
        times, positions = zip(*from_start(self.settings.curves[BLEND], self.settings.start), strict=True)
        first, second = self.blend.between(0), self.blend.between(1)
        weights = np.outer(first.weights, np.subtract(1, positions)) + np.outer(second.weights, positions)
        return [(one, tuple(zip(times, own, strict=True))) for one, own in zip(first.presets, weights, strict=True)]

    def _singer(self, preset: Preset, corpus: Corpus) -> Speech | None:
        return self.resources.cache.get(("singer", preset.digest), partial(singer_in, preset.examples, corpus))

    def _heard(self, dry: DiskBuffer, rate: int, hear: str, tick: Tick) -> Performance:
        score = score_for(dry, rate, hear, self.resources.cache, tick)
        self.resources.heard = score.heard_as
        sounding_before = not dry.loop and bool(dry.margins[0][-round(STEP_S * rate) :].any())
        performance = from_score(score, sounding_before=sounding_before)
        if self.edited is not None:
            played = edited_score(score, self.edited, self.settings.start, loop=dry.loop)
            performance = replace(from_score(played, sounding_before=sounding_before), whole=performance)
        if dry.overview and self.settings.register == "auto":
            return replace(performance, whole=from_score(score_for(dry.overview, rate, hear, self.resources.cache)))
        return performance
