"""`words` offline: the live stage, with a look ahead, and with its running averages settled beforehand."""

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, peak_of, spans
from retimbre.dsp.edges import crossfaded
from retimbre.dsp.spectrum import TINY
from retimbre.methods.sampler.plan import values_at
from retimbre.settings import Settings
from retimbre.system.progress import Tick
from retimbre.words.vocoder import Vocoder

_LEAD_S = 3  # that the stage hears first, for its running averages
_PAUSE_S = 0.1
_SEAM_S = 0.02


def speak(dry: DiskBuffer, played: DiskBuffer, rate: int, settings: Settings, tick: Tick) -> None:
    """Give `played` the words of `dry`, in place."""
    vocoder = Vocoder(rate, played.width, look_ahead=True)
    gain = np.float32(2.0 ** -round(np.log2(peak_of(dry.blocks()) + TINY)))  # a soft clip is not the room's noise

    def spoken(start: int, stop: int) -> Samples:
        """It ends `latency` frames before `stop`."""
        frames = np.arange(start, stop) - vocoder.latency
        amounts = values_at(settings, "words", (frames % len(played) if played.loop else frames) / rate)
        return vocoder.process(dry.read(start, stop) * gain, played.read(start, stop) * gain, amounts) / gain

    lead, seam = round(_LEAD_S * rate), min(round(_SEAM_S * rate), len(played))
    if not played.loop:
        spoken(0, min(lead, len(played)))
    lead_in = spoken(-lead if played.loop else -round(_PAUSE_S * rate), vocoder.latency)[-seam:]
    with played.blank(played.width) as result:
        for start, stop in spans(len(played), BLOCK, tick):
            result.append(spoken(start + vocoder.latency, stop + vocoder.latency))
        if played.loop:  # its two ends have other noise, and lie on different grids of hops
            result.write(len(result) - seam, crossfaded(result.read(len(result) - seam, len(result)), lead_in))
        played.change(lambda block, at: result.read(at, at + len(block)))
