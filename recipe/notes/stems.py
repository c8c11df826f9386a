"""Bands with their drums apart, and fitting the drum network to new mixes of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt
from torch import Tensor

from recipe.instruments import Recordings, log_uniform, unit
from recipe.notes.data import coloured, ensemble, vocal
from recipe.notes.drums import Drums
from recipe.notes.optimizing import blocks, initial_weights, optimize
from recipe.notes.parts import bass_line, random_parts
from recipe.notes.playing import on_the_beat
from recipe.scores import SAMPLES, SECONDS, Part, Signal
from retimbre.dsp.spectrum import TINY, power_of, stft
from retimbre.score import networks
from retimbre.score.features import HIT_HOP, RATE, SHORT_WINDOW
from retimbre.score.separation import BANDS, BINS, CUES, bank, view_of

_WIDTH, _BATCH, _FRAMES = 112, 14, 144
_LAYERS = {"first": (192, 5 * BANDS), "second": (_WIDTH, 192), "last": ((1 + CUES) * BANDS, _WIDTH)} | blocks(
    len(networks.DRUM_DILATIONS), mix=(_WIDTH, 3 * _WIDTH), out=(_WIDTH, _WIDTH)
)
_COMPRESSION = 0.7  # the power of a bin's power that it counts for, so that the hats matter beside the kick
_KICK_S = 0.15  # A kick that rings for longer has a pitch, and counts as the bass.
_MISSED = 5.0  # how much worse it is to lose a drum than to let the rest in under it, where the drum masks it


@dataclass(frozen=True)
class Stems:
    drums: NDArray[np.float16]
    rest: NDArray[np.float16]


def _highs(audio: Signal) -> Signal:
    """Engineers keep the lows out of a kit's room and reverb."""
    return np.asarray(sosfilt(butter(2, 200, "highpass", fs=RATE, output="sos"), audio), np.float32)


def _bass(rng: Generator, hits: NDArray[Any]) -> Part:
    """Most bass players hold each note until the next."""
    notes, gate = on_the_beat(line := bass_line(rng, 28), hits).notes, rng.uniform(0.8, 1) * (rng.random() < 0.7)
    ends = [*(note.start for note in notes[1:]), SECONDS]
    held = [replace(n, length=max(n.length, gate * (end - n.start))) for n, end in zip(notes, ends, strict=False)]
    return Part(held, line.bend)


def stems_of(seed: int, fonts: Sequence[Recordings], drums: Drums, speech: Sequence[Signal]) -> Stems:
    rng = np.random.default_rng([seed, 1])
    beat, struck = drums.beat(rng, _KICK_S)
    hits, rest = np.array([0, *(time for time, _ in struck)]), np.zeros(SAMPLES, np.float32)
    for written, gain in (
        (random_parts(rng), log_uniform(rng, 0.3, 1.5)),
        ([_bass(rng, hits)] * (rng.random() < 0.75), 1),
    ):
        if parts := [on_the_beat(part, hits) for part in written if part.notes]:
            room = rng.uniform(0, 0.8) * (rng.random() < 0.4)
            rest += coloured(rng, ensemble(rng, parts, fonts, seed)[0], 3, room) * np.float32(gain)
    if rng.random() < 0.35:
        rest += vocal(rng, speech) * np.float32(log_uniform(rng, 0.15, 1))
    if rng.random() < 0.05:
        beat = unit(np.resize(fonts[0].loops[rng.integers(len(fonts[0].loops))], SAMPLES))
    ambience = _highs(coloured(rng, beat, 3, 10)) * rng.uniform(0, 0.8) * (rng.random() < 0.7)
    beat = coloured(rng, beat + ambience, 4, rng.uniform(0, 0.15))
    if rng.random() < 0.3:  # a bus compressor
        beat = unit(np.tanh(beat * rng.uniform(0.1, 0.7)))
    hiss = coloured(rng, rng.normal(size=SAMPLES), 7, 0) * log_uniform(rng, 2e-4, 0.03)
    return Stems(beat.astype(np.float16), (unit(rest) + hiss).astype(np.float16))


def _mixes(drums: NDArray[Any], rest: NDArray[Any], rng: Generator) -> tuple[NDArray[Any], NDArray[Any]]:
    """The spectra of crops, (batch, frames, BINS): the drums, and the rest. Half have another band's drums."""
    length, crops = (_FRAMES - 1) * HIT_HOP + SHORT_WINDOW, []
    for index in rng.integers(len(rest), size=_BATCH):
        at, other = rng.integers(SAMPLES - length), index if rng.random() < 0.5 else rng.integers(len(drums))
        levels = [log_uniform(rng, 0.2, 1.5) * (rng.random() < 0.85), 1.0 if rng.random() < 0.93 else 0.01]
        crops.append(
            np.stack([drums[other, at : at + length], rest[index, at : at + length]])
            * np.array(levels, np.float32)[:, None]
        )
    spectra = stft(np.stack(crops, 1), SHORT_WINDOW, HIT_HOP, centred=False)
    octaves = np.log2(1 + np.arange(BINS) / 1.5)
    curves = [np.interp(octaves, np.linspace(0, octaves[-1], 10), rng.normal(0, 3, 10)) for _ in range(2 * _BATCH)]
    tops = np.where(rng.random(_BATCH) < 0.1, rng.integers(BINS // 4, BINS, _BATCH), BINS)  # a low sample rate
    gains = 10 ** (np.reshape(curves, (2, _BATCH, BINS)) / 20) * (np.arange(BINS) < tops[:, None])
    spectra *= gains[:, :, None].astype(np.float32)
    return spectra[0], spectra[1]


def fit(drums: NDArray[Any], rest: NDArray[Any], steps: int, work: Path) -> Path:
    """On the power that a mask takes from the drums, and the power that it lets in of the rest."""

    def loss_of(weights: networks.Weights, rng: Generator) -> Tensor:
        stems = _mixes(drums, rest, rng)
        view, (own, other) = view_of((stems[0] + stems[1])[None]), map(power_of, stems)
        scale = (own + other + TINY) ** (_COMPRESSION - 1)
        scale /= (scale * (own + other)).sum((1, 2), keepdims=True) + TINY
        wanted, unwanted = (torch.from_numpy(power * scale).permute(2, 0, 1) for power in (own, other))
        arrays = (torch.from_numpy(one).float() for one in (view.spectrogram, view.cues, bank()))
        mask = networks.drum_logits(torch, weights, *arrays).sigmoid()
        return torch.sum(_MISSED * wanted * (1 - mask).square() + unwanted * mask.square()) / _BATCH

    return optimize("drum", initial_weights(_LAYERS, last_bias=0), loss_of, steps, work)
