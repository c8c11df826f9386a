"""The styles that were learned on other Compact weights than the installed ones. This loads no torch."""

from collections.abc import Iterable
from typing import NamedTuple

from retimbre.methods.diffusion.backbones.catalog import compact_fingerprint
from retimbre.styles.format import Header
from retimbre.styles.library import Entry

BACKBONE = "compact"
"""To be named in each run. Left to itself, a machine with a GPU may choose Riffusion."""


class Outdated(NamedTuple):
    """A library's outdated styles.

    `learners` has each style that can be learned again, by name. `left_alone` has a sentence on each other one.
    """

    learners: dict[str, str]
    left_alone: list[str]


def outdated_among(entries: Iterable[Entry]) -> Outdated:
    found = Outdated({}, [])
    for header in (entry.header for entry in entries if any(map(_is_outdated, entry.header.members))):
        if header.parts:
            found.left_alone.append(f"{header.name!r} is a saved blend, so it is left alone. Blend its styles again.")
        elif header.clips and header.learned:
            found.learners[header.name] = header.learned.learner
        else:
            found.left_alone.append(f"{header.name!r} has no stored audio to learn from, so it is left alone.")
    return found


def _is_outdated(header: Header) -> bool:
    learned = header.learned
    return learned is not None and learned.backbone == BACKBONE and learned.fingerprint != compact_fingerprint()
