"""Training clips, in groups where a few scores are each played by a few sounds, and drafted by the sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import fftconvolve
from torch import Tensor

from recipe import instruments, textures
from recipe.instruments import PITCHED_PROGRAMS, Player, Recordings, log_uniform, unit
from recipe.scores import SAMPLES, Part, Signal, random_score, separate_notes
from retimbre.audio.decode import Clip
from retimbre.dsp.mel import RATE, mel_of_window, spectrogram_of
from retimbre.methods.diffusion.backbones import envelopes
from retimbre.methods.diffusion.drafts import draft_of
from retimbre.methods.mel.examples import example_windows
from retimbre.methods.resources import Resources
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset

SIDE = 3
DRAFTS, SOURCES, EXAMPLES, CLIPS = SIDE**2, 2 * SIDE**2, 2 * SIDE**2 + SIDE, 2 * SIDE**2 + 2 * SIDE
"""Clip `SIDE * score + sound` is a true performance. Then come its draft, each score's source and each example."""
_MOST_HISS = 0.006  # A true performance has the example's room tone, but no more than -44 dB of it.
_KINDS = {
    "program": 0.52, "layers": 0.07, "wavetable": 0.1, "bell": 0.05, "singer": 0.04,
    "sample": 0.06, "bed": 0.07, "grains": 0.09,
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


def _hiss(rng: Generator) -> tuple[Signal, float]:
    """Most real recordings have a floor of hiss and rumble. Returns one, and its level."""
    hiss = textures.filtered(rng.standard_normal(SAMPLES), textures.random_colour(rng, 4, rng.uniform(-8, -2)))
    return hiss, (rng.random() < 0.85) * log_uniform(rng, 6e-4, 0.08)


def _example(rng: Generator, sound: Sound, centre: float) -> Signal:
    if sound.example:
        return sound.effects(sound.example())
    if rng.random() < 0.45:
        return sound.play([separate_notes(rng, rng.normal(centre, 3))])
    return sound.play(random_score(rng, example=True, centre=centre).parts)


def group(seed: int, recordings: Recordings) -> tuple[Tensor, Tensor]:
    """A group's clips as latents, (CLIPS, channels, rows, columns), and each example's spectrogram."""
    rng, resources = np.random.default_rng(seed), Resources(Path(gettempdir()))
    centre, sounds = rng.normal(62, 11), [random_sound(rng, recordings) for _ in range(SIDE)]
    floors = [_hiss(rng) for _ in sounds]
    examples = [
        unit(_example(rng, one, centre) + level * hiss) for one, (hiss, level) in zip(sounds, floors, strict=True)
    ]
    styles = [Preset("example", gather([Clip(audio, RATE)])[0]) for audio in examples]
    targets, drafts, sources = [], [], []
    for _ in range(SIDE):
        parts = random_score(rng, centre=centre).pitched()
        desks = [[part] for part in parts] if rng.random() < 0.6 else [parts]
        band = [random_sound(rng, recordings, pitched=True).play(desk) * rng.uniform(0.6, 1) for desk in desks]
        hiss, level = _hiss(rng)
        sources.append(unit(unit(np.sum(band, 0)) + level * hiss) / np.float32(10))
        drafts += [draft_of(sources[-1], style, resources) for style in styles]
        for sound, (hiss, level) in zip(sounds, floors, strict=True):
            targets.append(sound.play(parts) + min(level, _MOST_HISS) * hiss)
    mels = [mel_of_window(unit(clip)) for clip in targets + drafts + sources]
    spectrograms = spectrogram_of(torch.stack([next(example_windows(style.examples)) for style in styles]))
    return envelopes.encode(torch.cat([spectrogram_of(torch.stack(mels)), spectrograms])), spectrograms
