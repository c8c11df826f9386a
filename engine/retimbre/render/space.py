"""Putting a mono result where the clip was, between two speakers or more.

A clip's image is its channels' covariance: levels on the diagonal, width off it. The result is given that covariance
band by band and moment by moment, and then once more over its whole length.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from retimbre.audio.tape import Samples
from retimbre.render.matrices import raised, transport

_BAND_CENTRES_HZ = (80, 250, 700, 2000, 5000, 10000)
SMOOTHING_FRAMES = 13


def covariance(blocks: Iterable[Samples]) -> Tensor:
    total = torch.zeros((), dtype=torch.float64)
    for block in blocks:
        samples = torch.from_numpy(block).double()
        total = total + samples.T @ samples
    return total


def principal_axes(image: Tensor) -> Tensor:
    """Columns from the strongest direction to the weakest, each with its largest entry positive."""
    axes: Tensor = torch.linalg.eigh(image).eigenvectors.flip(1)
    return axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()


def _trace(matrices: Tensor) -> Tensor:
    return matrices.diagonal(dim1=-2, dim2=-1).sum(-1)[..., None, None]


def _unit(matrices: Tensor) -> Tensor:
    return matrices / _trace(matrices).clamp(min=1e-300)


def smooth(series: Tensor, frames: int = SMOOTHING_FRAMES) -> Tensor:
    """A Hann-weighted average along the last axis."""
    window = torch.hann_window(frames + 2, periodic=False, dtype=series.dtype)[1:-1]
    padded = torch.nn.functional.pad(series, (frames // 2,) * 2)
    return padded.unfold(-1, frames, 1) @ (window / window.sum())


def _bands(hertz: Tensor) -> Tensor:
    """(bands, bins) triangles on a log scale that add to 1."""
    centres, places = torch.tensor(_BAND_CENTRES_HZ).log(), hertz.clamp(min=1).log()
    passed = ((places - centres[:-1, None]) / centres.diff()[:, None]).clamp(0, 1)
    return -torch.cat([torch.ones_like(passed[:1]), passed, torch.zeros_like(passed[:1])]).diff(dim=0)


def _decorrelators(hertz: Tensor, channels: int) -> Tensor:
    """(channels, bins) filters. The first passes the sound; the others turn it a quarter cycle, one way or the other.

    A quarter turn is uncorrelated with the sound at every frequency, so it widens without a comb and cancels in mono.
    Its direction alternates up the spectrum, so that the image leans to neither side.
    """
    turns = torch.tanh(6 * torch.sin(torch.arange(1, channels)[:, None] * 7 * torch.log1p(hertz / 700)))
    return torch.cat([torch.ones_like(hertz)[None], 1j * turns])


def spread(mono: Tensor, clip: Tensor, hertz: Tensor, image: Tensor) -> Tensor:
    """Give a (bins, frames) spectrum the image of `clip`, (channels, bins, frames), whose overall image is `image`."""
    if len(clip) == 1:
        return mono[None]
    bands, real, imaginary = _bands(hertz), clip.real.double(), clip.imag.double()
    local = torch.stack(
        [bands.double() @ (real * x).addcmul_(imaginary, y) for x, y in zip(real, imaginary, strict=True)]
    )
    local = smooth(local).permute(2, 3, 0, 1)
    # A partial that the style adds where the clip has nothing goes where the rest of the clip is at that moment.
    local = _unit(_unit(local + 0.01 * local.sum(0)) + 1e-9 * _unit(image))
    gains = (raised(local, 0.5) @ principal_axes(image)).to(mono.dtype)
    filters = bands[:, None] * _decorrelators(hertz, len(clip))
    return torch.einsum("btck,bkf->cft", gains, filters) * mono


def correction(got: Tensor, wanted: Tensor) -> Tensor:
    """The matrix that moves a signal least in taking its image from `got` to `wanted`, at the same total power."""
    got, wanted = _unit(got), _unit(wanted)
    matrix = transport(got, wanted, floor=1e-6)
    # A few partials cannot fill every dimension of a surround image. The channels' levels can be exact all the same.
    levels = (wanted.diagonal() / (matrix @ got @ matrix.T).diagonal()).nan_to_num(0, 0).sqrt()
    return (levels[:, None] * matrix).float()
