"""Small operations on curves over time."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, maximum_filter1d


def smoothed(series: NDArray[Any], sigma: float, weights: NDArray[Any] | None = None) -> NDArray[Any]:
    """A Gaussian average along the first axis. With `weights`, it leans on the points that have them."""
    if weights is None:
        return np.asarray(gaussian_filter1d(series, sigma, axis=0, mode="nearest"))
    weights = weights + 1e-6 * weights.max() + 1e-30
    sums = gaussian_filter1d(np.stack([series * weights, weights]), sigma, mode="constant")
    return np.asarray(sums[0] / sums[1])


def weighted_median(values: NDArray[Any], weights: NDArray[Any]) -> float:
    order = values.argsort()
    below = weights[order].cumsum()
    return float(values[order[np.searchsorted(below, below[-1] / 2)]])


def local_maxima(series: NDArray[Any], height: float, reach: int) -> NDArray[np.intp]:
    """The indices of points over `height` that are the highest within `reach`. A plateau gives its first point."""
    highest = (series == maximum_filter1d(series, 2 * reach + 1, mode="nearest")) & (series > height)
    return np.flatnonzero(highest & (series > np.r_[-np.inf, series[:-1]]))


def runs_of(mask: NDArray[np.bool_]) -> list[list[int]]:
    """The [start, stop) of each run of true values."""
    return list(np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist())


def ramps(points: NDArray[Any], hop: int) -> NDArray[np.float32]:
    """Linear interpolation along the last axis, from points `hop` apart. The last point only ends the last ramp."""
    ends = np.stack([points[..., :-1], points[..., 1:]], -1, dtype=np.float32)
    return np.asarray(ends @ _crossfade(hop)).reshape(*points.shape[:-1], -1)


@functools.cache
def _crossfade(hop: int) -> NDArray[np.float32]:
    return np.linspace([1, 0], [0, 1], hop, endpoint=False, axis=1, dtype=np.float32)
