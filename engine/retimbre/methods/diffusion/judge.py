"""Whether a learned style beats the instant one, on the parts of the example that it did not learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from retimbre.audio.buffer import Samples
from retimbre.dsp.mel import mel_of_window, spectrogram_of
from retimbre.methods.diffusion.backbones import envelopes
from retimbre.methods.diffusion.backbones.statistics import unlikeness
from retimbre.methods.diffusion.material import Window, repeated
from retimbre.system.devices import seeded

_BANDS, _RANGE_DB = 64, 60
_STUDY_WEIGHT = 5  # at which a style's usual change to the studies counts a little more than that to its own notes


def log_mel_distance(got: Tensor, wanted: Tensor) -> float:
    """The mean difference in dB of two (frames, BANDS) magnitudes at one level, down to _RANGE_DB under the peak."""
    first, second = (mel.double().square().unflatten(1, (_BANDS, -1)).sum(2) for mel in (got, wanted))
    first, second = (power / power.sum().clamp(min=1e-30) for power in (first, second))
    floor = second.max().clamp(min=1e-30) * 10 ** (-_RANGE_DB / 10)
    return float((10 * (first.maximum(floor) / second.maximum(floor)).log10()).abs().mean())


@dataclass(frozen=True)
class Judge:
    """`pairs` have drafts of the example's own notes. `studies` are drafts of music that was not learned from."""

    pairs: Sequence[Window]
    studies: Sequence[Samples]

    def closer(self, refine: Callable[[Samples], Samples]) -> float:
        """The share of the drafts' distance from the example that `refine` closes."""
        instant, learned = (self.distance(change) for change in (lambda draft: draft, refine))
        return 1 - learned / instant if instant else 0.0

    def distance(self, refine: Callable[[Samples], Samples]) -> float:
        """Frame by frame for the example's own notes, plus by their statistics for the studies."""
        truths, played, like = list[Tensor](), list[Tensor](), list[Tensor]()
        for pair in self.pairs:
            assert pair.draft is not None
            truth = mel_of_window(pair.truth)
            truths.append(truth[pair.held_out])
            like.append(repeated(truth, pair.held_out))
            played.append(mel_of_window(refine(pair.draft))[pair.held_out])
        music = [mel_of_window(refine(draft)) for draft in self.studies]
        got, wanted = (envelopes.encode(spectrogram_of(torch.stack(mels))) for mels in (music, like))
        with seeded(0):
            apart = unlikeness(got.repeat_interleave(len(wanted), 0), wanted.repeat(len(got), 1, 1, 1))
        return log_mel_distance(torch.cat(played), torch.cat(truths)) + _STUDY_WEIGHT * float(apart)
