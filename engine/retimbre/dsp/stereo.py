"""A signal's image, which is its channels' covariance: levels on the diagonal, and width off it."""

from collections.abc import Iterable

import numpy as np

from retimbre.audio.buffer import DiskBuffer, Samples
from retimbre.dsp.matrices import Matrix, transport, unit_trace
from retimbre.errors import not_finite

FULL_SIDE = 0.7
"""The side signal's amplitude beside the mid's, at full width. The channels' correlation is then a third."""
MOST_WIDENING = 10 ** (0.9 / 10)
"""As a power: how far the loudness may move, so that a change of width keeps the level in mono."""
_PANNED_DB = 20  # by which one channel leads the others in a part that is panned hard
_PANNED_SHARE = 0.05  # Unrelated noise in two channels has under 2 % of its spectrum that far to one side.
_SURVEY_FRAMES = 24  # from all through a signal
_SURVEY_SIZE = 4096  # samples in each, which resolve partials


def covariance(blocks: Iterable[Samples]) -> Matrix:
    """(channels, channels) sums of products over (frames, channels) blocks."""
    planes = (np.ascontiguousarray(block.T, np.float64) for block in blocks)
    image = np.asarray(sum(np.vecdot(plane[:, None], plane) for plane in planes))
    if not np.isfinite(image).all():
        raise not_finite()
    return image


def polarity(products: Matrix | Samples) -> Samples:
    """For each channel, the sign of its correlation with the loudest one, from the channels' inner products."""
    return np.where(products[products.diagonal().argmax()] < 0, -1, 1).astype(np.float32)


def mono_share(image: Matrix) -> float:
    """Of a signal's power, that the mean of its channels keeps."""
    return float(image.mean() / (image.diagonal().mean() or 1))


def widening(width: float | None) -> float:
    """As a power: how much louder a narrow sound is at this width, where its level in mono is kept."""
    return min(1 + (FULL_SIDE * (width or 0)) ** 2, MOST_WIDENING)


def has_hard_panned_parts(signal: DiskBuffer) -> bool:
    """Whether a share of the spectrum, in frames from all through the signal, lies in one channel alone."""
    starts = np.linspace(0, max(len(signal) - _SURVEY_SIZE, 0), _SURVEY_FRAMES).astype(int)
    frames = np.stack([signal.read(start, start + _SURVEY_SIZE).T for start in starts], 1)
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(_SURVEY_SIZE)))
    strongest = magnitudes.max(0)
    alone = strongest > 10 ** (_PANNED_DB / 20) * (magnitudes.sum(0) - strongest)
    return bool(strongest[alone].sum() > _PANNED_SHARE * strongest.sum())


def principal_axes(image: Matrix) -> Matrix:
    """Columns from the strongest direction to the weakest, each with its largest entry positive."""
    axes = np.linalg.eigh(image).eigenvectors[:, ::-1]
    return np.asarray(axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(0, keepdims=True), 0)))


def correction(got: Matrix, wanted: Matrix) -> Matrix:
    """The matrix that moves a signal least in taking its image from `got` to `wanted`, at the same total power."""
    got, wanted = unit_trace(got), unit_trace(wanted)
    matrix = transport(got, wanted, floor=1e-6)
    # A few partials cannot fill every dimension of a surround image. The channels' levels can be exact all the same.
    return balance(matrix @ got @ matrix.T, wanted) @ matrix


def balance(got: Matrix, wanted: Matrix) -> Matrix:
    """The diagonal matrix that gives each channel the power that it has in `wanted`. An empty channel stays empty."""
    powers = got.diagonal()
    return np.diag(np.sqrt(np.divide(wanted.diagonal(), powers, out=np.zeros(len(got)), where=powers > 0)))
