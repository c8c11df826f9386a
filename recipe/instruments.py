"""Random pitched sounds: General MIDI programs, wavetables, bells, singers and samplers."""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

from recipe.scores import SAMPLES, Part, Signal
from retimbre.audio.decode import read_audio
from retimbre.dsp.mel import FRAMES, HOP, RATE

Player = Callable[[Part], Signal]
Tone = Callable[[float, NDArray[np.float64], Signal], NDArray[Any]]
"""Takes a note's pitch in hertz, its phase in cycles and its age in seconds."""
PITCHED_PROGRAMS = 112
_TABLE, _TOP_HZ = 8192, 0.48 * RATE
_ORDERS = np.arange(1, 201)


def unit(audio: NDArray[Any]) -> Signal:
    return np.asarray(audio / (np.sqrt(np.mean(np.square(audio))) + 1e-7), np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def hertz_of(key: float) -> float:
    return float(440 * 2 ** ((key - 69) / 12))


class Recordings:
    """A General MIDI sound font, and a folder of samples in which drum loops are named as Sonic Pi names them."""

    def __init__(self, soundfont: Path, samples: Path) -> None:
        from tinysoundfont import _tinysoundfont

        self._font = _tinysoundfont.SoundFont(str(soundfont))
        self._font.set_output(_tinysoundfont.OutputMode.Mono, RATE, 0.0)
        self._font.set_max_voices(48)
        self.kits = [program for program in range(49) if self._font.get_preset_index(128, program) >= 0]
        self.loops: list[Signal] = []
        self.shots: list[Signal] = []
        for path in sorted(samples.glob("*.flac")):
            clip = read_audio(path)
            sound = unit(soxr.resample(clip.samples[: 6 * clip.rate].mean(1), clip.rate, RATE))
            if not path.stem.startswith(("loop", "bd_", "sn_", "guit_e")):
                self.shots.append(sound)
            elif any(word in path.stem for word in ("breakbeat", "compus", "industrial", "perc", "tabla")):
                self.loops.append(sound)

    def player(self, program: int, *, bank: int = 0, shift: int = 0) -> Player:
        font = self._font

        def play(part: Part) -> Signal:
            font.channel_set_preset_index(0, font.get_preset_index(bank, program))
            events: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
            for note in part.notes:
                on, off = (int(time * RATE / HOP) for time in (note.start, note.start + note.length))
                events[on].append((note.velocity, note.key + shift))
                events[max(off, on + 1)].append((0, note.key + shift))
            changes = {0, FRAMES, *np.flatnonzero(np.diff(part.bend)) + 1, *(at for at in events if at < FRAMES)}
            audio = np.zeros(SAMPLES + 8 * HOP, np.float32)
            for first, last in pairwise(sorted(changes)):
                font.channel_set_tuning(0, float(part.bend[first]))
                for velocity, key in sorted(events[first]):
                    font.channel_note_on(0, key, float(velocity)) if velocity else font.channel_note_off(0, key)
                font.render(audio[first * HOP : last * HOP].data.cast("B"), False)
            font.channel_sounds_off(0)
            font.render(audio[SAMPLES:].data.cast("B"), False)  # lets the last voices die before the next part
            return audio[:SAMPLES]

        return play


def synthesizer(tone: Tone, attack_s: float, release_s: float) -> Player:
    def play(part: Part) -> Signal:
        audio, speeds = np.zeros(SAMPLES, np.float32), np.repeat(2 ** (part.bend / 12), HOP)
        for note in part.notes:
            span = slice(int(note.start * RATE), int((note.start + note.length + 5 * release_s) * RATE))
            if len(audio[span]):
                hertz, age = hertz_of(note.key), np.arange(len(audio[span]), dtype=np.float32) / np.float32(RATE)
                envelope = np.minimum(age / attack_s, 1) * np.exp(np.minimum(float(note.length) - age, 0) / release_s)
                audio[span] += note.velocity**2 * envelope * tone(hertz, speeds[span].cumsum() * hertz / RATE, age)
        return audio

    return play


def harmonics(levels: NDArray[Any], hertz: float, phase: NDArray[np.float64]) -> Signal:
    """A periodic wave with these levels for harmonics 1 and up, less those that would alias."""
    spectrum = np.concatenate([[0], levels * (_ORDERS * hertz < _TOP_HZ) * np.exp(1j * _ORDERS**2)])
    return unit(np.fft.irfft(spectrum, _TABLE))[(phase * _TABLE).astype(np.int64) % _TABLE]


def _resonances(hertz: float, peaks: list[tuple[float, float]], sharpness: float) -> NDArray[Any]:
    distances = [sharpness * np.log(_ORDERS * hertz / centre) for centre, _ in peaks]
    return 1 + sum((gain / (1 + far**2) for far, (_, gain) in zip(distances, peaks, strict=True)), np.zeros(200))


def wavetable(rng: Generator) -> Player:
    """A random spectrum under fixed formants, which darkens or brightens as the note ages."""
    levels = rng.lognormal(0, rng.uniform(0, 0.9), 200) * np.where(_ORDERS % 2, 1, rng.choice([1, 1, 1, 0.1]))
    slopes = rng.uniform(0.3, 2.2) + np.array([0, rng.choice([0, 0, 1, 2, -0.7])])
    formants = [(log_uniform(rng, 300, 4500), rng.uniform(2, 9)) for _ in range(rng.choice([0, 2, 4]))]
    sweep_s, decay_s = rng.uniform(0.05, 0.6), float(rng.choice([0.15, 0.4, 1.2, 99, 99, 99]))
    unison = 1 + rng.uniform(0.002, 0.012) * np.array([0] if rng.random() < 0.75 else [-1, 0, 0.8])

    def tone(hertz: float, phase: NDArray[np.float64], age: Signal) -> NDArray[Any]:
        shaped = levels * _resonances(hertz, formants, 9)
        young, old = (sum(harmonics(shaped * _ORDERS**-s, hertz, (phase + 99) * u) for u in unison) for s in slopes)
        return np.asarray((old + (young - old) * np.exp(-age / sweep_s)) * np.exp(-age / decay_s))

    return synthesizer(tone, log_uniform(rng, 0.002, 0.14), log_uniform(rng, 0.015, 0.14))


def singer(rng: Generator) -> Player:
    """A glottal spectrum that moves from one vowel to another in each note, and may open on a consonant's hiss."""
    size, slope = rng.uniform(0.9, 1.25), rng.uniform(1.1, 2)

    def vowel(hertz: float) -> NDArray[Any]:
        ranges = ((280, 800, 10), (850, 2300, 8), (2400, 3100, 6))
        peaks = [(size * rng.uniform(low, high), float(gain)) for low, high, gain in ranges]
        return np.asarray(_resonances(hertz, peaks, 10) * _ORDERS**-slope)

    def tone(hertz: float, phase: NDArray[np.float64], age: Signal) -> NDArray[Any]:
        turn = 0.5 + 0.5 * np.tanh((age - rng.uniform(0.03, 0.4)) * 20)
        voiced = harmonics(vowel(hertz), hertz, phase) * (1 - turn) + harmonics(vowel(hertz), hertz, phase) * turn
        hiss = np.diff(rng.standard_normal(len(age) + 1)) * (0.004 + (rng.random() < 0.35) * 0.3 * np.exp(-age / 0.04))
        return np.asarray(voiced + hiss)

    return synthesizer(tone, rng.uniform(0.015, 0.06), 0.03)


def bell(rng: Generator) -> Player:
    """Struck: a few partials, tuned as on a bar or a pan, or not at all."""
    count = rng.integers(1, 6)
    loose = np.cumsum([1, *rng.uniform(0.7, 3, count)])
    ratios = (loose, np.round(loose) * rng.normal(1, 0.003, count + 1), np.array([1, 4, 10]))[rng.integers(3)]
    levels = np.array([1, *rng.uniform(0.05, 0.9, len(ratios) - 1)])
    decays_s = log_uniform(rng, 0.13, 1.8) / ratios ** rng.random()

    def tone(hertz: float, phase: NDArray[np.float64], age: Signal) -> NDArray[Any]:
        audio = np.zeros_like(age)
        for ratio, level, decay_s in zip(ratios, levels, decays_s, strict=True):
            if ratio * hertz < _TOP_HZ:
                audio += level * np.sin((2 * np.pi * (phase * ratio % 1)).astype(np.float32)) * np.exp(-age / decay_s)
        return audio

    return synthesizer(tone, 0.001, rng.uniform(0.05, 0.4))
