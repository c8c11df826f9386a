"""What is found in an example."""

from dataclasses import replace

import numpy as np
import pytest

from playing import FIXTURES, beat, between, cents_from, clip, line, tone
from retimbre.corpus import checking
from retimbre.corpus.survey import corpus_of
from retimbre.styles.examples import gather
from sounds import AUDIO, RATE, band, decibels, melody, needs_audio, noise

SCALE = [0, 2, 4, 5, 7, 9, 11, 12]


def instrument(*sources):
    return corpus_of(gather([clip(one) if isinstance(one, np.ndarray) else one for one in sources])[0])


def assert_plays_a_scale(played, example, root):
    keys = [max(root - 5, 28) + step for step in SCALE]
    out = played(line(keys), example)
    errors = [cents_from(between(out, 0.5 * n + 0.04, 0.5 * n + 0.45), key) for n, key in enumerate(keys)]
    assert np.abs(errors).max() < 10, example


@pytest.mark.parametrize(("name", "kind"), [("cello-57", "held"), ("sax-64", "held"), ("bass-36", "struck")])
def test_one_real_note_is_found_and_plays_in_tune(played, name, kind):
    [unit] = instrument(FIXTURES / f"{name}.flac").units
    assert (unit.kind, round(unit.key)) == (f"{kind} note", int(name[-2:]))
    assert_plays_a_scale(played, FIXTURES / f"{name}.flac", round(unit.key))


@needs_audio
@pytest.mark.parametrize("name", ["alto-sax", "cello", "upright-bass"])
def test_every_recorded_note_plays_a_scale_in_tune(played, name):
    for path in sorted((AUDIO / "instruments" / name).iterdir()):
        assert_plays_a_scale(played, path, int(path.stem))


def test_an_example_that_is_out_of_tune_and_drifts_plays_in_tune(played):
    assert_plays_a_scale(played, tone(60.4, 1.5, bend=np.linspace(0.4, -0.4, round(1.5 * RATE))), 60)


def test_breath_that_goes_on_under_the_examples_phrase_is_played_too(played):
    breathy = melody(4) + 0.2 * band(noise(4), 3000, 8000).astype(np.float32)
    example, out = (decibels(band(one, 4000, 7000)) - decibels(one) for one in (breathy, played(tone(64, 1), breathy)))
    assert out == pytest.approx(example, abs=3)


def test_sharp_drops_in_a_texture_leave_the_result_its_headroom(played):
    rain = noise(4)
    rain[np.random.default_rng(0).integers(len(rain), size=12)] = 60 * rain.std()
    out = played(0.1 * tone(60, 4), rain / np.abs(rain).max())
    assert np.abs(out).max() < 12 * out.std()


def test_a_folder_of_samples_gives_a_unit_for_each():
    found = instrument(*(tone(key, 0.8) for key in (45, 57, 69, 81)))
    assert sorted(round(unit.key) for unit in found.units) == [45, 57, 69, 81]


def test_a_chord_as_the_example_plays_single_notes(played):
    out = between(played(tone(62, 1), sum(tone(key, 1.5) for key in (57, 61, 64))), 0.1, 0.9)
    power = np.abs(np.fft.rfft(out * np.hanning(len(out)))) ** 2
    orders = np.fft.rfftfreq(len(out), 1 / RATE) / 293.66
    assert power[np.abs(orders - np.rint(orders)) < 0.06].sum() > 0.98 * power.sum()


def test_a_stereo_example_keeps_its_side():
    wide = np.stack([tone(60, 1), tone(60.1, 1)], 1)
    assert instrument(wide).units[0].partials.side is not None
    assert instrument(tone(60, 1)).units[0].partials.side is None


def test_drums_give_strokes_and_noise_gives_a_bed():
    kit, hiss = instrument(beat(["kick", "hat", "snare", "hat"])), instrument(noise(2))
    assert len(kit.strokes) == 4 and kit.bed_level < 0.05
    assert not hiss.strokes and hiss.bed_level >= 1


def test_a_unit_with_a_wrong_root_is_left_out_when_it_is_heard_back():
    [good] = instrument(tone(60, 1)).units
    wrong = replace(good, partials=replace(good.partials, ratios=good.partials.ratios * 2 ** (1.5 / 12)))
    kept, warnings = checking.checked([wrong, good, wrong])
    assert [unit.partials for unit in kept] == [good.partials] and "only 1 of its 3" in warnings[0]


def test_an_instrument_that_is_all_out_of_tune_falls_back_and_says_so(rendered, monkeypatch):
    monkeypatch.setattr(checking, "_IN_TUNE", 0)
    result = rendered(tone(57, 1), tone(61.3, 1.1))
    assert "did not play back in tune" in result.notes[0]
    assert abs(cents_from(result.audio[:, 0], 57)) < 10


@pytest.mark.parametrize(
    "example",
    [np.ones(1), np.eye(1, RATE, 9000)[0], np.ones(RATE), noise(0.01), noise(3, 2), tone(110, 1), tone(12, 1)],
    ids=["one sample", "a click", "DC", "10 ms", "noise", "very high", "very low"],
)
def test_an_odd_example_still_plays_the_note(played, example):
    out = played(np.pad(tone(57, 0.8), RATE // 10), example.astype(np.float32))
    assert decibels(between(out, 0.3, 0.6)) > -45
    assert abs(cents_from(between(out, 0.15, 0.9), 57)) < 20


def test_a_long_example_is_sampled_all_through():
    long = np.concatenate([np.tile(line([key]), 1200) for key in (50, 74)])
    assert {round(unit.key) for unit in instrument(long).units} == {50, 74}


def test_a_kit_with_a_drum_or_two_that_ring_is_not_birdsong():
    age = np.arange(RATE // 3) / RATE
    slaps = [noise(1 / 3) * np.exp(-age * fall) for fall in range(30, 70, 5)]
    rings = [0.3 * np.sin(2 * np.pi * hertz * age) * np.exp(-age * 25) for hertz in (760, 840)]
    kit = instrument(*(shot.astype(np.float32) for shot in (*slaps, *rings)))
    assert {unit.kind for unit in kit.units} == {"resonance"} and len(kit.strokes) >= len(slaps)
