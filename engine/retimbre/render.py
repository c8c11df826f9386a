"""The stage that every method shares: cut the region out, have a renderer restyle it, and finish it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import DiskBuffer, Samples
from retimbre.audio.decode import Source, Stream, open_audio
from retimbre.dsp.stereo import covariance
from retimbre.errors import RetimbreError, writing_to
from retimbre.master import master
from retimbre.methods.renderer import Renderer
from retimbre.progress import Progress, Tick, stage, within
from retimbre.settings import Settings

MIN_LOOP_S = 0.1


@dataclass(frozen=True)
class Rendered:
    """A finished render, to be read while its `render` block is open."""

    rate: int
    parts: tuple[DiskBuffer, ...]
    notes: Sequence[str]

    @property
    def channels(self) -> int:
        return self.parts[0].width

    @property
    def frames(self) -> int:
        return sum(map(len, self.parts))

    def blocks(self) -> Iterator[Samples]:
        for buffer in self.parts:
            yield from buffer.blocks()

    def peak(self) -> float:
        return max(float(np.abs(block).max()) for block in self.blocks())


@contextmanager
def render(
    source: Source, renderer: Renderer, settings: Settings, *, scratch: Path, progress: Progress
) -> Iterator[Rendered]:
    """Stylize a source.

    The source is decoded first, so a damaged file fails before the slow part, and deleting it later does no harm.
    """
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as buffers:
        with open_audio(source) as stream:
            rate = stream.rate
            before, dry, after = (buffers.enter_context(DiskBuffer(stream.channels, scratch)) for _ in range(3))
            _cut(stream, settings, before, dry, after, stage(progress, "reading", 0, 0.01))
        if settings.loop and len(dry) < MIN_LOOP_S * rate:
            raise RetimbreError(
                "bad_setting", f"A loop must last at least {MIN_LOOP_S} s. Turn loop off for this clip."
            )
        dry.loop = settings.loop
        image = covariance(dry.blocks())
        wet, notes = dry, list[str]()
        if settings.mix and settings.strength and image.any():
            wet = buffers.enter_context(dry.blank(dry.width))
            notes += renderer(dry, wet, rate=rate, frames=len(dry), progress=within(progress, 0.01, 0.98))
            progress(0.98, "finishing")
            master(wet, dry, rate=rate, image=image, mix=settings.mix)
        yield Rendered(rate, (before, wet, after), notes)


def _cut(
    stream: Stream, settings: Settings, before: DiskBuffer, region: DiskBuffer, after: DiskBuffer, tick: Tick
) -> None:
    first = round(settings.start * stream.rate)
    last = 2**62 if settings.end is None else round(settings.end * stream.rate)
    at = 0
    for block in stream.blocks:
        head, body, tail = np.split(block, [max(first - at, 0), max(last - at, 0)])
        region.append(body)
        at += len(block)
        if settings.keep_length:
            before.append(head)
            after.append(tail)
        elif at >= last:
            break
        tick(min(at / stream.rate / max(stream.seconds, 1), 1))
    if not len(region):
        problem = f"starts after the clip's {at / stream.rate:g} s" if first >= at else "is shorter than one sample"
        raise RetimbreError("bad_setting", f"The region {problem}. Choose another start or end.")
