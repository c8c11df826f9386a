"""CycleBEGAN (Wu et al., 2018): two generators between two singers, whose recordings need not be of the same songs.

Each singer has an auto-encoder for a discriminator, which learns to rebuild the real voice well and the generated one
badly. A balance term sets how much the second aim counts, as in BEGAN (Berthelot, Schumm and Metz, 2017).

Two losses are added. One pulls each frame toward its nearest neighbours in the other singer, which says which vowel
becomes which. The other holds the global variance at that singer's, since averaged neighbours would blur the diction.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from retimbre.errors import not_finite
from retimbre.methods.voice.conversion import Generator
from retimbre.methods.voice.formants import POINTS, cepstra_of
from retimbre.methods.voice.neighbours import nearest_frames
from retimbre.system.devices import seeded

ITERATIONS = 500
_BATCH = 12  # crops of each singer
_CROP = 48  # frames: half a second, which holds a syllable or two
_PROBE_CROPS = 64  # more than a batch, so that the probe is steady
_RATE = 5e-4  # Adam's learning rate
_DIVERSITY = 0.9  # BEGAN's gamma: the share of the real voice's error at which the generated one's is held
_BALANCE_RATE = 0.02  # BEGAN's lambda
_CYCLE_WEIGHT = 0.3  # of the way there and back, beside the adversarial loss
_CHANGE_WEIGHT = 0.15  # of the distance from the input
_NEIGHBOUR_WEIGHT = 2.0  # of the distance from the other singer's nearest frames
_VARIANCE_WEIGHT = 1.0  # of the error in global variance
_VARIANCE_COEFFICIENTS = 24  # of the cepstrum, whose variance is held
_AVERAGING = 0.01  # by which the generators' running average moves in a step


class Discriminator(nn.Module):
    """An auto-encoder through a narrow neck. Its error is low for what sounds like its singer."""

    def __init__(self, width: int = 64, neck: int = 12) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(POINTS, width, 4, 2, 1),
            nn.ELU(),
            nn.Conv1d(width, width, 3, padding=1),
            nn.ELU(),
            nn.Conv1d(width, neck, 4, 2, 1),
            nn.ConvTranspose1d(neck, width, 4, 2, 1),
            nn.ELU(),
            nn.Conv1d(width, width, 3, padding=1),
            nn.ELU(),
            nn.ConvTranspose1d(width, POINTS, 4, 2, 1),
        )

    def forward(self, formants: Tensor) -> Tensor:
        return functional.l1_loss(self.layers(formants), formants)


class CycleBegan:
    """Lists run by the singer who is imitated: the target first, and then the source."""

    settles = False

    def __init__(self, target: Tensor, source: Tensor) -> None:
        self.step, voices = 0, [target, source]
        self._pairs = [torch.stack([own, nearest_frames(own, other)]) for own, other in (voices, voices[::-1])]
        with seeded(0):
            self.generators = nn.ModuleList([Generator(), Generator()])
            self.discriminators = nn.ModuleList([Discriminator(), Discriminator()])
        self._averages = torch.stack([voice.mean(1, keepdim=True) for voice in voices])
        self._spreads = [_spread(voice[None] - average) for voice, average in zip(voices, self._averages, strict=True)]
        for generator, averages in zip(self.generators, (self._averages.flip(0), self._averages), strict=True):
            generator.get_parameter("averages").copy_(averages)
        self.smoothed = copy.deepcopy(self.generators).requires_grad_(False)
        """The generators' running average, which is steadier than they are, and is what a preset gets."""
        self.balances = torch.zeros(2)
        self._optimizers = [
            torch.optim.Adam(
                [weight for weight in side.parameters() if weight.requires_grad], _RATE, (0.5, 0.999), fused=True
            )
            for side in (self.generators, self.discriminators)
        ]

    def advance(self) -> float:
        """The loss that it returns is the convergence measure."""
        with torch.enable_grad():
            real, fake, others = self._errors(self.generators, self._crops(self.step + 1, _BATCH))
            losses = (fake.sum() + others, (real - self.balances * fake).sum())
            if not (losses[0] + losses[1]).isfinite():
                raise not_finite()
            for optimizer, loss in zip(self._optimizers, losses, strict=True):
                optimizer.zero_grad()
                loss.backward(inputs=optimizer.param_groups[0]["params"], retain_graph=True)
        for optimizer in self._optimizers:
            optimizer.step()
        with torch.no_grad():
            self.balances = (self.balances + _BALANCE_RATE * (_DIVERSITY - fake / real.clamp(min=1e-6))).clamp(0, 1)
            for average, weight in zip(self.smoothed.parameters(), self.generators.parameters(), strict=True):
                average.lerp_(weight, max(_AVERAGING, 1 / (self.step + 1)))
        self.step += 1
        return _convergence(real.detach(), fake.detach())

    @torch.no_grad()
    def probe(self) -> float:
        return _convergence(*self._errors(self.smoothed, self._crops(0, _PROBE_CROPS))[:2])

    def bake(self) -> dict[str, Tensor]:
        generator = self.smoothed[0]
        assert isinstance(generator, Generator)
        return {"generator": generator.vector()}

    def state(self) -> dict[str, Any]:
        return {"step": self.step, "balances": self.balances, "parts": [part.state_dict() for part in self._parts()]}

    def restore(self, state: dict[str, Any]) -> None:
        for part, kept in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(kept)
        self.step, self.balances = state["step"], state["balances"]

    def _parts(self) -> list[Any]:
        return [self.generators, self.smoothed, self.discriminators, *self._optimizers]

    def _crops(self, seed: int, count: int) -> list[Tensor]:
        """For each singer, (2, count, POINTS, _CROP): crops of the voice, and their neighbours in the other's."""
        draw = torch.Generator().manual_seed(seed)
        starts = (torch.randint(pair.shape[2], (count, 1), generator=draw) for pair in self._pairs)
        return [
            pair[..., (start + torch.arange(_CROP)) % pair.shape[2]].transpose(1, 2)
            for pair, start in zip(self._pairs, starts, strict=True)
        ]

    def _errors(self, generators: nn.ModuleList, crops: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Each discriminator's error on the real voice and on the generated one; and the generators' other losses."""
        real, fake, others = [], [], []
        for singer, (judge, average) in enumerate(zip(self.discriminators, self._averages, strict=True)):
            heard, neighbours = crops[1 - singer].unbind()
            made = generators[singer](heard)
            real.append(judge(crops[singer][0] - average))
            fake.append(judge(made - average))
            others += [
                _CYCLE_WEIGHT * functional.l1_loss(generators[1 - singer](made), heard),
                _CHANGE_WEIGHT * functional.l1_loss(made - average, heard - self._averages[1 - singer]),
                _NEIGHBOUR_WEIGHT * functional.l1_loss(made, neighbours),
                _VARIANCE_WEIGHT * functional.l1_loss(_spread(made - average), self._spreads[singer]),
            ]
        return torch.stack(real), torch.stack(fake), torch.stack(others).sum()


def _spread(deviations: Tensor) -> Tensor:
    """(batch, POINTS, frames) -> the RMS of each cepstral coefficient."""
    return (cepstra_of(deviations, _VARIANCE_COEFFICIENTS).square().mean((0, 2)) + 1e-12).sqrt()


def _convergence(real: Tensor, fake: Tensor) -> float:
    """BEGAN's measure: how badly the real voices are rebuilt, plus how far the two sides are out of balance."""
    return float((real + (_DIVERSITY * real - fake).abs()).mean())
