"""The beat grid. Its first bar starts where the clip does."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """A tempo and a meter. `bpm` counts quarter notes, whatever the `meter`."""

    bpm: float
    meter: tuple[int, int] = (4, 4)

    @property
    def beat_s(self) -> float:
        return 60 / self.bpm * 4 / self.meter[1]

    @property
    def bar_s(self) -> float:
        return self.beat_s * self.meter[0]

    def step(self, least_s: float) -> float:
        """The finest spacing of at least `least_s`: a quarter of a beat, a half, a beat, or 1, 2, 4 or more bars."""
        bars = self.bar_s * 2 ** max(math.ceil(math.log2(least_s / self.bar_s)), 0)
        return next((self.beat_s / parts for parts in (4, 2, 1) if self.beat_s / parts >= least_s), bars)

    def snapped(self, seconds: float, least_s: float) -> float:
        return round(seconds / (step := self.step(least_s))) * step

    def name_of(self, seconds: float) -> str:
        """As a DAW counts: 3 is the third bar, 3.2 its second beat, and 3.2.4 that beat's last quarter."""
        beats, quarter = divmod(round(seconds / self.beat_s * 4), 4)
        bar, beat = divmod(beats, self.meter[0])
        return ".".join(str(count + 1) for count in (bar, beat, quarter)[: 3 if quarter else 2 if beat else 1])
