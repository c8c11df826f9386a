"""Styles made ready for a backbone, and kept that way between renders."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retimbre.cures import Cure
from retimbre.dsp.mel import spectrogram_of
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.mel.examples import example_windows, excerpted
from retimbre.methods.mel.profile import Profile
from retimbre.styles.cache import Cache
from retimbre.styles.format import TIMESTEPS, Preset


@dataclass(frozen=True, eq=False)
class StyleEmbedding:
    """`words` is (TIMESTEPS, tokens, width)."""

    words: Tensor
    adapter: Tensor | None = None
    remark: str | None = None


class StyleEmbeddings:
    """Styles as one backbone's word embeddings, and their contexts for each schedule."""

    def __init__(self, backbone: Backbone, cache: Cache) -> None:
        self.backbone, self._cache = backbone, cache

    def embedding(self, preset: Preset) -> StyleEmbedding:
        backbone, name = self.backbone, repr(preset.name)
        learned = None if preset.embedding is None else preset.learned
        if learned and learned.fingerprint == backbone.fingerprint:
            return self._stored(preset, adapted=True)
        if backbone.name == "compact" and learned and learned.backbone == "compact":
            remark = f"{name} was learned on other Compact weights, so "
            if not preset.examples:  # A word means the same to all of them. An adapter does not.
                return self._stored(preset, adapted=False, remark=remark + "it may sound different.")
            return self._instant(preset, remark + f"its audio was used. {Cure.LEARN_OUTDATED}")
        if backbone.name == "compact" and preset.examples and not learned:
            return self._instant(preset)
        if not learned and not preset.examples:
            raise RetimbreError(
                "wrong_method", f"{name} is a CycleBEGAN voice without audio. Use the cyclebegan method."
            )
        if not learned:
            cause = "has not been learned on a backbone, and only Compact can use audio at once"
        elif learned.backbone == backbone.name:
            cause = f"was learned on other {backbone.name} weights"
        else:
            cause = f"was learned on {learned.backbone}, not {backbone.name}"
        cure = Cure.LEARN_ON_BACKBONE if preset.examples else Cure.GET_AUDIO
        raise RetimbreError("wrong_backbone", f"The style {name} {cause}. {cure}")

    def profile(self, preset: Preset) -> Profile:
        if preset.profile is not None:
            return Profile.stored_in(preset)
        return self._cache.get(("profile", preset.digest), lambda: Profile.of(_windows(preset)))

    def contexts(
        self, presets: Sequence[Preset], weights: Sequence[float], timesteps: tuple[int, ...], *, adapted: bool
    ) -> tuple[Tensor, Tensor]:
        """The blend's context at each timestep, and the empty prompt's. New weights need no new encoding."""
        contexts = (self._context(preset, timesteps, adapted) for preset in presets)
        blend = sum(weight * context for context, weight in zip(contexts, weights, strict=True))
        return torch.as_tensor(blend), self._context(None, (), False)

    @torch.no_grad()
    def _context(self, preset: Preset | None, timesteps: tuple[int, ...], adapted: bool) -> Tensor:
        def encode() -> Tensor:
            if not preset:
                return self.backbone.embed(None)
            style = self.embedding(preset)
            return self.backbone.embed(style.words[list(timesteps)], style.adapter if adapted else None)

        key = ("context", self.backbone, preset and preset.digest, timesteps, adapted, self.backbone.dtype)
        return self._cache.get(key, encode)

    def _stored(self, preset: Preset, *, adapted: bool, remark: str | None = None) -> StyleEmbedding:
        backbone, words, adapter = self.backbone, preset.embedding, preset.adapter if adapted else None
        assert words is not None
        fits = words.shape[1] <= backbone.tokens and words.shape[2] == backbone.width
        if not fits or (adapter is not None and len(adapter) != backbone.adapter_size):
            raise RetimbreError("bad_preset", f"The words in {preset.name!r} have the wrong shape. Learn it again.")
        return StyleEmbedding(torch.tensor(words), None if adapter is None else torch.tensor(adapter), remark)

    @torch.no_grad()
    def _instant(self, preset: Preset, remark: str | None = None) -> StyleEmbedding:
        def describe() -> Tensor:
            return self.backbone.first_word(
                spectrogram_of(torch.stack(_windows(preset)).to(self.backbone.device))
            ).cpu()

        word = self._cache.get(("word", self.backbone, preset.digest), describe)
        return StyleEmbedding(word.expand(TIMESTEPS, -1, -1), None, remark)


def _windows(preset: Preset) -> list[Tensor]:
    return list(example_windows(excerpted(preset.examples)))
