"""Hearing a clip as a score."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from retimbre.audio.buffer import DiskBuffer, resample, spans
from retimbre.audio.decode import Source, open_audio
from retimbre.dsp.series import decaying_peak, runs_of, smoothed
from retimbre.dsp.spectrum import TINY, Floats
from retimbre.dsp.stereo import covariance
from retimbre.parallel import in_parallel
from retimbre.progress import Tick, no_progress, part
from retimbre.score.activations import Activations, activations_of
from retimbre.score.features import KEYS, NOTE_HOP, RATE
from retimbre.score.hits import hits_of
from retimbre.score.model import BAND_CENTRES_HZ, BAND_STEP_S, CONFIDENT, GRAIN_S, STEP_S, Hit, Note, Score, spread_of
from retimbre.score.networks import DRUMS
from retimbre.score.notes import notes_of
from retimbre.score.tracking import tracks_of

_GRAIN = round(GRAIN_S * RATE)
_SILENT = 1e-9  # of the highest power
_CHUNK_FRAMES = 768
_SEAM_S, _SEAM_RISE = 0.03, 1.25  # the second is of amplitude
_EXPLAINED_SHARE = 0.2  # A frame whose notes and hits have this share of its power needs nothing more.
_RING_DB_PER_S = 120


def _power_of_notes(notes: Sequence[Note], frames: int) -> Floats:
    power = np.zeros(frames, np.float32)
    for note in notes:
        span = power[round(note.start / BAND_STEP_S) :][: 2 * len(note.level)]
        span += np.repeat(note.level**2, 2)[: len(span)]
    return power


def _unexplained(total: Floats, pitched: Floats, hits: Sequence[Hit]) -> Floats:
    explained = pitched.copy()
    for hit in hits:
        span = explained[round(hit.start / BAND_STEP_S) :][: round(2 * hit.length / BAND_STEP_S)]
        span += hit.level**2 * 0.01 ** (np.arange(len(span)) * BAND_STEP_S / hit.length)
    explained = decaying_peak(explained, _RING_DB_PER_S * BAND_STEP_S)
    for _ in range(4):  # the analysis window hears an attack this many frames early
        explained[:-1] = np.maximum(explained[:-1], explained[1:])
    share = np.maximum(1 - explained / (_EXPLAINED_SHARE * total + TINY), 0)
    return np.asarray(np.minimum(smoothed(share, 4), 4 * share))


def _power_and_silences(audio: DiskBuffer) -> tuple[Floats, list[list[float]]]:
    blocks = (
        np.pad(block, ((0, -len(block) % _GRAIN), (0, 0))).reshape(-1, _GRAIN * audio.width) for block in audio.blocks()
    )
    power = np.concatenate([np.vecdot(grains, grains) for grains in blocks]) / _GRAIN
    silences = np.reshape(runs_of(power < _SILENT * power.max()), (-1, 2)) * GRAIN_S
    return power, silences[np.diff(silences)[:, 0] > STEP_S].tolist()


def _joined_at_seam(notes: list[Note], seconds: float) -> list[Note]:
    """A note that sounds through a loop's seam, with no rise in level, is one note. A drone is slurred from itself."""
    for head in [note for note in notes if note.start < _SEAM_S]:
        ending = [n for n in notes if n.end > seconds - _SEAM_S and abs(n.key + n.bend[-1] - head.key) < 0.7]
        if head in notes and ending and head.level[:4].max() < _SEAM_RISE * (tail := ending[0]).level[-4:].max():
            notes = [note for note in notes if note not in (head, tail)]
            if tail is head:
                notes.append(replace(head, start=0, length=seconds, slurred_from=head.key))
            else:
                notes.append(tail.tied_to(head, seconds - tail.start + head.end))
    return sorted(notes, key=lambda note: note.start)


def _activations(audio: DiskBuffer, tick: Tick) -> Activations:
    count = -(-len(audio) // NOTE_HOP)
    notes, hits = np.empty((2, KEYS, count), np.float16), np.empty((1 + len(DRUMS), 2 * count), np.float32)
    bands = np.empty((2 * count, audio.width, len(BAND_CENTRES_HZ)), np.float32)

    def fill(span: tuple[int, int]) -> None:
        chunk, halves = activations_of(audio, *span), slice(2 * span[0], 2 * span[1])
        notes[..., slice(*span)], hits[:, halves], bands[halves] = chunk.notes, chunk.hits, chunk.bands

    in_parallel(fill, list(spans(count, _CHUNK_FRAMES)), tick)
    return Activations(notes, hits, bands)


def transcribe(clip: DiskBuffer, rate: int, tick: Tick = no_progress) -> Score:
    seconds, length = len(clip) / rate, max(round(len(clip) * RATE / rate), 1)
    with clip.blank(clip.width) as audio:
        resample(clip, audio, length / len(clip) if clip.loop else RATE / rate, length, part(tick, 0, 10))
        heard = _activations(audio, lambda done: tick(0.1 + 0.7 * done))
        bands, struck, tracks, total = heard.bands, heard.hits, tracks_of(heard.notes), heard.bands.sum((1, 2))
        del heard  # its notes take a megabyte for each minute
        notes = notes_of(audio, tracks, total[::2], part(tick, 4, 5))
        pitched = _power_of_notes([note for note in notes if note.confidence >= CONFIDENT], len(total))
        hits = list(hits_of(audio, struck, bands, pitched))
        spread, (power, silences) = spread_of(covariance(audio.blocks())), _power_and_silences(audio)
    if clip.loop:
        notes = _joined_at_seam(notes, seconds)
    return Score(seconds, notes, hits, bands, _unexplained(total, pitched, hits), spread, power, silences)


def score_of(source: Source, scratch: Path | None = None, tick: Tick = no_progress) -> Score:
    """The score of a file or an array. A long one passes through `scratch`, or else the system's temporary folder."""
    with open_audio(source) as stream, DiskBuffer(stream.channels, scratch or Path(gettempdir())) as clip:
        for block in stream.blocks:
            clip.append(block)
        return transcribe(clip, stream.rate, tick)
