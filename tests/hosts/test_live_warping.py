"""Results stay in time in a Live that will not add warp markers, or will not write any."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from hosts.fakes.live import CONTRARY, USUAL, MidiClip
from hosts.stage import needs_mujs, samples_of
from playing import hertz
from sounds import RATE, save, strongest_hz

pytestmark = needs_mujs
MOVES_ONLY = replace(USUAL, adds_markers=False)
NEITHER = replace(MOVES_ONLY, moves_markers=False)
GUESSES = replace(CONTRARY, adds_markers=False, moves_markers=False)
STUBBORN = {
    "moves only": MOVES_ONLY,
    "moves only, contrary": replace(CONTRARY, adds_markers=False),
    "neither": NEITHER,
    "neither, contrary": GUESSES,
    "neither, no lanes": replace(NEITHER, has_take_lanes=False),
}
in_any_stubborn_live = pytest.mark.parametrize("answers", STUBBORN.values(), ids=STUBBORN)
STEADY = [(0.6 * beat, beat) for beat in range(9)]  # 100 BPM, in a Set at 120
LOOSE = [(seconds + 0.08 * (beat % 2), beat) for seconds, beat in STEADY]
RE_PITCH = 3


def drum_loop(studio, beats, **state):
    """A clip's state. Its file has a blip on each of the `beats`, each a semitone above the last."""
    sound = np.zeros(round(4.8 * RATE), np.float32)
    for seconds, beat in beats[:-1]:
        sound[round(seconds * RATE) :][:8000] = 0.5 * np.sin(2 * np.pi * hertz(69 + beat) * np.arange(8000) / RATE)
    save(studio.sample, sound)
    markers = beats[:1] if beats is STEADY else beats
    return {"warping": 1, "markers": markers, "last_tempo": 1 / 0.6, "looping": 1, "loop_end": 8} | state


def blips_in(clips, beats):
    """The beats, from the first clip's start, at which a blip begins, and the key that each is heard at."""
    found = []
    for clip in clips:
        sound = samples_of(clip.file)[:, 0]
        level = np.convolve(np.abs(sound), np.ones(200) / 200, "same")
        times = np.arange(0, (clip.end_time - clip.start_time) or beats, 0.004)[:-2]  # the level rises 2 ms early
        frames = np.array([round(clip.plays(time) * RATE) for time in times])
        is_loud = np.append(level, 0)[np.minimum(frames, len(level))] > 0.05
        if not (clip.looping or clip.lane):
            is_loud &= times < clip.beats()
        for at in np.flatnonzero(np.diff(is_loud, prepend=False) & is_loud):
            key = 69 + 12 * np.log2(strongest_hz(sound[frames[at] :][:5000]) / 440) + clip.pitch_coarse
            found.append((clip.start_time - clips[0].start_time + times[at], key))
    return np.array(found).T


def heard(studio):
    """The results that are not deactivated, once Live has finished with them."""
    for _ in range(60):
        studio.song.tick()
    lanes = [*studio.track.take_lanes, *studio.song.tracks[1:]]
    arranged = [clip for lane in lanes for clip in lane.arrangement_clips if not clip.muted]
    return arranged or [slot.clip for track in studio.song.tracks for slot in track.clip_slots[1:] if slot.clip]


@in_any_stubborn_live
@pytest.mark.parametrize(("beats", "arranged"), list(product([STEADY, LOOSE], [False, True])))
def test_a_loop_at_another_tempo_stays_on_the_beat_and_in_tune(studio, answers, beats, arranged):
    state = drum_loop(studio, beats, start_marker=2, pitch_coarse=-3)
    studio.arrangement_clip(4, 18, **state) if arranged else studio.session_clip(**state)
    line = studio.do()
    results = heard(studio)
    times, keys = blips_in(results, 18)
    count = 18
    if not (arranged or results[0].warping):
        assert answers.auto_warps and "plays once" in line
        count = 6
    assert times == pytest.approx(np.arange(count), abs=0.03)
    assert keys == pytest.approx(66 + (2 + np.arange(count)) % 8, abs=0.3)
    assert ("_warped_" in line) == (beats is LOOSE or not answers.moves_markers)
    assert (results[0].start_time, results[-1].end_time) == pytest.approx((4, 22)) if arranged else len(results) == 1


@pytest.mark.parametrize("answers", [NEITHER], ids=["neither"])
def test_in_re_pitch_mode_the_pitch_follows_the_tempo(studio):
    studio.session_clip(**drum_loop(studio, STEADY, warp_mode=RE_PITCH, pitch_coarse=5))  # the mode ignores that
    studio.do()
    times, keys = blips_in(heard(studio), 8)
    assert times == pytest.approx(np.arange(8), abs=0.01)
    assert keys == pytest.approx(69 + np.arange(8) + 12 * np.log2(1.2), abs=0.3)


@pytest.mark.parametrize("answers", [NEITHER], ids=["neither"])
def test_a_tail_rings_on_and_a_second_result_is_stretched_without_a_first_try(studio):
    studio.arrangement_clip(4, **drum_loop(studio, LOOSE, looping=0, loop_start=2, loop_end=6))
    studio.device.turn("tail", "1.5")
    studio.do()
    studio.do()
    tried, first, second = (lane.arrangement_clips for lane in studio.track.take_lanes)
    assert [(clip.name, clip.muted) for clip in tried] == [("Offcut", 1)]
    for [result] in (first, second):
        assert blips_in([result], 0)[0] == pytest.approx(np.arange(4), abs=0.03)
        assert result.start_time == 4 and result.end_time > 10


@in_any_stubborn_live
@pytest.mark.parametrize("arranged", [False, True])
def test_notes_are_at_the_sets_tempo_and_need_no_stretching(studio, arranged):
    studio.track.has_midi_input, studio.song.tempo = 1, 100
    place = {"lane": studio.track, "start_time": 8, "end_time": 12} if arranged else {}
    studio.song.view.detail_clip = clip = MidiClip(studio.song, [(3, 1, 60)], loop_start=3, loop_end=7, **place)
    if arranged:
        studio.track.arrangement_clips.append(clip)
    else:
        studio.track.clip_slots[0].clip = clip
    assert "_warped_" not in studio.do()
    [result] = heard(studio)
    assert [result.plays(beat) for beat in range(4)] == pytest.approx([0, 0.6, 1.2, 1.8], abs=1e-3)


@pytest.mark.parametrize("answers", [NEITHER], ids=["neither"])
def test_a_result_that_cannot_be_put_in_time_is_not_left_to_play(studio):
    markers = [(step / 100 + step % 2 / 300, step / 50) for step in range(200)]
    studio.session_clip(warping=1, markers=markers, loop_end=3.9)
    assert "has too many to stretch" in studio.do() and not heard(studio)


@pytest.mark.parametrize("answers", [NEITHER], ids=["neither"])
def test_cancel_stops_the_stretching(studio):
    studio.session_clip(**drum_loop(studio, STEADY))
    studio.max.lose = lambda address: address == "/retimbre/warp"
    studio.device.press("Stylize")
    studio.device.until_sent("warp")
    studio.device.press("Cancel")
    studio.max.wait(lambda: studio.device.activity == "Ready")
    assert not heard(studio)
