"""Labelled clips: parts played by random sounds, mixed with drums and noise, and recorded in a room."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from recipe import instruments, textures
from recipe.instruments import Player, Recordings, log_uniform, unit
from recipe.notes import voices
from recipe.notes.beatbox import beatbox
from recipe.notes.drums import Beat, Drums
from recipe.notes.parts import expressive, pedalled, random_parts
from recipe.notes.playing import Riff, Slurred, amplified, on_the_beat, ornamented
from recipe.scores import SAMPLES, Part, Signal
from retimbre.dsp.spectrum import Floats, decibels, hertz_of, power_of, stft
from retimbre.score import features
from retimbre.score.features import (
    HIT_HOP,
    KEYS,
    LIVE_HIT_DELAY,
    LIVE_HIT_HOP,
    LIVE_HIT_WINDOWS,
    LIVE_NOTE_WINDOWS,
    LONG_WINDOW,
    LOWEST_KEY,
    NOTE_HOP,
    RATE,
    SHORT_WINDOW,
)
from retimbre.score.networks import DRUMS

NOTE_FRAMES, HIT_FRAMES = SAMPLES // NOTE_HOP, SAMPLES // HIT_HOP
UNLABELLED = 2
"""In place of 0 or 1, where a recorded loop plays and its hits are not known."""
# General MIDI programs that sound the written key and no other.
_STRUCK = [*[0, 1, 2, 3] * 3, 4, 5, 6, 7, 8, 11, 12, 13, 15, *[*range(24, 31)] * 2, 45, 46, *range(104, 109), 114]
_HELD = [17, 20, 21, 22, 23, *[*range(40, 45), 48, 49, 52, 53] * 2, 50, 51, 54, *range(56, 86), 89, 90, 110, 111]
_BASSES = [*range(32, 40), 32, 33, 42, 43, 58, 67, 70, 0]
_FRETLESS = [25, 26, 27, 29, 30, 35, 40, 41, 42, 53, 57, 65, 71, 73]
_AUDIBLE_DB = 32  # a note is labelled until it has fallen this far
_SIZE = 3 * SAMPLES // 2
_OCTAVES = np.log2(1 + np.fft.rfftfreq(_SIZE, 1 / RATE) / 40).astype(np.float32)


@dataclass(frozen=True)
class Labelled:
    """Pictures are in half decibels under their top at 255. Labels are shaped as the networks' outputs."""

    note_spectrogram: NDArray[np.uint8]
    note_labels: NDArray[np.uint8]
    live_note_spectrogram: NDArray[np.uint8]
    hit_spectrogram: NDArray[np.uint8]
    hit_labels: NDArray[np.uint8]


@dataclass(frozen=True)
class LabelledBeat:
    """The same, for both hit networks."""

    live_hit_spectrogram: NDArray[np.uint8]
    live_hit_labels: NDArray[np.uint8]
    beat_spectrogram: NDArray[np.uint8]
    beat_labels: NDArray[np.uint8]


def _is_single(part: Part) -> bool:
    return all(a.start + a.length < b.start + 0.04 for a, b in pairwise(part.notes))


def _cast(rng: Generator, part: Part, font: Recordings, solo: bool) -> tuple[Player, Part]:
    """A sound for a part, and the part as that sound would play it."""
    single = _is_single(part)
    if isinstance(part, Riff):
        synthetic = (voices.additive, instruments.wavetable)[rng.integers(2)]
        return font.player(int(rng.integers(25, 31))) if rng.random() < 0.7 else synthetic(rng), part
    if single and rng.random() < 0.12:
        return font.player(int(rng.choice(_FRETLESS))) if rng.random() < 0.7 else voices.additive(rng), ornamented(
            rng, part
        )
    if np.median([note.key for note in part.notes]) < 45:
        synthetic = (voices.subtractive, voices.subtractive, instruments.wavetable)[rng.integers(3)]
        return font.player(int(rng.choice(_BASSES))) if rng.random() < 0.65 else synthetic(rng), part
    if single and rng.random() < (0.25 if solo else 0.12):
        return voices.vocalist(rng), expressive(rng, part)
    kind = rng.choice(6, p=[0.35, 0.42, 0.07, 0.07, 0.04, 0.05])
    if kind == 0:
        return font.player(int(rng.choice(_STRUCK))), pedalled(part) if rng.random() < 0.35 else part
    if kind == 1:
        return font.player(int(rng.choice(_HELD))), expressive(rng, part) if single and rng.random() < 0.2 else part
    return (instruments.wavetable, voices.subtractive, instruments.bell, voices.additive)[kind - 2](rng), part


def _label(labels: NDArray[np.uint8], part: Part, audio: Signal) -> None:
    levels = decibels(power_of(stft(audio, SHORT_WINDOW, NOTE_HOP))[:NOTE_FRAMES])
    floor = levels.max() - 45
    melody = part.melody[::2] if isinstance(part, Slurred) else np.zeros(NOTE_FRAMES)
    for note in part.notes:
        first, last = (round(time * RATE / NOTE_HOP) for time in (note.start, note.start + note.length))
        frames = np.arange(first, min(max(last, first + 2), NOTE_FRAMES))
        keys = note.key + np.rint(melody[frames]).astype(int)
        if len(frames) and keys.min() >= LOWEST_KEY and keys.max() < LOWEST_KEY + KEYS:
            partials = np.rint(hertz_of(keys)[:, None] * np.arange(1, 5) * SHORT_WINDOW / RATE).astype(int)
            level = levels[frames[:, None], partials.clip(0, SHORT_WINDOW // 2)].max(1)
            audible = np.maximum.accumulate((level > max(level.max() - _AUDIBLE_DB, floor))[::-1])[::-1]
            labels[0, keys - LOWEST_KEY, frames] |= audible
            steady = np.r_[np.diff(melody[frames]) == 0, False]  # A key that a slide only passes has no onset.
            labels[1, keys - LOWEST_KEY, frames] |= audible & np.r_[True, (np.diff(keys) != 0) & steady[1:]]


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


def _quantized(spectrogram: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(np.rint(2 * (spectrogram - spectrogram.max()) + 255).clip(0, 255), np.uint8)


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
        if rng.random() < (0.85 if isinstance(part, Riff) else 0.1 * _is_single(part)):
            audio = amplified(rng, audio)
        elif rng.random() < 0.08:
            audio = unit(np.tanh(rng.uniform(0.5, 4) * audio))
        if rng.random() < 0.25:  # breath, or a bow
            audio += (
                log_uniform(rng, 0.01, 0.25) * textures.level_of(audio) * coloured(rng, rng.normal(size=SAMPLES), 6, 0)
            )
        mix += (coloured(rng, audio, 4, 0) if len(parts) > 1 else audio) * np.float32(log_uniform(rng, 0.35, 1))
    return unit(mix), notes


def drum_loop(rng: Generator, font: Recordings) -> Signal:
    return unit(np.resize(font.loops[rng.integers(len(font.loops))], SAMPLES))


def vocal(rng: Generator, speech: Sequence[Signal]) -> Signal:
    words = np.roll(speech[int(rng.integers(len(speech)))], rng.integers(SAMPLES))
    words = words + rng.uniform(0, 4) * np.diff(words, prepend=0)  # a vocal is mixed bright, and compressed
    words = np.tanh(unit(words) * rng.uniform(0.1, 0.8))
    return coloured(rng, words, 4, rng.uniform(0, 0.6))


def recorded(rng: Generator, mix: Signal, reverb: float) -> Signal:
    """In a room, perhaps limited, and over noise and the hum of the mains."""
    mix = coloured(rng, mix, rng.choice([1, 4]), rng.uniform(0, reverb) * (rng.random() < 0.6))
    if rng.random() < 0.2:  # a mastering limiter
        mix = unit(np.tanh(mix * rng.uniform(0.2, 0.6)))
    age = np.arange(SAMPLES) / RATE
    if rng.random() < 0.15:
        hertz, orders = rng.choice([50, 60]), np.arange(1, 201)
        levels = rng.lognormal(0, 1, 200) * orders ** -rng.uniform(0.7, 2.5)
        mix += instruments.harmonics(levels, hertz, hertz * age) * log_uniform(rng, 0.002, 0.06)
    swell = np.exp(rng.uniform(0, 1) * np.sin(age * rng.uniform(1, 12))) if rng.random() < 0.3 else 1
    noise = coloured(rng, np.cumsum(rng.normal(size=SAMPLES)) * 0.05 * rng.random() + rng.normal(size=SAMPLES), 7, 0)
    return np.asarray(mix + noise * swell * log_uniform(rng, 2e-4, 0.15), np.float32)


def _hit_labels(beat: Beat, hop: int, delay: float = 0) -> NDArray[np.uint8]:
    labels = np.zeros((1 + len(DRUMS), SAMPLES // hop), np.uint8)
    for time, drum in beat[1]:
        labels[[0, 1 + drum], round(time * RATE / hop + delay)] = 1
    return labels


def _hit_spectrogram(audio: Signal) -> NDArray[np.uint8]:
    return _quantized(features.hit_spectrogram(power_of(stft(audio, SHORT_WINDOW, HIT_HOP)))[:, :HIT_FRAMES])


def _live_powers(audio: Signal, windows: Sequence[features.Window], hop: int) -> list[Floats]:
    """Frame n ends at sample n * hop, as a listener's does."""
    longest = max(size for size, _ in windows)
    frames = sliding_window_view(np.pad(audio, (longest, 0)), longest)[:SAMPLES:hop]
    return [power_of(features.latest_spectra(frames, window, RATE)) for window in windows]


def labelled_clip(seed: int, fonts: Sequence[Recordings], drums: Drums, speech: Sequence[Signal]) -> Labelled:
    rng = np.random.default_rng(seed)
    parts = [part for part in random_parts(rng) if part.notes]
    is_beatbox = not parts and rng.random() < 0.6
    beat = beatbox(rng) if is_beatbox else drums.beat(rng)
    is_drummed = rng.random() < (0.9, 0.2, 0.55, 0.75, 0.25)[min(len(parts), 4)]
    if is_drummed and rng.random() < 0.75:
        parts = [on_the_beat(part, np.array([0, *(time for time, _ in beat[1])])) for part in parts]
    (mix, notes), hits = ensemble(rng, parts, fonts, seed), _hit_labels(beat, HIT_HOP) * np.uint8(is_drummed)
    if is_drummed:
        audio = beat[0]
        if not is_beatbox and rng.random() < 0.1:
            audio, hits[:] = drum_loop(rng, fonts[0]), UNLABELLED
        mix += coloured(rng, audio, 3, rng.uniform(0, 0.4)) * np.float32(log_uniform(rng, 0.25, 1.4))
    mix = recorded(rng, mix, 1.2)
    note_spectrogram = features.note_spectrogram(
        *(power_of(stft(mix, size, NOTE_HOP)) for size in (LONG_WINDOW, SHORT_WINDOW))
    )
    live_spectrogram = features.note_spectrogram(*_live_powers(mix, LIVE_NOTE_WINDOWS, NOTE_HOP))
    if not is_beatbox and rng.random() < 0.5:  # Speech has no keys to label, so only the hit network hears it.
        mix = mix + vocal(rng, speech) * np.float32(log_uniform(rng, 0.2, 2))
    return Labelled(
        _quantized(note_spectrogram[..., :NOTE_FRAMES]),
        notes,
        _quantized(live_spectrogram),
        _hit_spectrogram(mix),
        hits,
    )


def labelled_beat(seed: int, fonts: Sequence[Recordings], drums: Drums, _: Sequence[Signal]) -> LabelledBeat:
    """A kit or a beatboxer, mostly alone."""
    rng = np.random.default_rng([seed, 2])
    beat = (beatbox, drums.beat, drums.booming_beat)[rng.choice(3, p=[0.4, 0.35, 0.25])](rng)
    mix = beat[0]
    if rng.random() < 0.2:
        times = np.array([0, *(time for time, _ in beat[1])])
        parts = [on_the_beat(part, times) for part in random_parts(rng) if part.notes]
        mix = mix + ensemble(rng, parts, fonts, seed)[0] * np.float32(log_uniform(rng, 0.05, 1.5))
    mix = recorded(rng, mix, 0.6)
    live = _quantized(features.live_hit_spectrogram(*_live_powers(mix, LIVE_HIT_WINDOWS, LIVE_HIT_HOP)))
    return LabelledBeat(
        live, _hit_labels(beat, LIVE_HIT_HOP, LIVE_HIT_DELAY), _hit_spectrogram(mix), _hit_labels(beat, HIT_HOP)
    )
