"""Clips for the line network: a single line however it is recorded, and all that could be taken for one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
import soxr
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import binary_closing, binary_dilation, binary_opening, binary_propagation, gaussian_filter1d
from scipy.signal import butter, sosfilt
from torch import Tensor
from torch.nn import functional

from recipe import textures
from recipe.instruments import Recordings, log_uniform, unit
from recipe.notes import voices
from recipe.notes.beatbox import beatbox
from recipe.notes.data import NOTE_FRAMES, drum_loop, ensemble, recorded, vocal
from recipe.notes.drums import Drums
from recipe.notes.optimizing import blocks, initial_weights, optimize
from recipe.notes.parts import FRAMES, bass_line, expressive, melody, random_parts
from recipe.notes.playing import strummed
from recipe.scores import SAMPLES, SECONDS, Note, Part, Signal, separate_notes
from retimbre.audio.buffer import DiskBuffer
from retimbre.score import networks
from retimbre.score.activations import hit_activations
from retimbre.score.features import NOTE_HOP, RATE
from retimbre.score.line import line_of
from retimbre.score.line_cues import CUES, cues_of
from retimbre.system.progress import no_progress

Mask = NDArray[np.bool_]
Scene = tuple[Signal, Mask]
"""Audio, and the frames in which it is more than a line."""
_WIDTH, _BATCH = 32, 24
_LAYERS = {"first": (64, CUES), "second": (_WIDTH, 64), "last": (1, _WIDTH)} | blocks(
    len(networks.LINE_DILATIONS), mix=(_WIDTH, 3 * _WIDTH), out=(_WIDTH, _WIDTH)
)
_CUE_SPREAD = 0.12  # by which each is offset at random, so that a clip cannot be learned by heart
_TIME = np.arange(SAMPLES)
_OVERLAP_FRAMES = 13  # for which two notes of a line may sound together
_BREAK_FRAMES = 60  # for which an accompaniment may rest, and still be there


@dataclass(frozen=True)
class LabelledSolo:
    """The labels are whether each frame is a line, and its amplitude beside the loudest in its phrase."""

    line_cues: NDArray[np.float16]
    line_labels: NDArray[np.float16]


def _everywhere(value: bool) -> Mask:
    return np.full(NOTE_FRAMES, value)


def _played(rng: Generator, parts: Sequence[Part], fonts: Sequence[Recordings], seed: int) -> Scene:
    audio, notes = ensemble(rng, [part for part in parts if part.notes], fonts, seed)
    sounding, starting = (np.array([one[key::12].any(0) for key in range(12)]) for one in notes)  # an octave is a line
    crowded, together = sounding.sum(0) > 1, binary_dilation(starting, np.ones((1, 3))).sum(0) > 1
    if len(parts) > 1:
        return audio, crowded
    chopped = binary_propagation(together & crowded, mask=crowded)
    return audio, binary_opening(crowded, np.ones(_OVERLAP_FRAMES)) | chopped


def _warbled(rng: Generator, audio: Signal, spread: float, frames: float) -> Signal:
    """Read at a speed that wanders by `spread` over so many frames."""
    speed = unit(gaussian_filter1d(rng.normal(size=4 * NOTE_FRAMES), 4 * frames)) * spread
    positions = np.exp(np.interp(_TIME * 4 / NOTE_HOP, np.arange(len(speed)), speed)).cumsum()
    return unit(np.interp(4 * positions, np.arange(4 * SAMPLES), soxr.resample(audio, 1, 4), right=0))


def _voice(rng: Generator, speech: Sequence[Signal]) -> Signal:
    """Sung or spoken, with a real voice's jitter, and perhaps its rasp."""
    if rng.random() < 0.4:
        audio = voices.vocalist(rng)(expressive(rng, melody(rng, rng.uniform(41, 72))))
    else:
        audio = _warbled(rng, vocal(rng, speech), rng.uniform(0, 0.2), rng.uniform(2, 8))
    audio = _warbled(rng, audio, log_uniform(rng, 0.001, 0.02), 0.3)
    rasp = unit(gaussian_filter1d(rng.normal(size=SAMPLES), rng.uniform(20, 80)))
    return unit(audio * (1 + rasp * rng.uniform(0, 0.5) * (rng.random() < 0.3)))


def _run(rng: Generator, key: int) -> Part:
    """Fast notes: repeated, in a trill or in a scale."""
    step_s, gate, leap = rng.uniform(0.06, 0.16), rng.choice([0.6, 0.9, 1]), rng.choice([0, 0, 1, 2, 2, 4])
    starts = np.arange(rng.uniform(0, 0.3), SECONDS - 0.1, step_s)
    keys = key + leap * np.abs(np.arange(len(starts)) % (2 * (turn := rng.choice([1, 4]))) - turn)
    notes = [Note(at, gate * step_s, int(one), rng.uniform(0.6, 0.8)) for at, one in zip(starts, keys, strict=True)]
    return Part(notes, np.zeros(FRAMES))


def _solo(rng: Generator, fonts: Sequence[Recordings], speech: Sequence[Signal], seed: int) -> Scene:
    """It may be double-tracked, go through a chorus, or have a few double stops."""
    if (kind := rng.random()) < 0.42:
        audio, crowded = _voice(rng, speech), _everywhere(False)
    else:
        centre = float(np.clip(rng.normal(63, 14), 30, 94))
        part = separate_notes(rng, centre) if kind < 0.48 else melody(rng, centre)
        if 0.48 < kind < 0.56:
            part = _run(rng, round(centre))
        if kind > 0.9:
            long = [note for note in part.notes if note.length > 0.3 and rng.random() < 0.4]
            stops = [replace(note, key=note.key - int(rng.choice([3, 4, 5, 7, 8, 9, 10, 16]))) for note in long]
            stops = [replace(note, velocity=note.velocity * rng.uniform(0.6, 1)) for note in stops]
            part = replace(part, notes=sorted(part.notes + stops, key=lambda note: note.start))
        audio, crowded = _played(rng, [part], fonts, seed)
    if rng.random() < 0.25:  # A belted vowel or a small body has little of its lowest harmonics.
        audio = unit(sosfilt(butter(rng.integers(1, 4), rng.uniform(150, 700), "high", fs=RATE, output="sos"), audio))
    for _ in range(rng.choice(3, p=[0.75, 0.17, 0.08])):
        late = np.roll(_warbled(rng, audio, log_uniform(rng, 0.001, 0.008), 10), rng.integers(RATE // 25))
        audio = unit(audio + rng.uniform(0.4, 1) * late)
    return audio, crowded


def _other(rng: Generator, fonts: Sequence[Recordings], drums: Drums, seed: int) -> Signal:
    """What accompanies a line."""
    if (kind := rng.integers(6)) < 2:
        return (beatbox, drums.beat, drums.beat, drums.booming_beat)[rng.integers(4)](rng)[0]
    part = (bass_line(rng), melody(rng, rng.uniform(48, 72)), *[strummed(rng, power=False)] * 2)[kind - 2]
    return _played(rng, [part], fonts, seed)[0]


def _scene(rng: Generator, fonts: Sequence[Recordings], drums: Drums, speech: Sequence[Signal], seed: int) -> Scene:
    kind = rng.choice(10, p=[0.42, 0.04, 0.12, 0.11, 0.05, 0.04, 0.1, 0.03, 0.06, 0.03])
    if kind < 3:
        audio, crowded = _solo(rng, fonts, speech, seed)
        if kind == 1:  # bleed from headphones
            audio = audio + _other(rng, fonts, drums, seed) * np.float32(log_uniform(rng, 0.005, 0.04))
        if kind == 2:
            return audio + _other(rng, fonts, drums, seed) * np.float32(log_uniform(rng, 0.16, 1)), _everywhere(True)
        return audio, crowded
    if kind == 3 and (parts := random_parts(rng)):
        return _played(rng, parts, fonts, seed)
    if kind == 5:
        return (textures.noise_bed, textures.grains)[rng.integers(2)](rng)(), _everywhere(True)
    if kind == 6:
        return _played(rng, [strummed(rng, power=rng.random() < 0.4)], fonts, seed)
    if kind == 7:  # a duet
        return _voice(rng, speech) + _voice(rng, speech) * np.float32(log_uniform(rng, 0.3, 1)), _everywhere(True)
    if kind == 8:
        return drums.strokes(rng), _everywhere(True)
    if kind == 9:  # counterpoint
        return _played(rng, [_run(rng, int(rng.integers(60, 80))), melody(rng, rng.uniform(42, 60))], fonts, seed)
    loop = drum_loop(rng, fonts[0])
    beat = (beatbox, drums.beat, drums.booming_beat)[rng.integers(3)](rng)[0]
    return loop if rng.random() < 0.15 else beat, _everywhere(True)


def _resonant(rng: Generator, audio: Signal) -> Signal:
    """A real throat or body lifts single harmonics, which does not make them notes."""
    octaves, knots = np.log2(1 + np.fft.rfftfreq(SAMPLES, 1 / RATE) / 300), rng.integers(15, 50)
    gains_db = np.interp(octaves, np.linspace(0, octaves[-1], knots), rng.normal(0, rng.uniform(3, 9), knots))
    return textures.filtered(audio, 10 ** (gains_db / 20))


def _heard(rng: Generator, scene: Scene) -> Scene:
    """Mostly in a room, and perhaps over a telephone."""
    audio = _resonant(rng, scene[0]) if rng.random() < 0.7 else unit(scene[0])
    if rng.random() < 0.85:
        audio = recorded(rng, audio, 1.0)
    if rng.random() < 0.1:
        corners_hz = rng.uniform(120, 400), rng.uniform(3000, 7000)
        audio = unit(sosfilt(butter(rng.integers(2, 5), corners_hz, "band", fs=RATE, output="sos"), audio))
    closed = binary_closing(np.pad(scene[1], _BREAK_FRAMES), np.ones(_BREAK_FRAMES))[_BREAK_FRAMES:-_BREAK_FRAMES]
    return audio, binary_dilation(closed, iterations=3)


def labelled_solo(seed: int, fonts: Sequence[Recordings], drums: Drums, speech: Sequence[Signal]) -> LabelledSolo:
    """One scene, or two that change over. It may start or end in silence."""
    rng = np.random.default_rng([seed, 3])
    samples, crowded = _heard(rng, _scene(rng, fonts, drums, speech, seed))
    if rng.random() < 0.3:
        at, gain = int(rng.integers(40, NOTE_FRAMES - 40)), log_uniform(rng, 0.4, 2.5)
        second = _heard(rng, _scene(rng, fonts, drums, speech, seed))
        samples[at * NOTE_HOP :], crowded[at:] = gain * second[0][at * NOTE_HOP :], second[1][at:]
    if rng.random() < 0.25:
        first, length = rng.integers(SAMPLES // 2), rng.uniform(0.4, 3) * RATE
        samples *= np.interp(_TIME - first, [0, 200, length, length + 400], [0, 1, 1, 0])
    with DiskBuffer(1, Path(gettempdir())) as audio:
        audio.append(samples[:, None])
        line, hits = line_of(audio, no_progress), hit_activations(audio, 2 * NOTE_FRAMES, no_progress)[0]
        cues = cues_of(audio, line, hits, 0, NOTE_FRAMES)
    return LabelledSolo(cues.astype(np.float16), np.array([~crowded, np.sqrt(line.share[::2])], np.float16))


def fit(cues: NDArray[Any], labels: NDArray[Any], steps: int, work: Path) -> Path:
    def loss_of(weights: networks.Weights, rng: Generator) -> Tensor:
        first, last = (0, None) if rng.random() < 0.7 else np.sort(rng.choice(NOTE_FRAMES, 2)) + np.arange(2) * 20
        chosen = rng.choice(len(cues), _BATCH)
        x, (is_line, level) = (
            torch.tensor(one[chosen, :, first:last]).float().transpose(0, 1) for one in (cues, labels)
        )
        x = x + torch.tensor(rng.normal(0, _CUE_SPREAD, (CUES, _BATCH, 1)), dtype=torch.float32)
        logits = networks.line_logits(torch, weights, x)[0]
        return functional.binary_cross_entropy_with_logits(logits, is_line, level + 0.05)

    return optimize("line", initial_weights(_LAYERS, last_bias=0), loss_of, steps, work)
