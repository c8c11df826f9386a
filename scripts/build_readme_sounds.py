"""Rebuild the README's sounds in `docs/audio/`. It needs Debian's `espeak-ng` and `sonic-pi-samples`."""

import io
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr
from factory.signals import bandpassed, drift, faded, noise
from factory.sources import sonic_pi
from scipy.ndimage import gaussian_filter1d

import retimbre
from retimbre.demo import RATE, Wave
from retimbre.dsp.spectrum import hertz_of

FOLDER = Path(__file__).parents[1] / "docs" / "audio"
_TUNE = ((57, 1), (60, 1), (62, 1), (64, 3), (67, 1), (64, 1), (62, 2), (60, 1), (55, 1), (57, 4))  # key, beats
_BEAT_S = 0.33
_FORMANTS_HZ = (700, 1150, 2700)  # of "ah"
_SENTENCE = "Give me five seconds of any sound, and I will say these words in it."
_PEAK = 0.7


def voice() -> Wave:
    """A made-up singer, who slides between notes, and has vibrato and breath."""
    rng = np.random.default_rng(0)
    keys = np.concatenate([np.full(round(beats * _BEAT_S * RATE), float(key)) for key, beats in _TUNE])
    ages = np.concatenate([np.arange(round(beats * _BEAT_S * RATE)) / RATE for _, beats in _TUNE])
    time = np.arange(len(keys)) / RATE
    depth = gaussian_filter1d(np.clip(ages - 0.25, 0, 0.35), RATE / 50)
    keys = gaussian_filter1d(keys, RATE / 50) + depth * np.sin(2 * np.pi * 5.4 * time) + 0.05 * drift(rng, time, 3)
    phase = 2 * np.pi * np.cumsum(hertz_of(keys)) / RATE
    source = sum(np.sin(n * phase) / n for n in range(1, 30)) + 0.02 * noise(rng, len(keys), 500, 8000)
    sung = 0.15 * source + sum(bandpassed(source, 0.9 * hertz, 1.1 * hertz, 1) for hertz in _FORMANTS_HZ)
    swell = np.minimum(time / 0.08, 1) * np.minimum(time[::-1] / 0.3, 1) * (1 + 0.2 * drift(rng, time, 1))
    return np.pad(sung * swell, RATE // 4)


def speech() -> Wave:
    spoken = subprocess.run(["espeak-ng", "--stdout", "-s", "130", _SENTENCE], capture_output=True, check=True).stdout
    samples, rate = soundfile.read(io.BytesIO(spoken))
    return np.asarray(soxr.resample(samples, rate, RATE))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    retimbre.train("water")
    clips = {
        "voice": (voice(), ("solo-cello", "birds", "water")),
        "speech": (speech(), ("talking-choir", "robot-voice")),
        "guitar": (faded(sonic_pi("guit_em9"), 5, 1), ("string-section", "wood-marimba")),
        "drums": (sonic_pi("loop_compus"), ("machine-kit", "body-percussion")),
    }
    for name, (samples, styles) in clips.items():
        clip = (samples / np.abs(samples).max()).astype(np.float32)
        sounds = {name: clip} | {f"{name}-as-{one}": retimbre.stylize(clip, one, rate=RATE).audio for one in styles}
        if "water" in styles:
            sounds[f"{name}-as-water-at-once"] = retimbre.stylize(clip, "water", rate=RATE, method="sampler").audio
        gain = _PEAK / max(np.abs(sound).max() for sound in sounds.values() if sound is not None)
        for stem, sound in sounds.items():
            assert sound is not None
            soundfile.write(FOLDER / f"{stem}.mp3", gain * sound, RATE, compression_level=0.2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["RETIMBRE_HOME"] = home
        main()
