"""How unlike two sounds are, whatever their timing: the gap between the statistics of their latents."""

import torch
from torch import Tensor
from torch.nn import functional

from retimbre.methods.diffusion.backbones.envelopes import CHANNELS, describe

_SLICES, _PATCH, _ZONES = 12, (3, 5), 16
_DESCRIPTION_WEIGHT, _PATCH_WEIGHT = 4.0, 3.0


def _sliced_wasserstein(first: Tensor, second: Tensor) -> Tensor:
    """Between the patches in each zone of frequency (Heitz et al., 2021). It draws from torch's generator."""
    kernels = torch.randn(_SLICES, CHANNELS, *_PATCH)
    kernels += kernels.cumsum(3) / 2  # leans to the slow changes, which most of a sound is
    kernels = functional.normalize(kernels - kernels.mean((1, 2, 3), keepdim=True), dim=(1, 2, 3))  # type: ignore[arg-type]

    def quantiles(latents: Tensor) -> Tensor:
        padded = functional.pad(latents, (0, 0, 1, 0), "replicate")
        slices = functional.conv2d(padded, kernels.to(latents.device), stride=(2, 1))
        return slices.reshape(len(latents), _SLICES, _ZONES, -1).sort().values

    return functional.l1_loss(quantiles(first), quantiles(second))


def unlikeness(got: Tensor, wanted: Tensor) -> Tensor:
    """Of two batches of latents, of one shape."""
    described = functional.l1_loss(describe(got), describe(wanted))
    return _DESCRIPTION_WEIGHT * described + _PATCH_WEIGHT * _sliced_wasserstein(got, wanted)
