"""A style as an instrument, for keys and for export."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from retimbre.corpus.bank import ZONES, Bank
from retimbre.corpus.room import Room, between, room_of
from retimbre.corpus.unit import Corpus
from retimbre.errors import RetimbreError
from retimbre.methods.sampler.prepare import bank_for, corpus_for
from retimbre.settings import Settings
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset

_STORED = ("seed", "tone", "highs", "cleanup", "follow_level", "follow_pitch", "attack", "release", "formant")
"""What a preset may change of a note."""


class Patch(NamedTuple):
    """A style, ready for every key. Each bank has its share of the power, and `width` is as in `rows_of`."""

    banks: Sequence[tuple[Bank, float]]
    settings: Settings
    width: float
    kit: bool


def corpora_of(blend: Blend, cache: Cache) -> list[tuple[Corpus, float]]:
    """Of the styles that are heard, with their weights."""
    if silent := [one.name for one in blend.presets if not one.examples]:
        raise RetimbreError("wrong_method", f"MIDI and keys play a style's audio, and {silent[0]!r} has none.")
    return [
        (corpus_for(one, cache), weight) for one, weight in zip(blend.presets, blend.weights, strict=True) if weight
    ]


def width_of(corpora: list[tuple[Corpus, float]]) -> float:
    return sum(corpus.width * weight for corpus, weight in corpora)


def room_for(blend: Blend, cache: Cache) -> Room:
    rooms = [cache.get(("room", one.digest), partial(room_of, one.examples)) for one in blend.presets]
    return between(rooms, blend.weights)


def is_kit(corpora: list[tuple[Corpus, float]]) -> bool:
    return all(corpus.percussive for corpus, _ in corpora)


def patch_of(preset: Preset, cache: Cache) -> Patch:
    """Its dials are those that it stores, but every key plays its own pitch."""
    corpora = corpora_of(Blend.of([(preset, 1)]), cache)
    banks = [(bank_for(one, cache, set(ZONES)), weight) for one, weight in preset.members if weight]
    stored = {name: value for name, value in preset.settings.items() if name in _STORED}
    return Patch(banks, Settings(**stored), width_of(corpora), is_kit(corpora))  # type: ignore[arg-type]
