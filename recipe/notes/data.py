"""Labelled clips: parts played by random sounds, mixed with drums and noise, and recorded in a room."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.fft
from numpy.random import Generator
from numpy.typing import NDArray

from recipe import instruments, textures
from recipe.instruments import Player, Recordings, log_uniform, unit
from recipe.notes import voices
from recipe.notes.drums import Drums
from recipe.notes.parts import expressive, pedalled, random_parts
from recipe.scores import SAMPLES, Part, Signal
from retimbre.dsp.spectrum import decibels, hertz_of, power_of, stft
from retimbre.score import features
from retimbre.score.features import HIT_HOP, KEYS, LONG_WINDOW, LOWEST_KEY, NOTE_HOP, RATE, SHORT_WINDOW
from retimbre.score.networks import DRUMS

NOTE_FRAMES, HIT_FRAMES = SAMPLES // NOTE_HOP, SAMPLES // HIT_HOP
UNLABELLED = 2
"""In place of 0 or 1, where a recorded loop plays and its hits are not known."""
# General MIDI programs that sound the written key and no other.
_STRUCK = [*[0, 1, 2, 3] * 3, 4, 5, 6, 7, 8, 11, 12, 13, 15, *[*range(24, 31)] * 2, 45, 46, *range(104, 109), 114]
_HELD = [17, 20, 21, 22, 23, *[*range(40, 45), 48, 49, 52, 53] * 2, 50, 51, 54, *range(56, 86), 89, 90, 110, 111]
_BASSES = [*range(32, 40), 32, 33, 42, 43, 58, 67, 70, 0]
_AUDIBLE_DB = 32  # a note is labelled until it has fallen this far
_SIZE = 3 * SAMPLES // 2
_OCTAVES = np.log2(1 + np.fft.rfftfreq(_SIZE, 1 / RATE) / 40).astype(np.float32)


@dataclass(frozen=True)
class Labelled:
    """Pictures are in half decibels under their top at 255. Labels are shaped as the networks' outputs."""

    note_picture: NDArray[np.uint8]
    note_labels: NDArray[np.uint8]
    hit_picture: NDArray[np.uint8]
    hit_labels: NDArray[np.uint8]


def _cast(rng: Generator, part: Part, font: Recordings, solo: bool) -> tuple[Player, Part]:
    """A sound for a part, and the part as that sound would play it."""
    single = all(a.start + a.length < b.start + 0.04 for a, b in zip(part.notes, part.notes[1:], strict=False))
    if np.median([note.key for note in part.notes]) < 45:
        synthetic = (voices.subtractive, voices.subtractive, instruments.wavetable)[rng.integers(3)]
        return font.player(int(rng.choice(_BASSES))) if rng.random() < 0.65 else synthetic(rng), part
    if single and rng.random() < (0.25 if solo else 0.12):
        return voices.vocalist(rng), expressive(rng, part)
    kind = rng.choice(5, p=[0.33, 0.45, 0.09, 0.08, 0.05])
    if kind == 0:
        return font.player(int(rng.choice(_STRUCK))), pedalled(part) if rng.random() < 0.35 else part
    if kind == 1:
        return font.player(int(rng.choice(_HELD))), expressive(rng, part) if single and rng.random() < 0.2 else part
    return (instruments.wavetable, voices.subtractive, instruments.bell)[kind - 2](rng), part


def _label(labels: NDArray[np.uint8], part: Part, audio: Signal) -> None:
    levels = decibels(power_of(stft(audio, SHORT_WINDOW, NOTE_HOP))[:NOTE_FRAMES])
    floor = levels.max() - 45
    for note in part.notes:
        first, last = (round(time * RATE / NOTE_HOP) for time in (note.start, note.start + note.length))
        if first < NOTE_FRAMES and 0 <= (key := note.key - LOWEST_KEY) < KEYS:
            partials = np.rint(hertz_of(note.key) * np.arange(1, 5) * SHORT_WINDOW / RATE).astype(int)
            level = levels[first : max(last, first + 2), partials.clip(0, SHORT_WINDOW // 2)].max(1)
            audible = np.maximum.accumulate((level > max(level.max() - _AUDIBLE_DB, floor))[::-1])[::-1]
            labels[0, key, first : first + len(level)] |= audible
            labels[1, key, first] = audible.any()


def coloured(rng: Generator, audio: NDArray[Any], spread_db: float, reverb: float) -> Signal:
    """Through a random equalizer, and a room with `reverb` times as much reverberant amplitude as direct."""
    knots = rng.normal(0, spread_db, 14) + np.arange(14) * rng.normal(0, spread_db / 5)
    knots[:3] -= np.array([30, 15, 4]) * rng.random() * (rng.random() < 0.3)  # a low cut
    knots[-3:] -= np.array([15, 40, 60]) * rng.random() * (rng.random() < 0.2)  # a low sample rate
    response = 10 ** (np.interp(_OCTAVES, np.linspace(0, _OCTAVES[-1], 14), knots).astype(np.float32) / 20)
    if reverb:
        age = np.arange(SAMPLES // 2, dtype=np.float32) / RATE
        tail = rng.standard_normal(len(age), np.float32) * np.exp(-6.9 * age / log_uniform(rng, 0.25, 2.5))
        tail[: int(rng.uniform(0, 0.03) * RATE)] = 0
        response = response * (1 + reverb * scipy.fft.rfft(tail / np.linalg.norm(tail), _SIZE))
    return unit(scipy.fft.irfft(scipy.fft.rfft(audio.astype(np.float32), _SIZE) * response)[:SAMPLES])


def _quantized(picture: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(2 * (picture - picture.max()) + 255).clip(0, 255), np.uint8)


def ensemble(
    rng: Generator, parts: Sequence[Part], fonts: Sequence[Recordings], seed: int
) -> tuple[Signal, NDArray[np.uint8]]:
    """The parts on random sounds, and their labels."""
    notes = np.zeros((2, KEYS, NOTE_FRAMES), np.uint8)
    mix, section, player = np.zeros(SAMPLES, np.float32), rng.random() < 0.35, None
    for written in parts:
        own, part = _cast(rng, written, fonts[int(rng.integers(len(fonts)))], len(parts) == 1)
        if section and len(parts) == 4:  # one instrument plays them all
            player, part = player or fonts[seed % len(fonts)].player(int(rng.choice(_HELD + _STRUCK))), written
        audio = unit((player or own)(part))
        _label(notes, part, audio)
        if rng.random() < 0.08:
            audio = unit(np.tanh(rng.uniform(0.5, 4) * audio))
        if rng.random() < 0.25:  # breath, or a bow
            audio += (
                log_uniform(rng, 0.01, 0.25) * textures.level_of(audio) * coloured(rng, rng.normal(size=SAMPLES), 6, 0)
            )
        mix += (coloured(rng, audio, 4, 0) if len(parts) > 1 else audio) * np.float32(log_uniform(rng, 0.35, 1))
    return unit(mix), notes


def vocal(rng: Generator, speech: Sequence[Signal]) -> Signal:
    words = np.roll(speech[int(rng.integers(len(speech)))], rng.integers(SAMPLES))
    words = words + rng.uniform(0, 4) * np.diff(words, prepend=0)  # a vocal is mixed bright, and compressed
    words = np.tanh(unit(words) * rng.uniform(0.1, 0.8))
    return coloured(rng, words, 4, rng.uniform(0, 0.6))


def labelled_clip(seed: int, fonts: Sequence[Recordings], drums: Drums, speech: Sequence[Signal]) -> Labelled:
    rng = np.random.default_rng(seed)
    parts = [part for part in random_parts(rng) if part.notes]
    (mix, notes), hits = ensemble(rng, parts, fonts, seed), np.zeros((1 + len(DRUMS), HIT_FRAMES), np.uint8)
    if rng.random() < (0.85, 0.12, 0.4, 0.7, 0.25)[min(len(parts), 4)]:
        beat, struck = drums.beat(rng)
        for time, drum in struck:
            hits[[0, 1 + drum], round(time * RATE / HIT_HOP)] = 1
        if rng.random() < 0.15:
            beat, hits[:] = unit(np.resize(fonts[0].loops[rng.integers(len(fonts[0].loops))], SAMPLES)), UNLABELLED
        mix += coloured(rng, beat, 3, rng.uniform(0, 0.4)) * np.float32(log_uniform(rng, 0.25, 1.4))
    mix = coloured(rng, mix, rng.choice([1, 4]), rng.uniform(0, 1.2) * (rng.random() < 0.65))
    if rng.random() < 0.2:  # a mastering limiter
        mix = unit(np.tanh(mix * rng.uniform(0.2, 0.6)))
    swell = (
        np.exp(rng.uniform(0, 1) * np.sin(np.arange(SAMPLES) * rng.uniform(1, 12) / RATE)) if rng.random() < 0.3 else 1
    )
    mix += coloured(rng, np.cumsum(rng.normal(size=SAMPLES)) * 0.05 * rng.random() + rng.normal(size=SAMPLES), 7, 0) * (
        swell * log_uniform(rng, 2e-4, 0.2)
    )
    note_picture = features.note_picture(*(power_of(stft(mix, size, NOTE_HOP)) for size in (LONG_WINDOW, SHORT_WINDOW)))
    if rng.random() < 0.55:  # Speech has no keys to label, so only the hit network hears it.
        mix = mix + vocal(rng, speech) * np.float32(log_uniform(rng, 0.2, 2))
    hit_picture = features.hit_picture(power_of(stft(mix, SHORT_WINDOW, HIT_HOP)))
    return Labelled(_quantized(note_picture[..., :NOTE_FRAMES]), notes, _quantized(hit_picture[:, :HIT_FRAMES]), hits)
