"""The line listener: a solo as one continuous pitch curve, with its onsets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from retimbre.audio.biquads import Biquads
from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.series import local_maxima
from retimbre.dsp.spectrum import TINY, Floats, decibels, ear_filter
from retimbre.dsp.stereo import polarity
from retimbre.score.features import RATE
from retimbre.score.pitch import HOP, MARGIN, PitchTrack, track_pitch
from retimbre.system.parallel import in_parallel
from retimbre.system.progress import Tick

STEP_S = HOP / RATE
_CHUNK = 800  # frames that are tracked at once
_RUN_IN = 24  # frames in which the Viterbi path settles
CLEAN = 0.01  # the aperiodicity of a clean note
UNPITCHED = 0.3  # and that at which no pitch is left
LEAST_FUNDAMENTAL = 0.012  # of the power. A distorted power chord has less, and a tuba has ten times as much.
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
