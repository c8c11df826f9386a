"""The live listeners for drums and for chords."""

from itertools import pairwise

import numpy as np
import pytest
import soxr

from playing import beat
from recipe.notes.beatbox import beatbox
from retimbre.score import features, networks
from retimbre.score.events import DRUM, GAIN, LEVEL, MIX, TIME
from retimbre.score.live_drums import DrumListener
from retimbre.score.live_frames import LiveFrames
from sounds import RATE, noise

NAMES = ["kick", "hat", "snare", "hat", "kick", "snare"]


def heard(listener, samples, rate=RATE):
    block = soxr.resample(samples, RATE, rate).reshape(-1, *samples.shape[1:] or [1])
    return listener(rate, block.shape[1]).process(block.astype(np.float32))


def strongest(rows):
    """Of each hit's drums."""
    return np.array([max(rows[rows[:, TIME] == at], key=lambda row: row[LEVEL]) for at in np.unique(rows[:, TIME])])


@pytest.mark.parametrize("rate", [22_050, 48_000, 192_000])
def test_each_drum_is_told_within_15_ms(rate):
    hits = strongest(heard(DrumListener, beat(NAMES), rate))
    assert [networks.DRUMS[int(drum)] for drum in hits[:, DRUM]] == NAMES
    delays = hits[:, TIME] - 0.25 * np.arange(1, 7)
    assert delays.min() > 0 and delays.max() < 0.015


def test_a_hit_has_its_level_and_its_side():
    samples = np.concatenate([beat(["snare"])[:, None] * gains for gains in ([1, 0], [0, 0.25])])
    left, right = strongest(heard(DrumListener, samples))
    assert left[LEVEL] * left[GAIN] / (right[LEVEL] * right[GAIN]) == pytest.approx(4, rel=0.25)
    assert np.abs([left[MIX : MIX + 2], right[MIX : MIX + 2]]) == pytest.approx(np.eye(2), abs=0.05)


def test_mouth_sounds_land_on_their_drums():
    right = count = 0
    for seed in range(10**6, 10**6 + 4):
        samples, played = beatbox(np.random.default_rng(seed))
        hits = strongest(DrumListener(features.RATE, 1).process(0.1 * samples[:, None]))
        right += sum(((abs(hits[:, TIME] - at - 0.01) < 0.01) & (hits[:, DRUM] == drum)).any() for at, drum in played)
        count += max(len(played), len(hits))
    assert right > 0.85 * count


@pytest.mark.parametrize("listener", [DrumListener])
def test_silence_and_steady_noise_play_nothing(listener):
    assert heard(listener, np.zeros((RATE // 2, 3))).shape == (0, MIX + 6)
    assert not (heard(listener, noise(2))[:, TIME] > 0.1).any()


@pytest.mark.parametrize(("listener", "samples"), [(DrumListener, beat(NAMES[:3]))])
def test_any_blocks_give_the_same_events_and_none_too_soon(listener, samples):
    samples, one = (samples[:, None] * [1, 0.4]).astype(np.float32), listener(RATE, 2)
    whole = one.process(samples)
    one.reset()
    edges = [0, 0, *np.sort(np.random.default_rng(0).integers(len(samples), size=300)), len(samples)]
    pieces = [one.process(samples[first:last]) for first, last in pairwise(edges)]
    assert len(whole) and np.array_equal(np.concatenate(pieces), whole)
    for rows, (first, last) in zip(pieces, pairwise(edges), strict=True):
        assert all(first < round(time * RATE) <= last for time in rows[:, TIME])


@pytest.mark.parametrize("seed", range(5))
def test_a_frame_is_the_audio_that_ends_at_its_time(seed):
    random = np.random.default_rng(seed)
    rate, count = int(random.integers(22_000, 192_000)), 20_000
    frames, ramp, ends = LiveFrames(rate, 1, 512, 80), np.arange(1, count + 1, dtype=np.float32)[:, None], []
    for block in np.split(ramp, np.sort(random.integers(count, size=40))):
        for time, audio in frames.ending_in(block):
            ends.append(round(time * rate))
            assert np.array_equal(audio[0], np.maximum(ends[-1] - np.arange(audio.shape[1])[::-1], 0))
    assert ends == pytest.approx(np.arange(1, len(ends) + 1) * 80 * rate / features.RATE, abs=1)
