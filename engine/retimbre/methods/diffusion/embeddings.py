"""Styles made ready for a backbone, and kept that way between renders."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retimbre.dsp.mel import picture_of
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.mel.examples import example_windows, excerpted
from retimbre.methods.mel.profile import Profile
from retimbre.styles.cache import Cache
from retimbre.styles.examples import Example
from retimbre.styles.format import TIMESTEPS, Preset


@dataclass(frozen=True, eq=False)
class StyleEmbedding:
    """`words` is (TIMESTEPS, tokens, width)."""

    words: Tensor
    profile: Profile
    note: str | None = None


class StyleEmbeddings:
    """Styles as one backbone's word embeddings, and the text encoder's output for each style and schedule."""

    def __init__(self, backbone: Backbone, cache: Cache) -> None:
        self.backbone, self._cache = backbone, cache

    def embedding(self, preset: Preset) -> StyleEmbedding:
        backbone, name = self.backbone, repr(preset.name)
        learned = None if preset.words is None else preset.learned
        if learned and learned.fingerprint == backbone.fingerprint:
            assert preset.words is not None
            if preset.words.shape[1:] != (1, backbone.width):
                raise RetimbreError("bad_preset", f"The words in {name} have the wrong shape. Learn it again.")
            return StyleEmbedding(torch.tensor(preset.words), Profile.stored_in(preset))
        if backbone.name == "compact" and preset.examples and (not learned or learned.backbone == "compact"):
            note = f"{name} was learned on other Compact weights, so its audio was used. Train it again."
            word, profile = self._cache.get(("word", backbone, preset.digest), lambda: self._instant_word(preset))
            return StyleEmbedding(word.expand(TIMESTEPS, -1, -1), profile, note if learned else None)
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
        cure = "Learn it on this backbone with `retimbre train`" if preset.examples else "Get a copy that has its audio"
        raise RetimbreError("wrong_backbone", f"The style {name} {cause}. {cure}, or choose another --backbone.")

    def contexts(
        self, presets: Sequence[Preset], weights: Sequence[float], timesteps: tuple[int, ...]
    ) -> tuple[Tensor, Tensor]:
        """The blend's text encoding at each timestep, and the empty prompt's. New weights need no new encoding."""
        blend = sum(weight * self._context(preset, timesteps) for preset, weight in zip(presets, weights, strict=True))
        return torch.as_tensor(blend), self._context(None, ())

    @torch.no_grad()
    def _context(self, preset: Preset | None, timesteps: tuple[int, ...]) -> Tensor:
        def encode() -> Tensor:
            return self.backbone.embed(self.embedding(preset).words[list(timesteps)] if preset else None)

        return self._cache.get(
            ("context", self.backbone, preset and preset.digest, timesteps, self.backbone.dtype), encode
        )

    @torch.no_grad()
    def _instant_word(self, preset: Preset) -> tuple[Tensor, Profile]:
        latents, profile = encode_examples(preset.examples, self.backbone)
        return self.backbone.first_word(latents).cpu(), profile


@torch.no_grad()
def encode_examples(examples: Sequence[Example], backbone: Backbone) -> tuple[Tensor, Profile]:
    """The examples' latents, one for each window, and their profile."""
    mels = list(example_windows(excerpted(examples)))
    latents = torch.cat([backbone.encode(picture_of(mel[None].to(backbone.device))) for mel in mels])
    return latents, Profile.of(mels)
