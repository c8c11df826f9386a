"""`words` offline: the live stage with a look ahead, and with a singer's own vowels where the style is a singer."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from retimbre.audio.buffer import BLOCK, DiskBuffer, Samples, overview_of, peak_of, spans
from retimbre.corpus.excerpts import excerpts_of
from retimbre.corpus.unit import RATE, Corpus
from retimbre.curves import Points
from retimbre.dsp.edges import crossfaded
from retimbre.dsp.spectrum import TINY
from retimbre.methods.sampler.plan import Plan, octaves_for, plan_of, values_at
from retimbre.score.events import KEY, KIND, TRANSPOSE, Kind
from retimbre.score.performance import Performance
from retimbre.settings import Settings
from retimbre.styles.examples import Example
from retimbre.system.progress import Tick
from retimbre.words.register import legible_octaves, singers_octaves
from retimbre.words.scale import Curves
from retimbre.words.singer import Conversion, Speech, shapes_of, speech_in
from retimbre.words.vocoder import Revoicing, Vocoder

_LEAD_S = 3  # that the stage hears first, for its running averages
_PAUSE_S = 0.1  # of silence after that, in which its filters empty
_SEAM_S = 0.02  # over which a loop's end crosses into its start


def _gain_for(dry: DiskBuffer) -> np.float32:
    """The power of two that brings it near full scale, so that a soft clip is not taken for a room's noise."""
    return np.float32(2.0 ** -round(np.log2(peak_of(dry.blocks()) + TINY)))


def speech_of(dry: DiskBuffer, rate: int) -> Speech:
    """A region has that of its whole clip."""
    whole = dry.overview or dry
    stretches, gain = np.rint(np.multiply(overview_of(len(whole) / rate), rate)).astype(int), _gain_for(whole)
    return speech_in((whole.read(start, min(stop, len(whole))) * gain for start, stop in stretches.tolist()), rate)


def hear_for(hear: str, speech: Speech | None) -> str:
    """Speech glides too fast to pass for a line by its pitch alone, but its words show that it is one."""
    return "line" if hear == "auto" and speech and speech.is_voice else hear


def singer_in(examples: Sequence[Example], corpus: Corpus) -> Speech | None:
    """None if they are not a voice with words."""
    if corpus.units[0].kind != "held note":
        return None
    speech = speech_in((excerpt.audio[0, :, None] for excerpt in excerpts_of(examples)), RATE)
    return speech if speech.is_voice else None


def spoken_plan(
    performance: Performance, corpus: Corpus, settings: Settings, clip: Speech, singer: Speech | None
) -> Plan:
    """A singer takes all of the tune into their own range. On an instrument it stays where the words are clear."""
    if singer and settings.register == "auto":
        octaves, plan = (
            singers_octaves(clip.key, singer.key),
            plan_of(performance, corpus, replace(settings, register="clip"), 0),
        )
        plan.starts[plan.starts[:, KIND] == Kind.START, TRANSPOSE] += 12 * octaves
        return replace(plan, octaves=octaves, keys=plan.keys | {key + 12 * octaves for key in plan.keys})
    if (octaves := octaves_for(performance, corpus, settings)) > 0:
        starts = (performance.whole or performance).starts
        centre = float(np.median(starts[starts[:, KIND] == Kind.START, KEY]))
        octaves = legible_octaves(octaves, centre, max(settings.values_of("words")))
    return plan_of(performance, corpus, settings, octaves)


def revoicing_by(singers: Sequence[tuple[Speech, Points]], clip: Speech, rate: int) -> Revoicing:
    """Each singer has a weight along the region, and the other styles of the blend have the rest."""
    conversions = [(Conversion(clip, singer), np.array(weight).T) for singer, weight in singers]

    def revoiced(voice: Curves, coloured: Curves, frames: NDArray[np.intp]) -> Curves:
        sung, usual = shapes_of(voice), shapes_of(coloured)
        changes = (np.interp(frames / rate, *weight)[:, None] * (one(sung) - usual) for one, weight in conversions)
        return np.asarray(10 ** (sum(changes, usual) / 10))

    return revoiced


def speak(
    dry: DiskBuffer, played: DiskBuffer, rate: int, settings: Settings, revoicing: Revoicing | None, tick: Tick
) -> None:
    """Give `played` the words of `dry`, in place."""
    vocoder, gain = Vocoder(rate, played.width, look_ahead=True, revoicing=revoicing), _gain_for(dry)

    def spoken(start: int, stop: int) -> Samples:
        """It ends `latency` frames before `stop`."""
        vocoder.position, frames = start, np.arange(start, stop) - vocoder.latency
        amounts = values_at(settings, "words", (frames % len(played) if played.loop else frames) / rate)
        return vocoder.process(dry.read(start, stop) * gain, played.read(start, stop) * gain, amounts) / gain

    lead, seam = round(_LEAD_S * rate), min(round(_SEAM_S * rate), len(played))
    if played.loop:
        lead_in = spoken(-lead, vocoder.latency)[-seam:]
    else:
        spoken(0, min(lead, len(played)))
        spoken(-round(_PAUSE_S * rate), vocoder.latency)
    with played.blank(played.width) as result:
        for start, stop in spans(len(played), BLOCK, tick):
            result.append(spoken(start + vocoder.latency, stop + vocoder.latency))
        if played.loop:  # its two ends have other noise, and lie on different grids of hops
            result.write(len(result) - seam, crossfaded(result.read(len(result) - seam, len(result)), lead_in))
        played.change(lambda block, at: result.read(at, at + len(block)))
