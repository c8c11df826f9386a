"""What the tests of both hosts share."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from sounds import RATE, melody, save

ROOT = Path(__file__).parents[2]
DEVICE = ROOT / "max_for_live" / "Retimbre.amxd"
needs_mujs = pytest.mark.skipif(not (shutil.which("mujs") and shutil.which("stdbuf")), reason="mujs is not installed")
needs_lua = pytest.mark.skipif(not shutil.which("lua5.4"), reason="lua5.4 is not installed")


def stereo_clip(path, seconds=2.0):
    """The two sides differ, and so does every moment, so that a swap or a shift shows."""
    tune = melody(seconds) + np.linspace(0, 0.01, round(seconds * RATE), dtype=np.float32)
    return save(path, np.stack([tune, 0.5 * tune], axis=1))


def samples_of(path):
    return soundfile.read(path, dtype="float32", always_2d=True)[0]


def changed_span(before, after, rate=RATE):
    """The first and the last second at which two sounds of one length differ."""
    assert before.shape == after.shape
    frames = np.flatnonzero((before != after).any(axis=1))
    return frames[0] / rate, (frames[-1] + 1) / rate
