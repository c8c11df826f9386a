"""How much of each recording `hear auto` takes for a single line, as it was and as it might have been recorded.

Usage: python benchmarks/listeners.py RECORDING...

It prints the mean percentage over the recordings, which should be 100 for solos and 0 for anything else.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import butter, lfilter, sosfilt

from retimbre.audio.decode import Clip
from retimbre.score.transcribe import score_of
from retimbre_evaluation.material import read_clip
from retimbre_evaluation.measures import mono_of
from retimbre_evaluation.recordings import RATE, in_a_room

SECONDS = 30


def doubled(audio: np.ndarray) -> np.ndarray:
    """With a copy that is 3 dB softer, and 15 to 25 ms late."""
    times = np.arange(len(audio)) / RATE
    return np.asarray(audio + 0.7 * np.interp(times - 0.02 - 0.005 * np.sin(3 * times), times, audio))


def noisy(audio: np.ndarray) -> np.ndarray:
    """Over a dull noise that is 20 dB softer."""
    noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=len(audio)))
    return np.asarray(audio + 0.1 * noise * audio.std() / noise.std())


WAYS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as it was": lambda audio: audio,
    "in a room": lambda audio: in_a_room(audio, 0),
    "doubled": doubled,
    "noisy": noisy,
    "over a telephone": lambda audio: sosfilt(butter(4, (300, 3400), "band", fs=RATE, output="sos"), audio),
}

if __name__ == "__main__":
    recordings = [mono_of(read_clip(Path(name), SECONDS), RATE) for name in sys.argv[1:]]
    for name, way in WAYS.items():
        shares = [score_of(Clip(way(audio).astype(np.float32), RATE)).line_share for audio in recordings]
        print(f"{name:20}{100 * np.mean(shares):6.0f}")
