"""The last touch: a moving equalizer, fitted so that each band's level behaves as it does in the example.

It weighs the example's texture against the clip's notes, as Gram matching does, but what it fits is one rule for the
whole clip, from its sound at each moment to gains. So a held note holds still, and any length costs the same to fit.
"""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.dsp.mel import band_centres, band_widths
from retimbre.methods.mel.profile import TINY, levels_of, texture_of, zone_means, zones
from retimbre.methods.mel.spectra import Spectra
from retimbre.styles.format import TEXTURE_BANDS

_GAIN_ZONES = 20
_REACH = 3.0  # nepers of power, which is 13 dB
_ITERATIONS = 15
_FEATURE_FRAMES, _MOST_FITTED_BLOCKS = 5, 12
_NOTES_WEIGHT, _GAINS_WEIGHT, _SMOOTHNESS_WEIGHT = 0.15, 3e-4, 0.3
_LEAST_MOVEMENT = 0.01
_FEATURE_SCALE = 0.5  # beside the constant, so that a fixed gain is tried before a moving one


def match_texture(work: Spectra, wanted: Tensor, amount: float) -> None:
    levels, frame_weights = levels_of(torch.cat([power @ zone_means() for power in work.clip_powers()]))
    if not frame_weights.any():
        return
    features = _whitened_features(work.slow(levels, _FEATURE_FRAMES), frame_weights)
    blocks = [frames for frames in work.blocks if frame_weights[frames].max() > frame_weights.max() / 2]
    chosen = blocks[:: -(-len(blocks) // _MOST_FITTED_BLOCKS)]
    seen = torch.cat([_band_statistics(work.power(frames), work.clip_power(frames)) for frames in chosen], 1)
    chosen_features, chosen_weights = (
        torch.cat([series[frames] for frames in chosen]) for series in (features, frame_weights)
    )
    rule = _fit_rule(seen, chosen_features, chosen_weights, wanted)
    work.change(lambda power, frames: power * _gains_by(rule, features[frames], amount))


def _band_statistics(power: Tensor, clip: Tensor) -> Tensor:
    """What the fit needs, in texture bands: the density, its notes, and their overlap with the clip's."""
    pool, musical = zones(TEXTURE_BANDS), band_widths() / band_centres().clamp(min=100)
    notes, wanted = power * musical, functional.normalize((clip * musical).sqrt(), dim=1, eps=TINY)
    return torch.stack([power @ zone_means(TEXTURE_BANDS), notes @ pool, (notes.sqrt() * wanted) @ pool])


def _whitened_features(levels: Tensor, frame_weights: Tensor) -> Tensor:
    """What the rule may go by: the clip's (frames, zones) levels, after PCA whitening, and a constant."""
    centred = levels - frame_weights @ levels / frame_weights.sum()
    spread, axes = torch.linalg.eigh((centred.T * frame_weights @ centred).double() / frame_weights.sum())
    whitened: Tensor = centred @ (axes * (spread + _LEAST_MOVEMENT).rsqrt()).float()
    return functional.pad(_FEATURE_SCALE * whitened, (0, 1), value=1)


@torch.enable_grad()
def _fit_rule(seen: Tensor, features: Tensor, frame_weights: Tensor, wanted: Tensor) -> Tensor:
    """The (features, gain zones) matrix that brings the frames' statistics nearest to the texture `wanted`."""
    bands, notes, overlap = seen / seen[0].max().clamp(min=TINY) ** torch.tensor([1, 1, 0.5])[:, None, None]
    to_bands = zones(_GAIN_ZONES).T @ zone_means(TEXTURE_BANDS)
    rule = torch.zeros(features.shape[1], _GAIN_ZONES, requires_grad=True)
    optimizer = torch.optim.LBFGS([rule], max_iter=_ITERATIONS, max_eval=_ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        nepers = _nepers(features, rule)
        gains = (nepers @ to_bands).exp()
        agreement = (overlap * gains.sqrt()).sum(1) * ((notes * gains).sum(1) + 1e-12).rsqrt()
        cost = _GAINS_WEIGHT * nepers.square().mean(1) - _NOTES_WEIGHT * agreement
        cost = cost + _SMOOTHNESS_WEIGHT * functional.pad(nepers.diff(dim=0).square().mean(1), (0, 1))
        total = functional.mse_loss(texture_of(bands * gains), wanted) + cost @ frame_weights / frame_weights.sum()
        optimizer.zero_grad()
        scaled: Tensor = 3000 * total  # out of reach of L-BFGS's absolute tolerances
        scaled.backward()
        return scaled

    optimizer.step(loss)
    return rule.detach()


def _gains_by(rule: Tensor, features: Tensor, amount: float) -> Tensor:
    """(frames, BANDS) of gain in power."""
    return (amount * _nepers(features, rule) @ zones(_GAIN_ZONES).T).exp()


def _nepers(features: Tensor, rule: Tensor) -> Tensor:
    return torch.tanh(features @ rule / _REACH).mul(_REACH)
