"""What the live listeners have in common: blocks of audio in, and events out."""

from typing import Protocol

from retimbre.audio.buffer import Samples
from retimbre.score.events import Rows


class Listener(Protocol):
    """It is made with a rate and a count of channels, and decides on a fixed grid of its own, whatever the blocks.

    An event's time is when it is to be played, in seconds from the first frame since `reset`. That is never before the
    last frame that it was decided from. A sound's `level` is beside the running level of loud sounds. Times its `gain`,
    it is the sound's highest RMS in the input, as the ear weighs it.
    """

    latency: int
    """The frames by which a sound usually starts after the one that it answers."""

    def process(self, block: Samples) -> Rows:
        """From finite (frames, channels), in order of time. The rows are as wide as for that many channels."""

    def reset(self) -> None: ...
