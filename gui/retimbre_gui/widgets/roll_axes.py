"""Where a piano roll's keys and drums lie. Its time axis is the timeline's."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retimbre.score.note_list import HIGHEST_KEY, NoteList
from retimbre_gui.playback.ab_loop import Span

DRUM_NAMES = ("Kick", "Snare", "Hat")
ROW_HEIGHTS = (5, 32)  # pixels: the least and the most that zooming gives
_FITTED_HEIGHTS = (9, 20)
_HIT_WIDTH = 7  # pixels
_LEAST_WIDTH = 2  # pixels of a note
_MARGIN_KEYS = 2
Values = NDArray[np.floating]


class Boxes(NamedTuple):
    """Each sound's edges, in pixels."""

    left: Values
    top: Values
    right: Values
    bottom: Values

    def touching(self, left: float, top: float, right: float, bottom: float) -> NDArray[np.intp]:
        return np.flatnonzero((self.left <= right) & (self.right >= left) & (self.top <= bottom) & (self.bottom >= top))


@dataclass(frozen=True)
class Axes:
    """A piano roll's coordinates.

    Keys are `row` pixels tall, and scrolled by `scroll` from the highest. The drums' lanes stay at the bottom.
    """

    width: int = 1
    height: int = 1
    view: Span = (0, 1)
    row: float = 14
    scroll: float = 0
    lane: int = 0
    """The height of each drum's lane, or 0 while they are not shown."""

    @property
    def keys_height(self) -> int:
        return self.height - self.lane * len(DRUM_NAMES)

    @property
    def most_scroll(self) -> float:
        return max((HIGHEST_KEY + 1) * self.row - self.keys_height, 0)

    @property
    def pixel_s(self) -> float:
        return (self.view[1] - self.view[0]) / self.width

    def x_of(self, seconds: Values) -> Values:
        return (seconds - self.view[0]) / self.pixel_s

    def time_at(self, x: float) -> float:
        return self.view[0] + x * self.pixel_s

    def y_of(self, keys: Values) -> Values:
        """Of the middle of their rows."""
        return (HIGHEST_KEY + 0.5 - keys) * self.row - self.scroll

    def key_at(self, y: float) -> float:
        return HIGHEST_KEY + 0.5 - (y + self.scroll) / self.row

    def drum_at(self, y: float) -> int | None:
        if not self.lane or y < self.keys_height:
            return None
        return min(max(int((self.height - y) // self.lane), 0), len(DRUM_NAMES) - 1)

    def boxes(self, notes: NoteList) -> Boxes:
        """A note that is scrolled in under the drums has none."""
        left, pitched = self.x_of(notes.rows["start"]), notes.pitched
        right = np.where(pitched, np.maximum(self.x_of(notes.ends), left + _LEAST_WIDTH), left + _HIT_WIDTH)
        key_top = self.y_of(notes.semitones + 0.5)
        top = np.where(pitched, key_top, self.height - (notes.rows["drum"] + 1) * self.lane + 2)
        bottom = np.where(pitched, np.minimum(key_top + self.row, self.keys_height), top + self.lane - 4)
        return Boxes(left, np.where(top < bottom, top, np.inf), right, bottom)

    def fitting(self, keys: NDArray[np.intp]) -> tuple[float, float]:
        """The `row` and the `scroll` that show those keys, or most of them."""
        low, middle, high = np.percentile(keys, [0, 50, 100]) if len(keys) else (54, 62, 70)
        row = float(np.clip(self.keys_height // (high - low + 1 + 2 * _MARGIN_KEYS), *_FITTED_HEIGHTS))
        spare = max((high - low + 1 - self.keys_height / row) / 2, 0)
        centre = np.clip(middle, (low + high) / 2 - spare, (low + high) / 2 + spare)
        return row, float((HIGHEST_KEY + 0.5 - centre) * row - self.keys_height / 2)
