"""Where the shipped device puts a result in a fake Live, and how that plays."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hosts.fakes.live import CONTRARY, USUAL, Clip, Effect, Song, Track, acid_beats
from hosts.stage import changed_span, needs_mujs, samples_of
from hosts.studio import TUNED, WARPED, either_way, recipe_of

pytestmark = needs_mujs
NO_LANES = replace(USUAL, has_take_lanes=False)
without_lanes = pytest.mark.parametrize("answers", [NO_LANES], ids=["no lanes"])
in_any_live = pytest.mark.parametrize(
    "answers",
    [USUAL, CONTRARY, NO_LANES, replace(CONTRARY, has_take_lanes=False)],
    ids=["usual", "contrary", "usual, no lanes", "contrary, no lanes"],
)
LOOPED = {"looping": 1, "start_marker": 1.5, "loop_start": 1, "loop_end": 3, **WARPED}


def assert_plays_alike(original, result):
    for name in set(Clip.sound) - {"end_marker"}:
        assert getattr(result, name) == pytest.approx(getattr(original, name), abs=1e-6), name
    beats = np.linspace(0, 2 * original.beats(), 97)[:-1] + 1e-4
    heard = np.clip([[clip.plays(beat) for beat in beats] for clip in (original, result)], 0, original.seconds)
    assert heard[1] == pytest.approx(heard[0], abs=2e-4)


def active(lane):
    return [clip for clip in lane.arrangement_clips if not clip.muted]


def results_in(studio):
    """Those of the first take lane, or of the track below."""
    return active(studio.track.take_lanes[0] if studio.song.answers.has_take_lanes else studio.song.tracks[1])


def assert_arranged_alike(original, results):
    assert (results[0].start_time, results[-1].end_time) == pytest.approx((original.start_time, original.end_time))
    for beat in np.arange(original.start_time + 0.013, original.end_time, 0.07):
        [result] = [clip for clip in results if clip.start_time <= beat < clip.end_time]
        expected = original.plays(beat - original.start_time)
        assert result.plays(beat - result.start_time) == pytest.approx(expected, abs=2e-4)


def sounding(song, beat):
    return [clip for track in song.tracks for clip in active(track) if clip.start_time <= beat < clip.end_time]


def let_live_finish(studio):
    for _ in range(60):
        studio.song.tick()


@either_way
def test_a_session_clip_is_stylized_into_the_next_slot(studio):
    original = studio.session_clip(looping=1, start_marker=0.5, loop_start=1, loop_end=3, **WARPED, **TUNED)
    original.groove = studio.song.grooves[0]
    before = dict(vars(original))
    for name, shown in {"styles": "erhu", "strength": "70 %", "steps": "1", "quality": "draft"}.items():
        studio.device.turn(name, shown)
    assert studio.do() == "lead-vox-1_erhu_1 is in the next empty slot."
    let_live_finish(studio)
    result = studio.track.clip_slots[1].clip
    assert Path(result.file) == studio.folder / "My Söng Project/Samples/Processed/Retimbre/lead-vox-1_erhu_1.wav"
    assert_plays_alike(original, result)
    assert np.array(result.markers[1:-1]) == pytest.approx(np.array(original.markers), abs=1e-6)
    assert changed_span(samples_of(studio.sample), samples_of(result.file)) == pytest.approx((0.35, 1.5), abs=0.002)
    assert recipe_of(result)["settings"].items() >= {"strength": 0.7, "steps": 1, "loop": False}.items()
    assert vars(original) == before


@either_way
def test_an_unwarped_clip_in_the_last_slot_gets_a_new_scene(studio):
    original = studio.session_clip(slot=1, loop_start=0.25, loop_end=1.75, end_marker=3.5, **TUNED)
    studio.song.view.detail_clip, studio.song.view.highlighted_clip_slot = None, studio.track.clip_slots[1]
    assert studio.do().endswith("is in the next empty slot.")
    let_live_finish(studio)
    result = studio.track.clip_slots[2].clip
    assert_plays_alike(original, result)
    assert recipe_of(result)["settings"].items() >= {"start": 0.25, "end": 1.75, "keep_length": True}.items()


@either_way
@settings(max_examples=5, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    first=st.tuples(st.floats(-0.3, 0.5), st.floats(-300, 300)),
    segments=st.lists(st.tuples(st.floats(0.05, 0.6), st.floats(0.2, 12)), max_size=6),
    last_tempo=st.floats(0.2, 12),
)
def test_any_warp_is_copied(studio, first, segments, last_tempo):
    markers = [first]
    for seconds, tempo in segments:
        markers.append((markers[-1][0] + seconds, markers[-1][1] + seconds * tempo))
    original = studio.session_clip(warping=1, markers=markers, last_tempo=last_tempo)
    original.start_marker = original.loop_start = original.beat_at(0.01)
    original.end_marker = original.loop_end = original.beat_at(1.99)
    assert studio.do().endswith("is in the next empty slot.")
    let_live_finish(studio)
    assert_plays_alike(original, studio.track.clip_slots[-1].clip or studio.track.clip_slots[1].clip)


@either_way
@pytest.mark.parametrize("arranged", [False, True])
@pytest.mark.parametrize("state", [{"loop_start": 0.5, "loop_end": 1.5}, LOOPED], ids=["unwarped", "looped"])
def test_a_tempo_in_the_results_file_does_not_move_it(studio, arranged, state):
    chunk = b"acid" + struct.pack("<IIHHfIHHf", 24, 0, 60, 0x8000, 0, 5, 4, 4, 150)
    data = studio.sample.read_bytes() + chunk
    studio.sample.write_bytes(b"RIFF" + struct.pack("<I", len(data) - 8) + data[8:])
    original = studio.arrangement_clip(6, 7 if state is LOOPED else None, **state) if arranged else None
    original = original or studio.session_clip(**state)
    line = studio.do()
    let_live_finish(studio)
    results = results_in(studio) if arranged else [studio.track.clip_slots[1].clip]
    assert acid_beats(results[0].file) == 5 and line.endswith(("slot.", "Enter."))
    assert_arranged_alike(original, results) if arranged else assert_plays_alike(original, *results)


@in_any_live
@pytest.mark.parametrize(
    ("beats", "state"),
    [
        (None, {"loop_start": 0.5, "loop_end": 1.5}),
        (None, {"loop_start": 0.5, "loop_end": 3.5, **WARPED}),
        (9.25, LOOPED),
        (0.5, LOOPED | {"start_marker": 0}),
    ],
    ids=["unwarped", "warped", "looped", "cut before its loop"],
)
def test_an_arrangement_clip_lands_in_time_and_does_not_double(studio, answers, beats, state):
    original = studio.arrangement_clip(17.5, beats, **state, **TUNED)
    neighbour = studio.track.arrange(studio.sample, original.end_time)
    before = [dict(vars(clip)) for clip in (original, neighbour)]
    studio.device.press("Stylize")
    studio.max.wait(lambda: len(sounding(studio.song, 17.6)) != 1 or studio.device.message)
    let_live_finish(studio)
    results = results_in(studio)
    assert_arranged_alike(original, results)
    assert {(clip.gain, clip.looping) for clip in results} == {(0.55, original.looping)}
    assert studio.song.view.selected_track is studio.track and studio.song.scenes == 2
    assert answers.auto_warps or len(results[0].lane.arrangement_clips) == 1
    if answers.has_take_lanes:
        assert studio.device.message.startswith(
            "lead-vox-1_alto-sax_1 is on the take lane Retimbre-alto-sax. Choose Show"
        )
        assert studio.device.message.endswith("press Enter.") and len(studio.song.tracks) == 2
    else:
        assert studio.device.message.endswith("is on the track Retimbre-alto-sax, and plays in place of the original.")
        assert sounding(studio.song, 17.6) == results[:1]
        before[0]["muted"] = 1
    assert [vars(original), vars(neighbour)] == before


@pytest.mark.parametrize("answers", [USUAL, CONTRARY, NO_LANES], ids=["usual", "contrary", "no lanes"])
@pytest.mark.parametrize("arranged", [False, True])
@pytest.mark.parametrize("state", [{"loop_start": 0.5, "loop_end": 2}, {"loop_start": 0.5, "loop_end": 3.5, **WARPED}])
def test_a_result_with_a_tail_starts_in_time_and_plays_on(studio, arranged, state):
    original = studio.arrangement_clip(4, **state) if arranged else studio.session_clip(**state)
    studio.device.turn("tail", "1.5")
    assert studio.do().endswith(("slot.", "Enter.", "in place of the original."))
    let_live_finish(studio)
    results = results_in(studio) if arranged else [studio.track.clip_slots[1].clip]
    result, end = results[0], results[-1]
    first, last = original.plays(0), original.plays(original.beats() - 1e-9)
    assert result.seconds == pytest.approx(last - first + 1.5, abs=1e-4)
    assert end.plays(end.end_time - end.start_time or end.beats()) == pytest.approx(result.seconds, abs=1e-3)
    for beat in np.linspace(0, original.beats(), 20, endpoint=False):
        assert result.plays(beat) + first == pytest.approx(original.plays(beat), abs=2e-4)
    assert result.start_time == original.start_time


def test_an_unwarped_tail_is_whole_though_the_tempo_changes_under_it(studio):
    studio.arrangement_clip(4, 5)  # at a steady tempo it would last 4 beats
    studio.device.turn("tail", "1.5")
    assert studio.do().endswith("press Enter.")
    [result] = studio.track.take_lanes[0].arrangement_clips
    assert (result.loop_start, result.loop_end, result.end_time) == pytest.approx((0, 3.5, 11))


@either_way
def test_a_style_has_one_lane_while_there_is_room_and_the_users_takes_are_left_alone(studio, answers):
    studio.track.create_take_lane()
    take = studio.track.take_lanes[0].arrange(studio.sample, 0, **LOOPED)
    originals = [take, studio.arrangement_clip(16, **LOOPED), studio.arrangement_clip(8, **LOOPED)]
    for studio.song.view.detail_clip in originals:
        studio.device.press("Stylize")
    studio.max.wait(lambda: "_3 is on the take lane" in studio.device.message)
    own, first, second = studio.track.take_lanes
    assert own.arrangement_clips == [take] and first.name == second.name == "Retimbre-alto-sax"
    for original, result in zip(originals, active(first) + active(second), strict=True):
        assert_arranged_alike(original, [result])


def test_new_seed_goes_back_to_the_original_after_comping_has_replaced_it(studio):
    original = studio.arrangement_clip(8, **LOOPED)
    studio.do()
    studio.song.view.detail_clip = results_in(studio)[0].copy(lane=studio.track)
    studio.track.arrangement_clips = [studio.song.view.detail_clip]
    assert studio.do("New seed").startswith("lead-vox-1_alto-sax_2 is on the take lane")
    assert_arranged_alike(original, active(studio.track.take_lanes[1]))


@without_lanes
def test_without_lanes_a_copy_of_the_track_keeps_its_effects_and_only_the_last_take_plays(studio):
    studio.track.devices, studio.track.arm = [Effect(studio.song, name) for name in ("EQ", "Retimbre", "Reverb")], 1
    studio.session_clip()
    later = studio.arrangement_clip(16)
    studio.arrangement_clip(4)
    studio.do()
    studio.do("New seed")
    studio.song.view.detail_clip = later
    studio.do()
    own, second, first, _ = studio.song.tracks
    assert [[Path(clip.file).stem[-1] for clip in sounding(studio.song, beat)] for beat in (5, 17)] == [["2"], ["3"]]
    assert [len(track.arrangement_clips) for track in (own, second, first)] == [2, 2, 1]
    for copy in (first, second):
        assert [device.name for device in copy.devices] == ["EQ", "Reverb"] and not copy.arm
        assert not any(slot.clip for slot in copy.clip_slots)
    assert len(own.devices) == 3 and own.clip_slots[0].clip


@without_lanes
def test_a_copy_of_the_track_that_cannot_be_emptied_is_not_left_to_double_it(studio, monkeypatch):
    monkeypatch.setattr(Track, "delete_clip", lambda track, clip: None)
    other = studio.arrangement_clip(16)
    original = studio.arrangement_clip(4)
    studio.do()
    assert len(studio.song.tracks) == 3 and sounding(studio.song, 17) == [other]
    assert_arranged_alike(original, sounding(studio.song, 5))


def test_beside_a_frozen_track_a_result_is_silent_until_it_is_chosen(studio):
    original, studio.track.is_frozen = studio.arrangement_clip(4), 1
    assert studio.do().endswith("is on the track Retimbre-alto-sax, deactivated. Select it and press 0 to hear it.")
    assert sounding(studio.song, 5) == [original]
    assert_arranged_alike(original, studio.song.tracks[1].arrangement_clips)


def test_in_the_session_a_frozen_track_gets_a_neighbour_in_another_scene(studio):
    original, studio.track.is_frozen = studio.session_clip(), 1
    assert studio.do().endswith("is on the track Retimbre-alto-sax.")
    assert_plays_alike(original, studio.song.tracks[1].clip_slots[1].clip)


def test_a_clip_that_is_moved_meanwhile_is_followed(studio):
    original = studio.arrangement_clip(8, loop_start=0, loop_end=2, **WARPED)
    studio.device.press("Stylize")
    original.start_time, original.end_time = 32, 34
    studio.song.create_audio_track(0)
    assert studio.finish().endswith("press Enter.")
    assert_arranged_alike(original, results_in(studio))


@either_way
def test_the_result_outlives_a_track_that_is_deleted_meanwhile(studio):
    original = studio.session_clip(loop_start=0, loop_end=2, **WARPED)
    studio.device.press("Stylize")
    studio.song.tracks.remove(studio.track)
    assert studio.finish().endswith(
        "is on the track Retimbre-alto-sax. The original changed meanwhile, so this follows it as it was."
    )
    assert_plays_alike(original, studio.song.tracks[-1].clip_slots[0].clip)


def test_a_result_that_is_deleted_while_live_analyses_it_is_named(studio):
    studio.session_clip()
    studio.device.press("Stylize")
    studio.max.wait(lambda: studio.track.clip_slots[1].clip)
    studio.track.clip_slots[1].delete_clip()
    assert Path(studio.finish().partition("deleted meanwhile. Press Show file, and drag in ")[2]).is_file()


def test_markers_that_live_refuses_until_its_analysis_is_over_are_written_again(studio, monkeypatch):
    add = Clip.add_warp_marker
    monkeypatch.setattr(Clip, "add_warp_marker", lambda clip, marker: studio.song.analysed and add(clip, marker))
    monkeypatch.setattr(Clip, "analyse", lambda clip: studio.song.later(20, lambda: studio.song.analysed.add(clip)))
    original = studio.session_clip(**LOOPED)
    assert studio.do().endswith("is in the next empty slot.")
    assert_plays_alike(original, studio.track.clip_slots[1].clip)


def test_envelopes_that_cannot_be_copied_are_reported(studio):
    studio.session_clip(loop_start=0, loop_end=2, has_envelopes=1, **WARPED)
    assert "clip envelopes" in studio.do()


@without_lanes
def test_a_copy_of_the_track_that_live_neither_empties_nor_deletes_is_reported(studio, monkeypatch):
    monkeypatch.setattr(Track, "delete_clip", lambda track, clip: None)
    monkeypatch.setattr(Song, "delete_track", lambda song, index: None)
    studio.arrangement_clip(4)
    assert studio.do().startswith("Live kept a copy of the track, which doubles it: delete that.")


@pytest.mark.parametrize("answers", [CONTRARY], ids=["contrary"])
def test_no_piece_is_laid_over_a_clip_that_the_user_put_there_meanwhile(studio):
    studio.arrangement_clip(8, 40, **LOOPED)
    studio.device.press("Stylize")
    [lane] = studio.max.wait(lambda: [lane for lane in studio.track.take_lanes if lane.arrangement_clips])
    own = lane.arrange(studio.sample, 30, 6)
    assert studio.finish().startswith("Another clip was put in the result's way. Press Show file")
    assert (own.start_time, own.end_time) == (30, 36)
