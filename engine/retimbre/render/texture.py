"""The last touch: a moving equalizer, fitted so that each band's level behaves as it does in the example.

It weighs the example's texture against the clip's notes, as Gram matching does, but what it fits is one rule for the
whole clip, from its sound at each moment to gains. So a held note holds still, and any length costs the same to fit.
"""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.presets.format import TEXTURE_BANDS
from retimbre.render.profile import TINY, levels_of, texture_of, zone_means, zones
from retimbre.render.spectra import Spectra
from retimbre.spectrogram import band_centres, band_widths

_GAIN_ZONES = 20
_REACH = 3.0  # nepers of power, which is 13 dB
_ITERATIONS = 15
_CUE_FRAMES, _MOST_FITTED_BLOCKS = 5, 12
_NOTES_WEIGHT, _GAINS_WEIGHT, _HASTE_WEIGHT = 0.15, 3e-4, 0.3
_LEAST_MOVEMENT = 0.01
_CUE_SIZE = 0.5  # beside the constant, so that a fixed gain is tried before a moving one


def match_texture(work: Spectra, wanted: Tensor, amount: float) -> None:
    levels, say = levels_of(torch.cat([power @ zone_means() for power in work.clip_powers()]))
    if not say.any():
        return
    cues = _cues_from(work.slow(levels, _CUE_FRAMES), say)
    blocks = [frames for frames in work.blocks if say[frames].max() > say.max() / 2]
    chosen = blocks[:: -(-len(blocks) // _MOST_FITTED_BLOCKS)]
    seen = torch.cat([_evidence(work.power(frames), work.clip_power(frames)) for frames in chosen], 1)
    their_cues, their_say = (torch.cat([series[frames] for frames in chosen]) for series in (cues, say))
    rule = _fit_rule(seen, their_cues, their_say, wanted)
    work.change(lambda power, frames: power * _gains_by(rule, cues[frames], amount))


def _evidence(power: Tensor, clip: Tensor) -> Tensor:
    """What the fit needs, in texture bands: the density, its notes, and their overlap with the clip's."""
    pool, musical = zones(TEXTURE_BANDS), band_widths() / band_centres().clamp(min=100)
    notes, wanted = power * musical, functional.normalize((clip * musical).sqrt(), dim=1, eps=TINY)
    return torch.stack([power @ zone_means(TEXTURE_BANDS), notes @ pool, (notes.sqrt() * wanted) @ pool])


def _cues_from(levels: Tensor, say: Tensor) -> Tensor:
    """What the rule may go by: the clip's (frames, zones) levels, made independent, and a constant."""
    centred = levels - say @ levels / say.sum()
    spread, axes = torch.linalg.eigh((centred.T * say @ centred).double() / say.sum())
    whitened: Tensor = centred @ (axes * (spread + _LEAST_MOVEMENT).rsqrt()).float()
    return functional.pad(_CUE_SIZE * whitened, (0, 1), value=1)


@torch.enable_grad()
def _fit_rule(seen: Tensor, cues: Tensor, say: Tensor, wanted: Tensor) -> Tensor:
    """The (cues, gain zones) matrix that brings frames' evidence nearest to the texture `wanted`."""
    bands, notes, overlap = seen / seen[0].max().clamp(min=TINY) ** torch.tensor([1, 1, 0.5])[:, None, None]
    to_bands = zones(_GAIN_ZONES).T @ zone_means(TEXTURE_BANDS)
    rule = torch.zeros(cues.shape[1], _GAIN_ZONES, requires_grad=True)
    optimizer = torch.optim.LBFGS([rule], max_iter=_ITERATIONS, max_eval=_ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        nepers = _nepers(cues, rule)
        gains = (nepers @ to_bands).exp()
        agreement = (overlap * gains.sqrt()).sum(1) * ((notes * gains).sum(1) + 1e-12).rsqrt()
        cost = _GAINS_WEIGHT * nepers.square().mean(1) - _NOTES_WEIGHT * agreement
        cost = cost + _HASTE_WEIGHT * functional.pad(nepers.diff(dim=0).square().mean(1), (0, 1))
        total = functional.mse_loss(texture_of(bands * gains), wanted) + cost @ say / say.sum()
        optimizer.zero_grad()
        scaled: Tensor = 3000 * total  # out of reach of L-BFGS's absolute tolerances
        scaled.backward()
        return scaled

    optimizer.step(loss)
    return rule.detach()


def _gains_by(rule: Tensor, cues: Tensor, amount: float) -> Tensor:
    """(frames, BANDS) of gain in power."""
    return (amount * _nepers(cues, rule) @ zones(_GAIN_ZONES).T).exp()


def _nepers(cues: Tensor, rule: Tensor) -> Tensor:
    return torch.tanh(cues @ rule / _REACH).mul(_REACH)
