"""The shipped actions, installed in a fake Reaper, against a real engine."""

import itertools
import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from hosts.fakes.interpreter import wait_until
from hosts.fakes.reaper import Envelope, MidiSource, Pointer, Source
from hosts.stage import ROOT, changed_span, needs_lua, stereo_clip
from retimbre.front_row import FRONT_ROW, label_of
from retimbre.settings import SETTINGS, SOUND_SETTINGS
from retimbre.styles.library import Library
from serving import HELD_SEED
from sounds import RATE

pytestmark = needs_lua


@pytest.fixture
def reaper(reaper_for, served):
    """With a style chosen, and strength 0, which skips the model."""
    host = reaper_for(served.home)
    host.state |= {("Retimbre", "v1.style"): "erhu", ("Retimbre", "v1.strength"): "0"}
    yield host
    host.quit()
    assert not host.accessors and not host.sources
    assert not any(path.stat().st_size or host.has_utf8_os for path in served.home.glob("reaper-audio/*/*"))
    shutil.rmtree(served.home / "reaper-audio", ignore_errors=True)


@pytest.fixture
def sample(tmp_path):
    return stereo_clip(tmp_path / "sample.wav")


def settle(reaper):
    reaper.wait(lambda: reaper.activity == "Ready")


def stylize(reaper, action="Stylize selected"):
    reaper.act(action)
    settle(reaper)


def edit_dials(reaper, *answers):
    reaper.answers += answers
    reaper.click("Amount")


def edit_advanced(reaper, *answers, second_page=None):
    reaper.answers += answers if answers[-1] is None else [*answers, second_page]
    reaper.click("Advanced...")


def heard(take):
    return take.plays(np.arange(round(take.item.values["D_LENGTH"] * RATE)) / RATE)


def recipe_of(take):
    with soundfile.SoundFile(take.source.path) as sound:
        return json.loads(sound.comment)


def until_submitted(reaper, served):
    reaper.act("Stylize selected")
    reaper.wait(lambda: not reaper.activity.endswith("reading") and list(served.home.glob("reaper-audio/*/*")))


def test_a_newcomer_chooses_a_style_and_stylizes_a_time_selection(reaper, sample):
    reaper.state.clear()
    item = reaper.add_item(sample, position=10, length=1.5, name="Vox: take 1.wav", D_STARTOFFS=0.25, D_VOL=-0.5)
    [original], reaper.project.time_selection = item.takes, (10.5, 11.25)
    reaper.act("Stylize selected")
    assert reaper.message == "Choose a style first, in the menu above."
    reaper.wait(lambda: reaper.answers.append("erhu") or reaper.click("Choose a style") or " erhu" in reaper.menu)
    edit_dials(reaper, {"Amount": "70"})
    edit_advanced(reaper, {"Steps": "1", "Quality": " Draft"})
    reaper.click("Stylize")
    settle(reaper)
    assert item.takes == [original, item.active] and len(reaper.project.undo) == 1
    assert item.active.source.path == reaper.project.media / "Vox-take-1_erhu_1.wav"
    assert (reaper.message, item.active.texts["P_NAME"]) == ("Added Vox-take-1_erhu_1.", "Vox-take-1_erhu_1")
    assert changed_span(heard(original), heard(item.active)) == pytest.approx((0.5, 1.25), abs=0.002)
    assert recipe_of(item.active)["settings"].items() >= {"strength": 0.7, "steps": 1, "quality": "draft"}.items()
    assert item.active.values["D_VOL"] == -0.5 and reaper.stored["Retimbre", "v1.style"] == "erhu"


def test_many_items_each_get_a_take_that_plays_in_time(reaper, sample):
    items = [
        reaper.add_item(sample, position=3, length=0.7, D_STARTOFFS=0.5, D_PAN=0.3, D_PANLAW=0.5),
        reaper.add_item(sample, position=5, length=0.8, D_STARTOFFS=0.25, D_PLAYRATE=2, D_PITCH=3),
        reaper.add_item(sample, length=1.10001, loops=1, D_STARTOFFS=1.5, I_CHANMODE=1),
        reaper.add_item(Source(sample).reversed(), length=0.5, name="Aux"),
        reaper.add_item(Source(sample, was_offline=True), length=0.5, name='100%\t"弦"/..'),
        reaper.add_item(sample, length=0.5, D_STARTOFFS=1.9),
    ]
    stylize(reaper)
    assert not reaper.console and len(reaper.project.undo) == len(items)
    for item in items:
        original, result = item.takes
        expected = heard(original)
        assert np.array_equal(heard(result)[: len(expected)], expected) and not heard(result)[len(expected) :].any()
        assert 0 <= len(result.source.samples) / RATE - item.values["D_LENGTH"] < 1 / RATE
        assert result.values == original.values | {"D_STARTOFFS": 0, "D_PLAYRATE": 1, "D_PITCH": 0, "I_CHANMODE": 0}
    names = {item.active.texts["P_NAME"] for item in items}
    assert names == {"Aux_erhu_1", "100-弦_erhu_1", *(f"clip_erhu_{n}" for n in (1, 2, 3, 4))}


def test_a_long_item_is_read_over_many_ticks(reaper, sample):
    item = reaper.add_item(sample, length=4, loops=1)
    reaper.time_precise = itertools.count(0, 0.01).__next__
    reaper.act("Stylize selected")
    for _ in range(5):
        assert reaper.activity == "clip: reading" and reaper.accessors
        reaper.tick()
    reaper.act("Cancel")
    assert (reaper.activity, reaper.message, len(item.takes)) == ("Ready", "Cancelled.", 1)


@pytest.mark.parametrize("wakes", [True, False], ids=["media can be woken", "only in front"])
def test_media_that_goes_offline_behind_another_program_is_still_read_whole(reaper, sample, wakes):
    items = [reaper.add_item(source, length=1.5) for source in (sample, Source(sample).reversed(), sample)]
    reaper.time_precise, reaper.wakes_in_background = itertools.count(0, 0.01).__next__, wakes
    reaper.act("Stylize selected")
    assert reaper.accessors
    reaper.go_behind()
    if not wakes:
        reaper.wait(lambda: reaper.activity.startswith("clip: its file is offline. Bring Reaper to the front"))
        reaper.come_to_front()
    settle(reaper)
    assert not reaper.console
    for original, result in (item.takes for item in items):
        assert np.array_equal(heard(result), heard(original))


def test_an_item_is_never_rebuilt_from_a_state_that_reaper_cut_short(reaper, sample):
    item, reaper.longest_chunk = reaper.add_item(sample), 80
    item.active.envelopes = [Envelope("VOLENV", [(0, 0.5)])]
    reaper.act("Stylize selected")
    reaper.wait(lambda: reaper.message)
    assert len(item.takes) == 2 and reaper.message.endswith("did not copy all of the original's envelopes.")


def test_two_results_for_one_item_with_an_envelope_both_arrive(reaper, sample):
    item = reaper.add_item(sample, length=0.2)
    item.active.envelopes = [Envelope("VOLENV", [(0, 0.5)])]
    for _ in range(3):
        reaper.act("new seed")
    settle(reaper)
    assert [len(take.envelopes) for take in item.takes] == [1] * 4 and not reaper.console


def test_a_take_is_added_while_its_original_is_offline(reaper, sample, served):
    item, reaper.wakes_in_background = reaper.add_item(Source(sample).reversed(), length=0.1), False
    reaper.act("Stylize selected")
    reaper.wait(lambda: not reaper.activity.endswith("reading"))
    reaper.go_behind()
    settle(reaper)
    assert reaper.message == "Added clip_erhu_1." and len(item.takes) == 2


def test_a_file_that_is_gone_before_it_is_read_is_not_waited_for(reaper, sample):
    item = reaper.add_item(sample, length=2)
    reaper.time_precise = itertools.count(0, 0.01).__next__
    reaper.act("Stylize selected")
    sample.unlink()
    reaper.go_behind()
    settle(reaper)
    assert reaper.message == f"clip: Its file is gone: {sample}" and len(item.takes) == 1


def test_the_window_action_can_be_run_again_while_a_job_goes_on(reaper, sample):
    item = reaper.add_item(sample)
    reaper.act("Window")
    reaper.click("Stylize")
    reaper.is_window_open = False
    reaper.tick()
    reaper.act("Window")
    assert reaper.is_window_open
    settle(reaper)
    assert len(item.takes) == 2


def test_an_action_after_a_long_stall_does_not_start_a_second_script(reaper, sample):
    item = reaper.add_item(sample)
    reaper.act("Window")
    reaper.clock += 600  # a dialog was open, or Reaper rendered
    stylize(reaper)
    assert len(item.takes) == 2


def test_an_error_in_the_script_leaves_the_actions_working(reaper, sample):
    item = reaper.add_item(sample)
    reaper.GetTakeName = lambda take: None
    reaper.act("Stylize selected")
    assert not reaper.running and not reaper.is_window_open and "takes.lua" in reaper.console[0]
    del reaper.GetTakeName
    stylize(reaper)
    assert len(item.takes) == 2


def test_it_works_where_lua_cannot_rename_or_remove_under_a_users_name(reaper, sample, served):
    reaper.has_utf8_os, item = False, reaper.add_item(sample)
    for _ in range(2):
        stylize(reaper)
    assert len(item.takes) == 3 and not reaper.console
    assert len(list(served.home.glob("reaper-audio/*/*"))) == 1 and not list(served.home.glob("bridge/requests/*.tmp"))


@pytest.mark.parametrize("copies", [True, False], ids=["FX bring their envelopes", "they do not"])
def test_take_effects_and_envelopes_act_on_the_result_as_on_the_original(reaper, sample, copies):
    item, reaper.copies_fx_envelopes = reaper.add_item(sample, length=0.5, D_PLAYRATE=2), copies
    original, kinds = item.active, ["VOLENV", "PANENV", "MUTEENV", "PARMENV EQ"]
    original.effects = ["EQ", "Gate"]
    original.envelopes = [Envelope(kind, [(0, 1), (0.5, 0.25)]) for kind in (*kinds, "PITCHENV")]
    stylize(reaper)
    assert item.takes == [original, item.active] and item.active.effects == ["EQ", "Gate"]
    copied = {envelope.kind: envelope.points for envelope in item.active.envelopes}
    assert copied == {kind: [(0, 1), (0.25, 0.25)] for kind in kinds[: None if copies else 3]}
    assert len({envelope.guid for take in item.takes for envelope in take.envelopes}) == 5 + len(copied)
    assert original.envelopes[0].points == [(0, 1), (0.5, 0.25)] and len(reaper.project.undo) == 1
    assert ("envelopes" in reaper.message) != copies


def test_a_looped_item_is_refused_if_reaper_does_not_loop_what_it_reads(reaper, sample):
    reaper.accessor_loops = False
    item = reaper.add_item(sample, length=1, loops=1, D_STARTOFFS=1.5)
    stylize(reaper)
    assert "Glue it first" in reaper.message and len(item.takes) == 1


def test_items_that_cannot_be_stylized_are_named_and_the_rest_go_on(reaper, sample):
    stylize(reaper)
    assert reaper.message.startswith("No item is selected.")
    reaper.project.time_selection = (0, 0.5)
    reaper.add_item(MidiSource(4, []), name="Keys")
    reaper.add_item(sample, name="Late", position=4)
    reaper.add_item(sample).active = None
    reaper.add_item(Source(sample, was_offline=True), name="Lost").active.source.path = sample.with_name("gone.wav")
    reaper.add_item(Source(sample, is_offline=True, is_forced_offline=True), name="Parked")
    good = reaper.add_item(sample)
    stylize(reaper)
    lines = ["Late lies outside the time selection.", "An empty item", "Lost has no audio"]
    lines += ["Keys: It plays no notes.", "Parked: Reaper gave only silence"]
    assert all(line in printed for line, printed in zip(lines, reaper.console, strict=True))
    assert len(good.takes) == 2


def test_another_style_or_seed_starts_from_the_original_but_another_region_adds_on(reaper, sample):
    item, reaper.project.time_selection = reaper.add_item(sample), (0, 0.5)
    stylize(reaper)
    stylize(reaper, "new seed")
    for take in item.takes:
        take.texts["GUID"] += "copy"
    stylize(reaper)
    reaper.project.time_selection = (0.5, 1)
    stylize(reaper)
    names = [take.texts["P_NAME"] for take in item.takes[1:]]
    assert names == ["clip_erhu_1", "clip_erhu_2", "clip_erhu_3", "clip_erhu_3_erhu_1"]
    seeds = [recipe_of(take)["settings"]["seed"] for take in item.takes[1:3]]
    assert seeds == [0, int(reaper.stored["Retimbre", "v1.seed"])] and seeds[1] > 0


def test_empty_settings_leave_a_styles_own_alone(reaper, sample, served):
    library = Library(served.home)
    library.save(replace(library.load("erhu"), name="#1 R&B|soft", settings={"mix": 0.3, "tone": 0.1}))
    item = reaper.add_item(sample)
    reaper.act("Window")
    label = "#1 R&&B\xa6soft"
    reaper.wait(lambda: reaper.answers.append(label) or reaper.click("Style:") or f" {label}" in reaper.menu)
    edit_dials(reaper, {"Tone": "80 %"})
    stylize(reaper)
    library.delete("#1 R&B|soft")
    assert recipe_of(item.active)["settings"].items() >= {"mix": 0.3, "tone": 0.8}.items()


def test_the_method_is_chosen_in_the_settings(reaper, sample):
    item = reaper.add_item(sample, length=0.5)
    reaper.act("Window")
    edit_dials(reaper, {"Amount": "65"})
    edit_advanced(reaper, {"Method": "gram-time", "Steps": "1"})
    stylize(reaper)
    assert recipe_of(item.active)["settings"]["method"] == "gram-time"


def test_any_audio_file_can_be_the_style(reaper, sample, tmp_path):
    item = reaper.add_item(sample)
    reaper.act("Window")
    reaper.answers += ["Any audio file...", shutil.copy(sample, tmp_path / "old radio 50%25.wav")]
    reaper.click("Style:")
    stylize(reaper)
    assert recipe_of(item.active)["styles"] == [["old radio 50%25", 1]]


@pytest.mark.parametrize(
    ("label", "text", "span"),
    [
        ("Cleanup", "150", "0 to 100 %"),
        ("Steps", "2.5", "1 to 100"),
        ("Tail", "5 %", "0 to 30"),
        ("Quality", "1", "draft, standard, paper"),
        ("Loop", "maybe", "on, off"),
    ],
)
def test_a_bad_setting_is_explained_and_the_dialog_keeps_what_was_typed(reaper, label, text, span):
    reaper.act("Window")
    edit_advanced(reaper, typed := {label: text, "Highs": "50"}, None)
    assert reaper.boxes == [f'{label} cannot be "{text}". Give {span}.']
    assert reaper.dialogs[1] == reaper.dialogs[0] | typed and not reaper.stored


def test_a_dial_is_dragged_from_its_usual_value_and_a_right_click_puts_it_back_to_auto(reaper, sample):
    item = reaper.add_item(sample, length=0.5)
    reaper.act("Window")
    assert list(reaper.dials.items()) == [("Amount", "0 %"), *((label, "Auto") for label in [*FRONT_ROW.values()][1:])]
    for label, rise in [("Mix", -50), ("Mix", -4), ("Tone", 90), ("Keep bends", -400), ("Transpose", -50)]:
        reaper.click(label, rise=rise)
    reaper.click("Keep dynamics", rise=-118)  # it ends on the Learn button, which that does not press
    assert [*reaper.dials.values()] == ["0 %", "73 %", "100 %", "0 %", "1 %", "-12", "Auto"] and not reaper.dialogs
    reaper.click("Tone", button=2)
    stylize(reaper)
    wanted = {"mix": 0.73, "tone": SETTINGS["tone"].default, "follow_pitch": 0, "follow_level": 0.01, "transpose": -12}
    assert reaper.dials["Tone"] == "Auto" and recipe_of(item.active)["settings"].items() >= wanted.items()


def test_what_an_earlier_release_stored_is_shown_and_passes_through_both_dialogs_unchanged(reaper):
    earlier = {"strength": "0.655", "mix": "1", "follow_level": "0.07", "transpose": "-0.5", "highs": "0.2901"}
    earlier |= {"seed": "16777215", "loop": "on", "register": "auto", "ceiling": "-1"}
    reaper.state |= {("Retimbre", f"v1.{name}"): value for name, value in earlier.items()}
    before = {key: value for key, value in reaper.state.items() if key[1].startswith("v1.")}
    reaper.act("Window")
    assert [*reaper.dials.values()] == ["65.5 %", "100 %", "Auto", "Auto", "7 %", "-0.5", "Auto"]
    assert reaper.advanced == "Advanced: Seed 16777215, Highs 29.01 %, Loop on, Register auto, Ceiling -1"
    edit_dials(reaper, {})
    edit_advanced(reaper, {}, second_page={})
    assert {key: value for key, value in reaper.state.items() if value and key[1].startswith("v1.")} == before


def test_the_dialogs_hold_every_setting_and_a_tail_lies_past_the_items_end(reaper, sample):
    item = reaper.add_item(sample, position=3, length=0.5, D_STARTOFFS=0.25)
    reaper.act("Window")
    edit_dials(reaper, {"Transpose": "-12", "Words": "20"})
    edit_advanced(reaper, {"Tail": "1,5", "Ceiling": "-1"}, second_page={"Scale": "f# Minor", "Room": "30"})
    assert [*reaper.dialogs[0]] == [*FRONT_ROW.values()]
    assert sorted(one for page in reaper.dialogs for one in page) == sorted(label_of(s.name) for s in SOUND_SETTINGS)
    stylize(reaper)
    original, result = item.takes
    typed = {"tail": 1.5, "ceiling": -1, "words": 0.2, "scale": "F# minor", "room": 0.3}
    assert recipe_of(result)["settings"].items() >= typed.items()
    assert soundfile.info(result.source.path).duration == 2 and item.values["D_LENGTH"] == 0.5
    assert np.allclose(heard(result), heard(original), atol=1e-6) and "Lengthen the item by 1.5 s" in reaper.message


def test_learning_takes_every_selected_item_and_chooses_the_new_style(reaper, sample, served):
    link = reaper.resources / "Scripts/Retimbre/retimbre/link.lua"
    quick = 'function link.submit(verb, words) words[#words + 1] = "iterations" words[#words + 1] = 1'
    link.write_text(link.read_text().replace("function link.submit(verb, words)", quick))
    reaper.add_item(sample, length=2, name="bow.wav")
    reaper.add_item(sample, position=1, length=2)
    reaper.project.time_selection, reaper.answers = (0.5, 1.75), [{"Name": "Cello, muted"}]
    stylize(reaper, "Learn")
    assert reaper.dialogs == [{"Name": "bow"}] and reaper.stored["Retimbre", "v1.style"] == "Cello, muted"
    assert [example.seconds for example in Library(served.home).load("Cello, muted").examples] == [1.25, 0.75]
    Library(served.home).delete("Cello, muted")


def test_cancel_stops_the_running_job_and_those_behind_it(reaper, sample, served):
    reaper.state |= {("Retimbre", "v1.strength"): "1", ("Retimbre", "v1.seed"): str(HELD_SEED)}
    items = [reaper.add_item(sample) for _ in range(4)]
    reaper.act("Stylize selected")
    reaper.wait(lambda: "stylizing" in reaper.activity)
    assert reaper.activity.endswith("(and 3 more)") and len(list(served.home.glob("reaper-audio/*/*"))) <= 2
    stylize(reaper, "Cancel")
    assert [len(item.takes) for item in items] == [1] * 4 and not list(reaper.project.media.glob("*.wav"))


@pytest.mark.parametrize("change", ["trim", "slip", "stretch", "slope", "pitch envelope", "delete", "close"])
def test_if_the_item_changed_meanwhile_the_file_is_kept_and_named(reaper, sample, served, change):
    item = reaper.add_item(sample)
    item.active.stretch_markers = markers = [[0, 0, 0], [0.5, 0.6, 0]]
    until_submitted(reaper, served)
    {
        "stretch": lambda: markers[1].__setitem__(0, 0.55),
        "slope": lambda: markers[0].__setitem__(2, 0.2),
        "pitch envelope": lambda: item.active.envelopes.append(Envelope("PITCHENV", [(0, 2)])),
        "trim": lambda: item.values.update(D_LENGTH=0.5),
        "slip": lambda: item.active.values.update(D_STARTOFFS=0.1),
        "delete": reaper.project.items.clear,
        "close": lambda: setattr(reaper.project, "is_valid", False),
    }[change]()
    settle(reaper)
    [kept] = reaper.project.media.iterdir()
    assert reaper.console == [
        f"Retimbre: clip: The item changed meanwhile, so no take was added. The result is {kept}\n"
    ]
    assert len(item.takes) == 1 and not reaper.project.undo


def test_moving_the_item_changing_tabs_and_closing_the_window_lose_nothing(reaper, sample, served):
    item = reaper.add_item(sample)
    until_submitted(reaper, served)
    item.values["D_POSITION"], reaper.current, reaper.is_window_open = 30, Pointer(items=[]), False
    reaper.wait(lambda: not reaper.running)
    assert len(item.takes) == 2 and len(reaper.project.undo) == 1


def test_a_lost_reply_is_asked_for_again(reaper, sample, served):
    item = reaper.add_item(sample)
    until_submitted(reaper, served)

    def lose_done():
        replies = [path for path in served.home.glob("bridge/replies/*.msg") if b"/retimbre/done" in path.read_bytes()]
        return [path.unlink() for path in replies]

    wait_until(lose_done, lambda: None, lambda: "no reply")
    settle(reaper)
    assert len(item.takes) == 2


def test_an_error_of_the_engine_is_shown(reaper, sample):
    reaper.state["Retimbre", "v1.style"] = "erhuu"
    reaper.add_item(sample)
    stylize(reaper)
    assert reaper.message == "clip: There is no style called 'erhuu'. Did you mean 'erhu'?"


def test_an_engine_that_does_not_start_is_reported(reaper_for, home, sample):
    launched = []
    reaper = reaper_for(home, launched.append)
    reaper.state["Retimbre", "v1.style"] = "erhu"
    reaper.add_item(sample)
    reaper.act("Cancel")
    assert not launched and not reaper.is_window_open
    reaper.act("Stylize selected")
    assert reaper.activity == "Engine off. Starting it..." and len(launched) == 1
    for _ in range(70):
        reaper.clock += 1
        reaper.tick()
    assert reaper.activity == "Engine off"
    assert reaper.console == [f"Retimbre: clip: The engine did not start. Try again, or see {home}/engine.log\n"]


@pytest.mark.skipif(not shutil.which("luacheck"), reason="luacheck is not installed")
def test_the_scripts_pass_luacheck():
    checked = subprocess.run(["luacheck", "--quiet", "."], cwd=ROOT / "reaper", capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
