"""Hearing a clip as a score."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from scipy.ndimage import median_filter

from retimbre.audio.buffer import DiskBuffer, resample
from retimbre.audio.decode import Source, open_audio
from retimbre.dsp.recursive import decaying_peak
from retimbre.dsp.series import runs_of, smoothed
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.dsp.stereo import covariance
from retimbre.score.activations import hit_activations, note_activations
from retimbre.score.features import HIT_HOP, NOTE_HOP, RATE
from retimbre.score.hits import hits_of
from retimbre.score.line import line_of
from retimbre.score.line_notes import notes_on
from retimbre.score.model import (
    BAND_STEP_S,
    CONFIDENT,
    GRAIN_S,
    LEAST_STEP,
    RING_S,
    STEP_S,
    TOGETHER_S,
    Hit,
    Note,
    Score,
    spread_of,
)
from retimbre.score.networks import DRUMS
from retimbre.score.notes import notes_of
from retimbre.score.sections import line_sections, revised
from retimbre.score.tracking import tracks_of
from retimbre.system.progress import Tick, no_progress, part

_GRAIN = round(GRAIN_S * RATE)
_SILENT = 1e-9  # of the highest power
_SEAM_S = 0.03  # from a loop's ends, within which a note meets its seam
_SEAM_RISE = 1.25  # of amplitude. A note that rises more at the seam is struck again.
_EXPLAINED_SHARE = 0.2  # A frame whose notes and hits have this share of its power needs nothing more.
_RING_DB_PER_S = 60  # how fast what has been explained is taken to die away
_AMBIENCE_FRAMES = 201  # A noise that lasts through most of these goes on under a stray note.


def power_of_notes(notes: Sequence[Note], frames: int) -> Floats:
    """In each frame of BAND_STEP_S."""
    power = np.zeros(frames, np.float32)
    for note in notes:
        own = np.repeat(note.level**2, round(note.step / BAND_STEP_S))
        span = power[round(note.start / BAND_STEP_S) :][: len(own)]
        span += own[: len(span)]
    return power


def _unexplained(bands: Floats, pitched: Floats, hits: Sequence[Hit]) -> Floats:
    """The share of each frame that is played as noise. What is in a kick's bands for a while after it is its boom."""
    total, explained = bands.sum((1, 2)), pitched.copy()
    booming = np.zeros(len(total), bool)
    for hit in hits:
        booming[round(hit.start / BAND_STEP_S) :][: round(RING_S / BAND_STEP_S)] |= DRUMS[hit.drum] == "kick"
        span = explained[round(hit.start / BAND_STEP_S) :][: round(2 * hit.length / BAND_STEP_S)]
        span += hit.level**2 * 0.01 ** (np.arange(len(span)) * BAND_STEP_S / hit.length)
    left = np.maximum(1 - explained / (total + TINY), 0)
    explained = decaying_peak(explained, _RING_DB_PER_S * BAND_STEP_S)
    for _ in range(4):  # the analysis window hears an attack this many frames early
        explained[:-1] = np.maximum(explained[:-1], explained[1:])
    share = np.maximum(1 - explained / (_EXPLAINED_SHARE * total + TINY), 0)
    share = np.maximum(share, left * median_filter(share, _AMBIENCE_FRAMES, mode="reflect"))
    boom = booming * bands[..., :2].sum((1, 2)) / (total + TINY)
    return np.asarray(np.minimum(smoothed(share, 4), 4 * share) * np.maximum(1 - boom, 0))


def _power_and_silences(audio: DiskBuffer) -> tuple[Floats, list[list[float]]]:
    blocks = (
        np.pad(block, ((0, -len(block) % _GRAIN), (0, 0))).reshape(-1, _GRAIN * audio.width) for block in audio.blocks()
    )
    power = np.concatenate([np.vecdot(grains, grains) for grains in blocks]) / _GRAIN
    silences = np.reshape(runs_of(power < _SILENT * power.max()), (-1, 2)) * GRAIN_S
    return power, silences[np.diff(silences)[:, 0] > STEP_S].tolist()


def joined_at_seam(notes: list[Note], seconds: float) -> list[Note]:
    """A note that sounds through a loop's seam, with no rise in level, is one note. A drone is slurred from itself."""
    for head in [note for note in notes if note.start < _SEAM_S]:
        ending = [n for n in notes if n.end > seconds - _SEAM_S and abs(n.key + n.bend[-1] - head.key) < LEAST_STEP]
        if head in notes and ending and head.level[:4].max() < _SEAM_RISE * (tail := ending[0]).level[-4:].max():
            notes = [note for note in notes if note not in (head, tail)]
            if tail is head:
                notes.append(replace(head, start=0, length=seconds, slurred_from=head.key))
            else:
                notes.append(tail.tied_to(head, seconds - tail.start + head.end))
    return sorted(notes, key=lambda note: note.start)


def transcribe(clip: DiskBuffer, rate: int, tick: Tick = no_progress, hear: str = "auto") -> Score:
    """`hear` is the setting's value. With `auto`, the line listener takes the stretches that are a single line."""
    seconds, length = len(clip) / rate, max(round(len(clip) * RATE / rate), 1)
    with clip.blank(clip.width) as audio:
        resample(clip, audio, length / len(clip) if clip.loop else RATE / rate, length, part(tick, 0, 10))
        count, frames, notes = 2 * -(-length // NOTE_HOP), -(-length // HIT_HOP), []
        is_line, line_power = np.full(count, hear == "line"), np.zeros(count, np.float32)
        struck, bands = hit_activations(audio, count, part(tick, 1, 10))
        line = line_of(audio, part(tick, 2, 10)) if hear in ("auto", "line") else None
        if line and hear == "auto":
            is_line = np.pad(line_sections(audio, line, struck), (0, count - frames), "edge")
        total, wanted = bands.sum((1, 2)), ~(is_line[::2] & is_line[1::2]) & (hear != "drums")
        tracks = tracks_of(note_activations(audio, wanted, lambda done: tick(0.3 + 0.5 * done)))
        if line:
            is_line = np.pad(revised(is_line[:frames], line, tracks, struck), (0, count - frames), "edge")
            notes, line_power[:frames] = notes_on(line, audio, is_line[:frames]), line.track.power

        def is_left(time: float) -> bool:
            return not is_line[min(round(time / BAND_STEP_S) + 2, len(is_line) - 1)]

        tracks = [one for one in tracks if is_left(one.onset * STEP_S)]
        notes = _merged(notes, notes_of(audio, tracks, total[::2], part(tick, 4, 5)))
        pitched = power_of_notes([note for note in notes if note.confidence >= CONFIDENT], len(total))
        hits = [hit for hit in hits_of(audio, struck, bands, pitched) if is_left(hit.start)]
        spread, (power, silences) = spread_of(covariance(audio.blocks())), _power_and_silences(audio)
    if clip.loop:
        notes = joined_at_seam(notes, seconds)
    unexplained = _unexplained(bands, pitched, hits) * (~is_line & (hear != "drums"))
    heard_power = np.where(is_line, line_power, total)
    return Score(seconds, notes, hits, bands, heard_power, unexplained, spread, power, silences, float(is_line.mean()))


def _merged(line: list[Note], chords: list[Note]) -> list[Note]:
    """In order. A note of a chord that is held on alone is not begun again by the line."""
    rows = [(note.start, note.end - TOGETHER_S, note.key) for note in chords if note.confidence >= CONFIDENT]
    starts, ends, keys = np.reshape(rows, (-1, 3)).T
    new = [n for n in line if not ((starts < n.start) & (n.start < ends) & (abs(keys - n.key) < LEAST_STEP)).any()]
    return sorted(new + chords, key=lambda note: note.start)


def score_of(source: Source, scratch: Path | None = None, tick: Tick = no_progress, hear: str = "auto") -> Score:
    """The score of a file or an array. A long one passes through `scratch`, or else the system's temporary folder."""
    with open_audio(source) as stream, DiskBuffer(stream.channels, scratch or Path(gettempdir())) as clip:
        for block in stream.blocks:
            clip.append(block)
        return transcribe(clip, stream.rate, tick, hear)
