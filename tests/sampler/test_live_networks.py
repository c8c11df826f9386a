"""The live listeners for drums and for chords."""

from collections import defaultdict, deque
from itertools import pairwise

import numpy as np
import pytest
import soxr

from playing import beat, line, tone
from recipe.notes.beatbox import beatbox
from retimbre.score import features, networks
from retimbre.score.events import BEND, DRUM, GAIN, KEY, KIND, LEVEL, MIX, PART, SLIDE, SWELL, TIME, Kind
from retimbre.score.live_chords import ChordListener
from retimbre.score.live_drums import DrumListener
from retimbre.score.live_frames import LiveFrames
from sounds import RATE, noise

NAMES = ["kick", "hat", "snare", "hat", "kick", "snare"]
CHORDS = [[48, 55, 64], [53, 57, 60, 67], [43, 59, 62]]


def chords(bend=0.0):
    """Each from 0.2 s past a multiple of 0.7 s, for 0.5 s."""
    played = [np.pad(sum(tone(key, 0.5, bend=bend) for key in keys), (round(0.2 * RATE), 0)) for keys in CHORDS]
    return np.pad(np.concatenate(played) / 2, (0, RATE // 4))


def heard(listener, samples, rate=RATE):
    block = soxr.resample(samples, RATE, rate).reshape(-1, *samples.shape[1:] or [1])
    return listener(rate, block.shape[1]).process(block.astype(np.float32))


def of_kind(rows, kind):
    return rows[rows[:, KIND] == kind]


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


@pytest.mark.parametrize("rate", [22_050, 48_000, 192_000])
def test_chords_are_heard_within_80_ms_and_let_go(rate):
    rows = heard(ChordListener, chords(), rate)
    starts, ends = (of_kind(rows, kind) for kind in (Kind.START, Kind.END))
    assert sorted(starts[:, PART]) == sorted(ends[:, PART])
    for index, keys in enumerate(CHORDS):
        begun, ended = (one[one[:, TIME] // 0.7 == index + late] for one, late in ((starts, 0), (ends, 1)))
        assert sorted(begun[:, KEY]) == sorted(ended[:, KEY]) == keys
        assert begun[:, TIME].max() <= 0.7 * index + 0.2801 and ended[:, TIME].max() < 0.7 * index + 0.85


def test_chords_keep_their_own_tuning():
    rows = heard(ChordListener, chords(bend=-0.32))
    assert sorted(of_kind(rows, Kind.START)[:, KEY]) == sorted(key for keys in CHORDS for key in keys)
    assert rows[(rows[:, TIME] > 0.5) & (rows[:, KIND] != Kind.END), BEND] == pytest.approx(-0.32, abs=0.05)


def test_a_held_note_follows_its_level_and_its_vibrato():
    samples = np.pad(tone(64, 1.2, vibrato=0.3, decay=15), (RATE // 5, 0))
    rows = heard(ChordListener, samples)
    [start], moves = of_kind(rows, Kind.START), of_kind(rows, Kind.MOVE)[10:50]
    assert np.polyfit(moves[:, TIME], moves[:, SWELL], 1)[0] == pytest.approx(-15, abs=2)
    assert (moves[:, SLIDE] + moves[:, BEND]).std() * 2**0.5 == pytest.approx(0.3, abs=0.12)
    assert 0.4 < start[LEVEL] * start[GAIN] / samples[RATE // 5 : RATE // 4].std() < 1


def test_a_repeated_note_starts_again():
    starts = of_kind(heard(ChordListener, np.pad(line([57] * 4, 0.3, 0.01, decay=20), (RATE // 5, 0))), Kind.START)
    assert starts[:, KEY].tolist() == [57] * 4


@pytest.mark.parametrize("listener", [DrumListener, ChordListener])
def test_silence_and_steady_noise_play_nothing(listener):
    assert heard(listener, np.zeros((RATE // 2, 3))).shape == (0, MIX + 6)
    assert not (heard(listener, noise(2))[:, TIME] > 0.1).any()


@pytest.mark.parametrize(("listener", "samples"), [(DrumListener, beat(NAMES[:3])), (ChordListener, chords()[:RATE])])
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


@pytest.mark.parametrize("name", ["live_note", "live_hit"])
def test_a_frame_at_a_time_gives_what_the_network_was_trained_to_give(name):
    def logits(spectrogram, past=None):
        if name == "live_hit":
            return networks.live_hit_logits(np, networks.shipped_weights(name), spectrogram, past)
        return networks.note_logits(np, networks.shipped_weights(name), spectrogram, live=True, past=past)

    rows = (3, features.BINS) if name == "live_note" else (sum(features.LIVE_HIT_BANDS),)
    spectrogram, past = np.random.default_rng(0).random((*rows, 1, 90), np.float32) ** 3, defaultdict(deque)
    singly = np.concatenate([logits(spectrogram[..., at : at + 1], past) for at in range(90)], -1)
    assert singly == pytest.approx(logits(spectrogram), abs=2e-3)
