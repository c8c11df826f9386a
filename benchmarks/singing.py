"""How much of a sung line comes back in tune, as pYIN (Mauch and Dixon, 2014) hears both.

Usage: python benchmarks/singing.py [--live] EXAMPLE RECORDING...

With --live, a `Stream` plays it, and its latency is taken off.

It exits non-zero if the mean over the recordings misses a target.
"""

import sys
from pathlib import Path

import librosa
import numpy as np
from numpy.typing import NDArray

import retimbre
from retimbre_evaluation.material import read_clip
from retimbre_evaluation.measures import RATE, mono_of

LEAST_IN_TUNE, MOST_NOISE = 99, 0.3  # percent of the clearly pitched frames
SECONDS = 12
_FRAME, _HOP = 736, 160


def pitch_of(clip: retimbre.Clip) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """A MIDI key or NaN for each frame, and whether it is clearly pitched."""
    mono = mono_of(clip)
    hertz, _, chance = librosa.pyin(
        mono, fmin=60, fmax=1200, sr=RATE, frame_length=_FRAME, hop_length=_HOP, resolution=0.2, max_transition_rate=100
    )
    level = librosa.feature.rms(y=mono, frame_length=_FRAME, hop_length=_HOP)[0]
    return np.asarray(librosa.hz_to_midi(hertz)), (chance > 0.5) & (level > level.max() / 20) & np.isfinite(hertz)


def played_back(clip: retimbre.Clip, example: Path, live: bool) -> retimbre.Clip:
    if not live:
        return retimbre.Clip(np.asarray(retimbre.stylize(clip, example, follow_pitch=1).audio), clip.rate)
    samples = clip.samples.reshape(len(clip.samples), -1)
    stream = retimbre.Stream(example, clip.rate, samples.shape[1], follow_pitch=1)
    return retimbre.Clip(stream.process(np.pad(samples, ((0, stream.latency), (0, 0))))[stream.latency :], clip.rate)


def main(example: Path, recordings: list[Path], live: bool) -> bool:
    rows = []
    print(f"{'percent of frames':32}{'in tune':>8}{'noise':>8}")
    for path in recordings:
        clip = read_clip(path, SECONDS)
        (sung, clear), (played, _) = pitch_of(clip), pitch_of(played_back(clip, example, live))
        errors = np.abs((played - sung + 6) % 12 - 6)[clear]
        rows.append(100 * np.mean([errors < 0.5, np.isnan(errors)], 1))
        print(f"{path.parent.name + '/' + path.stem:32}{rows[-1][0]:8.1f}{rows[-1][1]:8.1f}", flush=True)
    in_tune, noise = np.mean(rows, 0)
    print(f"{'mean':32}{in_tune:8.1f}{noise:8.1f}")
    return bool(in_tune >= LEAST_IN_TUNE and noise <= MOST_NOISE)


if __name__ == "__main__":
    first, *others = (Path(name) for name in sys.argv[1:] if name != "--live")
    sys.exit(not main(first, others, "--live" in sys.argv))
