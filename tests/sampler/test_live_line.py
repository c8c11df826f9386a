"""The live line listener."""

import numpy as np
import pytest
import soxr

from playing import hertz, line, tone
from retimbre.score.events import BEND, GAIN, KEY, KIND, LEVEL, MIX, SLIDE, SLUR, TIME, VIBRATO, Kind
from retimbre.score.live_line import LineListener
from sounds import RATE, band, noise


def heard(samples, rate=RATE, cuts=()):
    samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
    listener = LineListener(rate, samples.shape[1])
    return np.concatenate([listener.process(block) for block in np.split(samples, cuts)])


def starts_of(rows):
    return rows[rows[:, KIND] == Kind.START]


def pitches_at(rows, times):
    """NaN where no note is held."""
    held = np.cumsum(rows[:, KIND] == Kind.START) > np.cumsum(rows[:, KIND] == Kind.END)
    pitches = np.where(held, rows[:, [KEY, BEND, SLIDE, VIBRATO]].sum(1), np.nan)
    return np.r_[np.nan, pitches][rows[:, TIME].searchsorted(times, "right")]


def keys_of(rows):
    ends = rows[rows[:, KIND] == Kind.END]
    return np.rint(ends[:, KEY] + ends[:, BEND]).tolist()


def with_a_rest(samples):
    return np.pad(samples, RATE // 5)


@pytest.mark.parametrize(("key", "within_s"), [(43.4, 0.025), (55.4, 0.018), (69, 0.018), (84, 0.018)])
@pytest.mark.parametrize("leap", [0, 2, -5, 12, -12], ids=lambda leap: f"by {leap}" if leap else "from a rest")
def test_a_note_has_its_pitch_at_once(key, within_s, leap):
    bend = np.repeat([-leap, 0], round(0.3 * RATE))
    samples = tone(key, 0.6, bend=bend) if leap else np.pad(tone(key, 0.3), (round(0.3 * RATE), 0))
    assert np.abs(pitches_at(heard(samples), np.arange(0.3 + within_s, 0.55, 0.001)) - key).max() < 0.5


def test_any_blocks_give_the_same_events_and_none_is_timed_before_its_cause():
    samples, random = with_a_rest(line([60, 67, 55], 0.2, 0.05)), np.random.default_rng(0)
    whole = heard(samples)
    for _ in range(5):
        cuts = np.sort(random.integers(0, len(samples), 60))
        assert np.array_equal(heard(samples, cuts=cuts), whole)
        assert np.array_equal(heard(samples[: cuts[30]]), whole[np.rint(whole[:, TIME] * RATE) <= cuts[30]])


@pytest.mark.parametrize("rate", [22_050, 48_000, 192_000])
def test_pitch_and_level_are_the_same_at_any_rate(rate):
    samples = with_a_rest(tone(69.3, 0.4))
    rows, usual = heard(soxr.resample(samples, RATE, rate), rate), heard(samples)
    assert pitches_at(rows, [0.4]) == pytest.approx(69.3, abs=0.02)
    assert (rows[:, LEVEL] * rows[:, GAIN]).max() == pytest.approx((usual[:, LEVEL] * usual[:, GAIN]).max(), rel=0.05)


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (0.6, -0.8)])
def test_a_note_keeps_its_place_whatever_the_channels_polarity(gains):
    [start] = starts_of(heard(np.outer(with_a_rest(tone(62, 0.3)), gains)))
    assert start[MIX : MIX + 2] == pytest.approx(np.abs(gains), abs=0.01)


@pytest.mark.parametrize("keys", [[45] * 12, [72, 73] * 6], ids=["low sixteenths", "a trill"])
def test_fast_notes_are_each_begun_once(keys):
    assert keys_of(heard(with_a_rest(line(keys, 1 / 10, 0, decay=90)))) == keys


def test_a_wide_vibrato_or_a_slow_attack_is_one_note_and_a_glide_is_slurred():
    assert keys_of(heard(with_a_rest(tone(69, 1.5, vibrato=0.8)))) == [69]
    assert keys_of(heard(with_a_rest(tone(57, 0.5) * np.minimum(np.linspace(0, 5, RATE // 2), 1) ** 3))) == [57]
    rows = heard(with_a_rest(tone(60, 1.2, bend=np.interp(np.arange(round(1.2 * RATE)) / RATE, [0.5, 0.6], [0, 4]))))
    assert keys_of(rows) == [60, 64] and (starts_of(rows)[:, SLUR] > 3).tolist() == [False, True]


def test_breaths_and_a_long_hum_are_no_notes():
    samples = np.concatenate([line([60, 62], 0.5, 0.4), np.zeros(20 * RATE), line([64], 0.5, 0.4)])
    samples[round(0.6 * RATE) :][: RATE // 4] += 0.3 * band(noise(0.25), 1000, 4000)
    hum = 0.002 * np.sin(2 * np.pi * hertz(34) * np.arange(len(samples)) / RATE)
    assert keys_of(heard(samples + hum)) == [60, 62, 64]


def test_a_faint_hum_before_the_first_note_is_none_and_a_faint_line_is_heard():
    melody = np.pad(line([60, 62], 0.3, 0.1), (RATE, 0))
    assert keys_of(heard(melody + 0.001 * np.sin(2 * np.pi * 50 * np.arange(len(melody)) / RATE))) == [60, 62]
    assert keys_of(heard(melody / 100)) == [60, 62]


def test_after_a_reset_it_is_as_new():
    samples, listener = with_a_rest(line([60, 64]))[:, None].astype(np.float32), LineListener(RATE, 1)
    listener.process(30 * samples[: RATE // 2])
    listener.reset()
    assert np.array_equal(listener.process(samples), heard(samples))
