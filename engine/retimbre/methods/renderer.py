"""The seam between the shared stage and a method."""

from collections.abc import Callable, Sequence
from typing import Protocol

from retimbre.audio.buffer import DiskBuffer
from retimbre.audio.loudness import gated_power
from retimbre.methods.resources import Resources
from retimbre.settings import Settings
from retimbre.styles.blend import Blend
from retimbre.system.parallel import in_parallel
from retimbre.system.progress import Progress

_UNHEARD_DB = 30  # under the clip's loudness. What a method hears, it plays within a few dB of that.


class Renderer(Protocol):
    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        """Fill the empty `wet` with `frames` rows of the styled sound, near the clip's level, and return remarks.

        `dry` is the region, not silent and without DC, in all its channels but an LFE. `wet` has the same channels.
        `frames` is `len(dry)`, and more where there is a tail. If `dry.loop` is set, both are one period of a loop, and
        the end of `wet` must run into its start. `progress` takes this call's own 0 to 1, and may raise to cancel.
        """
        ...


def unchanged(dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress) -> Sequence[str]:
    """The renderer that gives the clip back."""
    for block in dry.blocks():
        wet.append(block)
    wet.pad(frames)
    return []


def or_unchanged(renderer: Renderer) -> Renderer:
    """Where it hears none of the clip, it plays only the clip's floor, which the match of loudness must not raise."""

    def render(dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress) -> Sequence[str]:
        remarks = renderer(dry, wet, rate=rate, frames=frames, progress=progress)
        if not len(dry):  # a MIDI file's notes were played
            return remarks
        had, got = in_parallel(lambda one: gated_power(one.blocks(), rate, one.width), (dry, wet))
        if not got < had * 10 ** (-_UNHEARD_DB / 10):  # a NaN goes on, to be refused
            return remarks
        wet.change(lambda block, at: dry.read(at, at + len(block)))
        return ["The clip has next to nothing in the range that this method hears, so its sound stays as it is."]

    return render


Prepare = Callable[[Blend, Settings, Resources], Renderer]
"""What a method's row names. It refuses a style that it cannot use, before the clip is read."""
