"""A user's corrections of a style's units."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from playing import beat, between, cents_from, clip, hertz, line, tone
from retimbre.corpus.checking import played
from retimbre.corpus.description import inventory_of
from retimbre.corpus.inventory import likeness
from retimbre.corpus.survey import survey
from retimbre.render.multisample import Multisample
from retimbre.styles.cache import Cache
from retimbre.styles.corrections import HIGHEST_ROOT, LOWEST_ROOT, Correction
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.styles.library import Library
from sounds import RATE, strongest_hz


def examples_of(*sounds):
    return gather([clip(sound) for sound in sounds])[0]


def corrected(examples, *corrections):
    return (replace(examples[0], corrections=corrections), *examples[1:])


def test_units_are_found_where_they_lie():
    late = np.r_[np.zeros(17 * RATE, np.float32), line([64, 67])]
    _, found = survey(examples_of(tone(57, 0.5), late))
    assert [(one.example, one.root) for one in found] == [(0, 57), (1, 64), (1, 67)]
    assert [one.detected.start / RATE for one in found] == pytest.approx([0, 17, 17.5], abs=0.03)


def test_a_root_acts_on_renders_and_keys_and_travels_with_the_preset(engine, tmp_path):
    def heard(style):
        audio = stylize(engine, clip(tone(62, 0.5)), [style], None, {"register": "clip"}).audio
        return between(audio.squeeze(), 0.1, 0.4)

    library = engine.library
    library.save(Preset("a", examples_of(tone(57, 0.6))))
    assert abs(cents_from(heard("a"), 62)) < 5
    [found] = survey(library.load("a").examples)[1]
    library.correct("a", 0, found.changed(used=True, root=59))
    assert abs(cents_from(heard("a"), 60)) < 5
    library.edit("a", tags=("x",))
    library.rename("a", "b")
    library.export("b", file := tmp_path / "b.safetensors")
    (other := Library(tmp_path / "other")).add(file)
    zone = next(zone for zone in Multisample(other.load("b"), Cache()).zones() if zone.root == 60)
    assert abs(cents_from(zone.audio[RATE // 10 : RATE, 0], 58)) < 5

    [found] = survey(library.load("b").examples)[1]
    assert not library.correct("b", 0, found.changed(used=True, root=57)).header.clips[0].corrections


def test_a_note_heard_an_octave_high_gets_its_odd_harmonics_back():
    examples = examples_of(tone(57, 0.8) + 0.04 * tone(45, 0.8))
    [found] = [one for one in survey(examples)[1] if one.root == 57]
    [unit] = [
        one.sound for one in survey(corrected(examples, found.changed(used=True, root=45)))[1] if one.correction.root
    ]
    assert unit.key == pytest.approx(45, abs=0.05)
    assert unit.sustained[2] / unit.sustained[1] == pytest.approx(0.04 / 3, rel=0.2)


@pytest.mark.parametrize("root", [LOWEST_ROOT, 45, 56, 64, 69, HIGHEST_ROOT])
def test_any_root_plays_the_recorded_pitch(root):
    examples = examples_of(tone(57, 0.4, decay=20))
    [found] = survey(examples)[1]
    [unit] = survey(corrected(examples, found.changed(used=True, root=root)))[0].units
    assert strongest_hz(played(unit, root)) == pytest.approx(hertz(57), rel=0.02)


def test_one_note_of_a_chord_is_switched_off_though_the_analysis_has_moved():
    examples = examples_of(sum(tone(key, 1) for key in (57, 61, 64)))
    place = next(one.detected for one in survey(examples)[1] if one.root == 61)
    moved = Correction(start=place.start + 900, end=place.end // 2, heard=61.3, off=True)
    elsewhere = Correction(start=5 * RATE, end=6 * RATE, heard=57, off=True)
    instrument, found = survey(examples := corrected(examples, moved, elsewhere))
    assert sorted(round(unit.key) for unit in instrument.units) == [57, 64]
    lines = list(inventory_of(examples, found))
    assert [line.split()[2] for line in lines if "switched off" in line] == ["C#4"]
    assert "at 5.00 s" in lines[-1]


def test_a_stroke_is_switched_off():
    examples = examples_of(beat(["kick", "snare", "hat", "snare", "hat"]))
    before, found = survey(examples)
    kick = min((one for one in found if one.kind == "stroke"), key=lambda one: one.sound.brightness)
    assert kick.detected.start / RATE == pytest.approx(0.25, abs=0.02)
    after, _ = survey(corrected(examples, kick.changed(used=False, root=None)))
    assert [one.brightness for one in after.strokes] == [one.brightness for one in before.strokes[1:]]


def test_with_every_note_off_it_still_plays_and_says_so():
    examples = examples_of(tone(57, 0.5))
    instrument, _ = survey(corrected(examples, survey(examples)[1][0].changed(used=False, root=57)))
    assert instrument.units and "switched off" in instrument.warnings[0]


def test_a_note_that_was_left_out_is_brought_in(monkeypatch):
    monkeypatch.setattr("retimbre.corpus.checking._IN_TUNE", 0)
    examples = examples_of(tone(57, 0.5))
    instrument, found = survey(examples)
    [note] = [one for one in found if one.root]
    assert not instrument.pitched and not note.used
    instrument, _ = survey(corrected(examples, note.changed(used=True, root=57)))
    assert instrument.pitched and not instrument.warnings


spans = st.tuples(st.integers(0, 900), st.integers(1, 100), st.none() | st.floats(0, 127))
places = spans.map(lambda span: Correction(start=span[0], end=span[0] + span[1], heard=span[2]))


@given(places, places)
def test_no_place_is_liker_than_a_corrections_own(one, other):
    assert likeness(one, other) <= likeness(one, one) == 1
    assert likeness(one, other) <= 0 or (one.start < other.end and other.start < one.end)
