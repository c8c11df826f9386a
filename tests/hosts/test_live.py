"""The shipped device, in a fake Live, against a real engine."""

import socket
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest

from hosts.fakes.live import USUAL
from hosts.fakes.max import valueof
from hosts.stage import DEVICE, needs_mujs
from hosts.studio import WARPED, Studio, either_way, recipe_of
from retimbre.front_row import FRONT_ROW
from retimbre.settings import SETTINGS
from retimbre.styles.library import Library

pytestmark = needs_mujs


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
    _, _, _, *pairs = studio.device.until_sent("stylize")
    sent = dict(zip(pairs[::2], pairs[1::2], strict=True))
    assert {name: SETTINGS[name].parse(sent[name]) for name in expected} == expected


def test_only_the_front_row_shows_until_advanced_is_pressed(studio):
    def controls():
        return {box["varname"]: valueof(box) for box in device.in_view() if valueof(box).keys() & {"initial"}}

    device = studio.device
    dials = {name: control["shortname"] for name, control in controls().items() if name != "advanced"}
    assert list(dials.items()) == list(FRONT_ROW.items())
    device.press("Advanced")
    device.reload()  # as when the Set is saved
    assert controls().keys() == {"advanced", "port", *(name for name in SETTINGS if SETTINGS[name].sound)}
    assert all(box["presentation_rect"][0] + box["presentation_rect"][2] <= device.width for box in device.in_view())
    device.press("Advanced")
    assert controls().keys() == {"advanced", *FRONT_ROW}


@either_way
def test_an_earlier_set_keeps_its_values_and_advanced_counts_those_it_hides(studio):
    saved = {"port": studio.port, "style": "v1:erhu", "strength": 1, "follow_pitch": 26, "tail": 6, "drums": 2}
    device = studio.max.add(DEVICE, saved | {"seed": 7})
    studio.max.wait(lambda: device.activity == "Ready")
    studio.session_clip()
    studio.max.lose = lambda address: address == "/retimbre/stylize"
    device.press("Stylize")
    _, _, style, *pairs = device.until_sent("stylize")
    wanted = {"strength": "0.0000", "follow_pitch": "0.2500", "tail": "0.5000", "drums": "keep", "seed": 7}
    assert style == "erhu" and dict(zip(pairs[::2], pairs[1::2], strict=True)).items() >= wanted.items()
    assert device.box("advanced")["text"] == "Advanced (2)"
    device.turn("tail", "Auto")
    device.turn("drums", "Auto")
    assert device.box("advanced")["text"] == "Advanced"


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
    assert Path(again.file).name == "lead-vox-1_alto-sax_2.wav"
    assert recipe_of(again)["settings"]["seed"] == studio.device.box("seed")["value"] > 0


def test_learning_sends_the_clips_region_under_a_free_name_and_can_be_cancelled(studio):
    studio.session_clip(name="Erhu", loop_start=0.5, loop_end=1.5)
    studio.device.press("Learn this clip")
    _, *request = studio.device.until_sent("train")
    assert request[:6] == ["Erhu 2", str(studio.sample), "start", "0.500000", "end", "1.500000"]
    studio.max.wait(lambda: studio.device.box("progress")["value"] > 0 or studio.device.message)
    assert studio.device.activity.startswith("Learning Erhu 2: ")
    assert studio.do("Cancel") == "Cancelled."
    studio.max.wait(lambda: studio.device.activity == "Ready")
    assert "Erhu 2" not in studio.device.items


def test_a_learned_style_becomes_the_chosen_one(studio, served):
    studio.session_clip(name="808", loop_start=0.5, loop_end=1.5)
    send = studio.device._send
    studio.device._send = lambda address, words: send(address, words + ["iterations", 1] * address.endswith("train"))
    said, _, verdict = studio.do("Learn this clip").partition(".")
    assert said == "Learned 808, which is now the style"
    assert ("did not improve it" in verdict) == ("method" in Library(served.home).load("808").settings)
    studio.max.wait(lambda: studio.device.style == "808")
    assert Library(served.home).load("808").examples[0].seconds == pytest.approx(1)
    Library(served.home).delete("808")


@pytest.mark.parametrize("lost", ["key", "stylize", "done"])
def test_a_lost_packet_is_made_up_for(studio, lost):
    losses = [f"/retimbre/{lost}"]
    studio.max.lose = lambda address: address in losses and bool(losses.pop())
    studio.session_clip()
    assert studio.do().endswith("is in the next empty slot.")
    assert not losses and len(list(studio.folder.rglob("*_alto-sax_*.wav"))) == 1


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
    studio.device.until_sent("stylize")
    assert studio.do("Cancel") == "Cancelled."
    studio.max.lose = lambda address: False
    studio.max.wait(lambda: studio.device.activity == "Ready")
    assert not studio.track.clip_slots[1].clip


@pytest.mark.parametrize("answers", [replace(USUAL, creates_clips=False, tells_set_path=False)], ids=["Live 11"])
def test_where_live_lets_no_device_add_a_clip_the_file_is_shown(studio, served):
    studio.arrangement_clip(4)
    result = Path(studio.do().partition("Press Show file, and drag in ")[2])
    assert result.parent == served.home / "results" and result.is_file() and len(studio.song.tracks) == 2
    studio.device.press("Show file")
    [url] = studio.device.opened
    assert unquote(url) == f"file://{result.parent}" and " " not in url


@pytest.mark.parametrize("answers", [replace(USUAL, nothing=nothing) for nothing in ((), 1, 0, None, "", [""], [0])])
def test_an_unsaved_set_and_a_nameless_clip_work_however_max_gives_an_empty_value(studio, served, answers):
    studio.song.file_path = ""
    studio.arrangement_clip(4)
    assert "is on the take lane" in studio.do()
    [[result]] = [lane.arrangement_clips for lane in studio.track.take_lanes]
    assert Path(result.file).parent == served.home / "results"


def test_a_job_carries_the_key_and_a_set_never_holds_it(studio, served):
    studio.session_clip()
    studio.do()
    [request] = studio.device.requests("stylize")
    assert tuple(request[-4:-2]) == tuple(served.key) and served.key[1] not in str(studio.device.saved())
    assert len(studio.device.listening) == 1, "each LiveAPI object slows Live until the device is reloaded"


def answer_with_key_file(studio, path):
    """Stand in for the engine's answer, as a program that had taken its port could."""
    studio.device.sent.clear()  # the key was read once already, to list the styles
    studio.device.files_read.clear()
    studio.session_clip()
    studio.max.lose = lambda address: address in ("/retimbre/key", "/retimbre/stylize")
    studio.device.press("Stylize")
    [[me, *_]] = studio.device.requests("key")
    studio.device.emit(studio.device.box("udpreceive"), 0, ["/retimbre/key", me, str(path)])
    studio.device.drain()


@pytest.mark.parametrize(
    ("name", "text", "is_read"),
    [("notes.txt", "a" * 32, False), ("my-osc.key", "a" * 32, False), ("osc.key", "not a key", True)],
)
def test_no_other_file_is_sent_as_the_key(studio, tmp_path, name, text, is_read):
    (tmp_path / name).write_text(text)
    answer_with_key_file(studio, tmp_path / name)
    [request] = studio.device.requests("stylize")
    assert "key" not in request and bool(studio.device.files_read) == is_read


def test_a_key_on_a_network_share_is_not_read(studio, served):
    answer_with_key_file(studio, f"/{served.home}/bridge/osc.key")
    assert studio.device.requests("stylize") and not studio.device.files_read


def write_key(folder, port):
    (folder / "osc.key").write_text("a" * 32)
    (folder / "port.txt").write_text(str(port))
    return folder / "osc.key"


def test_the_key_goes_to_no_port_but_its_engines(studio, tmp_path):
    answer_with_key_file(studio, write_key(tmp_path, 17))
    assert studio.device.message == f"Another program answers on port {studio.port}. Set Port to 17, under Advanced."
    assert "a" * 32 not in str(studio.device.sent) and not studio.device.requests("stylize")


@pytest.mark.parametrize("cause", ["no port file", "no answer"])
def test_asking_for_the_key_has_an_end(studio, tmp_path, cause):
    answer_with_key_file(studio, write_key(tmp_path, ""))
    [[me, *_]] = studio.device.requests("key")
    for _ in range(150):
        studio.max.tick()
        if cause == "no port file":
            studio.device.emit(studio.device.box("udpreceive"), 0, ["/retimbre/key", me, str(tmp_path / "osc.key")])
    assert studio.device.message.startswith("Cannot read the engine's key.") and studio.device.activity == "Ready"
    assert "a" * 32 not in str(studio.device.sent)


def test_a_key_from_before_a_restart_is_read_again(studio, tmp_path):
    answer_with_key_file(studio, write_key(tmp_path, studio.port))
    studio.max.lose = lambda address: False
    assert studio.finish().endswith("is in the next empty slot.")
    assert any(message.params[1] == "bad_key" for message in studio.device.received)


def test_windows_paths_are_sent_with_slashes(studio):
    studio.device = studio.max.add(DEVICE, {"port": studio.port}, os="windows")
    studio.connect()
    studio.song.file_path, studio.session_clip().file_path = "D:\\Sets\\a.als", "C:\\Samples\\new\\b.wav"
    studio.max.lose = lambda address: address == "/retimbre/stylize"
    studio.device.press("Stylize")
    request = studio.device.until_sent("stylize")
    assert {"C:/Samples/new/b.wav", "D:/Sets/Samples/Processed/Retimbre"} < set(request)


@pytest.mark.parametrize(
    ("state", "line"),
    [
        (None, "No clip is selected."),
        ({"sample_length": 0}, "This clip's file is offline"),
        ({"file_path": ""}, "This clip's file is offline"),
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
    assert "_alto-sax_" in studio.device.message and "_water_" in second.message and studio.song.scenes == 3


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
