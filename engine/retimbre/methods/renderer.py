"""The seam between the shared stage and a method."""

from collections.abc import Callable, Sequence
from typing import Protocol

from retimbre.audio.buffer import DiskBuffer
from retimbre.methods.resources import Resources
from retimbre.progress import Progress
from retimbre.settings import Settings
from retimbre.styles.blend import Blend


class Renderer(Protocol):
    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        """Fill the empty `wet` with `frames` rows of the styled sound, at any level, and return notes for the user.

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


Prepare = Callable[[Blend, Settings, Resources], Renderer]
"""What a method's row names. It refuses a style that it cannot use, before the clip is read."""
