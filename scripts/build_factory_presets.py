"""Rebuild `presets/` from the recordings credited in `presets/CREDITS.md`, and from our synthesizers.

Usage: python scripts/build_factory_presets.py AUDIO_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfilt

from retimbre.audio.decode import Clip, Source, read_audio
from retimbre.styles.examples import gather
from retimbre.styles.format import SUFFIX, Preset
from retimbre.styles.library import FACTORY
from retimbre.synth import Voice, Wave, partials, play

RECORDED = {
    "erhu": ("instrument bowed", ["styles/erhu/erhu-1.flac", "styles/erhu/erhu-2.flac"]),
    "steel-drum": ("instrument struck", ["styles/steel-drum/steel-drum-1.flac", "styles/steel-drum/steel-drum-2.flac"]),
    "guitar": ("instrument plucked", ["content/guitar-acoustic.flac"]),
    "birds": ("nature", ["styles/birds/birds-1.ogg", "styles/birds/birds-2.ogg"]),
    "water": ("nature", ["styles/water/water-1.ogg"]),
    "synth-echo": ("synth effect", ["styles/synth-echo/synth-echo-1.flac"]),
}
RUMBLE_HZ = {"birds": 900, "water": 150}  # low noise in a field recording is not part of the sound


def glass(hertz: float, age: Wave) -> Wave:
    return partials(hertz, age, (1, 2.76, 5.4, 8.93), lambda n: n**-0.7 * np.exp(-age * 2.5 * n**0.6))


def supersaw(hertz: float, age: Wave) -> Wave:
    detuned = (hertz * 2 ** (cents / 1200) for cents in (-17, -7, 0, 8, 15))
    return sum((partials(pitch, age + 1, range(1, 80), lambda n: 1 / n) for pitch in detuned), 0 * age)


def square(hertz: float, age: Wave) -> Wave:
    return partials(hertz, age, range(1, 80, 2), lambda n: 1 / n)


def drawbars(hertz: float, age: Wave) -> Wave:
    return partials(hertz, age, (1, 2, 3, 4, 6, 8), lambda n: n**-0.4 * (1 + 0.15 * np.sin(2 * np.pi * 6.5 * age + n)))


SYNTHESIZED: dict[str, tuple[str, Voice, int, float]] = {
    "glass-bells": ("synth struck", glass, 67, 0.3),
    "supersaw": ("synth lead", supersaw, 55, 0.05),
    "chiptune": ("synth lead", square, 60, 0.005),
    "drawbar-organ": ("synth keys", drawbars, 55, 0.02),
}


def excerpt(clip: Clip, rumble_hz: float | None) -> Clip:
    samples = clip.samples[: 5 * clip.rate]
    if rumble_hz:
        samples = sosfilt(butter(4, rumble_hz, "highpass", fs=clip.rate, output="sos"), samples, axis=0)
    return replace(clip, samples=samples)


def write(name: str, tags: str, clips: list[Source]) -> None:
    preset = Preset(name, gather(clips)[0], tuple(tags.split()))
    (FACTORY / (name + SUFFIX)).write_bytes(preset.to_bytes())


def main(audio: Path) -> None:
    for name, (tags, files) in RECORDED.items():
        clips = [read_audio(audio / file) for file in files]
        write(name, tags, [excerpt(clip, RUMBLE_HZ.get(name)) for clip in clips])
    for name, (tags, voice, root, release_s) in SYNTHESIZED.items():
        notes = [(0.55 * n, 0.48, root + step) for n, step in enumerate((0, 7, 3, 10, 5, 14, 9, 2, 12))]
        write(name, tags, [play(notes, voice, 5, release_s=release_s, name=name)])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
