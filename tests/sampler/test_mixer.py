"""Playing zones in real time, with no device."""

import mido
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from playing import between, cents_from, tone
from retimbre.multisample.looping import with_loop
from retimbre.multisample.mixer import LOOK_AHEAD, Limiter, Mixer
from retimbre.multisample.zone import Zone
from retimbre.score.events import MAX_VOICES
from sounds import RATE, decibels, envelope, noise, roughness


def stereo(samples):
    return np.stack([samples, samples], 1)


HELD, LOOP = with_loop(stereo(tone(60, 1.2, harmonics=4))[: RATE + 5000], RATE // 4)
NOTE = Zone("note", HELD, tuple(range(128)), 60, LOOP, release_s=0.02)
KICK = Zone("kick", stereo(tone(36, 0.3, decay=40)), (36,), drum_channel=True)


class Keys:
    def __init__(self, *zones):
        self.mixer = Mixer(RATE)
        self.mixer.load(zones)

    def send(self, kind, **values):
        self.mixer.take(mido.Message(kind, **values))
        return self

    def on(self, note, velocity=127, **values):
        return self.send("note_on", note=note, velocity=velocity, **values)

    def control(self, control, value):
        return self.send("control_change", control=control, value=value)

    def hear(self, seconds):
        return np.concatenate([self.mixer.read(256) for _ in range(round(seconds * RATE / 256))])


@pytest.fixture
def keys():
    return Keys(NOTE, KICK)


@pytest.mark.parametrize(("key", "wheel", "heard"), [(60, 0, 60), (67, 0, 67), (55, 4096, 56), (60, -8192, 58)])
def test_a_key_sounds_at_once_in_tune_and_holds_without_a_click(keys, key, wheel, heard):
    sound = keys.send("pitchwheel", pitch=wheel).on(key).hear(3)[:, 0]
    assert np.flatnonzero(np.abs(sound) > 1e-3)[0] < LOOK_AHEAD + RATE // 1000
    assert abs(cents_from(between(sound, 2, 3), heard)) < 2
    assert np.ptp(envelope(between(sound, 0.1, 2.9), 4096)) < 0.5 and roughness(sound) < 2e-4


def test_velocity_volume_and_pan_follow_general_midi_without_a_step(keys):
    loud, soft = decibels(Keys(NOTE).on(60).hear(0.5)), decibels(Keys(NOTE).on(60, 64).hear(0.5))
    assert loud - soft == pytest.approx(40 * np.log10(127 / 64), abs=0.05)
    before, after = keys.on(60).hear(0.3), keys.control(10, 0).control(7, 50).hear(0.3)
    assert not after[512:, 1].any() and decibels(before[512:, 0]) - decibels(after[512:, 0]) == pytest.approx(
        9, abs=0.3
    )
    assert roughness(np.concatenate([before, after])[:, 1]) < 2e-4


def test_the_pedal_holds_a_note_until_it_lifts(keys):
    held = keys.on(60).control(64, 127).on(60, 0).hear(1)
    assert decibels(held[-4096:]) == pytest.approx(decibels(held[:4096]), abs=0.5)
    released = keys.control(64, 0).hear(0.3)
    assert roughness(np.concatenate([held, released])[:, 0]) < 2e-4
    assert not released[-512:].any() and not keys.mixer.voices


def test_a_drum_is_on_channel_10_and_plays_to_its_end(keys):
    sound = keys.on(36, channel=9).on(36, 0, channel=9).control(7, 0).hear(0.4)
    assert np.allclose(sound[LOOK_AHEAD:][: len(KICK.audio)], KICK.audio * (100 / 127) ** 2, atol=1e-6)
    assert not keys.mixer.voices


def test_zones_on_one_key_take_turns_and_a_new_style_cuts_no_note(keys):
    keys.on(48)
    keys.mixer.load([other := Zone("other", HELD / 2, (60,), 60, LOOP, 0.02), NOTE])
    for _ in range(3):
        keys.on(60)
    assert [voice.zone for voice in keys.mixer.voices] == [NOTE, other, NOTE, other]
    assert abs(cents_from(keys.on(60, 0).hear(1)[RATE // 2 :, 0], 48)) < 2


def test_a_flood_of_notes_keeps_to_the_voices_and_under_full_scale(keys):
    for channel in range(9):
        for key in range(128):
            keys.on(key, channel=channel)
    assert 0.5 < np.abs(keys.hear(0.2)).max() < 0.97 and len(keys.mixer.voices) == MAX_VOICES
    for channel in range(9):
        keys.send("control_change", control=123, channel=channel)
    assert not keys.hear(0.3)[-256:].any()


@given(st.lists(st.tuples(st.integers(LOOK_AHEAD, 600), st.floats(0, 300)), min_size=1, max_size=12))
def test_the_limiter_lets_no_peak_through(blocks):
    limiter = Limiter(RATE)
    for seed, (frames, gain) in enumerate(blocks):
        assert np.abs(limiter(noise(frames / RATE, 2, seed) * np.float32(gain))).max() < 0.9662


@given(st.integers(30, 100), st.floats(0, 0.6), st.floats(0, 4))
def test_a_loop_has_no_seam_and_no_step_in_level(key, vibrato, decay):
    audio, (start, end) = with_loop(stereo(tone(key, 1.5, harmonics=3, vibrato=vibrato, decay=decay))[:-999], RATE // 4)
    laps = np.concatenate([audio[:end], audio[start:end]])[:, 0]
    levels = envelope(laps[start:], 8192)
    assert (
        roughness(laps) < 2e-4 and np.ptp(levels) < 1 and np.array_equal(audio[end:], audio[start:][: len(audio) - end])
    )
