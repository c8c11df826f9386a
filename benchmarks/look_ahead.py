"""What a stream gains from the full look-ahead, beside the short one and a render.

Usage: python benchmarks/look_ahead.py INSTRUMENTS PLAYER...

INSTRUMENTS is as for transcription.py. A PLAYER is a solo's `NAME-b` file: it is both the clip and the right answer,
with `NAME-a` as the example. It exits non-zero unless the full look-ahead is better than the short one on each count.
"""

import sys
from pathlib import Path

import numpy as np
from transcription import performances

import retimbre
from retimbre.audio.buffer import Samples
from retimbre.live.chain import listener_for
from retimbre.live.settings import LOOK_AHEAD
from retimbre.score.events import BEND, KEY, KIND, TIME, Kind
from retimbre_evaluation.material import read_clip
from retimbre_evaluation.measures import features_of, mel_distance
from retimbre_evaluation.recordings import RATE, read_instruments

SECONDS, CLIPS, NEAR_S = 5, 6, 0.1


def starts(instruments: Path, look_ahead: str) -> tuple[float, float]:
    """The mean error of the notes' starts in ms, and the share of them whose key is right at once."""
    errors, in_tune = [], []
    for _, player, true, audio, _ in performances(read_instruments(instruments), CLIPS, 0):
        listener = listener_for("line", look_ahead, RATE, 1)
        rows = listener.process(np.pad(audio, (0, RATE))[:, None]) if player else np.zeros((0, BEND + 1))
        rows = rows[rows[:, KIND] == Kind.START]
        for note in true if player else ():
            gaps = np.abs(rows[:, TIME] - listener.latency / RATE - note.start)
            if gaps.min() < NEAR_S:
                errors.append(gaps.min())
                in_tune.append(abs(rows[gaps.argmin(), [KEY, BEND]].sum() - note.key) < 0.5)
    return 1000 * float(np.mean(errors)), float(np.mean(in_tune))


def distance(answer: Path, look_ahead: str | None) -> float:
    clip, example = read_clip(answer, SECONDS), answer.with_stem(answer.stem.removesuffix("b") + "a")
    mono: Samples = clip.samples.mean(1)
    if look_ahead:
        stream = retimbre.Stream(example, clip.rate, look_ahead=look_ahead)
        played = stream.process(np.pad(mono, (0, stream.latency)))[stream.latency :]
    else:
        played = np.asarray(retimbre.stylize(mono, example, rate=clip.rate, hear="line").audio)
    return mel_distance(features_of(retimbre.Clip(played, clip.rate)), features_of(clip))


def main(instruments: Path, answers: list[Path]) -> bool:
    rows = []
    for look_ahead in LOOK_AHEAD.choices:
        error_ms, in_tune = starts(instruments, look_ahead)
        mel = np.mean([distance(answer, look_ahead) for answer in answers])
        print(f"{look_ahead:6} starts are {error_ms:.1f} ms off, {in_tune:.1%} in tune; mel distance {mel:.2f} dB")
        rows.append(np.array([error_ms, -in_tune, mel]))
    print(f"a render's mel distance is {np.mean([distance(answer, None) for answer in answers]):.2f} dB")
    return bool((rows[1] < rows[0]).all())


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]]))
