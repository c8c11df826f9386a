"""What a decoder hands over."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from retimbre.audio.buffer import Samples
from retimbre.audio.metadata import Metadata
from retimbre.errors import RetimbreError


@dataclass(frozen=True)
class Decoded:
    """`seconds` is what the header says; only `blocks` knows for certain."""

    rate: int
    channels: int
    seconds: float
    blocks: Iterator[Samples]
    metadata: Metadata = field(default_factory=Metadata)


def damaged(path: Path) -> RetimbreError:
    return RetimbreError("bad_audio", f"{path} is damaged or cut short, and does not decode whole. Export it again.")


def badly_joined(path: Path) -> RetimbreError:
    return RetimbreError(
        "bad_audio", f"{path} is damaged part-way, or is several files joined that do not fit. Export it again."
    )
