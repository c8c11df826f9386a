"""A style or a blend, analysed and ready for a stream. Making one is slow, and playing one is not."""

from collections.abc import Sequence
from typing import NamedTuple

from retimbre.corpus.room import PLAIN, Room
from retimbre.methods.sampler.patch import Patch, corpora_of, patch_of, room_for
from retimbre.settings import Value
from retimbre.styles.blend import Blend
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset


class Compass(NamedTuple):
    """How an example is played: the keys at which it sounds most like itself, and how many notes at once."""

    keys: Sequence[float]
    polyphony: int


class Instrument(NamedTuple):
    """It can be pickled. `digests` and `compasses` go with the patch's banks, and `stored` are the style's settings."""

    name: str
    patch: Patch
    digests: Sequence[str]
    compasses: Sequence[Compass]
    stored: dict[str, Value]
    room: Room = PLAIN


def instrument_of(blend: Blend, cache: Cache) -> Instrument:
    heard = tuple((preset, weight) for preset, weight in zip(blend.presets, blend.weights, strict=True) if weight)
    return Instrument(
        blend.name,
        patch_of(Preset(blend.name, settings=blend.settings, parts=heard), cache),
        [preset.digest for preset, _ in heard],
        [Compass(corpus.keys, corpus.polyphony) for corpus, _ in corpora_of(blend, cache)],
        blend.settings,
        room_for(blend, cache),
    )
