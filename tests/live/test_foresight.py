"""The full look-ahead."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import retimbre
from playing import beat, hertz, line, tone
from retimbre.errors import RetimbreError
from retimbre.live.chain import listener_for
from retimbre.score.events import BEND, GAIN, KEY, KIND, LEVEL, PART, SLUR, TIME, Kind
from sounds import RATE


def glided(*points):
    """A tone through (seconds, key)."""
    seconds, keys = np.transpose(points)
    phase = 2 * np.pi * np.cumsum(hertz(np.interp(np.arange(int(seconds[-1] * RATE)) / RATE, seconds, keys))) / RATE
    return sum(0.2 * np.sin(n * phase) / n for n in range(1, 7)).astype(np.float32)


def events(audio, look_ahead, hear="line", sizes=()):
    listener = listener_for(hear, look_ahead, RATE, 1)
    padded = np.pad(audio, (RATE // 4, RATE // 2)).astype(np.float32)[:, None]
    rows = np.concatenate([listener.process(block) for block in np.split(padded, np.cumsum(sizes, dtype=int))])
    rows[:, TIME] -= (listener.latency + RATE // 4) / RATE
    return rows


def starts(audio, look_ahead):
    rows = events(audio, look_ahead)
    return rows[rows[:, KIND] == Kind.START]


PHRASE = np.r_[line([40, 57], length=0.2), glided((0, 60), (0.2, 60), (0.26, 64), (0.32, 64), (0.33, 67), (0.5, 67))]


@settings(max_examples=8)
@given(st.lists(st.integers(1, 9000), max_size=30), st.sampled_from(["line", "chords"]))
def test_any_blocks_give_the_same_events_in_order_and_every_note_ends(sizes, hear):
    rows = events(PHRASE, "full", hear)
    assert np.array_equal(events(PHRASE, "full", hear, sizes), rows) and (np.diff(rows[:, TIME]) >= 0).all()
    begun, ended = (sorted(rows[rows[:, KIND] == kind][:, [PART, KEY]].tolist()) for kind in (Kind.START, Kind.END))
    assert begun == ended and len(begun) > 2


def test_a_low_note_starts_when_its_sound_did():
    (late,), (timely,) = (starts(tone(36, 0.4), ahead)[:, TIME] for ahead in ("short", "full"))
    assert abs(timely) < 0.005 and late > 0.012


def test_a_slur_changes_over_in_the_middle_of_its_glide():
    audio = glided((0, 60), (0.3, 60), (0.42, 64), (0.8, 64))
    short, full = (starts(audio, ahead)[-1] for ahead in ("short", "full"))
    assert abs(full[TIME] - 0.36) < 0.015 < short[TIME] - 0.36
    assert full[SLUR] > 3 and abs(full[KEY] + full[BEND] - 64) < 0.1


def test_a_note_starts_with_the_peak_that_it_goes_on_to_have():
    audio = tone(60, 0.5)
    audio *= np.minimum(np.arange(len(audio)) / RATE / 0.1, 1)
    rows = events(audio, "short")
    peak = (rows[:, LEVEL] * rows[:, GAIN]).max()
    short, full = (starts(audio, ahead)[0, [LEVEL, GAIN]].prod() for ahead in ("short", "full"))
    assert full == pytest.approx(peak, rel=0.1) and short < peak / 2


def test_hits_are_only_delayed():
    audio = beat(["kick", "hat", "snare"])
    assert len(short := events(audio, "short", "drums")) >= 3 and np.allclose(events(audio, "full", "drums"), short)


def test_another_look_ahead_is_refused():
    with pytest.raises(RetimbreError, match="look-ahead cannot be 'long'"):
        retimbre.Stream("chiptune", look_ahead="long")
