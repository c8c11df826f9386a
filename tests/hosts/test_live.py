"""The shipped device, in a fake Live, against a real engine."""

import json
import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hosts.fakes.live import CONTRARY, USUAL, Clip, Song
from hosts.fakes.max import Max, valueof
from hosts.stage import DEVICE, changed_span, needs_mujs, samples_of, stereo_clip
from retimbre.settings import SETTINGS
from retimbre.styles.library import Library

pytestmark = needs_mujs
either_way = pytest.mark.parametrize("answers", [USUAL, CONTRARY], ids=["usual", "contrary"])
WARPED = {"warping": 1, "markers": [(0.1, 0), (0.6, 1), (0.9, 2), (1.5, 3)], "last_tempo": 2.5, "warp_mode": 6}
TUNED = {"gain": 0.55, "pitch_coarse": -3, "pitch_fine": 12}


class Studio:
    """A saved Set with a sample, and the device on a track. Strength 0 skips the model."""

    def __init__(self, folder, port, answers):
        self.folder, self.port = folder, port
        self.song = Song(answers, folder / "My Söng Project" / "My Söng.als")
        self.max, self.track = Max(self.song), self.song.tracks[0]
        self.sample = stereo_clip(folder / "lead vox 1.wav")
        self.device = self.max.add(DEVICE, {"port": port})
        self.device.turn("strength", "0 %")

    def connect(self, device=None):
        self.max.wait(lambda: "erhu" in (device or self.device).items)

    def session_clip(self, slot=0, **state):
        self.song.view.detail_clip = self.track.clip_slots[slot].clip = Clip(self.song, self.sample, **state)
        return self.song.view.detail_clip

    def arrangement_clip(self, beat, beats=None, **state):
        self.song.view.detail_clip = self.track.arrange(self.sample, beat, beats, **state)
        return self.song.view.detail_clip

    def finish(self):
        return self.max.wait(lambda: self.device.message)

    def do(self, button="Stylize"):
        self.device.press(button)
        return self.finish()


@pytest.fixture
def answers():
    return USUAL


@pytest.fixture
def studio(tmp_path, served, answers):
    made = Studio(tmp_path, served.port, answers)
    made.connect()
    yield made
    made.max.close()


def recipe_of(clip):
    with soundfile.SoundFile(clip.file) as sound:
        return json.loads(sound.comment)


def assert_plays_alike(original, result):
    for name in Clip.sets:
        assert getattr(result, name) == pytest.approx(getattr(original, name)), name
    beats = np.linspace(0, 2 * original.beats(), 97)
    heard = np.clip([[clip.plays(beat) for beat in beats] for clip in (original, result)], 0, original.seconds)
    assert heard[1] == pytest.approx(heard[0], abs=2e-4)


def assert_arranged_alike(original, results):
    assert results[0].start_time == original.start_time
    assert results[-1].end_time == pytest.approx(original.end_time)
    for beat in np.arange(original.start_time + 0.01, original.end_time, 0.07):
        [result] = [clip for clip in results if clip.start_time <= beat < clip.end_time]
        assert result.plays(beat - result.start_time) == pytest.approx(original.plays(beat - original.start_time))


@either_way
def test_a_session_clip_is_stylized_into_the_next_slot(studio):
    original = studio.session_clip(looping=1, start_marker=0.5, loop_start=1, loop_end=3, **WARPED, **TUNED)
    before = dict(vars(original))
    for name, shown in {"styles": "erhu", "strength": "70 %", "steps": "1", "quality": "draft"}.items():
        studio.device.turn(name, shown)
    assert studio.do() == "lead-vox-1_erhu_1 is in the next empty slot."
    result = studio.track.clip_slots[1].clip
    assert Path(result.file) == studio.folder / "My Söng Project/Samples/Processed/Retimbre/lead-vox-1_erhu_1.wav"
    assert_plays_alike(original, result)
    assert np.array(result.markers[1:-1]) == pytest.approx(np.array(original.markers))
    assert changed_span(samples_of(studio.sample), samples_of(result.file)) == pytest.approx((0.35, 1.5), abs=0.002)
    assert recipe_of(result)["settings"].items() >= {"strength": 0.7, "steps": 1, "loop": False}.items()
    assert vars(original) == before


@either_way
@pytest.mark.parametrize("arranged", [False, True])
@pytest.mark.parametrize("state", [{"loop_start": 0.5, "loop_end": 2}, {"loop_start": 0.5, "loop_end": 3.5, **WARPED}])
def test_a_result_with_a_tail_starts_in_time_and_plays_on(studio, arranged, state):
    original = studio.arrangement_clip(4, **state) if arranged else studio.session_clip(**state)
    studio.device.turn("tail", "1.5")
    assert studio.do().endswith("is on a new track." if arranged else "is in the next empty slot.")
    result = studio.song.tracks[1].arrangement_clips[0] if arranged else studio.track.clip_slots[1].clip
    first, last = original.plays(0), original.plays(original.beats() - 1e-9)
    assert result.seconds == pytest.approx(last - first + 1.5, abs=1e-4)
    assert result.plays(result.beats() - 1e-9) == pytest.approx(result.seconds, abs=1e-3)
    for beat in np.linspace(0, original.beats(), 20, endpoint=False):
        assert result.plays(beat) + first == pytest.approx(original.plays(beat), abs=2e-4)
    assert not arranged or result.start_time == original.start_time


@either_way
def test_an_unwarped_clip_in_the_last_slot_gets_a_new_scene(studio, answers):
    markers = {} if answers is USUAL else {"start_marker": 0.5, "end_marker": 3.5}  # these may be in beats
    original = studio.session_clip(slot=1, loop_start=0.25, loop_end=1.75, **markers, **TUNED)
    studio.song.view.detail_clip, studio.song.view.highlighted_clip_slot = None, studio.track.clip_slots[1]
    assert studio.do().endswith("is in the next empty slot.")
    result = studio.track.clip_slots[2].clip
    assert_plays_alike(original, result)
    assert recipe_of(result)["settings"].items() >= {"start": 0.25, "end": 1.75, "keep_length": True}.items()


@either_way
@pytest.mark.parametrize(
    ("beats", "state"),
    [
        (None, {"loop_start": 0.5, "loop_end": 1.5}),
        (None, {"loop_start": 0.5, "loop_end": 3.5, **WARPED}),
        (9.25, {"looping": 1, "start_marker": 1.5, "loop_start": 1, "loop_end": 3, **WARPED}),
        (0.5, {"looping": 1, "start_marker": 0, "loop_start": 1, "loop_end": 3, **WARPED}),
    ],
    ids=["unwarped", "warped", "looped", "cut before its loop"],
)
def test_an_arrangement_clip_lands_in_time_on_a_new_track(studio, answers, beats, state):
    original = studio.arrangement_clip(17.5, beats, **state, **TUNED)
    assert studio.do().endswith("is on a new track.")
    first, added, _ = studio.song.tracks
    assert first.arrangement_clips == [original] and studio.song.view.selected_track is first
    assert_arranged_alike(original, added.arrangement_clips)
    assert len(added.arrangement_clips) == (5 if beats == 9.25 and not answers.loops_may_pass_the_file else 1)
    assert {(clip.gain, clip.looping) for clip in added.arrangement_clips} == {(0.55, original.looping)}
    assert not any(slot.clip for slot in added.clip_slots)


@either_way
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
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
    assert_plays_alike(original, studio.track.clip_slots[-1].clip or studio.track.clip_slots[1].clip)


def test_a_clip_that_is_one_loop_is_rendered_without_a_seam_unless_told_otherwise(studio):
    studio.session_clip(looping=1, loop_start=1, loop_end=3, **WARPED)
    studio.do()
    studio.device.turn("loop", "off")
    studio.do()
    assert [recipe_of(slot.clip)["settings"]["loop"] for slot in studio.track.clip_slots[1:]] == [True, False]


def test_controls_on_auto_leave_a_styles_own_settings_alone(studio, served):
    library = Library(served.home)
    library.save(replace(library.load("erhu"), name="(soft), 弦", settings={"mix": 0.3, "tone": 0.1, "seed": 9}))
    studio.max.wait(lambda: "\xa0(soft), 弦" in studio.device.items)
    studio.session_clip()
    for name, shown in [("styles", "\xa0(soft), 弦"), ("mix", "80 %"), ("mix", "Auto"), ("tone", "80 %")]:
        studio.device.turn(name, shown)
    studio.do()
    library.delete("(soft), 弦")
    used = recipe_of(studio.track.clip_slots[1].clip)["settings"]
    assert used.items() >= {"mix": 0.3, "tone": 0.8, "seed": 9}.items()


@pytest.mark.parametrize("position", [1, 2, -1])
def test_every_control_sends_what_it_shows(studio, position):
    studio.session_clip()
    expected = {}
    for name in (name for name, setting in SETTINGS.items() if setting.sound):
        shown = valueof(studio.device.box(name)).get("enum", [0, 1, 2, SETTINGS[name].high])[position]
        studio.device.turn(name, shown)
        expected[name] = SETTINGS[name].parse(int(shown[:-2]) / 100 if str(shown).endswith("%") else shown)
    studio.max.lose = lambda address: address == "/retimbre/stylize"
    studio.device.press("Stylize")
    [[_, _, _, *pairs]] = studio.device.requests("stylize")
    sent = dict(zip(pairs[::2], pairs[1::2], strict=True))
    assert {name: SETTINGS[name].parse(sent[name]) for name in expected} == expected


@either_way
def test_a_set_recalls_its_style_by_name_and_its_dials(studio):
    studio.device.turn("styles", "water")
    studio.device.turn("highs", "25 %")
    studio.device = studio.max.add(DEVICE, studio.device.saved())
    assert studio.device.items == ["water"]
    studio.connect()
    studio.device.reload()
    studio.session_clip()
    studio.do()
    recipe = recipe_of(studio.track.clip_slots[1].clip)
    assert (studio.device.style, recipe["styles"], recipe["settings"]["highs"]) == ("water", [["water", 1]], 0.25)


def test_a_missing_style_is_not_swapped_for_another(studio):
    studio.device = studio.max.add(DEVICE, studio.device.saved() | {"style": "v1:my%20cello"})
    studio.connect()
    studio.session_clip()
    assert studio.device.style == "my cello (missing)"
    assert "no style called 'my cello'" in studio.do()


def test_new_seed_renders_the_original_again_even_with_its_result_selected(studio):
    studio.session_clip()
    studio.do()
    studio.song.view.detail_clip = studio.track.clip_slots[1].clip
    studio.do("New seed")
    again = studio.track.clip_slots[2].clip
    assert Path(again.file).name == "lead-vox-1_birds_2.wav"
    assert recipe_of(again)["settings"]["seed"] == studio.device.box("seed")["value"] > 0


def test_learning_sends_the_clips_region_under_a_free_name_and_can_be_cancelled(studio):
    studio.session_clip(name="Erhu", loop_start=0.5, loop_end=1.5)
    studio.device.press("Learn this clip")
    [[_, *request]] = studio.device.requests("train")
    assert request[:6] == ["Erhu 2", str(studio.sample), "start", "0.500000", "end", "1.500000"]
    studio.max.wait(lambda: studio.device.box("progress")["value"] > 0 or studio.device.message)
    assert studio.device.activity.startswith("Learning Erhu 2: ")
    assert studio.do("Cancel") == "Cancelled."
    studio.max.wait(lambda: studio.device.activity == "Ready, on cpu")
    assert "Erhu 2" not in studio.device.items


def test_a_learned_style_becomes_the_chosen_one(studio, served):
    studio.session_clip(name="808", loop_start=0.5, loop_end=1.5)
    send = studio.device._send
    studio.device._send = lambda address, words: send(address, words + ["iterations", 1] * address.endswith("train"))
    assert studio.do("Learn this clip") == "Learned 808, which is now the style."
    studio.max.wait(lambda: studio.device.style == "808")
    assert Library(served.home).load("808").examples[0].seconds == pytest.approx(1)
    Library(served.home).delete("808")


@pytest.mark.parametrize("lost", ["stylize", "done"])
def test_a_lost_packet_is_made_up_for(studio, lost):
    losses = [f"/retimbre/{lost}"]
    studio.max.lose = lambda address: address in losses and bool(losses.pop())
    studio.session_clip()
    assert studio.do().endswith("is in the next empty slot.")
    assert not losses and len(list(studio.folder.rglob("*_birds_*.wav"))) == 1


def test_lost_styles_are_asked_for_again(studio):
    losses = iter([False, True, False, True, True])
    studio.max.lose = lambda address: address == "/retimbre/preset" and next(losses, False)
    second = studio.max.add(DEVICE, {"port": studio.port})
    studio.connect(second)
    assert second.items == studio.device.items


def test_a_result_that_comes_after_cancel_is_not_placed(studio):
    studio.session_clip()
    studio.max.lose = lambda address: address == "/retimbre/cancel"
    studio.device.press("Stylize")
    assert studio.do("Cancel") == "Cancelled."
    studio.max.lose = lambda address: False
    studio.max.wait(lambda: studio.device.activity == "Ready, on cpu")
    assert not studio.track.clip_slots[1].clip


def test_a_clip_that_is_moved_meanwhile_is_followed(studio):
    original = studio.arrangement_clip(8, loop_start=0, loop_end=2, **WARPED)
    studio.device.press("Stylize")
    original.start_time, original.end_time = 32, 34
    studio.song.create_audio_track(0)
    assert studio.finish().endswith("is on a new track.")
    assert_arranged_alike(original, studio.song.tracks[2].arrangement_clips)


@either_way
def test_the_result_outlives_a_track_that_is_deleted_meanwhile(studio):
    original = studio.session_clip(loop_start=0, loop_end=2, **WARPED)
    studio.device.press("Stylize")
    studio.song.tracks.remove(studio.track)
    assert studio.finish().endswith("is on a new track. The original changed meanwhile, so this follows it as it was.")
    assert_plays_alike(original, studio.song.tracks[-1].clip_slots[0].clip)


def test_a_frozen_track_gets_a_neighbour(studio):
    original, studio.track.is_frozen = studio.session_clip(), 1
    assert studio.do().endswith("is on a new track.")
    assert_plays_alike(original, studio.song.tracks[1].clip_slots[0].clip)


def test_refused_warp_markers_are_reported(studio, monkeypatch):
    monkeypatch.setattr(Clip, "add_warp_marker", lambda *_: None)
    studio.session_clip(loop_start=0, loop_end=2, **WARPED)
    assert "Live refused some warp markers" in studio.do()


@pytest.mark.parametrize("answers", [replace(USUAL, creates_clips=False, tells_set_path=False)], ids=["Live 11"])
def test_where_live_lets_no_device_add_a_clip_the_file_is_shown(studio, served):
    studio.arrangement_clip(4)
    result = Path(studio.do().partition("Press Show file, and drag in ")[2])
    assert result.parent == served.home / "results" and result.is_file() and len(studio.song.tracks) == 2
    studio.device.press("Show file")
    [url] = studio.device.opened
    assert unquote(url) == f"file://{result.parent}" and " " not in url


def test_windows_paths_are_sent_with_slashes(studio):
    studio.device = studio.max.add(DEVICE, {"port": studio.port}, os="windows")
    studio.connect()
    studio.song.file_path, studio.session_clip().file_path = "D:\\Sets\\a.als", "C:\\Samples\\new\\b.wav"
    studio.max.lose = lambda address: True
    studio.device.press("Stylize")
    [request] = studio.device.requests("stylize")
    assert {"C:/Samples/new/b.wav", "D:/Sets/Samples/Processed/Retimbre"} < set(request)


@pytest.mark.parametrize(
    ("state", "line"),
    [
        (None, "No clip is selected."),
        ({"is_audio_clip": 0}, "This is a MIDI clip."),
        ({"sample_length": 0}, "This clip's file is offline"),
        ({"loop_start": 3, "loop_end": 4}, "This clip plays no part of its file."),
        ({"warping": 1, "markers": [(n / 999, n / 499) for n in range(999)]}, "more warp markers than Max can read"),
        ({"file_path": "/nowhere/gone.wav"}, "/nowhere/gone.wav does not exist."),
    ],
)
def test_what_cannot_be_stylized_gets_a_clear_line(studio, state, line):
    if state:
        studio.session_clip(**state)
    assert line in studio.do()
    assert not studio.track.clip_slots[1].clip


@either_way
def test_two_devices_on_one_port_each_get_their_own_result(studio):
    second = studio.max.add(DEVICE, studio.device.saved())
    second.script.run("luck", (studio.device.port % 1000 + 0.5) / 1000)
    studio.connect(second)
    assert (second.port == studio.device.port) == studio.song.answers.shares_ports
    studio.session_clip()
    second.turn("styles", "water")
    second.press("Stylize")
    studio.do()
    studio.max.wait(lambda: second.message)
    assert [Path(slot.clip.file).stem for slot in studio.track.clip_slots[1:]].count("lead-vox-1_water_1") == 1
    assert "_birds_" in studio.device.message and "_water_" in second.message and studio.song.scenes == 3


def test_with_no_engine_it_says_so_within_two_seconds(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        studio = Studio(tmp_path, silent.getsockname()[1], USUAL)
        studio.session_clip()
        studio.max.expects_engine = False
        for _ in range(20):
            studio.max.tick()
        assert studio.device.activity.startswith("Engine off")
        assert studio.do().startswith("The engine is off") and not studio.device.requests("stylize")
        studio.max.close()
