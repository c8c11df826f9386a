"""Control signals for automation: a point each 10 ms, and straight lines between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import Samples

_STEP_S = 0.01  # between two control points


@dataclass(frozen=True)
class Lane:
    """The times of the control points over `frames`. In a loop, the last point is the first again."""

    frames: int
    rate: int
    loop: bool

    @property
    def _steps(self) -> int:
        return max(round(self.frames / self.rate / _STEP_S), 1)

    def sampled(self, points: Sequence[tuple[float, float]], start_s: float) -> NDArray[np.float64]:
        """A curve's values, with the first frame at `start_s` on it. A jump takes three steps, and does not click."""
        values = np.interp(start_s + np.linspace(0, self.frames / self.rate, self._steps + 1), *np.array(points).T)
        padded = np.pad(values[:-1], (1, 2), "wrap") if self.loop else np.pad(values, 1, "edge")
        return np.convolve(padded, [0.25, 0.5, 0.25], "valid")

    def gains(self, values: NDArray[np.floating], first: int, count: int) -> Samples:
        """(count, 1), for the frames from `first` on."""
        positions = np.arange(first, first + count) * (self._steps / self.frames)
        low, high = int(positions[0]), int(positions[-1]) + 2
        near = values[low:high]
        return np.asarray(np.interp(positions, low + np.arange(len(near)), near), np.float32)[:, None]

    def powers(self, block: Samples, first: int) -> NDArray[np.float64]:
        """The block's energy, gathered at the nearest control points."""
        nearest = np.rint(np.arange(first, first + len(block)) * (self._steps / self.frames)).astype(np.intp)
        return np.asarray(np.bincount(nearest, np.vecdot(block, block), self._steps + 1))
