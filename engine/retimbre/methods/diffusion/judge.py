"""Whether a learned style beats the instant one, on the parts of the example that it did not learn from."""

from collections.abc import Sequence

import torch
from torch import Tensor

from retimbre.dsp.mel import mel_of_window
from retimbre.methods.diffusion.drafts import rendered
from retimbre.methods.diffusion.material import Window
from retimbre.methods.learner import Verdict
from retimbre.methods.renderer import Renderer
from retimbre.methods.resources import Resources

_BANDS, _RANGE_DB = 64, 60


def log_mel_distance(got: Tensor, wanted: Tensor) -> float:
    """The mean difference in dB of two (frames, BANDS) magnitudes at one level, down to _RANGE_DB under the peak."""
    first, second = (mel.double().square().unflatten(1, (_BANDS, -1)).sum(2) for mel in (got, wanted))
    first, second = (power / power.sum().clamp(min=1e-30) for power in (first, second))
    floor = second.max().clamp(min=1e-30) * 10 ** (-_RANGE_DB / 10)
    return float((10 * (first.maximum(floor) / second.maximum(floor)).log10()).abs().mean())


def judge(pairs: Sequence[Window], refine: Renderer, resources: Resources) -> Verdict:
    """`refine` turns a draft into the learned style's sound."""
    truths, instants, learneds = list[Tensor](), list[Tensor](), list[Tensor]()
    for pair in pairs:
        assert pair.draft is not None
        refined = rendered(pair.draft, refine, resources)
        for mels, audio in ((truths, pair.truth), (instants, pair.draft), (learneds, refined)):
            mels.append(mel_of_window(audio)[pair.held_out])
    return Verdict(*(log_mel_distance(torch.cat(mels), torch.cat(truths)) for mels in (instants, learneds)))
