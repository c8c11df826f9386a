"""Voice conversion by a CycleBEGAN generator. It moves the formants, and leaves the pitch and the words' timing."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from retimbre.methods.voice.formants import POINTS, formants_of, reshaped
from retimbre.system.progress import Tick

_WIDTH = 64  # channels
_REACH = 1.5  # in the formants' units, which makes it 30 dB


class Generator(nn.Module):
    """(batch, POINTS, frames) of one singer's formants -> the other's. At first it only swaps their averages.

    Presets store its `vector`, so a change to these layers needs a new preset format.
    """

    def __init__(self) -> None:
        super().__init__()
        self.averages = nn.Parameter(torch.zeros(2, POINTS, 1), requires_grad=False)
        self.first = nn.Conv1d(POINTS, _WIDTH, 5, padding=2, padding_mode="replicate")
        self.gated = nn.ModuleList(nn.Conv1d(_WIDTH, 2 * _WIDTH, 3, padding=n, dilation=n) for n in (1, 2, 4))
        self.last = nn.Conv1d(_WIDTH, POINTS, 5, padding=2, padding_mode="replicate")
        for weight in self.last.parameters():
            nn.init.zeros_(weight)

    def forward(self, formants: Tensor) -> Tensor:
        source, target = self.averages.unbind()
        hidden = self.first(formants - source)
        for layer in self.gated:
            hidden = hidden + functional.glu(layer(hidden), 1)
        change: Tensor = self.last(hidden)
        return formants - source + target + change - change.mean(1, keepdim=True)

    def vector(self) -> Tensor:
        return nn.utils.parameters_to_vector(self.parameters()).detach()

    @classmethod
    def of(cls, vector: Tensor) -> "Generator":
        with torch.random.fork_rng([]):
            generator = cls()
        nn.utils.vector_to_parameters(vector, generator.parameters())
        return generator


class Conversion:
    """`generators` pairs each with the share of its change that is made. They are small, and run on the CPU."""

    batch_size = 1

    def __init__(self, generators: Sequence[tuple[Generator, float]]) -> None:
        self._generators = generators

    @torch.no_grad()
    def __call__(self, mels: Tensor, indices: Sequence[int], tick: Tick) -> Tensor:
        formants = torch.stack([formants_of(mel) for mel in mels])
        changes = torch.stack([share * (generator(formants) - formants) for generator, share in self._generators])
        bounded = _REACH * (changes.sum(0) / _REACH).tanh()
        return torch.stack([reshaped(mel, change) for mel, change in zip(mels, bounded, strict=True)])
