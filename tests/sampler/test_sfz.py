"""SFZ export, heard through sfizz."""

import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product

import numpy as np
import pysfizz
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from asking import stylize
from playing import beat, between, centroid_hz, cents_from, clip
from retimbre.audio.folders import Listing, audio_in
from retimbre.errors import RetimbreError
from retimbre.render.layout import slots_within
from retimbre.render.sfz import export_sfz
from retimbre_bridge.cli import app
from sequences import key, midi_file
from sounds import RATE, decibels, envelope, melody, save

HELD = ("chiptune", "drawbar-organ", "erhu", "supersaw", "synth-echo", "birds", "water")
STRUCK = ("glass-bells", "guitar", "steel-drum")
UNPITCHED = ("birds", "water")


def loaded(path):
    synth = pysfizz.Synth(RATE)
    assert synth.load_sfz_file(path)
    return synth


def heard(synth, note, seconds, velocity=100):
    return synth.render_note(note, velocity, seconds, seconds + 3).mean(0)


@pytest.fixture
def export(sampler_engine, tmp_path):
    def exported(style, name="out.sfz", **options):
        [preset] = sampler_engine.blend([style]).presets
        return export_sfz(preset, tmp_path / name, **options)

    yield exported
    shutil.rmtree(tmp_path)  # each export is some 25 MB


def sharpest_step(samples):
    """The highest prediction error of a second difference, over what is usual within 0.2 s of it."""
    rows = np.abs(np.diff(samples, 2))[: len(samples) // 8820 * 8820 - 8820].reshape(-1, 8820)
    return (rows.max(1) / rows.std(1)).max()


@pytest.mark.parametrize("style", HELD + STRUCK)
def test_sfizz_plays_each_kind_of_style(export, sampler_engine, style, tmp_path):
    synth = loaded(export(style).path)
    assert synth.playable_keys == list(range(128)) and sum(one.stat().st_size for one in tmp_path.rglob("*")) < 30e6
    for note in range(36, 85) if style not in UNPITCHED else ():
        assert abs(cents_from(between(heard(synth, note, 1), 0.05, 1), note)) < 10, note
    sound = heard(synth, 61, 10)
    assert decibels(sound[-RATE // 10 :]) < -90 and np.abs(sound).max() < 1
    if style in HELD:
        assert np.ptp(envelope(between(sound, 2, 10), 2 * RATE)) < 1.5 and decibels(between(sound, 9, 10)) > -45
        same_key = {"rate": RATE, "register": "clip"}  # or birds would move up, and the export does not
        own = stylize(sampler_engine, midi_file(tmp_path / "a.mid", key(61, 0, 10)), [style], None, same_key)
        assert sharpest_step(between(sound, 1, 10)) < 1.5 * sharpest_step(between(own.audio.mean(1), 1, 10))
    else:
        assert decibels(between(sound, 3, 4)) < decibels(between(sound, 0, 0.5)) - 12


def test_round_robins_differ_and_come_round(export):
    synth = loaded(export("erhu").path)
    first, second, third = (heard(synth, 69, 0.5)[: RATE // 2] for _ in range(3))
    assert decibels(first - second) > decibels(first) - 30 and decibels(first - third) < decibels(first) - 60


def test_soft_notes_are_duller_and_the_level_does_not_jump_between_layers(export):
    synth = loaded(export("solo-cello").path)
    notes = {one: [heard(synth, 55, 1, one)[:RATE] for _ in range(2)] for one in (30, 59, 60, 95, 96, 127)}
    over_the_curve = [decibels(np.concatenate(turns)) - 40 * np.log10(one) for one, turns in notes.items()]
    soft, medium, loud = (np.mean([*map(centroid_hz, notes[one])]) for one in (59, 60, 96))
    assert np.ptp(over_the_curve) < 1.5 and soft < medium < loud and soft < 0.9 * loud


def test_a_slow_attack_is_the_players_envelope_and_takes_no_room(export, sampler_engine, tmp_path):
    pad = replace(sampler_engine.library.load("warm-pad"), settings={"attack": 10})
    levels = envelope(heard(loaded(export(pad).path), 60, 12)[: 12 * RATE], 2 * RATE)
    assert (np.diff(levels[:5]) > 1).all() and sum(one.stat().st_size for one in tmp_path.rglob("*")) < 30e6


@given(st.floats(0, 400), st.floats(-20, 150), st.sampled_from([0, 60]))
def test_a_layout_fits_and_gives_each_key_and_velocity_one_sample(most, middle, lowest):
    slots = slots_within(most, middle, lowest)
    firsts = [(note, one) for slot in slots if not slot.turn for note in slot.keys for one in slot.layer.velocities]
    assert sorted(firsts) == list(product(range(lowest, 128), range(1, 128)))
    assert len(slots) <= max(most, 24) and len({slot.layer for slot in slots}) > 1


def test_a_drum_style_is_a_kit_with_tuned_notes_above(export):
    exported = export(clip(beat(["kick", "hat", "snare", "hat"] * 3)))
    synth = loaded(exported.path)
    kick, snare, hat = (heard(synth, note, 0.01) for note in (36, 38, 42))
    assert 4 * centroid_hz(kick) < centroid_hz(snare) < centroid_hz(hat) / 1.5 and "kit" in str(exported)
    assert decibels(between(kick, 0.05, 0.1)) > decibels(between(kick, 0, 0.05)) - 15
    assert abs(cents_from(between(heard(synth, 69, 0.6), 0.1, 0.6), 69)) < 15


@pytest.mark.skipif(not shutil.which("sndfile-info"), reason="sndfile-programs is not installed")
def test_the_wavs_carry_the_root_and_the_loop_of_their_regions(export):
    exported = export("chiptune")
    for line in exported.path.read_text().splitlines()[3::9]:
        region = dict(re.findall(r"(\w+)=(\S+)", line))
        info = subprocess.run(["sndfile-info", exported.path.parent / region["sample"]], capture_output=True, text=True)
        found = re.search(r"Midi Note\s*: (\d+).*Start :\s*(\d+)\s*End :\s*(\d+)", info.stdout, re.S).groups()
        assert found == (region["pitch_keycenter"], region["loop_start"], region["loop_end"])


def test_a_name_stays_text(export, sampler_engine, tmp_path):
    name = '../$a <region> sample=*sine #include "x" */ 二胡'
    exported = export(replace(sampler_engine.library.load("chiptune"), name=name), "my #1 a=b.sfz")
    assert sorted(tmp_path.iterdir()) == sorted([exported.path, exported.folder])
    assert exported.path.read_text("utf-8").count("<region>") == exported.samples == len([*exported.folder.iterdir()])
    assert abs(cents_from(between(heard(loaded(exported.path), 61, 1), 0.1, 1), 61)) < 10


def test_nothing_is_replaced_unasked_and_no_sample_ever(export, tmp_path):
    first = export("chiptune")
    text, samples = first.path.read_bytes(), {path: path.read_bytes() for path in first.folder.iterdir()}
    with pytest.raises(RetimbreError, match="already exists"):
        export("supersaw")
    assert first.path.read_bytes() == text
    assert export("supersaw", replace=True).folder != first.folder and first.path.read_bytes() != text
    assert all(path.read_bytes() == data for path, data in samples.items())


def test_the_command(tmp_path):
    result = CliRunner().invoke(app, ["presets", "export", "chiptune", str(tmp_path / "new" / "Chip.SFZ")])
    assert result.exit_code == 0 and "Keep the two together" in result.output
    assert loaded(tmp_path / "new" / "Chip.SFZ").playable_keys


def test_an_export_that_fails_takes_back_only_its_own_samples(export, tmp_path):
    (tmp_path / "out.sfz").mkdir()
    with pytest.raises(RetimbreError, match="Cannot write"):
        export("chiptune", replace=True)
    assert [path.name for path in tmp_path.iterdir()] == ["out.sfz"]
    first = export("chiptune", "out!.sfz")  # its samples go to the same folder
    with pytest.raises(RetimbreError, match="Cannot write"):
        export("chiptune", replace=True)
    assert len(list(first.folder.iterdir())) == first.samples


def test_an_export_into_a_styles_folder_adds_no_examples(export, tmp_path):
    example = save(tmp_path / "kit" / "a.wav", melody(1))
    export("chiptune", "kit/kit.sfz")
    assert audio_in(example.parent, Listing()) == [example]
