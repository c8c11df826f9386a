"""Where a clip is a single line."""

from collections.abc import Sequence
from itertools import starmap

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening, median_filter
from scipy.special import logit

from retimbre.audio.buffer import DiskBuffer, spans
from retimbre.dsp.series import runs_of
from retimbre.dsp.spectrum import Floats, decibels
from retimbre.score import networks
from retimbre.score.activations import chances_of
from retimbre.score.hits import STRUCK
from retimbre.score.line import (
    BACKGROUND_DB,
    CHORD_FRAMES,
    CLEAN,
    LEAST_FUNDAMENTAL,
    RISE_DB,
    STEP_S,
    STRAY_FRAMES,
    UNPITCHED,
    Line,
    Mask,
)
from retimbre.score.line_cues import HIT_DOUBT, cues_of
from retimbre.score.model import CONFIDENT
from retimbre.score.pitch import PitchTrack, cheapest_path
from retimbre.score.tracking import Track
from retimbre.system.parallel import in_parallel

_CHUNK = 768  # frames that one thread takes at a time
_CHANGE_OVER_S = 0.6  # of contrary evidence that it takes to change between a line and anything else
_BLIP_FRAMES = 13  # A noise may have a chance pitch for half of this.
_LONGEST_BREATH_S = 0.8  # A longer noise is a sound of its own.
_ROOM_DB = -15  # under the loudest frame, that a room's noise is at least
_HIT_S = 0.4  # of such evidence that a frame with a sure hit is. A hit has two or three.


def _odds(audio: DiskBuffer, line: Line, hits: Floats) -> Floats:
    """The network's log odds of a line, for each of its frames."""
    frames, context = -(-len(line.share) // 2), sum(networks.LINE_DILATIONS)

    def chances(span: tuple[int, int]) -> Floats:
        first, last = max(span[0] - context, 0), min(span[1] + context, frames)
        own = slice(span[0] - first, span[1] - first)
        return chances_of(networks.line_logits, "line", cues_of(audio, line, hits, first, last), own, context)

    sure = np.concatenate(in_parallel(chances, list(spans(frames, _CHUNK))), 1)[0].repeat(2)[: len(line.share)]
    return np.asarray(logit(sure.clip(0.01, 0.99)))


def _is_audible(track: PitchTrack) -> Mask:
    """Not the background, nor the room's noise: a floor that is there both before a pitch and after it."""
    level_db, pitched = decibels(track.power) - decibels(track.power.max()), track.aperiodicity < UNPITCHED
    floor = ~pitched & (np.abs(level_db - np.percentile(level_db, 5)) < RISE_DB) & (level_db < _ROOM_DB)
    lasting = np.flatnonzero(binary_opening(floor, np.ones(_BLIP_FRAMES)))
    is_room = len(lasting) > 0 and pitched[lasting[0] : lasting[-1]].any()
    return np.asarray((level_db > BACKGROUND_DB) & ~(floor & is_room))


def line_sections(audio: DiskBuffer, line: Line, hits: Floats) -> Mask:
    """For each of the line's frames. `hits` are the hit network's probabilities.

    A waveform that repeats cleanly speaks for a line, and decides where the network is in doubt.
    """
    track, odds, audible = line.track, _odds(audio, line, hits), _is_audible(line.track)
    clarity = np.interp(np.log(track.aperiodicity + 1e-6), np.log([CLEAN, UNPITCHED]), [1, -1])
    rootless = (track.fundamental < LEAST_FUNDAMENTAL) & (track.aperiodicity < UNPITCHED)
    struck = np.r_[0, hits[0, : len(odds) - 1]] ** HIT_DOUBT  # it is loudest a frame later
    seconds = np.maximum(odds / 2 + np.where(rootless, -1, clarity), -1) * STEP_S - _HIT_S * struck
    evidence = seconds * np.sqrt(line.share) * audible / _CHANGE_OVER_S
    # A chord outweighs any change-over, so what is doubtful beside it goes with it.
    chord = binary_opening(median_filter(rootless & (odds < 1), 5) & audible, np.ones(CHORD_FRAMES))
    evidence[binary_dilation(chord, iterations=STRAY_FRAMES)] = -1
    unpitched = median_filter(clarity < -0.5, _BLIP_FRAMES) & audible
    noise = binary_opening(unpitched, np.ones(round(_LONGEST_BREATH_S / STEP_S)))
    return np.asarray((cheapest_path(np.stack([evidence, -evidence], 1) / 2, step=1, leap=1) == 1) & ~noise)


def revised(is_line: Mask, line: Line, tracks: Sequence[Track], hits: Floats) -> Mask:
    """By the `tracks` that the note network heard in and around the other sections.

    A pitched one with one note at a time and no hit is part of the line. Any other takes the notes that run into it.
    """
    if is_line.all() or not is_line.any():
        return is_line
    notes = [slice(2 * one.first, 2 * one.last) for one in tracks if one.confidence >= CONFIDENT]
    is_line, voices, audible = is_line.copy(), np.zeros(len(is_line), int), _is_audible(line.track)
    for note in notes:
        voices[note] += 1
    alone = audible & (line.track.aperiodicity < UNPITCHED) & (voices > 0)
    crowded = binary_opening(voices > 1, np.ones(CHORD_FRAMES // 2)) | (hits[0, : len(is_line)] > STRUCK)
    for section in starmap(slice, runs_of(~is_line)):
        is_line[section] = not crowded[section].any() and 2 * alone[section].sum() > audible[section].sum()
    for note in [one for one in notes if np.count_nonzero(~is_line[one]) > _BLIP_FRAMES]:
        is_line[note.start : note.start + is_line[note].argmin()] = False
    return is_line
