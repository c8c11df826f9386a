"""Training clips, in groups where a few scores are each played by a few sounds, so that the right answer is known."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import fftconvolve
from torch import Tensor

from recipe import instruments, textures
from recipe.instruments import PITCHED_PROGRAMS, Player, Recordings, log_uniform, unit
from recipe.scores import SAMPLES, Part, Signal, random_score
from retimbre.dsp.mel import FRAMES, RATE, centred_mel_of, picture_of

SIDE = 3
SOURCES, EXAMPLES = SIDE * SIDE, SIDE * SIDE + SIDE
"""In a group, clip `SIDE * score + sound` is a target. Each score's source and each sound's example follow."""
_KINDS = {
    "program": 0.36, "layers": 0.07, "wavetable": 0.11, "bell": 0.07, "singer": 0.07,
    "sample": 0.08, "bed": 0.11, "grains": 0.13,
}  # fmt: skip
_PITCHED = ("program", "layers", "wavetable", "bell", "singer")


@dataclass(frozen=True)
class Sound:
    """`example` is set for a sound that a user would bring as a recording with no tune in it."""

    player: Player
    effects: Callable[[Signal], Signal]
    example: Callable[[], Signal] | None

    def play(self, parts: list[Part]) -> Signal:
        return self.effects(unit(np.sum([self.player(part) for part in parts], 0)))


def _effects(rng: Generator, textured: bool) -> Callable[[Signal], Signal]:
    """Drive, tremolo, echo, breath, an equalizer and a room. A third of sounds have hardly any."""
    plain = textured or rng.random() < 0.3
    drive, tremolo, echo, breath = (not plain and rng.random() < chance for chance in (0.12, 0.08, 0.08, 0.25))
    gain, air = rng.uniform(0.5, 4), log_uniform(rng, 0.01, 0.3)
    wobble = 1 - rng.uniform(0.15, 0.5) * (1 + np.sin(np.arange(SAMPLES) * 2 * np.pi * rng.uniform(4, 16) / RATE))
    colour = textures.random_colour(rng, 1.5 if plain else 5, rng.normal(0, 0.5 if plain else 2))
    decay = np.exp(-6.9 * np.arange(2 * RATE) / RATE / log_uniform(rng, 0.2, 2.5))
    room = (
        unit(rng.standard_normal(2 * RATE) * decay) * rng.uniform(0, 0.3 if plain else 0.8) ** 1.5 / (2 * RATE) ** 0.5
    )
    room[0] = 1
    room[int(rng.uniform(0.08, 0.35) * RATE)] += echo * rng.uniform(0.2, 0.5)

    def apply(audio: NDArray[Any]) -> Signal:
        audio = np.tanh(gain * audio) if drive else audio
        audio = unit(audio * wobble) if tremolo else unit(audio)
        if breath:
            audio = audio + air * textures.level_of(audio) * rng.standard_normal(SAMPLES, np.float32)
        return unit(fftconvolve(textures.filtered(audio, colour), room)[:SAMPLES])

    return apply


def random_sound(rng: Generator, recordings: Recordings, *, pitched: bool = False) -> Sound:
    kinds = [kind for kind in _KINDS if kind in _PITCHED or not pitched]
    chances = np.array([_KINDS[kind] for kind in kinds])
    kind, example = rng.choice(kinds, p=chances / chances.sum()), None
    first, second = (
        recordings.player(int(rng.integers(PITCHED_PROGRAMS)), shift=up) for up in (0, 12 * int(rng.random() < 0.3))
    )
    player: Player
    if kind == "program":
        player = first
    elif kind == "layers":
        balance = rng.uniform(0.3, 1)
        player = lambda part: unit(unit(first(part)) + balance * unit(second(part)))  # noqa: E731
    elif kind == "sample":
        shot = recordings.shots[rng.integers(len(recordings.shots))]
        example = lambda: unit(np.resize(np.pad(shot, (0, int(rng.uniform(0, 0.6) * RATE))), SAMPLES))  # noqa: E731
        sampled, ringing = instruments.sampler(rng, shot), textures.tuned(rng, example).play
        player = lambda part: unit(unit(sampled(part)) + 0.6 * ringing(part))  # noqa: E731
    elif kind in ("bed", "grains"):
        texture = textures.tuned(rng, textures.noise_bed(rng)) if kind == "bed" else textures.grains(rng)
        player, example = texture.play, texture.example
    else:
        player = {"wavetable": instruments.wavetable, "bell": instruments.bell, "singer": instruments.singer}[kind](rng)
    return Sound(player, _effects(rng, example is not None), example)


def _recorded(rng: Generator, audio: Signal) -> Signal:
    """Most real recordings have a floor of hiss and rumble, which the model must not take for part of the sound."""
    hiss = textures.filtered(rng.standard_normal(SAMPLES), textures.random_colour(rng, 4, rng.uniform(-8, -2)))
    return unit(audio + (rng.random() < 0.85) * log_uniform(rng, 6e-4, 0.12) * hiss)


def group_audio(seed: int, recordings: Recordings) -> tuple[list[Signal], list[bool]]:
    """A group's clips, and whether each of its sounds is pitched."""
    rng = np.random.default_rng(seed)
    sounds = [random_sound(rng, recordings) for _ in range(SIDE)]
    targets, sources = [], []
    for score in (random_score(rng) for _ in range(SIDE)):
        beat = np.zeros(SAMPLES, np.float32)
        if score.drums:
            looped = bool(score.parts) and rng.random() < 0.4
            kit = recordings.player(int(rng.choice(recordings.kits)), bank=128)
            loop = recordings.loops[rng.integers(len(recordings.loops))]
            beat = unit(np.resize(loop, SAMPLES) if looped else kit(score.drums)) * np.float32(rng.uniform(0.3, 1.1))
        # Drums stay drums, unless they play alone.
        targets += [sound.play(score.pitched()) + beat * bool(score.parts) for sound in sounds]
        desks = [[part] for part in score.parts] if rng.random() < 0.6 else [score.parts]
        band = [random_sound(rng, recordings, pitched=True).play(desk) * rng.uniform(0.6, 1) for desk in desks if desk]
        sources.append(_recorded(rng, unit(unit(np.sum([0 * beat, *band], 0)) + beat)))
    examples = [
        _recorded(
            rng, sound.effects(sound.example()) if sound.example else sound.play(random_score(rng, example=True).parts)
        )
        for sound in sounds
    ]
    return targets + sources + examples, [sound.example is None for sound in sounds]


def pictures_of(clips: list[Signal]) -> Tensor:
    return picture_of(torch.stack([centred_mel_of(torch.from_numpy(unit(clip))[None])[:FRAMES] for clip in clips]))
