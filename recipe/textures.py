"""Random sounds that have no tune of their own, and what each should sound like when it plays one.

These targets decide what the model does with birds, fire or rain: it keeps the texture and tunes it to the notes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from recipe.instruments import Player, harmonics, hertz_of, log_uniform, synthesizer, unit
from recipe.scores import SAMPLES, SECONDS, Part, Signal
from retimbre.dsp.mel import FRAMES, HOP, RATE

_HERTZ = np.fft.rfftfreq(SAMPLES, 1 / RATE)
_OCTAVES = np.log2(1 + _HERTZ / 100)
Grain = Callable[[float | None], Signal]
"""One short event, at a note's pitch or at one of its own."""


@dataclass(frozen=True)
class Texture:
    example: Callable[[], Signal]
    play: Player


def filtered(audio: NDArray[Any], gains: NDArray[Any]) -> Signal:
    return unit(np.fft.irfft(np.fft.rfft(audio) * gains))


def random_colour(rng: Generator, spread_db: float, tilt_db: float) -> NDArray[Any]:
    """A smooth random gain for each bin. `tilt_db` is the slope for each octave."""
    knots = np.interp(_OCTAVES, np.linspace(0, _OCTAVES[-1], 9), rng.normal(0, spread_db, 9))
    return np.asarray(10 ** ((knots + tilt_db * _OCTAVES) / 20))


def level_of(audio: Signal) -> Signal:
    frames = np.sqrt(np.square(audio).reshape(FRAMES, HOP).mean(1))
    return unit(np.interp(np.arange(SAMPLES), (np.arange(FRAMES) + 0.5) * HOP, gaussian_filter1d(frames, 1)))


def _wander(rng: Generator, per_second: float) -> NDArray[Any]:
    count = int(per_second * SECONDS) + 2
    return np.asarray(np.interp(np.arange(SAMPLES), np.linspace(0, SAMPLES, count), rng.standard_normal(count)))


def _colour_of(audio: Signal) -> NDArray[Any]:
    bands = np.round(_OCTAVES * 8).astype(int)
    power = np.bincount(bands, np.abs(np.fft.rfft(audio)) ** 2) / np.bincount(bands)
    return np.asarray(
        np.exp(np.interp(_OCTAVES * 8, np.arange(len(power)), gaussian_filter1d(np.log(power + 1e-9), 2)) / 2)
    )


def tuned(rng: Generator, example: Callable[[], Signal]) -> Texture:
    """The texture, ringing at the notes' harmonics as if through tuned resonators, and swelling with them."""
    colour = _colour_of(example())
    flat = synthesizer(lambda hertz, phase, _: harmonics(np.arange(1, 201) ** -0.7, hertz, phase), 0.004, 0.04)

    def play(part: Part) -> Signal:
        raw, notes = example(), flat(part)
        # Gaps in the texture are half filled, so that no note falls into one.
        flutter = unit(level_of(raw) / (uniform_filter1d(level_of(raw), RATE // 3) + 0.1))
        ringing = filtered(notes * (1 + 0.35 * _wander(rng, 18)) * (0.5 + 0.5 * flutter), colour)
        return unit(ringing + 0.6 * unit(raw * level_of(notes)))

    return Texture(example, play)


def noise_bed(rng: Generator) -> Callable[[], Signal]:
    """Wind, surf or static: coloured noise that swells, and may crackle."""
    colour = random_colour(rng, 7, rng.uniform(-7, 2))
    swell, speed = rng.uniform(0, 1), log_uniform(rng, 0.7, 25)
    crackle, density = rng.choice([0, 0.3, 1]), log_uniform(rng, 3, 150) / RATE
    crackle_colour = random_colour(rng, 6, rng.uniform(-2, 3))

    def example() -> Signal:
        bed = filtered(rng.standard_normal(SAMPLES) * np.exp(swell * _wander(rng, speed)), colour)
        pops = (rng.random(SAMPLES) < density) * rng.lognormal(0, 1.2, SAMPLES)
        return unit(bed + crackle * filtered(pops, crackle_colour))

    return example


def _nearest_octave(hertz: float, centre: float) -> float:
    return float(hertz * 2 ** max(np.round(np.log2(centre / hertz) - 0.4), 0))


def _chirps(rng: Generator) -> Grain:
    """A bird's call or a drip: a nearly pure tone that glides and trills."""
    centre, length_s, glide = log_uniform(rng, 600, 5500), log_uniform(rng, 0.04, 0.3), rng.normal(0, 0.35)
    trill, speed, overtone = rng.choice([0, 0.03, 0.1]), rng.uniform(15, 70), rng.choice([0, 0.05, 0.25])

    def grain(hertz: float | None) -> Signal:
        age = np.arange(int(length_s * rng.uniform(0.6, 1.5) * RATE)) / RATE
        way = age / age[-1]
        if hertz is None:
            octaves, hertz = (glide + rng.normal(0, 0.2)) * (way - 0.5), centre * rng.lognormal(0, 0.2)
        else:  # on a note, the glide is only a way in
            octaves, hertz = -0.6 * glide * np.exp(-9 * way), _nearest_octave(hertz, centre)
            octaves = octaves - 0.7 * trill * np.sin(2 * np.pi * speed * age)
        pitch = np.minimum(hertz * 2 ** (octaves + trill * np.sin(2 * np.pi * speed * age)), 11_000)
        angle = 2 * np.pi * pitch.cumsum() / RATE
        wave = np.sin(angle) + overtone * (2 * pitch < 12_000) * np.sin(2 * angle)
        return np.asarray(wave * np.abs(np.sin(np.pi * way**0.7)), np.float32)

    return grain


def _knocks(rng: Generator) -> Grain:
    """A tick or a drum: a burst of noise and a few damped modes. On a note, the modes are its harmonics."""
    modes = log_uniform(rng, 70, 2500) * np.cumsum([1, *rng.uniform(0.3, 1.2, 4)])
    levels, ring_s, rattle_s = rng.uniform(0.1, 1, 5), log_uniform(rng, 0.008, 0.2), log_uniform(rng, 0.003, 0.06)
    rattle = log_uniform(rng, 0.1, 2)

    def grain(hertz: float | None) -> Signal:
        decay_s = ring_s if hertz is None else max(ring_s, 0.07)
        age = np.arange(int(6 * max(decay_s, rattle_s) * RATE), dtype=np.float32) / RATE
        pitches = modes if hertz is None else hertz * np.maximum(np.round(modes / hertz), 1)
        ring = sum(
            level * np.sin(float(2 * np.pi * f) * age) for f, level in zip(pitches, levels, strict=True) if f < 12e3
        )
        burst = rattle * rng.standard_normal(len(age)) * np.exp(-age / rattle_s)
        return np.asarray(ring * np.exp(-age / decay_s) + burst, np.float32)

    return grain


def grains(rng: Generator) -> Texture:
    """Chirps or knocks over a quiet bed. Each note sets one off, and a long note several."""
    chirping = rng.random() < 0.55
    grain, gap_s = (
        (_chirps(rng), log_uniform(rng, 0.07, 0.35)) if chirping else (_knocks(rng), log_uniform(rng, 0.1, 0.9))
    )
    looseness, bed, bed_level = rng.choice([0.02, 0.3, 0.7]), noise_bed(rng), log_uniform(rng, 0.005, 0.5)

    def scatter(start: float, length: float, hertz: float | None, level: float, audio: Signal) -> None:
        at = start
        while at < min(start + length, SECONDS):
            sound = grain(hertz)[: SAMPLES - int(at * RATE)]
            audio[int(at * RATE) :][: len(sound)] += level * rng.lognormal(0, 0.3) * sound
            at += gap_s * rng.lognormal(0, looseness)

    def example() -> Signal:
        audio = np.zeros(SAMPLES, np.float32)
        scatter(rng.uniform(0, gap_s), SECONDS, None, 1, audio)
        return unit(unit(audio) + bed_level * bed())

    def play(part: Part) -> Signal:
        audio = np.zeros(SAMPLES, np.float32)
        for note in part.notes:
            bend = part.bend[min(int((note.start + note.length / 2) * RATE / HOP), FRAMES - 1)]
            scatter(note.start, note.length, hertz_of(note.key + bend), note.velocity**2, audio)
        return unit(unit(audio) + bed_level * bed() * uniform_filter1d(level_of(audio), RATE // 8).clip(0) ** 0.5)

    return Texture(example, play)
