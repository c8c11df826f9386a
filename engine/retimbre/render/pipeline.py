"""The render path, stage by stage. Each stage reads tapes and fills one, a block at a time."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from retimbre.audio.decode import Source, Stream, open_audio
from retimbre.audio.tape import Samples, Tape, resample
from retimbre.errors import RetimbreError, writing_to
from retimbre.progress import Progress, Tick, stage
from retimbre.render import phase
from retimbre.render.cleanup import clean_up
from retimbre.render.master import master
from retimbre.render.octave import move_octave
from retimbre.render.profile import Profile
from retimbre.render.restore import restore
from retimbre.render.shaping import shape
from retimbre.render.space import covariance, principal_axes
from retimbre.render.windows import Method, analyse, stylize_windows
from retimbre.settings import Settings
from retimbre.spectrogram import BANDS, HOP, RATE

MIN_LOOP_S = 0.1
_FULL_MATCH_AT_STRENGTH = 0.5


@dataclass(frozen=True)
class Rendered:
    """A finished render, to be read while its `render` block is open."""

    rate: int
    parts: tuple[Tape, ...]

    @property
    def channels(self) -> int:
        return self.parts[0].width

    @property
    def frames(self) -> int:
        return sum(map(len, self.parts))

    def blocks(self) -> Iterator[Samples]:
        for tape in self.parts:
            yield from tape.blocks()

    def peak(self) -> float:
        return max(float(np.abs(block).max()) for block in self.blocks())


@contextmanager
def render(
    source: Source,
    method: Method,
    profile: Profile,
    settings: Settings,
    *,
    scratch: Path,
    device: torch.device,
    progress: Progress,
) -> Iterator[Rendered]:
    """Stylize a source. `profile` is the example's, and `device` runs the transforms.

    The source is decoded first, so a damaged file fails before the slow part, and deleting it later does no harm.
    """
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as tapes:
        with open_audio(source) as stream:
            rate = stream.rate
            before, dry, after = (tapes.enter_context(Tape(stream.channels, scratch)) for _ in range(3))
            _cut(stream, settings, before, dry, after, stage(progress, "reading", 0, 0.01))
        if settings.loop and len(dry) < MIN_LOOP_S * rate:
            raise RetimbreError(
                "bad_setting", f"A loop must last at least {MIN_LOOP_S} s. Turn loop off for this clip."
            )
        dry.loop = settings.loop
        image = covariance(dry.blocks())
        wet = dry
        if settings.mix and settings.strength and image.any():
            wet = tapes.enter_context(dry.blank(dry.width))
            with dry.blank(1) as mono:
                _resynthesize(dry, mono, rate, image, method, profile, settings, device, progress)
                tick = stage(progress, "finishing", 0.93, 0.98)
                restore(
                    mono,
                    dry,
                    wet,
                    rate=rate,
                    image=image,
                    highs=settings.highs,
                    follow=settings.follow_level,
                    tick=tick,
                )
            master(wet, dry, rate=rate, image=image, mix=settings.mix)
        yield Rendered(rate, (before, wet, after))


def _cut(stream: Stream, settings: Settings, before: Tape, region: Tape, after: Tape, tick: Tick) -> None:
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


def _resynthesize(
    dry: Tape,
    mono: Tape,
    rate: int,
    image: Tensor,
    method: Method,
    profile: Profile,
    settings: Settings,
    device: torch.device,
    progress: Progress,
) -> None:
    """Fill `mono` with the stylized sound under 10 kHz, at the clip's rate and length."""
    hops = len(dry) * RATE / rate / HOP
    # A loop has to be a whole number of hops. The slight change of speed that takes is undone on the way back.
    length = HOP * (round(hops) if dry.loop else math.ceil(hops))
    ratio = length / len(dry) if dry.loop else RATE / rate
    with dry.blank(dry.width) as clip, dry.blank(BANDS) as styled, dry.blank(1) as sound:
        with dry.blank(dry.width) as sung:
            resample(dry, sung if settings.octave else clip, ratio, length, stage(progress, "analysing", 0.01, 0.02))
            if settings.octave:
                move_octave(sung, clip, settings.octave, lambda _: progress(0.02, "analysing"))
        with dry.blank(BANDS) as content:
            analyse(clip, content, device, stage(progress, "analysing", 0.02, 0.05))
            with dry.blank(BANDS) as raw:
                stylize_windows(content, raw, method, stage(progress, "stylizing", 0.05, 0.8))
                clean_up(raw, content, styled, amount=settings.cleanup, pitched=profile.pitched)
            match = settings.tone * min(1, settings.strength / _FULL_MATCH_AT_STRENGTH)
            shape(styled, content, profile, match=match, follow=settings.follow_level, top_hz=0.47 * rate)
        phase.recover(
            styled,
            clip,
            sound,
            polarity=torch.where(principal_axes(image)[:, 0] < 0, -1.0, 1.0),
            iterations=phase.ITERATIONS[settings.quality],
            device=device,
            tick=stage(progress, "phase", 0.8, 0.92),
        )
        resample(sound, mono, 1 / ratio, len(dry), stage(progress, "finishing", 0.92, 0.93))
