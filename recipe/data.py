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
_PITCHED = {"program": 0.56, "layers": 0.07, "wavetable": 0.09, "bell": 0.04, "singer": 0.04}
_TEXTURES = {"sample": 0.05, "bed": 0.07, "grains": 0.08}
"""The chance of each kind of example."""


@dataclass(frozen=True)
class Sound:
    player: Player
    effects: Callable[[Signal], Signal]

    def play(self, parts: list[Part]) -> Signal:
        return self.effects(unit(np.sum([self.player(part) for part in parts], 0)))


def _effects(rng: Generator, *, plain: bool) -> Callable[[Signal], Signal]:
    """Drive, tremolo, echo, breath, an equalizer and a room. A `plain` sound has hardly any."""
    drive, tremolo, echo, breath = (not plain and rng.random() < chance for chance in (0.12, 0.08, 0.08, 0.25))
    gain, air = rng.uniform(0.5, 4), log_uniform(rng, 0.01, 0.3)
    wobble = 1 - rng.uniform(0.15, 0.5) * (1 + np.sin(np.arange(SAMPLES) * 2 * np.pi * rng.uniform(4, 16) / RATE))
    colour = textures.random_colour(rng, 1.5 if plain else 5, rng.normal(0, 0.5 if plain else 2))
    decay = np.exp(-6.9 * np.arange(2 * RATE) / RATE / log_uniform(rng, 0.2, 2.5))
    room = (
        unit(rng.standard_normal(2 * RATE) * decay) * rng.uniform(0, 0.3 if plain else 1.2) ** 1.5 / (2 * RATE) ** 0.5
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


def _kind(rng: Generator, chances: dict[str, float]) -> str:
    return str(rng.choice(list(chances), p=np.array([*chances.values()]) / sum(chances.values())))


def random_sound(rng: Generator, recordings: Recordings) -> Sound:
    kind = _kind(rng, _PITCHED)
    first, second = (
        recordings.player(int(rng.integers(PITCHED_PROGRAMS)), shift=up) for up in (0, 12 * int(rng.random() < 0.3))
    )
    player: Player
    if kind == "program":
        player = first
    elif kind == "layers":
        balance = rng.uniform(0.3, 1)
        player = lambda part: unit(unit(first(part)) + balance * unit(second(part)))  # noqa: E731
    else:
        player = {"wavetable": instruments.wavetable, "bell": instruments.bell, "singer": instruments.singer}[kind](rng)
    return Sound(player, _effects(rng, plain=rng.random() < 0.3))


def random_texture(rng: Generator, recordings: Recordings) -> Signal:
    """A recording with no tune in it."""
    kind = _kind(rng, _TEXTURES)
    if kind == "sample":
        shot = recordings.shots[rng.integers(len(recordings.shots))]
        audio = unit(np.resize(np.pad(shot, (0, int(rng.uniform(0, 0.6) * RATE))), SAMPLES))
    else:
        audio = (textures.noise_bed if kind == "bed" else textures.grains)(rng)()
    return _effects(rng, plain=True)(audio)


def _hiss(rng: Generator) -> tuple[Signal, float]:
    """Most real recordings have a floor of hiss and rumble. Returns one, and its level."""
    hiss = textures.filtered(rng.standard_normal(SAMPLES), textures.random_colour(rng, 4, rng.uniform(-8, -2)))
    return hiss, (rng.random() < 0.85) * log_uniform(rng, 6e-4, 0.08)


def _example(rng: Generator, sound: Sound, centre: float) -> Signal:
    if rng.random() < 0.35:
        return sound.play([separate_notes(rng, rng.normal(centre, 3))])
    return sound.play(random_score(rng, example=True, centre=centre).parts)


def group(seed: int, recordings: Recordings) -> tuple[Tensor, Tensor]:
    """A group's clips as latents, (CLIPS, channels, rows, columns), and each example's spectrogram.

    A texture has no true performance, so its draft stands in for one.
    """
    rng, resources = np.random.default_rng(seed), Resources(Path(gettempdir()))
    centre, floors = rng.normal(62, 11), [_hiss(rng) for _ in range(SIDE)]
    sounds = [random_sound(rng, recordings) if rng.random() < sum(_PITCHED.values()) else None for _ in floors]
    examples = [
        unit((_example(rng, sound, centre) if sound else random_texture(rng, recordings)) + level * hiss)
        for sound, (hiss, level) in zip(sounds, floors, strict=True)
    ]
    styles = [Preset("example", gather([Clip(audio, RATE)])[0]) for audio in examples]
    targets, drafts, sources = [], [], []
    for _ in range(SIDE):
        parts = random_score(rng, centre=centre).pitched()
        desks = [[part] for part in parts] if rng.random() < 0.6 else [parts]
        band = [random_sound(rng, recordings).play(desk) * rng.uniform(0.6, 1) for desk in desks]
        hiss, level = _hiss(rng)
        sources.append(unit(unit(np.sum(band, 0)) + level * hiss) / np.float32(10))
        for sound, style, (hiss, level) in zip(sounds, styles, floors, strict=True):
            drafts.append(draft_of(sources[-1], style, resources))
            targets.append(sound.play(parts) + min(level, _MOST_HISS) * hiss if sound else drafts[-1])
    mels = [mel_of_window(unit(clip)) for clip in targets + drafts + sources]
    spectrograms = spectrogram_of(torch.stack([next(example_windows(style.examples)) for style in styles]))
    return envelopes.encode(torch.cat([spectrogram_of(torch.stack(mels)), spectrograms])), spectrograms
