"""How `strength` and `quality` turn into a depth of noise and a number of steps."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """How the dials act on one backbone, or on a method that has none."""

    guidance: float = 1.0
    draft_steps: int = 1
    standard_steps: int = 1
    paper_steps: int = 50
    least_depth: float = 1.0
    """The share of the noise schedule below which the backbone changes nothing that can be heard."""
    curve: float = 1.0
    """Over 1, the dial slows toward the top, where each timestep counts for more."""

    def depth(self, strength: float) -> float:
        """The share of the noise schedule that a strength stands for."""
        return 1 - (1 - self.least_depth) * math.pow(1 - strength, self.curve)

    def steps(self, quality: str, strength: float) -> int:
        paper = max(1, round(self.paper_steps * self.depth(strength)))
        return {"draft": self.draft_steps, "standard": self.standard_steps, "paper": paper}[quality]
