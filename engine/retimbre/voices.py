"""Styles made ready for a backbone, and kept that way between renders."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

from retimbre.backbones.base import Backbone
from retimbre.errors import RetimbreError
from retimbre.learning.windows import example_windows, study
from retimbre.presets.format import TIMESTEPS, Preset
from retimbre.render.profile import Profile

T = TypeVar("T")


class Recent(Generic[T]):
    """Remembers the values most recently asked for."""

    def __init__(self, size: int) -> None:
        self._size, self._values = size, OrderedDict[Hashable, T]()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._values:
            self._values[key] = make()
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        self._values.move_to_end(key)
        return self._values[key]


@dataclass(frozen=True, eq=False)
class Voice:
    """`words` is (TIMESTEPS, tokens, width)."""

    words: Tensor
    profile: Profile
    note: str | None = None


class Voices:
    """One backbone's voices, and the text encoder's output for each voice and schedule."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self._instant, self._contexts = Recent[tuple[Tensor, Profile]](64), Recent[Tensor](32)
        self._profiles = Recent[Profile](64)

    def voice(self, preset: Preset) -> Voice:
        backbone, name = self.backbone, repr(preset.name)
        learned = None if preset.words is None else preset.learned
        if learned and learned.fingerprint == backbone.fingerprint:
            assert preset.words is not None
            if preset.words.shape[1:] != (1, backbone.width):
                raise RetimbreError("bad_preset", f"The words in {name} have the wrong shape. Learn it again.")
            profile = Profile.stored_in(preset)
            if profile.texture is None and preset.examples:
                profile = self._profiles.get(preset.digest, lambda: Profile.of(list(example_windows(preset.examples))))
            return Voice(torch.tensor(preset.words), profile)
        if backbone.name == "compact" and preset.examples and (not learned or learned.backbone == "compact"):
            note = f"{name} was learned on other Compact weights, so its audio was used. Train it again."
            word, profile = self._instant.get(preset.digest, lambda: self._listen(preset))
            return Voice(word.expand(TIMESTEPS, -1, -1), profile, note if learned else None)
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
            return self.backbone.embed(self.voice(preset).words[list(timesteps)] if preset else None)

        return self._contexts.get((preset and preset.digest, timesteps, self.backbone.dtype), encode)

    @torch.no_grad()
    def _listen(self, preset: Preset) -> tuple[Tensor, Profile]:
        latents, profile = study(preset.examples, self.backbone)
        return self.backbone.first_word(latents).cpu(), profile
