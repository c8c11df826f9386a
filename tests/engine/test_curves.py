"""Settings that move along a clip."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import retimbre
from playing import between, cents_from, clip, line, tone
from retimbre.audio.folders import recipe_in
from retimbre.errors import RetimbreError
from retimbre.render.automation import corner_weights
from retimbre.settings import SETTINGS, curve_ranges, curves_in, validate
from sounds import RATE, band, decibels, noise

DULL, BRIGHT = (clip(tone(57, 1.5, harmonics=count), f"{count} harmonics") for count in (2, 30))
PAD = tone(57, 3, harmonics=4)


def styled(samples, style, **settings):
    return retimbre.stylize(clip(samples), style, register="clip", **settings).audio


def likeness(first, second):
    return np.corrcoef(first, second)[0, 1]


@pytest.mark.parametrize("name", ["mix", "strength"])
def test_a_curve_goes_from_the_clip_to_the_style(name):
    top = SETTINGS[name].default
    out, wet = styled(PAD, BRIGHT, curve=f"{name}=1:0,2:{top}", **{name: 0}), styled(PAD, BRIGHT)
    assert likeness(between(out, 0.1, 1), between(PAD, 0.1, 1)) > 0.9999
    assert likeness(between(out, 2, 2.9), between(wet, 2, 2.9)) > 0.9999
    highs = [decibels(band(between(out, at, at + 0.2), 2000, 6000)) for at in (1.1, 1.4, 1.8)]
    assert highs == sorted(highs) and highs[2] > highs[0] + 6


def test_blend_morphs_from_the_first_style_to_the_second_with_no_dip():
    hiss = clip(band(noise(2), 2000, 9000), "hiss")
    out = styled(PAD, [DULL, hiss], curve={"blend": [(0.5, 0), (2.5, 1)]})
    assert likeness(between(out, 0.1, 0.5), between(styled(PAD, DULL), 0.1, 0.5)) > 0.999
    assert likeness(between(out, 2.5, 2.9), between(styled(PAD, hiss), 2.5, 2.9)) > 0.999
    first, middle, last = (decibels(between(out, at, at + 0.4)) for at in (0.1, 1.3, 2.5))
    assert middle > min(first, last) - 0.7


@pytest.mark.parametrize("name", ["mix", "strength", "blend", "tone", "follow_level"])
def test_jumps_and_a_loops_seam_do_not_click(name):
    soft, other = (clip(tone(57, 1.5, harmonics=count)) for count in (2, 6))
    loop = np.sin(2 * np.pi * 220 * np.arange(2 * RATE) / RATE).astype(np.float32) / 4
    out = styled(loop, [soft, other], curve=f"{name}=0.7:0,0.7:1,1:1,1.2:0,2:1", loop=True)
    assert np.abs(band(np.tile(out, 3), 6000, 20_000)[RATE:-RATE]).max() < 1e-3 * np.abs(out).max()


def test_a_curve_of_highs_sweeps_one_held_note_and_follows_the_clips_time():
    airy = clip(tone(69, 1.5, harmonics=40))
    out = styled(np.pad(tone(69, 2), (RATE, 0)), airy, start=1, curve="highs=1:0,3:1")
    air = [decibels(band(between(out, at, at + 0.2), 13_000, 17_000)) for at in (0.4, 1.7)]
    assert air[1] - air[0] == pytest.approx(20 * np.log10(0.9 / 0.25), abs=1.5)


def test_transpose_moves_each_note_by_its_value_at_the_start():
    out = styled(line([60] * 3), BRIGHT, curve="transpose=0.3:0,0.4:7,0.8:7,0.9:-12")
    assert max(abs(cents_from(between(out, n / 2 + 0.05, n / 2 + 0.4), k)) for n, k in enumerate([60, 67, 48])) < 10


def test_diffusion_follows_too():
    result = retimbre.stylize(clip(PAD), BRIGHT, method="diffusion", curve="strength=1:0,2:0.3")
    assert likeness(between(result.audio, 0.1, 1), between(PAD, 0.1, 1)) > 0.9999
    steady = retimbre.stylize(clip(PAD), BRIGHT, method="diffusion", strength=0.3)
    end, wanted, dry = (between(one, 2.1, 2.9) for one in (result.audio, steady.audio, PAD))
    assert likeness(end, wanted) > 0.9999 > likeness(end, dry)
    assert decibels(band(end, 2000, 6000)) > max(decibels(band(dry, 2000, 6000)) + 20, decibels(end) - 40)


def test_a_method_says_which_curve_does_nothing():
    result = retimbre.stylize(clip(PAD), BRIGHT, method="gram-time", steps=1, curve="follow-pitch=0:0,1:1")
    assert "follow_pitch does nothing under gram-time" in result.notes[0]


@pytest.mark.parametrize(
    ("curve", "problem"),
    [
        ("mix", "is not a curve"),
        ("mix=", "for a point"),
        ("mix=0:0;1:1", "is not a curve"),
        ("mix=0:0,5,1:1", "'5' for a point"),
        ("mix=2:0,1:1", "out of order"),
        ("mix=nan:0", "out of order"),
        ("mix=0:1.5", "cannot reach 1.5"),
        ("seed=0:1", "cannot follow a curve"),
        (["mix=0:1", "mix=0:0"], "two curves"),
        ("mix=" + "0:0," * 2000 + "0:0", "2,000 points"),
        ({"mix": 3}, "curve cannot be"),
        ("blend=0:0,1:1", "Give two styles"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_curve_gets_one_clear_line(curve, problem):
    with pytest.raises(RetimbreError, match=problem):
        styled(PAD, DULL, curve=curve)


@given(st.lists(st.sampled_from([*curve_ranges(), *"=:,;.-e 0019", "inf", "1e999", "\0", "٣"]) | st.text(max_size=2)))
def test_any_text_is_read_or_refused(pieces):
    try:
        curves = curves_in("mix=0:" * (len(pieces) % 2) + "".join(pieces))
    except RetimbreError as error:
        assert error.code == "bad_setting" and "\n" not in str(error)
    else:
        assert all(np.isfinite(points).all() for points in curves.values())


@given(st.lists(st.tuples(st.integers(0, 10_800_000), st.integers(-2400, 2400)), min_size=1, max_size=9))
def test_a_curve_survives_being_spelled(pairs):
    points = tuple((time / 1000, value / 100) for time, value in sorted(pairs))
    assert curves_in(validate({"curve": {"transpose": points}})["curve"]) == {"transpose": points}


@given(st.integers(1, 5), st.integers(0, 99))
def test_corner_weights_give_back_each_place(curves, seed):
    places = np.random.default_rng(seed).uniform(0, 3, (20, curves)).round(1)
    corners, weights = map(np.array, zip(*corner_weights(places), strict=True))
    assert weights.min() >= 0 and np.allclose(weights.sum(0), 1) and np.allclose(weights.T @ corners, places)
    assert corners.max() <= 3 and (weights > 1e-9).sum(0).max() <= curves + 1


def test_a_curve_that_is_too_long_for_the_comment_leaves_the_rest_of_it(tmp_path):
    curve = {"mix": [(point / 1000, point % 2) for point in range(1000)]}
    result = retimbre.stylize(clip(PAD), DULL, tmp_path / "a.wav", curve=curve, seed=5)
    assert json.loads(recipe_in(result.path))["settings"]["seed"] == 5
