"""The part of a source that is restyled: cutting it out, and joining the result to what lies around it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, overview_of, peak_of, spans
from retimbre.audio.decode import Source, open_audio
from retimbre.audio.limiter import Limiter
from retimbre.audio.metadata import FORWARD, Metadata
from retimbre.dsp.edges import fade_in
from retimbre.errors import RetimbreError, writing_to
from retimbre.settings import SETTINGS, Settings
from retimbre.system.progress import Progress, stage

MIN_LOOP_S = 0.1  # one window of the mel spectrogram
JOIN_S = 0.003  # long enough not to click, and too short to hear two sounds cancel
_MARGIN_S = 0.6  # kept on each side of the region: longer than the attack and the release that a model gives a note


@dataclass(frozen=True)
class Region:
    """`before` and `after` are empty without `keep_length`. An LFE is in none of the three, but whole in `lfe`.

    `metadata` is the source's, and `first` is the frame of the source at which `dry` starts.
    """

    rate: int
    channels: int
    metadata: Metadata
    first: int
    before: DiskBuffer
    dry: DiskBuffer
    after: DiskBuffer
    lfe: DiskBuffer

    @property
    def join_frames(self) -> int:
        return min(round(JOIN_S * self.rate), len(self.dry) // 4)

    def blocks(self, middle: DiskBuffer) -> Iterator[Samples]:
        """The whole result, with `middle` in the region's place. Where that is longer, it replaces what follows too."""
        at, lfe = 0, self.metadata.lfe(self.channels)
        for buffer, skip in ((self.before, 0), (middle, 0), (self.after, len(middle) - len(self.dry))):
            for start, stop in spans(len(buffer) - skip, BLOCK):
                block = buffer.read(skip + start, skip + stop)
                if lfe is not None:
                    block = np.insert(block, [lfe], self.lfe.read(at, at + len(block)), 1)
                at += len(block)
                yield block

    def frames(self, middle: DiskBuffer) -> int:
        return len(self.before) + max(len(middle), len(self.dry) + len(self.after))

    def close_loops(self, wet: DiskBuffer) -> None:
        """Give the source's sampler loops a seamless join in `wet` too, by a crossfade on each side of their ends."""
        rising = fade_in(count := self.join_frames)
        for loop in self.metadata.cut(self.first, len(self.dry)).loops:
            if loop.mode == FORWARD and count <= loop.start < loop.stop - 2 * count:
                _crossfade(wet, loop.stop - count, wet.read(loop.start - count, loop.start), rising)
                after = min(count, len(wet) - loop.stop)
                _crossfade(wet, loop.stop, wet.read(loop.start, loop.start + after), fade_in(after)[::-1])

    def join(self, wet: DiskBuffer, offset: Samples, ceiling: float) -> None:
        """Make `wet` meet the audio on either side, and give it back the DC `offset` that that audio has.

        A loop's own ends must stay as they are, so it is joined just outside the region, in `before` and `after`.
        Anything else has been faded at both ends, and gets the rest of a crossfade, and the audio under its tail.
        """
        if wet.loop:
            wet.change(lambda block, _: block + offset)
            count = min(self.join_frames, len(self.before))
            _crossfade(self.before, len(self.before) - count, wet.read(-count, 0), fade_in(count))
            count = min(self.join_frames, len(self.after))
            _crossfade(self.after, 0, wet.read(0, count), fade_in(count)[::-1])
            return
        with wet.blank(wet.width) as bed:
            self._lay_bed(bed, len(wet), offset)
            if len(wet) > len(self.dry):
                _duck(wet, bed, self.rate, max(ceiling, peak_of(bed.blocks())))
            wet.change(lambda block, at: block + bed.read(at, at + len(block)))

    def _lay_bed(self, bed: DiskBuffer, frames: int, offset: Samples) -> None:
        length, rising = len(self.dry), fade_in(count := self.join_frames)
        for start, stop in spans(length, BLOCK):
            bed.append(np.broadcast_to(offset, (stop - start, bed.width)))
        if len(self.before):
            _crossfade(bed, 0, self.dry.read(0, count), 1 - rising)
        if len(self.after):
            _crossfade(bed, length - count, self.dry.read(length - count, length), 1 - rising[::-1])
        for start, stop in spans(frames - length, BLOCK):
            bed.append(self.after.read(start, stop))


@contextmanager
def cut_region(source: Source, settings: Settings, scratch: Path, progress: Progress) -> Iterator[Region]:
    """The source is decoded first, so a damaged file fails before the slow part, and deleting it later does no harm."""
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as buffers:
        with open_audio(source) as stream:
            rate, lfe, tick = stream.rate, stream.metadata.lfe(stream.channels), stage(progress, "reading", 0, 1)
            channels, metadata, blocks = stream.channels, stream.metadata, stream.blocks
            if channels == 1 and settings.width is not None:  # as a mono track sounds: the same in both speakers
                channels, metadata, blocks = 2, replace(metadata, speakers=None), (one.repeat(2, 1) for one in blocks)
            widths = [channels - (lfe is not None)] * 3 + [1]
            first, at = round(settings.start * rate), 0
            parts = (buffers.enter_context(DiskBuffer(width, scratch)) for width in widths)
            region = Region(rate, channels, metadata, first, *parts)
            last = 2**62 if settings.end is None else round(settings.end * rate)
            margin = round(_MARGIN_S * rate)
            earlier, later = [region.dry.margins[0]], [region.dry.margins[1]]
            overview = buffers.enter_context(DiskBuffer(widths[0], scratch))
            is_part = settings.start > 0 or settings.end is not None
            moves = is_part and settings.register == "auto" and settings.method in SETTINGS["register"].methods
            stretches = np.rint(np.multiply(overview_of(stream.seconds) if moves else [(0, 0)], rate)).astype(int)
            for block in blocks:
                sound = block if lfe is None else np.delete(block, lfe, 1)
                cuts = [max(edge - at, 0) for edge in (first - margin, first, last, last + margin)]
                earlier += [sound[cuts[0] : cuts[1]]] if cuts[0] < len(block) and cuts[1] else []
                later += [sound[cuts[2] : cuts[3]]] if cuts[2] < len(block) and cuts[3] else []
                region.dry.append(sound[cuts[1] : cuts[2]])
                for start, stop in np.maximum(stretches - at, 0).tolist():
                    overview.append(sound[start:stop])
                if settings.keep_length:
                    region.before.append(sound[: cuts[1]])
                    region.after.append(sound[cuts[2] :])
                if lfe is not None:
                    region.lfe.append(block[slice(None) if settings.keep_length else slice(*cuts[1:3]), lfe, None])
                at += len(block)
                if at >= max(last + margin, stretches.max()) and not settings.keep_length:
                    break
                tick(min(at / rate / max(stream.seconds, 1), 1))
        check_region(settings, len(region.dry) / rate, at / rate)
        region.dry.loop, region.dry.margins = settings.loop, (np.concatenate(earlier), np.concatenate(later))
        region.dry.overview = overview if len(region.dry) < at else None
        yield region


def check_region(settings: Settings, seconds: float, clip_s: float) -> None:
    if seconds <= 0:
        problem = f"starts after the clip's {clip_s:g} s" if settings.start >= clip_s else "is shorter than one sample"
        raise RetimbreError("bad_setting", f"The region {problem}. Choose another start or end.")
    if settings.loop and seconds < MIN_LOOP_S:
        raise RetimbreError("bad_setting", f"A loop must last at least {MIN_LOOP_S} s. Turn loop off for this clip.")


def _crossfade(buffer: DiskBuffer, start: int, other: Samples, share: Samples) -> None:
    buffer.write(start, buffer.read(start, start + len(other)) * (1 - share) + other * share)


def _duck(wet: DiskBuffer, bed: DiskBuffer, rate: int, ceiling: float) -> None:
    """Limit `wet` alone, to the headroom that `bed` leaves it at each sample."""
    with wet.blank(2) as side_chain:
        limiter = Limiter(side_chain, rate, wet.width)
        for block, under in zip(wet.blocks(limiter.block), bed.blocks(limiter.block), strict=True):
            limiter.hear(block, np.abs(block) / np.maximum(ceiling - np.sign(block) * under, 1e-6 * ceiling))
        limiter.apply(wet, 1, 1)
