"""What the plug-in is given in its tests, and what a `Stream` makes of the same."""

import numpy as np
import soxr

import retimbre
from playing import line
from sounds import RATE as PLAYED_RATE

RATE = 48_000


def sung(rate=RATE, channels=2):
    """A second and a half, with another level in each channel."""
    mono = soxr.resample(line([57, 60, 64], vibrato=0.3), PLAYED_RATE, rate)
    return (mono[:, None] * [1, 0.6][:channels]).astype(np.float32)


def streamed(audio, latency, style="solo-cello", rate=RATE, events=(), **settings):
    """Late by `latency` in all. An event is (frame, mido message) or (frame, settings)."""
    stream = retimbre.Stream(style, rate, audio.shape[1], **settings)
    for frame, what in events:
        stream.set(frame, **what) if isinstance(what, dict) else stream.send(what, frame)
    played = np.pad(stream.process(audio), ((latency - stream.latency, 0), (0, 0)))[: len(audio)]
    assert np.abs(played).max() > 0.01
    return played


def is_alarm(audio):
    """Beeps of a tenth of a second at 1 kHz, and nothing else."""
    return set(np.abs(audio).round(4).flat) == {0, np.float32(0.05)} and 0.02 < np.mean(audio != 0) < 0.2


def is_same(played, wanted):
    """To -100 dB. A process that has just compiled the synth rounds in another way than one that loads it."""
    return played.shape == wanted.shape and np.abs(played - wanted).max() < 1e-5
