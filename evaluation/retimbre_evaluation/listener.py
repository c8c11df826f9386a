"""Likeness, as heard by a pretrained network that nothing in Retimbre is trained or optimized against."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from retimbre.audio.decode import Clip
from retimbre.errors import RetimbreError
from retimbre_evaluation.measures import mono_of

_RATE = 16_000  # Whisper's
_CHUNK = 5 * 16_000  # samples that are heard at once
_LAYERS = 2


class Listener:
    """The front of Whisper's encoder (Radford et al., 2022), whose early layers describe sound rather than words."""

    def __init__(self, model: str) -> None:
        transformers.utils.logging.disable_progress_bar()
        try:
            self._extract = transformers.WhisperFeatureExtractor.from_pretrained(model)
            self._encoder = transformers.WhisperModel.from_pretrained(model, dtype=torch.float32).encoder.eval()
        except (OSError, ValueError) as error:
            raise RetimbreError(
                "missing_model",
                f"Could not load {model}. Check the connection, or give a Whisper folder with --listener.",
            ) from error

    @torch.no_grad()
    def describe(self, clip: Clip) -> Tensor:
        """The mean and spread over time of every channel, after the convolutions and after each of two layers."""
        mono = mono_of(clip, _RATE)
        encoder, heard = self._encoder, []
        for chunk in np.array_split(mono, max(1, round(len(mono) / _CHUNK))):
            mel = self._extract(chunk, sampling_rate=_RATE, padding=False, return_tensors="pt").input_features
            states = [functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).mT]
            hidden = states[0] + encoder.embed_positions.weight[: states[0].shape[1]]
            for layer in encoder.layers[:_LAYERS]:
                states.append(hidden := layer(hidden, None).reshape(hidden.shape))
            heard.append(torch.cat(states, 2)[0])
        return torch.cat(torch.std_mean(torch.cat(heard), 0))


class Likeness:
    """Descriptions are standardized over the clips and the examples alone, so no output can move another's score."""

    def __init__(self, contents: Sequence[Tensor], examples: Sequence[Tensor]) -> None:
        self._spread, self._mean = torch.std_mean(torch.stack([*contents, *examples]), 0)
        self._examples = self._direction(torch.stack(list(examples)))

    def score(self, output: Tensor, content: Tensor, style: int) -> dict[str, float]:
        """`turned` is 1 if the output's cosine to the example is above its cosine to the clip.

        `picked` is 1 if the cosine rose more for the right style than for any other. A tie shares the point.
        """
        after, before = (self._examples @ self._direction(x) for x in (output, content))
        best = (after - before) == (after - before).max()
        return {
            "likeness": float(after[style]),
            "turned": float(after[style] > self.cosine(output, content)),
            "picked": float(best[style] / best.sum()),
        }

    def cosine(self, first: Tensor, second: Tensor) -> float:
        return float(self._direction(first) @ self._direction(second))

    def _direction(self, descriptions: Tensor) -> Tensor:
        return functional.normalize((descriptions - self._mean) / self._spread.clamp(min=1e-6), dim=-1)
