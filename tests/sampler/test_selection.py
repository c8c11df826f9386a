"""What the synth chooses from an example, and how much of the recording itself it plays."""

from dataclasses import replace

import numpy as np
import pytest

from asking import stylize
from playing import beat, between, cents_from, clip, drum, hertz, line, tone
from retimbre.styles.examples import SampleLoop, gather
from retimbre.styles.format import Preset
from sequences import key, midi_file
from sounds import AUDIO, RATE, band, decibels, envelope, needs_audio, noise, strongest_hz


@pytest.fixture
def keys(sampler_engine, tmp_path):
    """A half-second note each second, from pairs of a key and a velocity. It gives each one's audio."""

    def play(style, *notes, channel=0):
        path = midi_file(
            tmp_path / "a.mid", *(key(k, n, n + 0.5, v, channel) for n, (k, v) in enumerate(notes)), seconds=len(notes)
        )
        out = stylize(sampler_engine, path, [style], None, {"rate": RATE}).audio.mean(1)
        return [between(out, n, n + 1) for n in range(len(notes))]

    return play


def preset(*sounds, **stated):
    return Preset("a", tuple(replace(one, **stated) for one in gather([clip(np.float32(one)) for one in sounds])[0]))


def harmonic_db(samples, root, order):
    note = between(samples, 0.05, 0.45)
    return decibels(band(note, (order - 0.2) * hertz(root), (order + 0.2) * hertz(root))) - decibels(note)


def test_at_its_own_key_a_note_is_the_recording_with_its_attack_and_its_top(keys):
    click = np.pad(band(noise(0.01), 2000, 9000) * 4, (0, RATE - RATE // 100))
    example = tone(57, 1, decay=15) + click + 0.05 * band(noise(1), 15_000, 20_000) * 0.18 ** np.linspace(0, 1, RATE)
    [out] = keys(preset(example), (57, 127))
    own, wanted = out[: RATE // 3], example[: RATE // 3]
    for low, high in ((100, 2000), (3000, 9000), (17_000, 20_000)):
        likeness = np.fft.irfft(np.fft.rfft(band(own, low, high)) * np.fft.rfft(band(wanted, low, high)).conj())
        assert np.abs(likeness).max() > 0.8 * np.linalg.norm(band(own, low, high)) * np.linalg.norm(
            band(wanted, low, high)
        )


def test_a_velocity_takes_its_layer_and_repeated_notes_differ(keys):
    layers = preset(tone(60, 1, harmonics=20), 0.1 * tone(60, 1, harmonics=3), 0.3 * tone(60, 1, harmonics=6))
    notes = keys(layers, *[(60, 127)] * 4, *[(60, 70)] * 4, *[(60, 40)] * 4)
    tenth, fifth = (np.reshape([harmonic_db(note, 60, order) for note in notes], (3, 4)) for order in (10, 5))
    assert np.ptp(tenth[0]) < 3 and tenth[0].min() > tenth[1:].max() + 20 and fifth[1].min() > fifth[2].max() + 20
    assert decibels(notes[0] - notes[1]) > decibels(notes[0]) - 35


def test_the_tone_moves_smoothly_between_a_dull_note_and_a_bright_one(keys):
    dull = sum(tone(60, 1, harmonics=n) * weight for n, weight in ((2, 0.9), (20, 0.1)))
    notes = keys(preset(dull, tone(64, 1, harmonics=20)), *((k, 127) for k in range(60, 65)))
    shares = [decibels(band(note, 1200, 5000)) - decibels(note) for note in notes]
    assert shares[-1] - shares[0] > 8 and np.abs(np.diff(shares)).max() < 8


@needs_audio
def test_neighbouring_keys_of_a_real_phrase_are_alike(keys):
    notes = keys(AUDIO / "content/sax-phrase.flac", *((k, 110) for k in range(58, 76)))
    assert np.abs(np.diff([decibels(band(note, 1200, 9000)) - decibels(note) for note in notes])).max() < 8


def test_a_stated_root_is_believed_where_the_sound_has_its_harmonics(keys):
    weak = tone(60, 1) + 0.02 * tone(48, 1)
    assert strongest_hz(keys(preset(weak, root=48), (48, 100))[0]) == pytest.approx(hertz(60), rel=0.01)
    assert abs(cents_from(keys(preset(tone(57, 1), root=60), (60, 100))[0][: RATE // 2], 60)) < 5


def test_a_looped_single_cycle_is_a_held_note(keys):
    cycle = sum(np.sin(2 * np.pi * n * np.arange(600) / 600) / n for n in range(1, 60, 2))
    [out] = keys(preset(cycle, loop=SampleLoop(start=0, stop=600)), (48, 100))
    assert np.ptp(envelope(between(out, 0.05, 0.45), RATE // 10)) < 1
    assert harmonic_db(out, 48, 2) < -40 and harmonic_db(out, 48, 3) == pytest.approx(-10, abs=3)


def test_a_kit_cut_from_a_loop_plays_one_hit_for_one_hit(keys):
    loop = beat(["kick", "snare", "hat"] * 2)
    for at in range(RATE * 3 // 8, len(loop) - RATE // 4, RATE // 4):  # ghost notes, too soft to be strokes
        loop[at : at + RATE // 4] += 0.15 * drum("hat", at)
    for out in keys(preset(loop), (36, 100), (38, 100), channel=9):
        assert np.argmax(np.abs(out) > 0.25 * np.abs(out).max()) < 0.005 * RATE
        highs = envelope(band(out, 7000, 16_000), RATE // 100)
        assert highs[11:16].max() < highs[7:11].max() + 3 or highs[11:16].max() < decibels(out[: RATE // 25]) - 50


def test_a_region_is_in_the_octave_of_the_whole(rendered):
    tune, example = line([52, 55, 72, 74, 76, 77, 79, 76]), tone(74, 1)
    whole, region = (rendered(tune, example, register="auto", **cut).audio[:, 0] for cut in ({}, {"end": 1}))
    alone = rendered(tune[:RATE], example, register="auto").audio[:, 0]
    first = [strongest_hz(between(out, 0.05, 0.4)) for out in (whole, region, alone)]
    assert first[1] == pytest.approx(first[0], rel=0.01) and first[2] > 1.9 * first[0]


def test_above_its_default_strength_hands_the_playing_to_the_example(played):
    keys, example = (41, 50, 57, 62, 67, 71), tone(72, 1.5, harmonics=1) + 0.1 * band(noise(1.5), 5000, 9000)
    chord = sum(tone(key, 1.5, decay=20) for key in keys)
    usual, strong = (played(chord, np.float32(example), register="auto", strength=value) for value in (0.65, 1))

    def notes(out):
        levels = [decibels(band(out, hertz(key - 0.4), hertz(key + 0.4))) for key in range(36, 90)]
        return [key for key, level in enumerate(levels, 36) if level > max(levels) - 12]

    def fall(out):
        return decibels(between(out, 0.1, 0.3)) - decibels(between(out, 1, 1.2))

    assert len(notes(strong)) <= 3 < len(notes(usual)) and min(notes(usual)) < 66 <= min(notes(strong))
    assert fall(strong) < 3 < 8 < fall(usual)
    assert decibels(band(strong, 5000, 9000)) - decibels(strong) > decibels(band(usual, 5000, 9000)) - decibels(usual)


@needs_audio
def test_an_orchestra_as_the_example_plays_a_chord_with_pitches(played):
    out = between(
        played(sum(tone(k, 1.5) for k in (55, 59, 62)), AUDIO / "content/strings-hungarian-dance.ogg"), 0.2, 1.4
    )
    power, hertzes = np.abs(np.fft.rfft(out * np.hanning(len(out)))) ** 2, np.fft.rfftfreq(len(out), 1 / RATE)
    near = np.any(
        [np.abs(hertzes / hertz(k) / np.maximum(np.rint(hertzes / hertz(k)), 1) - 1) < 0.02 for k in (55, 59, 62)], 0
    )
    assert power[near].sum() > 0.85 * power.sum()


def test_a_stray_note_does_not_silence_an_ambience(played):
    surf = band(noise(4), 200, 4000).astype(np.float32)
    surf[2 * RATE :][: RATE // 2] += 0.1 * tone(72, 0.5)
    assert np.ptp(envelope(between(played(surf, tone(60, 1)), 0.5, 3.5), RATE // 4)) < 5


def long_note(sampler_engine, tmp_path, example, on=60):
    path = midi_file(tmp_path / "a.mid", key(on, 0, 3, 100))
    return between(stylize(sampler_engine, path, [preset(example)], None, {"rate": RATE}).audio.mean(1), 0.5, 2.9)


def test_a_held_note_does_not_loop_through_a_change_of_vowel(sampler_engine, tmp_path):
    bright, dull, closing = tone(60, 0.7), tone(60, 0.7, harmonics=2), np.arange(round(0.7 * RATE)) / RATE > 0.45
    out = long_note(sampler_engine, tmp_path, np.where(closing, dull, bright))
    levels = [decibels(part) for part in np.array_split(band(out, 1000, 3000), 48)]
    assert np.ptp(levels) < 3


def test_a_singers_falling_syllables_are_held_notes(sampler_engine, tmp_path):
    falling = [tone(key, 0.4, vibrato=0.6, decay=decay) for key, decay in [(60, 20), (62, 20), (64, 0), (59, 20)]]
    out = long_note(sampler_engine, tmp_path, np.concatenate([np.pad(one, (0, RATE // 10)) for one in falling]))
    assert decibels(between(out, 2, 2.4)) > decibels(between(out, 0, 0.4)) - 3


def test_a_soft_hat_on_a_loud_kick_does_not_duck_the_chord_to_its_own_level(played):
    def dip(hat):
        chord, hit = sum(tone(key, 2) for key in (53, 57, 60)) / 2, 2 * drum("kick") + hat * drum("hat")
        chord[RATE:][: len(hit)] += hit
        out = played(chord, tone(57, 2))
        return decibels(between(out, 0.975, 0.99)) - decibels(between(out, 0.5, 0.8))

    assert dip(0.5) > dip(0) - 3


def test_a_held_note_that_was_cut_out_of_a_phrase_starts_with_no_click(keys):
    phrase = tone(57, 2, harmonics=6, bend=np.interp(np.arange(2 * RATE) / RATE, [0.3, 0.31], [0, 5]))
    out = np.concatenate(keys(preset(phrase), (62, 100), (62, 100), (70, 100), (72, 100)))[RATE * 9 // 10 :]
    assert np.abs(band(out, 9000, 20_000)).max() < 1.5e-4 * np.abs(out).max()
