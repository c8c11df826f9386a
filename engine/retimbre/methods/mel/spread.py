"""Putting a mono result where the clip was, between two speakers or more.

A clip's image is its channels' covariance: levels on the diagonal, width off it. The result is given that covariance
band by band and moment by moment, and then once more over its whole length.
"""

import torch
from torch import Tensor

from retimbre.dsp.matrices import Matrix, matrix_power, unit_trace
from retimbre.dsp.smoothing import smooth
from retimbre.dsp.stereo import principal_axes

_BAND_CENTRES_HZ = (80, 250, 700, 2000, 5000, 10000)
SMOOTHING_FRAMES = 13  # about 0.13 s, so that the image does not flutter


def _bands(hertz: Tensor) -> Tensor:
    """(bands, bins) triangles on a log scale that add to 1."""
    centres, positions = torch.tensor(_BAND_CENTRES_HZ).log(), hertz.clamp(min=1).log()
    passed = ((positions - centres[:-1, None]) / centres.diff()[:, None]).clamp(0, 1)
    return -torch.cat([torch.ones_like(passed[:1]), passed, torch.zeros_like(passed[:1])]).diff(dim=0)


def _decorrelators(hertz: Tensor, channels: int) -> Tensor:
    """(channels, bins) filters. The first passes the sound; the others turn it a quarter cycle, one way or the other.

    A quarter turn is uncorrelated with the sound at every frequency, so it widens without a comb and cancels in mono.
    Its direction alternates up the spectrum, so that the image leans to neither side.
    """
    turns = torch.tanh(6 * torch.sin(torch.arange(1, channels)[:, None] * 7 * torch.log1p(hertz / 700)))
    return torch.cat([torch.ones_like(hertz)[None], 1j * turns])


def spread(mono: Tensor, clip: Tensor, hertz: Tensor, image: Matrix) -> Tensor:
    """Give a (bins, frames) spectrum the image of `clip`, (channels, bins, frames), whose overall image is `image`."""
    if len(clip) == 1:
        return mono[None]
    bands, real, imaginary = _bands(hertz), clip.real.double(), clip.imag.double()
    local = torch.stack(
        [bands.double() @ (real * x).addcmul_(imaginary, y) for x, y in zip(real, imaginary, strict=True)]
    )
    images = smooth(local, SMOOTHING_FRAMES).permute(2, 3, 0, 1).numpy()
    # A partial that the style adds where the clip has nothing goes where the rest of the clip is at that moment.
    images = unit_trace(unit_trace(images + 0.01 * images.sum(0)) + 1e-9 * unit_trace(image))
    gains = torch.from_numpy(matrix_power(images, 0.5) @ principal_axes(image)).to(mono.dtype)
    filters = bands[:, None] * _decorrelators(hertz, len(clip))
    return torch.einsum("btck,bkf->cft", gains, filters) * mono
