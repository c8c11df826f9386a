"""Write the README's before-and-after sounds to `docs/audio/`, at the default settings. Every source is CC0."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from retimbre.audio.decode import Clip, read_audio
from retimbre.engine import Engine
from retimbre.request import RenderRequest
from retimbre.synth import demo_melody

FOLDER = Path(__file__).parents[1] / "docs" / "audio"
SECONDS, FADE_S = 6, 0.3
PEAK = 0.8  # of the loudest of a clip and its results, which leaves room for the encoder's overshoot
STYLES = {
    "melody": ("erhu", "birds"),
    "guitar": ("choir-aah", "wood-marimba"),
    "drums": ("machine-kit", "body-percussion"),
}


def excerpt(path: Path) -> Clip:
    clip = read_audio(path)
    samples = clip.samples[: SECONDS * clip.rate]
    return Clip(samples * np.minimum(np.arange(len(samples))[::-1] / (FADE_S * clip.rate), 1)[:, None], clip.rate)


def write(engine: Engine, name: str, clip: Clip) -> None:
    """A clip and its results take one gain, so that they stay equally loud."""
    sounds = {name: clip.samples}
    for style in STYLES[name]:
        sounds[f"{name}-as-{style}"] = np.asarray(engine.stylize(RenderRequest(source=clip, styles=[style])).audio)
    gain = PEAK / max(np.abs(samples).max() for samples in sounds.values())
    for stem, samples in sounds.items():
        soundfile.write(
            FOLDER / f"{stem}.mp3", gain * samples, clip.rate, compression_level=0.4, bitrate_mode="VARIABLE"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guitar", type=Path, help="gc.wav, from pdx-cs-sound/wavs on GitHub")
    parser.add_argument("drums", type=Path, help="loop_compus.flac, from Sonic Pi's samples")
    arguments = parser.parse_args()
    clips = {"melody": demo_melody(), "guitar": excerpt(arguments.guitar), "drums": excerpt(arguments.drums)}
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        for name, clip in clips.items():
            write(Engine("cpu", Path(home)), name, clip)


if __name__ == "__main__":
    main()
