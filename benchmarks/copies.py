"""Inputs for the benchmarks that time renders."""

import itertools
from pathlib import Path

import numpy as np
import soundfile

from retimbre.audio.decode import read_audio


class Copies:
    """Copies of a recording that differ in their samples, so that no cache holds any of them yet."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, itertools.count(1)

    def fresh(self, source: Path, seconds: float | None = None) -> Path:
        """One frame later than the copy before it, and repeated or cut to `seconds`."""
        clip, number = read_audio(source), next(self._numbers)
        samples, path = np.roll(clip.samples, number, 0), self._folder / f"{number}.wav"
        frames = round(seconds * clip.rate) if seconds else len(samples)
        with soundfile.SoundFile(path, "w", clip.rate, samples.shape[1], "PCM_16") as file:
            for start in range(0, frames, len(samples)):
                file.write(samples[: frames - start].clip(-1, 1))
        return path
