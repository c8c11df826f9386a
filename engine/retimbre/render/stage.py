"""The stage that every method shares: cut the region out, have a renderer restyle it, finish it, and put it back."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from retimbre.audio.buffer import DiskBuffer, Samples, peak_of
from retimbre.audio.decode import Source
from retimbre.audio.metadata import Metadata
from retimbre.dsp.edges import dc_offset, fade_edges, heal_seam
from retimbre.methods.renderer import Renderer, unchanged
from retimbre.render.master import master
from retimbre.render.region import Region, cut_region
from retimbre.settings import Settings
from retimbre.system.progress import Progress, stage, within

USUAL_CEILING_DB = -0.3  # of full scale, which leaves room for dither and rounding
ROUNDING = 1e-6  # relative: more than float32 arithmetic adds to a peak, or leaves of a constant
_FADE_IN_S = 0.0005  # where nothing comes before: it hides a step, and leaves a hit on the first sample its attack
_NOTED_DB = 0.1  # A smaller loss of level gets no remark.
_SPLIT_SHARE = 0.15  # of the progress, for taking the drums out


@dataclass(frozen=True)
class Rendered:
    """A finished render, to be read while its `render` block is open. `peak` and `ceiling` are amplitudes."""

    region: Region
    middle: DiskBuffer
    peak: float
    ceiling: float
    metadata: Metadata
    remarks: Sequence[str]

    @property
    def frames(self) -> int:
        return self.region.frames(self.middle)

    def blocks(self) -> Iterator[Samples]:
        return self.region.blocks(self.middle)


@contextmanager
def render(
    source: Source, renderer: Renderer, settings: Settings, *, scratch: Path, progress: Progress
) -> Iterator[Rendered]:
    with (
        cut_region(source, settings, scratch, within(progress, 0, 0.01)) as region,
        render_region(region, renderer, settings, progress) as rendered,
    ):
        yield rendered


def ceiling_for(settings: Settings, peak: float = 0) -> float:
    """As an amplitude, for a clip with this peak."""
    return max(peak, 10 ** (USUAL_CEILING_DB / 20)) if settings.ceiling is None else 10 ** (settings.ceiling / 20)


def turned_down(decibels: float, ceiling: float) -> list[str]:
    remark = (
        f"Turned down by {decibels:.1f} dB to stay under the ceiling of {20 * math.log10(ceiling):+.1f} dBFS. "
        "A higher ceiling keeps the level."
    )
    return [remark] if decibels >= _NOTED_DB else []


@contextmanager
def render_region(region: Region, renderer: Renderer, settings: Settings, progress: Progress) -> Iterator[Rendered]:
    with region.dry.blank(region.dry.width) as wet:
        tail = 0 if settings.loop else round(settings.tail * region.rate)
        frames = len(region.dry) + (min(tail, len(region.after)) if settings.keep_length else tail)
        styled = max(settings.values_of("strength")) > 0
        heard = max(settings.values_of("mix")) and (styled or settings.drums == "mute")
        remarks = _restyle(region, wet, frames, renderer if styled else unchanged, settings, progress) if heard else []
        restyled = styled and bool(len(wet))
        if not len(wet):
            for block in region.dry.blocks():
                wet.append(block)
            wet.pad(0 if settings.keep_length else frames)
        peak = peak_of(region.blocks(wet))
        if settings.ceiling is not None and peak > 10 ** (settings.ceiling / 20):
            remarks.append(
                f"Audio that passes through dry peaks at {20 * math.log10(peak):+.1f} dBFS, over the ceiling."
            )
        if restyled and len(region.lfe) and region.metadata.speakers is None:
            remarks.append("The clip names no speakers, so its fourth channel is taken for an LFE, and stays dry.")
        if settings.width is not None and wet.width > 2:
            remarks.append("Surround keeps its own image: width is for mono and stereo.")
        ceiling = max(peak, ceiling_for(settings))
        yield Rendered(region, wet, peak, ceiling, _metadata(region, region.frames(wet), settings, restyled), remarks)


def _metadata(region: Region, frames: int, settings: Settings, restyled: bool) -> Metadata:
    """The source's, made true of the result. Its pitch is that of the restyled sound if that is most of it."""
    first, kept = region.first - len(region.before), len(region.before) + len(region.dry) + len(region.after)
    metadata = region.metadata.cut(first, kept, looped=settings.loop)
    if first or frames != kept or (settings.end is not None and not settings.keep_length):
        metadata = metadata.lasting(frames / region.rate)
    prevails = restyled and max(settings.values_of("mix")) >= 0.5 and 2 * len(region.dry) >= kept
    return metadata.transposed(settings.values_of("transpose")[0] + 12 * settings.octave) if prevails else metadata


def _restyle(
    region: Region, wet: DiskBuffer, frames: int, renderer: Renderer, settings: Settings, progress: Progress
) -> list[str]:
    """Fill `wet` with the finished region, and return remarks. If there is nothing to hear, it stays empty."""
    rate, count, joined = region.rate, region.join_frames, len(region.before) + len(region.after)
    peak, offset = peak_of(region.dry.blocks()), dc_offset(region.dry, rate)
    ceiling = ceiling_for(settings, peak)
    with ExitStack() as buffers:
        dry = buffers.enter_context(wet.blank(wet.width))
        for block in region.dry.blocks():
            dry.append(block - offset if offset.any() else block)
        if not peak or (offset.any() and peak_of(dry.blocks()) < 10 * ROUNDING * peak):
            return []
        dry.overview = region.dry.overview
        before, after = (margin - offset for margin in region.dry.margins)
        if dry.loop:
            heal_seam(dry, rate)
        elif frames > len(dry):  # the tail rings into silence
            fade_edges(dry, 0, count)
            dry.margins = before, after[:0]
        else:
            dry.margins = before, after
        drums, begun = None, 0.01
        if settings.drums != "restyle":
            from retimbre.score.separation import split_drums  # scipy is slow to import

            drums, rest = (buffers.enter_context(wet.blank(wet.width)) for _ in range(2))
            split_drums(dry, drums, rest, rate, stage(progress, "analysing", begun, begun := _SPLIT_SHARE))
            rest.margins, rest.overview, dry = dry.margins, dry.overview, rest
        remarks = [*renderer(dry, wet, rate=rate, frames=frames, progress=within(progress, begun, 0.98))]
        progress(0.98, "finishing")
        room = max(ceiling - (float(abs(offset).max()) if joined else 0), ceiling / 2) * (1 - ROUNDING)
        shortfall_db = master(wet, dry, settings, rate=rate, ceiling=room, drums=drums)
    if not wet.loop:
        fade_edges(wet, count if len(region.before) else min(count, round(_FADE_IN_S * rate)), count)
    region.close_loops(wet)
    if joined:
        region.join(wet, offset, ceiling * (1 - ROUNDING))
    return remarks + turned_down(shortfall_db, ceiling)
