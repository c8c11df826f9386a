"""A renderer around any transform of spectrogram windows. Each stage reads buffers and fills one, block by block."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch

from retimbre.audio.buffer import BLOCK, DiskBuffer, resample, spans
from retimbre.dsp import griffin_lim
from retimbre.dsp.matrices import Matrix
from retimbre.dsp.mel import BANDS
from retimbre.dsp.octave import move_octave
from retimbre.dsp.stereo import correction, covariance, principal_axes
from retimbre.methods.mel.cleanup import clean_up
from retimbre.methods.mel.profile import Profile
from retimbre.methods.mel.restore import restore
from retimbre.methods.mel.shaping import shape
from retimbre.methods.mel.windows import WindowTransform, analyse, in_whole_hops, stylize_windows
from retimbre.settings import Settings
from retimbre.system.devices import signal_device
from retimbre.system.progress import Progress, Tick, stage

_FULL_MATCH_AT_STRENGTH = 0.5  # Under it, `tone` fades out with the strength.


@dataclass(frozen=True)
class MelRenderer:
    """`profile` is the example's, and `device` the engine's.

    With no profile the transform is heard alone: `tone`, `highs`, `cleanup` and `follow_level` do nothing. The result
    is still given the clip's image, and is still silent where the clip is.
    """

    transform: WindowTransform
    profile: Profile | None
    settings: Settings
    device: torch.device
    remarks: Sequence[str] = ()
    only_filters: bool = False
    """Whether the transform is a moving filter. That adds no noise and smears no partial, so neither is mended."""

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        settings, image = self.settings, covariance(dry.blocks())
        with dry.blank(dry.width) as clip, dry.blank(1) as mono, dry.blank(dry.width) as restored:
            # Without what lay around the region, a model takes each cut for a note's start or end, and a pad dips.
            before, after = dry.margins
            for block in chain([before], dry.blocks(), [after]):
                clip.append(block)
            self._resynthesize(clip, mono, rate, image, progress)
            tick = stage(progress, "finishing", 0.94, 1)
            restore(
                mono,
                clip,
                restored,
                rate=rate,
                image=image,
                highs=settings.highs if self.profile else 0,
                follow=settings.follow_level if self.profile else 0,
                tick=tick,
            )
            for start, stop in spans(len(dry), BLOCK):
                wet.append(restored.read(len(before) + start, len(before) + stop))
        matrix = correction(covariance(wet.blocks()), image).T.astype(np.float32)
        wet.change(lambda block, _: block @ matrix)
        wet.pad(frames)  # a spectrogram has no notes to ring on
        return self.remarks

    def _resynthesize(self, dry: DiskBuffer, mono: DiskBuffer, rate: int, image: Matrix, progress: Progress) -> None:
        """Fill `mono` with the stylized sound under 10 kHz, at the clip's rate and length."""
        settings, device = self.settings, signal_device(self.device)
        ratio, length = in_whole_hops(dry, rate)
        with dry.blank(dry.width) as clip, dry.blank(BANDS) as styled, dry.blank(1) as sound:
            with dry.blank(dry.width) as sung:
                resample(dry, sung if settings.octave else clip, ratio, length, stage(progress, "analysing", 0, 0.02))
                if settings.octave:
                    move_octave(sung, clip, settings.octave, lambda _: progress(0.02, "analysing"))
            with dry.blank(BANDS) as content:
                analyse(clip, content, device, stage(progress, "analysing", 0.02, 0.05))
                self._stylize(content, styled, rate, stage(progress, "stylizing", 0.05, 0.8))
            griffin_lim.recover(
                styled,
                clip,
                sound,
                polarity=torch.where(torch.from_numpy(principal_axes(image)[:, 0]) < 0, -1.0, 1.0),
                iterations=griffin_lim.ITERATIONS[settings.quality],
                device=device,
                tick=stage(progress, "phase", 0.8, 0.93),
            )
            resample(sound, mono, 1 / ratio, len(dry), stage(progress, "finishing", 0.93, 0.94))

    def _stylize(self, content: DiskBuffer, styled: DiskBuffer, rate: int, tick: Tick) -> None:
        profile, settings = self.profile, self.settings
        if not profile:
            stylize_windows(content, styled, self.transform, tick)
            return
        pitched = 0 if self.only_filters else profile.pitched
        with content.blank(BANDS) as raw:
            stylize_windows(content, raw, self.transform, tick)
            clean_up(raw, content, styled, amount=settings.cleanup, pitched=pitched)
        shape(
            styled,
            content,
            profile,
            match=settings.tone * min(1, settings.strength / _FULL_MATCH_AT_STRENGTH),
            trim=self.only_filters,
            clear=settings.cleanup * pitched,
            follow=settings.follow_level,
            top_hz=0.47 * rate,
        )
