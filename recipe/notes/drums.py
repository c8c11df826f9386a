"""Random kits and beats, from the fonts' drums, Sonic Pi's one-shots and synthesis."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import butter, lfilter

from recipe.instruments import Recordings, log_uniform, unit
from recipe.notes.parts import FRAMES
from recipe.scores import SAMPLES, SECONDS, Note, Part, Signal
from retimbre.audio.decode import read_audio
from retimbre.score.features import RATE

Beat = tuple[Signal, list[tuple[float, int]]]
"""The audio, and each hit's time in seconds and drum."""
_KEYS = ((35, 36), (37, 38, 38, 39, 40, 40, 41, 45, 48, 60, 63, 76), (42, 42, 42, 44, 46, 49, 51, 54, 70))
_RING_S = 3
_NAMES = (
    ("bd_", "drum_bass", "kick"),
    ("sn_", "snare", "_tom", "snap", "tabla_ke", "tabla_te", "tabla_tas", "wood", "glitch_perc", "elec_pop"),
    ("cymbal", "splash", "tick"),
)


def trimmed(sound: Signal) -> Signal:
    sound = sound[max(int(np.argmax(np.abs(sound) > 0.1 * np.abs(sound).max())) - 16, 0) :][: 2 * RATE]
    return sound / np.float32(np.sqrt(np.mean(np.square(sound[: RATE // 20]))) + 1e-7)


def _recorded(samples: Path, names: Sequence[str]) -> list[Signal]:
    clips = [read_audio(path) for path in sorted(samples.glob("*.flac")) if any(name in path.stem for name in names)]
    return [trimmed(soxr.resample(clip.samples.mean(1), clip.rate, RATE)) for clip in clips]


def _synthetic(rng: Generator, drum: int) -> Signal:
    """A falling sine and a burst of noise, as in a drum machine."""
    age = np.arange(RATE // 2) / RATE
    hertz = log_uniform(rng, *((42, 75), (130, 330), (3000, 7000))[drum]) * (
        1 + rng.uniform(0, 2) * np.exp(-age / 0.015)
    )
    body = np.sin(2 * np.pi * hertz.cumsum() / RATE) * np.exp(-age / log_uniform(rng, 0.02, 0.1))
    noise = np.diff(rng.standard_normal(len(age) + drum**2), drum**2) * np.exp(-age / log_uniform(rng, 0.004, 0.07))
    return trimmed(unit((1, rng.random(), 0)[drum] * unit(body) + (0.1 * rng.random(), 1, 1)[drum] * unit(noise)))


def _knock(rng: Generator, length: int, band_hz: tuple[float, float], decay_s: float) -> Signal:
    """A burst of noise, at a level of 1."""
    noise = lfilter(*butter(2, band_hz, "bandpass", fs=RATE), rng.standard_normal(length))
    return np.asarray(unit(noise) * np.exp(-np.arange(length) / RATE / decay_s), np.float32)


def _boom(rng: Generator, starts: Sequence[float]) -> Signal:
    """A drum machine's long kick, which is a bass line too. Each stroke cuts the last one off."""
    audio, drive, decay_s = np.zeros(SAMPLES, np.float32), log_uniform(rng, 0.2, 5), log_uniform(rng, 0.15, 2)
    sweep, sweep_s, home_hz = rng.uniform(0.3, 3), log_uniform(rng, 0.005, 0.03), log_uniform(rng, 36, 62)
    for first, last in pairwise([*(round(at * RATE) for at in starts), SAMPLES]):
        age = np.arange(last - first) / RATE
        hertz = home_hz * 2 ** (rng.choice([0, 0, 0, -2, 3, 5]) / 12) * (1 + sweep * np.exp(-age / sweep_s))
        wave = np.sin(2 * np.pi * hertz.cumsum() / RATE) * np.exp(-age / decay_s) * np.minimum(age[::-1] / 0.004, 1)
        audio[first:last] = np.tanh(drive * wave) / np.tanh(drive)
    return audio


def sixteenths(rng: Generator) -> NDArray[np.float64]:
    """Their times at some tempo, straight or swung."""
    step = 15 / rng.uniform(60, 170)
    grid = np.arange(rng.uniform(0, 2 * step) * (rng.random() < 0.8), SECONDS - 0.05, step)
    grid[1::2] += step * rng.choice([0, 0, 0.3])
    return grid.clip(max=SECONDS - 0.06)


class Drums:
    """One-shots for each of the three drums that the hit network tells apart."""

    def __init__(self, fonts: Sequence[Recordings], samples: Path) -> None:
        self._shots: list[tuple[list[Signal], list[Signal]]] = []
        self._skins = _recorded(samples, ("tabla_ghe", "tabla_dhec", "tabla_re", "_tom", "drum_bass"))
        for keys, names in zip(_KEYS, _NAMES, strict=True):
            strokes = [Part([Note(0, 1, key, velocity)], np.zeros(FRAMES)) for key in keys for velocity in (0.5, 0.95)]
            kits = [font.player(kit, bank=128) for font in fonts for kit in font.kits[:-1:2]]
            played = [sound for kit in kits for stroke in strokes if (sound := kit(stroke))[:2000].std() > 1e-4]
            self._shots.append((list(map(trimmed, played)), _recorded(samples, names)))

    def _shot(self, rng: Generator, drum: int, ring_s: float) -> Signal:
        if rng.random() < 0.15:
            return _synthetic(rng, drum)
        shots = self._shots[drum][int(rng.random() < 0.4)]
        shot = soxr.resample(shots[rng.integers(len(shots))], RATE, RATE * rng.lognormal(0, 0.15), "LQ")
        if drum == 2 and rng.random() < 0.5:  # A microphone near a hat hears the stick and the stand as well.
            low_hz = log_uniform(rng, 200, 600)
            shot += _knock(rng, len(shot), (low_hz, 4 * low_hz), 0.03) * log_uniform(rng, 0.05, 0.6)
        if drum == 0 and rng.random() < 0.6:  # A real kick has a beater and a shell, and makes the snare's wires buzz.
            beater_hz, shell_hz = log_uniform(rng, 800, 4000), log_uniform(rng, 130, 400)
            for band_hz, decay_s, level in (
                ((beater_hz, 3 * beater_hz), log_uniform(rng, 0.003, 0.02), 0.6),
                ((shell_hz, 3 * shell_hz), log_uniform(rng, 0.01, 0.06), 0.6),
                ((1500, 9000), log_uniform(rng, 0.03, 0.12), 0.1),
            ):
                shot += _knock(rng, len(shot), band_hz, decay_s) * level * log_uniform(rng, 0.08, 1)
        return np.asarray(shot * np.exp(-np.arange(len(shot)) / RATE / log_uniform(rng, 0.04, ring_s)), np.float32)

    def beat(self, rng: Generator, kick_s: float = _RING_S) -> Beat:
        """`kick_s` is the longest time constant of a kick."""
        grid = sixteenths(rng)
        audio, hits, slop = np.zeros(SAMPLES, np.float32), list[tuple[float, int]](), rng.choice([0, 0.004, 0.01])
        for drum in (0, 1, 2, *rng.choice([1, 2], rng.integers(3))):
            if rng.random() < 0.12 and hits:
                continue
            bar = rng.random(16) < rng.uniform(0.03, 0.25)
            bar[(slice(0, 16, 8), slice(4, 16, 8), slice(0, 16, rng.choice([1, 2, 2, 4, 16])))[drum]] |= (
                rng.random() < 0.8
            )
            shot = self._shot(rng, drum, _RING_S if drum else kick_s) * log_uniform(
                rng, *((0.5, 1.3), (0.3, 1.1), (0.04, 0.4))[drum]
            )
            for at in grid[np.resize(bar, len(grid))]:
                at = float(np.clip(at + rng.normal(0, slop), 0, SECONDS - 0.03))
                span = audio[round(at * RATE) :][: len(shot)]
                span += shot[: len(span)] * np.float32(min(rng.lognormal(0, 0.35), 1.5))
                hits.append((at, int(drum)))
        return unit(audio), hits

    def strokes(self, rng: Generator) -> Signal:
        """One or two drums that are left to ring, at any pace. Many have a pitch."""
        audio, at, gap_s = np.zeros(SAMPLES, np.float32), rng.uniform(0, 0.3), log_uniform(rng, 0.12, 2.5)
        shots = [
            soxr.resample(self._skins[rng.integers(len(self._skins))], 1, rng.lognormal(0.1, 0.3), "LQ")
            if rng.random() < 0.4
            else self._shot(rng, rng.choice(3, p=[0.25, 0.65, 0.1]), _RING_S)
            for _ in range(rng.integers(1, 3))
        ]
        while at < SECONDS:
            shot = shots[rng.integers(len(shots))][: SAMPLES - int(at * RATE)]
            audio[int(at * RATE) :][: len(shot)] += shot * np.float32(rng.lognormal(0, 0.3))
            at += gap_s * rng.choice([1, 1, 2])
        return unit(audio)

    def booming_beat(self, rng: Generator) -> Beat:
        """Its kicks ring on under the other drums, and may be far louder."""
        audio, hits = self.beat(rng, 0.05)
        boom = _boom(rng, sorted(at for at, drum in hits if not drum))
        return unit(audio + boom * np.float32(log_uniform(rng, 1, 25))), hits
