"""A style as the synth takes it when the notes are not known ahead."""

from collections.abc import Sequence
from typing import NamedTuple

from retimbre.corpus.bank import Bank
from retimbre.settings import Settings


class Patch(NamedTuple):
    """A style, ready for every key. Each bank has its share of the power, and `width` is as in `rows_of`."""

    banks: Sequence[tuple[Bank, float]]
    settings: Settings
    width: float
    kit: bool
