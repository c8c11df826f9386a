"""Progress reports, and the time that is left."""

import time
from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the fraction done and the stage's name. It may raise `Cancelled`."""

Tick = Callable[[float], None]
"""Takes the fraction done of one stage."""


def no_progress(*_: object) -> None:
    """The callback for when nobody listens."""


def stage(progress: Progress, name: str, start: float, end: float) -> Tick:
    """Report one stage's 0 to 1 as `start` to `end` of the whole."""
    progress(start, name)
    return lambda fraction: progress(start + (end - start) * fraction, name)


def within(progress: Progress, start: float, end: float) -> Progress:
    """Report several stages' 0 to 1 as `start` to `end` of the whole."""
    return lambda fraction, name: progress(start + (end - start) * fraction, name)


def part(tick: Tick, index: float, count: float) -> Tick:
    """Report 0 to 1 as part number `index` of `count` equal parts."""
    return lambda fraction: tick((index + fraction) / count)


class Countdown:
    """Estimates the time left from the pace since the work first moved, which leaves loading out."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def seconds_left(self, fraction: float) -> float | None:
        now = time.monotonic()
        if self._first is None:
            self._first = (now, fraction) if fraction > 0 else None
            return None
        since, done = now - self._first[0], fraction - self._first[1]
        return since * (1 - fraction) / done if done > 0 and since > 0.2 else None
