import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retimbre.audio.decode import Clip
from retimbre_gui.formatting import clock
from retimbre_gui.playback.ab_loop import ABLoop, Patch, patch_over
from retimbre_gui.playback.player import Feed
from retimbre_gui.playback.sound import Sound, fold, load_sound
from sounds import RATE, decibels, noise, note


def sound_of(mono, rate=RATE):
    stereo = fold(np.asarray(mono, np.float32)[:, None])
    return Sound("clip", stereo, rate, 1, float(np.abs(stereo).max()), "", None)


@given(st.integers(0, 999), st.integers(1, 1000), st.lists(st.integers(1, 700), min_size=1, max_size=8))
def test_a_loop_plays_its_frames_in_order_whatever_the_block_sizes(first, length, blocks):
    ramp = np.arange(1000, dtype=np.float32) / 1000
    ab_loop = ABLoop(sound_of(ramp, 1000))
    ab_loop.loop((first / 1000, (first + length) / 1000))
    heard = np.concatenate([ab_loop.read(count) for count in blocks])
    assert np.array_equal(heard[:, 1], np.resize(ramp[first : first + length], sum(blocks)))


def test_switching_sides_keeps_the_position_and_the_level_and_does_not_click():
    before, after = note(220, 2, harmonics=1), -note(220, 1, harmonics=1) / 8
    ab_loop = ABLoop(sound_of(before))
    ab_loop.patch = patch_over(ab_loop.sound, sound_of(after), 0.5)
    ab_loop.loop((0.5, 1.5))
    a = ab_loop.read(10_050)[:, 0]
    ab_loop.on_b = True
    b = ab_loop.read(20_000)[:, 0]
    assert ab_loop.position == pytest.approx(0.5 + 30_050 / RATE)
    assert np.array_equal(a, before[RATE // 2 :][:10_050])
    assert np.allclose(b[500:], after[10_550:30_050] * ab_loop.patch.gain, atol=1e-6)
    assert decibels(b) == pytest.approx(decibels(a), abs=0.2)
    assert abs(a[-1] - after[10_050] * ab_loop.patch.gain) > 0.05, "a hard cut here would click"
    assert np.abs(np.diff(np.concatenate([a, b]))).max() < 0.01


def test_side_b_is_the_original_outside_the_take():
    ab_loop = ABLoop(sound_of(np.full(3000, 0.25), 1000))
    ab_loop.patch, ab_loop.on_b = Patch(sound_of(np.full(1000, -0.5), 1000), 1000, 1), True
    assert np.array_equal(ab_loop.read(3000)[:, 0], np.repeat([0.25, -0.5, 0.25], 1000))


def test_a_take_over_full_scale_turns_both_sides_down_alike():
    ab_loop = ABLoop(sound_of(np.full(3000, 0.5), 1000))
    ab_loop.patch = Patch(sound_of(np.full(3000, 2), 1000), 0, 1)
    assert ab_loop.read(100).max() == 0.25
    ab_loop.on_b = True
    assert ab_loop.read(100).max() == 1


def test_the_pitch_survives_a_device_at_another_rate():
    feed = Feed(ABLoop(sound_of(note(440, 1, harmonics=1))), 48_000, 1)
    out = np.concatenate([feed.read(300) for _ in range(160)])
    assert out.shape == (48_000, 1)
    assert np.abs(np.fft.rfft(out[:, 0])).argmax() == 440


def test_a_surround_clip_with_only_a_centre_is_heard_on_both_sides(qapp, home):
    samples = np.zeros((RATE // 2, 6), np.float32)
    samples[:, 2] = noise(0.5)
    sound = load_sound(Clip(samples, RATE), home)
    assert sound.channels == 6
    assert np.array_equal(sound.samples, np.stack([samples[:, 2] / 2] * 2, 1))


@given(st.floats(0, 10_800), st.integers(0, 2))
def test_a_time_reads_back_and_never_shows_sixty_seconds(seconds, decimals):
    minutes, rest = clock(seconds, decimals).split(":")
    assert float(rest) < 60
    assert len(rest.split(".")[0]) == 2
    assert int(minutes) * 60 + float(rest) == pytest.approx(seconds, abs=0.5001 * 10**-decimals)


@pytest.mark.parametrize("alike", [0, 0.7, 1, -0.4])
def test_every_mix_is_as_loud_as_the_clip_and_none_clips(alike):
    dry = noise(1) / np.abs(noise(1)).max()
    ab_loop = ABLoop(sound_of(dry))
    wet = (alike * noise(1) + (1 - alike**2) ** 0.5 * noise(1, seed=1)) / 3
    ab_loop.patch = patch_over(ab_loop.sound, sound_of(wet), 0)
    for ab_loop.mix in (0, 0.2, 0.5, 0.8, 1):
        sides = []
        for ab_loop.on_b in (False, True):
            ab_loop.read(1000)
            sides.append(ab_loop.read(RATE))
        assert decibels(sides[1]) == pytest.approx(decibels(sides[0]), abs=0.15)
        assert np.abs(sides[1]).max() <= 1 + 1e-6


@given(st.lists(st.tuples(st.floats(0, 1), st.sampled_from([-0.5, 0.5]), st.integers(1, 30)), min_size=2, max_size=9))
def test_no_run_of_changes_clicks(changes):
    ab_loop, heard = ABLoop(sound_of(np.zeros(500), 4000)), []
    ab_loop.on_b = True
    for ab_loop.mix, level, count in changes:
        ab_loop.patch = Patch(sound_of(np.full(500, level), 4000), 0, 1, correlation=1)
        heard.append(ab_loop.read(count)[:, 0])
    assert np.abs(np.diff(np.concatenate(heard))).max() <= 1 / 40 + 1e-6
