"""A voice: one note or hit, ready to add any stretch of itself to the output."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retimbre.dsp.series import ramps
from retimbre.dsp.spectrum import Floats
from retimbre.methods.sampler.expression import along
from retimbre.methods.sampler.unit import HOP
from retimbre.score.model import Placement


@dataclass(frozen=True)
class Voice:
    """`sound` makes (sides, samples) between two of its frames, and the voice starts at frame `entry` of it.

    `gains` has a point at each frame from there, and at the end. `attack` is played once from the start, as it is.
    """

    start: int
    sound: Callable[[int, int], Floats]
    entry: int
    gains: Floats
    attack: Floats
    placement: Placement

    @property
    def stop(self) -> int:
        return self.start + (len(self.gains) - 1) * HOP

    def add_to(self, block: Floats, origin: int) -> None:
        """Mix into (channels, samples), whose first sample is number `origin` of the output."""
        begin, end = max(origin, self.start) - self.start, min(origin + block.shape[1], self.stop) - self.start
        if begin >= end:
            return
        first, last = begin // HOP, -(-end // HOP)
        audio = self.sound(self.entry + first, self.entry + last)
        audio *= ramps(self.gains[first : last + 1], HOP)
        attack = self.attack[:, first * HOP : last * HOP]
        audio[:, : attack.shape[1]] += attack
        pan, spread = self.placement.pan, self.placement.spread[: len(audio)]
        if len(pan) == 1:
            placed = (spread * pan).T @ audio if len(audio) > 1 else (spread * pan).T * audio
        else:
            placed = spread.T @ audio * ramps(np.stack([along(one, last + 1)[first:] for one in pan.T]), HOP)
        at, cut = self.start + begin - origin, begin - first * HOP
        block[:, at : at + end - begin] += placed[:, cut : cut + end - begin]
