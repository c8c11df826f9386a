"""MIDI items and the JSFX's envelopes, in a fake Reaper against a real engine."""

import re

import numpy as np
import pytest
import soxr

from hosts.fakes.reaper import Container, Envelope, MidiSource
from hosts.stage import needs_lua, stereo_clip
from hosts.studio import recipe_of
from playing import between, cents_from
from retimbre.settings import curves_in
from sounds import RATE, decibels

pytestmark = needs_lua
JSFX = "Retimbre.jsfx"


@pytest.fixture
def reaper(reaper_for, served):
    host = reaper_for(served.home)
    host.state["Retimbre", "v1.style"] = "chiptune"
    return host


def stylize(reaper):
    reaper.act("Stylize selected")
    reaper.wait(lambda: reaper.activity == "Ready")


def assert_plays(take, notes):
    """Each (second, key) starts within 2 ms, out of near silence."""
    sound = soxr.resample(take.source.samples[:, 0], take.source.rate, RATE)
    for time, key in notes:
        assert abs(cents_from(between(sound, time + 0.02, time + 0.1), key)) < 15
        if time:
            before, after = between(sound, time - 0.012, time - 0.002), between(sound, time + 0.002, time + 0.012)
            assert decibels(after) > decibels(before) + 15


def test_a_looped_item_is_unrolled_through_a_tempo_change_and_its_instrument_stays_behind(reaper):
    reaper.tempo_map = [(0, 0), (6, 3), (106, 103)]  # 120, and from the third second 60
    source = MidiSource(2, [(0, 0.25, 60), (0.5, 0.75, 90), (1, 1.25, 67)], muted=[1])
    item = reaper.add_item(source, position=1.5, length=4, loops=1, name="Keys", D_STARTOFFS=0.5, D_PITCH=2)
    item.active.effects.append("ReaSynth")
    reaper.project.time_selection = (2, 2.5)
    stylize(reaper)
    result = item.takes[1]
    assert item.active is result and result.source.path.name == "Keys_chiptune_1.wav" and not result.effects
    assert (result.values["D_STARTOFFS"], result.values["D_PITCH"]) == (0, 0)
    assert_plays(result, [(0, 69), (0.5, 62), (1, 69), (1.5, 62), (2.5, 69), (3.5, 62)])
    reaper.act("Stylize again")
    reaper.wait(lambda: len(item.takes) == 3)
    assert item.active.source.path.name == "Keys_chiptune_2.wav"


def test_a_faster_take_with_a_bend_from_before_its_edge(reaper):
    source = MidiSource(4, [(0, 1.5, 60), (3, 3.5, 64)], [(0.5, 0xE0, 0, 96), (0.6, 0xC0, 5, 0)])
    item = reaper.add_item(source, position=1, length=1.8, loops=1, D_STARTOFFS=0.5, D_PLAYRATE=2)
    stylize(reaper)
    assert_plays(item.active, [(0, 61), (0.5, 65), (0.75, 61), (1.5, 65)])


def test_a_source_with_a_tempo_of_its_own_loops_at_its_length_in_seconds(reaper):
    source = MidiSource(2, [(0, 0.25, 60), (1, 1.25, 61)], tempo=80)
    item = reaper.add_item(source, position=1, length=2, loops=1, D_PLAYRATE=1.5)
    stylize(reaper)
    assert_plays(item.active, [(0, 60), (0.5, 61), (1, 60), (1.5, 61)])


@pytest.mark.parametrize(
    ("shape", "tension", "semitones"),
    [
        (0, 0, [0, 0]),
        (1, 0, [0.5, 1.5]),
        (2, 0, [0.31, 1.69]),
        (3, 0, [1.16, 1.97]),
        (4, 0, [0.03, 0.84]),
        (5, 0, [0.5, 1.5]),
    ],
    ids=["square", "linear", "slow start and end", "fast start", "fast end", "bezier"],
)
def test_a_bend_has_the_shape_that_it_was_drawn_with(reaper, shape, tension, semitones):
    controllers = [(0, 0xE0, 0, 64), (1, 0xB0, 10, 64), (8, 0xE0, 127, 127)]
    item = reaper.add_item(MidiSource(9, [(0, 9, 60)], controllers, shapes={0: (shape, tension)}), length=4.5)
    stylize(reaper)
    sound = soxr.resample(item.active.source.samples[:, 0], item.active.source.rate, RATE)
    cents = [
        cents_from(between(sound, time - 0.05, time + 0.05), 60 + bend)
        for time, bend in zip((1, 3), semitones, strict=True)
    ]
    assert cents == pytest.approx([0, 0], abs=10)


def test_notes_that_are_edited_meanwhile_get_no_take(reaper):
    item = reaper.add_item(MidiSource(2, [(0, 1, 60)]))
    reaper.act("Stylize selected")
    item.active.source.notes = [(0, 1, 61)]
    reaper.wait(lambda: reaper.console)
    assert "changed" in reaper.console[0] and len(item.takes) == 1


def slider(reaper, name):
    text = (reaper.resources / "Effects" / JSFX).read_text()
    return f"PARMENV {int(re.search(rf'^slider([0-9]+):.*>{name}$', text, re.M)[1]) - 1} {JSFX}"


def test_the_sliders_never_move(reaper):
    names = re.findall(r"^slider\d+:\S+<\S+>(.*)$", (reaper.resources / "Effects" / JSFX).read_text(), re.M)
    stored = "blend,strength,guidance,mix,tone,highs,follow level,cleanup,follow pitch,transpose"
    assert ",".join(names).startswith(stored)


def test_envelopes_become_curves_in_the_items_time(reaper, tmp_path):
    item = reaper.add_item(stereo_clip(tmp_path / "a.wav", 4), position=10, length=2, D_PLAYRATE=2)
    reaper.track.effects += ["ReaEQ", JSFX]
    item.active.effects.append(JSFX)
    wave = [(10 + time, 0.5 + 0.5 * np.sin(8 * time)) for time in np.arange(0, 2.1, 0.005)]
    reaper.track.envelopes += [
        Envelope("PARMENV 1 ReaEQ", [(0, 0)]),
        Envelope(slider(reaper, "blend"), [(0, 0), (10.5, 0), (11.5, 1)]),
        Envelope(slider(reaper, "mix"), wave),
        off := Envelope(slider(reaper, "highs"), [(0, 0)]),
    ]
    off.is_active = False
    item.active.envelopes.append(Envelope(slider(reaper, "transpose"), [(0, 0), (4, 12)]))
    reaper.act("Window")
    while " supersaw" not in reaper.menu:  # until the list of styles has come
        reaper.answers.append("supersaw")
        reaper.click("Blend with")
    stylize(reaper)
    recipe = recipe_of(item.active.source.path)
    curves = curves_in(recipe["settings"]["curve"])
    assert [name for name, _ in recipe["styles"]] == ["chiptune", "supersaw"]
    assert curves.keys() == {"blend", "mix", "transpose"} and curves["transpose"] == ((0, 0), (2, 12))
    assert curves["blend"] == ((0, 0), (0.5, 0), (1.5, 1), (2, 1))
    times = np.arange(0, 2, 0.01)
    assert np.interp(times, *np.array(curves["mix"]).T) == pytest.approx(0.5 + 0.5 * np.sin(8 * times), abs=0.01)


@pytest.mark.parametrize("on_take", [False, True])
@pytest.mark.parametrize("bypassed", [False, True])
def test_curves_are_found_inside_containers(reaper, tmp_path, on_take, bypassed):
    item = reaper.add_item(stereo_clip(tmp_path / "a.wav"))
    owner, mix = item.active if on_take else reaper.track, int(slider(reaper, "mix").split()[1])
    inner = Container("inner", ["ReaEQ", JSFX], [("ReaEQ", mix), (JSFX, mix)])
    outer = Container("outer", [inner], [(inner, 1), (inner, 0)])
    owner.effects, owner.bypassed = ["ReaComp", outer], [inner] if bypassed else []
    owner.envelopes = [
        Envelope("PARMENV 0 outer", [(0, 0), (1, 1)]),
        Envelope("PARMENV 1 outer", [(0, 0.5)]),
        Envelope(slider(reaper, "transpose"), [(0, 0), (1, 12)]),
    ]
    stylize(reaper)
    curves = curves_in(recipe_of(item.active.source.path)["settings"].get("curve", ""))
    assert curves == ({} if bypassed else {"mix": ((0, 0), (1, 1)), "transpose": ((0, 0), (1, 12))})
