"""The line listener: a solo as one continuous pitch curve, with its onsets, and where a clip is one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, binary_opening, maximum_filter1d, median_filter, minimum_filter1d

from retimbre.audio.biquads import Biquads
from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.series import local_maxima
from retimbre.dsp.spectrum import TINY, Floats, decibels, ear_filter
from retimbre.dsp.stereo import polarity
from retimbre.score.features import RATE
from retimbre.score.pitch import HOP, MARGIN, PitchTrack, cheapest_path, track_pitch
from retimbre.system.parallel import in_parallel
from retimbre.system.progress import Tick

STEP_S = HOP / RATE
_CHUNK = 800  # frames that are tracked at once
_RUN_IN = 24  # frames in which the Viterbi path settles
CLEAN = 0.01  # the aperiodicity of a clean note
UNPITCHED = 0.3  # and that at which no pitch is left
LEAST_FUNDAMENTAL = 0.012  # of the power. A distorted power chord has less, and a tuba has ten times as much.
_CHANGE_OVER_S = 0.6  # of contrary evidence that it takes to change between a line and anything else
_HIT_S = 0.4  # of such evidence that a frame with a sure hit is. A hit has two or three.
_DOUBT = 8  # the power of its probability by which it counts, since a consonant or a pluck may get 0.9
_BLIP_FRAMES = 13  # A noise may have a chance pitch for half of this.
_LONGEST_BREATH_S = 0.8  # A longer noise is a sound of its own, however soft.
PHRASE_S = 3  # Levels are judged beside the loudest within this time.
BACKGROUND_DB = -34  # A pitch that is never louder is hum or bleed.
RISE_DB = 6  # within RISE_FRAMES, at an onset
RISE_FRAMES = 3  # 30 ms
STRAY_FRAMES = 8  # for which the tracker may slip to another octave
CHORD_FRAMES = 32  # Two notes that sound together for longer are a chord, and not a change of note.
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Line:
    """A track of the whole clip, with the (channels, channels) covariance of each frame."""

    track: PitchTrack
    covariance: Floats

    @cached_property
    def share(self) -> Floats:
        """Each frame's power, beside the highest in its phrase."""
        power = self.track.power + np.float32(TINY)
        return np.asarray(power / maximum_filter1d(power, 2 * round(PHRASE_S / STEP_S) + 1, mode="nearest"))

    @cached_property
    def rises(self) -> NDArray[np.float64]:
        """In dB: the jump in level or in brightness from each frame on, if it had stopped rising."""
        rises = []
        for power in (self.track.power, self.track.treble):
            level = decibels(np.r_[np.zeros(2 * RISE_FRAMES), power, np.zeros(RISE_FRAMES)] + 1e-7 * power.max())
            before, after = level[2 * RISE_FRAMES - 1 : -RISE_FRAMES - 1], level[3 * RISE_FRAMES - 1 : -1]
            rises.append((after - before) * (before < level[: len(power)] + RISE_DB / 2))
        # A consonant is a jump in brightness too, but the level does not keep up.
        return np.asarray(np.maximum(rises[0], np.minimum(rises[1] / 2, rises[0] + RISE_DB)))

    @cached_property
    def onsets(self) -> NDArray[np.intp]:
        """A smaller rise will do where the waveform breaks off between two clean stretches."""
        roughness = np.log10(self.track.aperiodicity + CLEAN / 10)
        before, after = (minimum_filter1d(roughness, 7, origin=origin) for origin in (3, -3))
        breaks = np.maximum(maximum_filter1d(roughness, 3) - np.maximum(before, after) - 1, 0)
        return local_maxima(self.rises * (1 + 2 * breaks), RISE_DB, 2 * RISE_FRAMES - 1)

    def sections(self, hits: Floats) -> Mask:
        """For each frame, whether the clip is a single line there. `hits` has the probability of a drum hit."""
        track, power = self.track, self.track.power + TINY
        clarity = np.interp(np.log(track.aperiodicity + 1e-6), np.log([CLEAN, UNPITCHED]), [1, -1])
        clarity[track.fundamental < LEAST_FUNDAMENTAL] = -1
        audible = decibels(power / power.max()) > BACKGROUND_DB
        seconds = clarity * STEP_S - _HIT_S * np.r_[0, hits[:-1]] ** _DOUBT * audible  # it is loudest a frame later
        evidence = seconds * np.sqrt(self.share) / _CHANGE_OVER_S
        unpitched = median_filter(clarity < -0.5, _BLIP_FRAMES) & audible
        noise = binary_opening(unpitched, np.ones(round(_LONGEST_BREATH_S / STEP_S)))
        rootless = median_filter((track.fundamental < LEAST_FUNDAMENTAL) & (track.aperiodicity < UNPITCHED), 5)
        chord = binary_opening(rootless & (decibels(self.share) > BACKGROUND_DB), np.ones(CHORD_FRAMES))
        # A chord outweighs any change-over, so what is doubtful beside it goes with it.
        evidence[binary_dilation(chord, iterations=STRAY_FRAMES)] = -1
        return np.asarray((cheapest_path(np.stack([evidence, -evidence], 1) / 2, step=1, leap=1) == 1) & ~noise)


def line_of(audio: DiskBuffer, tick: Tick) -> Line:
    """`audio` is at RATE. Its channels are summed in the polarity in which they agree."""

    def chunk(span: tuple[int, int]) -> tuple[Floats, Floats]:
        first, last = span[0] - _RUN_IN, span[1] + _RUN_IN
        block = audio.read(first * HOP - MARGIN, last * HOP + MARGIN)
        weighted = Biquads(ear_filter(RATE), audio.width)(block)
        mono = polarity(block.T @ block) @ weighted
        track = track_pitch(mono, np.einsum("cs,cs->s", weighted, weighted))
        frames = block[MARGIN + _RUN_IN * HOP - HOP // 2 :][: (span[1] - span[0]) * HOP].reshape(-1, HOP, audio.width)
        return np.array(track)[:, _RUN_IN:-_RUN_IN], frames.mT @ frames

    tracks, covariances = zip(*in_parallel(chunk, list(spans(-(-len(audio) // HOP), _CHUNK)), tick), strict=True)
    return Line(PitchTrack(*np.concatenate(tracks, 1)), np.concatenate(covariances))
