"""Running averages that stand still while there is nothing to hear."""

import numpy as np
from numpy.typing import NDArray

from retimbre.dsp.spectrum import TINY


class Averages:
    """Weighted means of (rows, columns) of values. Each row forgets by 1/e in its own count of `hops`."""

    def __init__(self, hops: NDArray[np.float64], columns: int) -> None:
        self._leaks, self._sums = 1 / hops[:, None], np.zeros((len(hops), columns + 1))

    def __call__(
        self, values: NDArray[np.float64], weights: NDArray[np.float64], heard: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """(hops, rows, columns) -> the means after each hop. `heard`, from 0 to 1, is how much of each one counts."""
        steps = heard[:, :, None] * self._leaks
        sums = np.concatenate([values * weights[..., None], weights[..., None]], -1) * steps
        for own, kept in zip(sums, 1 - steps, strict=True):
            own += self._sums * kept
            self._sums = own
        return np.asarray(sums[..., :-1] / (sums[..., -1:] + TINY))
