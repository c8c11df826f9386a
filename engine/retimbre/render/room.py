"""`room` offline: the live reverb, after any method."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, spans
from retimbre.corpus.room import Room
from retimbre.methods.renderer import Renderer
from retimbre.methods.sampler.offline import TAIL_FADE
from retimbre.methods.sampler.plan import values_at
from retimbre.settings import Settings
from retimbre.synth.reverb import Reverb
from retimbre.system.progress import Progress, stage, within

_SETTLED = 1.5  # decay times that a loop is played for first, after which what is missing is 90 dB down
_SHARE = 0.1  # of the progress


@dataclass(frozen=True)
class InRoom:
    """A renderer. The reverb wraps round a loop, and fades out at the end of a tail."""

    renderer: Renderer
    room: Room
    settings: Settings

    def __call__(
        self, dry: DiskBuffer, wet: DiskBuffer, *, rate: int, frames: int, progress: Progress
    ) -> Sequence[str]:
        remarks = self.renderer(dry, wet, rate=rate, frames=frames, progress=within(progress, 0, 1 - _SHARE))
        settings, fade = self.settings, TAIL_FADE * (frames - len(dry)) if len(dry) else 0
        reverb = Reverb(self.room, rate, float(values_at(settings, "room", np.zeros(1))[0]), settings.width)

        def reverberant(start: int, stop: int) -> Samples:
            block, positions = wet.read(start, stop), np.arange(start, stop)
            reverb.process(block, values_at(settings, "room", positions % frames / rate))
            return block * np.minimum((frames - positions) / fade, 1).astype(np.float32)[:, None] if fade else block

        lead = round(_SETTLED * max(self.room) * rate) if wet.loop else 0
        for start, stop in spans(lead, BLOCK):
            reverberant(start - lead, stop - lead)
        for start, stop in spans(frames, BLOCK, stage(progress, "finishing", 1 - _SHARE, 1)):
            wet.write(start, reverberant(start, stop))
        return remarks
