"""The job that writes a warp into a file."""

import numpy as np
import pytest
import soundfile

from retimbre.audio.folders import recipe_in
from sounds import RATE, decibels, noise, note, save, strongest_hz


@pytest.fixture
def warp(osc, job, tmp_path):
    def run(samples, points, *pairs):
        source = save(tmp_path / "a.wav", samples)
        verb, _, path, _ = osc.finish("warp", job, source, points, "output", tmp_path, *pairs)
        assert (verb, path) == ("done", str(tmp_path / "a_warped_1.wav"))
        return soundfile.read(path, dtype="float32")[0]

    return run


def test_at_its_own_speed_a_file_is_only_cut_and_is_silent_past_its_end(warp):
    sound = noise(1, channels=2)
    assert np.array_equal(warp(sound, "0.5:0,1.5:1"), np.pad(sound[RATE // 2 :], ((0, RATE // 2), (0, 0))))


@pytest.mark.parametrize(
    ("seconds", "pairs", "hertz"),
    [(0.7, (), 110), (1.6, (), 110), (1.25, ("transpose", 12), 220), (0.5, ("repitch", 1), 220)],
)
def test_a_held_note_has_its_pitch_and_keeps_a_steady_level(warp, seconds, pairs, hertz):
    sound = np.sin(2 * np.pi * 110 * np.arange(2 * RATE) / RATE)[:, None] * [0.5, -0.5]
    result = warp(sound, f"0.5:0,1.5:{seconds}", *pairs)
    assert len(result) == round(seconds * RATE) and strongest_hz(result[:, 0]) == pytest.approx(hertz, abs=2)
    periods = np.arange(0, len(result) - 1500, 401)  # the last crossfade meets its point, whatever the phase
    assert [decibels(result[at : at + 401]) for at in periods] == pytest.approx([decibels(sound)] * len(periods), abs=1)


def test_an_attack_on_a_point_lands_on_it(warp):
    hit = note(440, 0.1)
    result = warp(np.pad(hit, (RATE // 2, RATE // 2)), "0:0,0.5:0.8,1:1.3")
    assert np.array_equal(result[round(0.8 * RATE) :][: len(hit)], hit)


def test_a_warped_result_is_still_known_as_a_result(osc, served, job, clip):
    first = osc.finish("stylize", job, clip, "erhu", "strength", 0)[2]
    second = osc.finish("warp", f"{job}-2", first, "0:0,1:2")[2]
    assert recipe_in(served.home / second) == recipe_in(served.home / first) is not None


@pytest.mark.parametrize(
    "points", ["0:0", "0:1,1:2", "1:0,0:1", "0:0,1:0", "0:0,nan:1", "0:0,9e9:9e9", "0:0,1:999", "a"]
)
def test_a_malformed_warp_is_named(osc, job, clip, points):
    _, _, code, text = osc.ask("warp", job, clip, points)
    assert code == "bad_request" and text.startswith(repr(points))
