"""`Stream`, with no device. tests/sampler/test_live.py has what keys alone do."""

import gc
import sys
import threading
import tracemalloc

import mido
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playing import beat, between, centroid_hz, cents_from, clip, hertz, in_blocks, line, tone
from retimbre import RetimbreError, Stream
from retimbre.audio.loudness import gated_power
from retimbre.live.stages import Master
from retimbre.settings import Settings
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from sounds import RATE, band, decibels, envelope, noise, note, roughness, singing, strongest_hz


def style(samples, **stored):
    return Preset("style", gather([clip(samples)])[0], settings=stored)


DULL, BRIGHT, HIGH = (style(tone(key, 1.2, harmonics=count)) for key, count in ((60, 3), (60, 12), (84, 3)))
PLUCK = style(tone(60, 1.2, harmonics=4, decay=25))
VOICE = singing(180, (700, 1200), 3)
CEILING = 10 ** (-0.3 / 20)


def rest(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def through(stream, audio):
    """With the latency taken off."""
    padded = np.concatenate([audio, np.zeros((stream.latency, *audio.shape[1:]), np.float32)])
    return stream.process(padded)[stream.latency :]


def on(note, velocity=100):
    return mido.Message("note_on", note=note, velocity=velocity)


def key_at(sound, start, end):
    return round(69 + 12 * np.log2(strongest_hz(between(sound, start, end)) / 440))


def loudness_db(audio):
    return 10 * np.log10(gated_power([audio[:, None]], RATE, 1))


@pytest.mark.parametrize(("rate", "channels"), [(22_050, 1), (48_000, 2), (192_000, 2)])
def test_a_line_is_followed_in_tune_and_in_its_place_at_any_rate(rate, channels):
    sung = note(hertz(57.3), 0.6, rate)[:, None] * np.float32([1, 0.25][:channels])
    out = through(Stream(DULL, rate, channels), sung)
    assert out.shape == sung.shape and out.dtype == np.float32
    assert strongest_hz(out[rate // 5 :, 0], rate) == pytest.approx(hertz(57.3), abs=1.5)
    assert decibels(out[:, 0]) - decibels(out[:, -1]) == pytest.approx(12 * (channels - 1), abs=2)


def performance(stream, sizes):
    """All that a stream can be asked, at the same frames whatever the blocks."""
    asked = [
        (3000, {"tone": 0.2, "mix": 0.7}),
        (9001, {"style": [BRIGHT, (PLUCK, 0.4)], "keep_below": 200}),
        (15_000, {"words": 1, "ceiling": -30, "gate": -45}),
        (20_003, on(64)),
        (21_000, mido.Message("pitchwheel", pitch=3000)),
        (24_000, {"style": DULL, "transpose": 5}),
        (26_000, on(64, 0)),
    ]
    stream.reset()
    return in_blocks(stream, VOICE, sizes, asked)


@settings(max_examples=8)
@given(st.lists(st.one_of(st.integers(0, 70), st.integers(0, 9000)), min_size=8, max_size=30))
def test_any_size_of_block_gives_the_same_samples(sizes):
    whole = performance(Stream(DULL, RATE), [])
    assert whole[-RATE // 4 :].any() and np.array_equal(performance(Stream(DULL, RATE), sizes), whole)


def test_a_reset_stream_is_a_new_one_with_the_same_settings():
    stream = Stream(DULL, RATE, words=0.5)
    stream.send(on(50))
    stream.process(8 * VOICE[:30_000])
    stream.send(on(52), 10)
    stream.set(10, style=BRIGHT, tone=0.3)
    stream.reset()
    assert np.array_equal(stream.process(VOICE), Stream(BRIGHT, RATE, words=0.5, tone=0.3).process(VOICE))


@pytest.mark.parametrize("words", [0, 1])
def test_where_nothing_is_played_nothing_sounds(words):
    stream = Stream("water", RATE, words=words)
    assert not stream.process(rest(0.3)).any() and stream.process(VOICE[:RATE]).any()
    stream.set(style=DULL)
    assert not stream.process(np.r_[VOICE[RATE : RATE + 5000], rest(1.5)])[-RATE // 4 :].any() and not stream.sounding


@pytest.mark.parametrize("listen", [False, True])
def test_a_key_sounds_the_latency_after_its_frame(listen):
    stream = Stream(PLUCK, RATE, listen=listen)
    stream.process(rest(0.01))
    stream.send(on(60), at=777)
    assert -20 < np.flatnonzero(np.abs(stream.process(rest(0.1))) > 1e-3)[0] - 777 - stream.latency < 45
    assert listen or stream.latency < 128


@pytest.mark.parametrize("dial", [{"mix": 0}, {"strength": 0}, {"mix": 0, "keep_below": 300}])
def test_the_dry_sound_is_exactly_the_latency_late(dial):
    assert np.array_equal(through(Stream(DULL, RATE, **dial), VOICE[:RATE]), VOICE[:RATE])


def test_strength_under_its_default_brings_the_dry_sound_in_at_one_loudness():
    sung = tone(60, 2, harmonics=1)
    outs = [through(Stream(DULL, RATE, strength=one, transpose=7), sung)[RATE:] for one in (0.15, 0.4, 0.65)]
    dry = [decibels(band(out, 240, 280)) - decibels(out) for out in outs]
    assert dry[0] > -2 > dry[1] > -10 > -30 > dry[2] and np.ptp([loudness_db(out) for out in outs]) < 1


def test_keep_below_keeps_the_lows_and_styles_the_rest():
    sung = tone(45, 1.5, harmonics=1) + tone(45, 1.5, harmonics=30)
    out = through(Stream(DULL, RATE, keep_below=200, transpose=24, register="clip"), sung)[RATE // 2 :]
    assert decibels(band(out, 90, 130)) == pytest.approx(decibels(band(sung, 90, 130)), abs=1.5)
    assert decibels(band(out, 2000, 4000)) < decibels(band(sung, 2000, 4000)) - 20 and band(out, 420, 460).std() > 0.02


@pytest.mark.parametrize(
    "change",
    [{"style": BRIGHT}, {"style": [DULL, (BRIGHT, 0.5)]}, {"seed": 5}, {"tone": 0}, {"mix": 0.2}, {"keep_below": 500}],
    ids=lambda change: next(iter(change)),
)
def test_a_change_under_a_held_note_has_no_click_and_no_gap(change):
    stream = Stream(DULL, RATE)
    stream.set(RATE, **change)
    out, unchanged = (through(one, tone(62, 2, harmonics=4)) for one in (stream, Stream(DULL, RATE)))
    levels = envelope(between(out, 0.8, 1.9), 451)
    assert roughness(between(out, 0.5, 1.9)) < 3e-4 and levels.min() > levels[0] - 7 and levels.max() < levels[0] + 6
    assert abs(cents_from(between(out, 1.2, 1.9), 62)) < 10
    assert np.array_equal(out[: RATE - 200], unchanged[: RATE - 200]) and not np.array_equal(out, unchanged)


def test_a_held_note_goes_on_in_the_new_style_alone():
    stream = Stream(BRIGHT, RATE)
    stream.set(RATE, style=DULL)
    out = through(stream, tone(62, 2))
    assert decibels(band(between(out, 1.2, 1.9), 2000, 4000)) < decibels(band(between(out, 0.2, 0.9), 2000, 4000)) - 25


def test_a_blends_weights_move_with_no_new_voice():
    stream = Stream([(DULL, 0.99), BRIGHT], RATE)
    before = stream.process(tone(62, 1)[: RATE // 2])
    stream.set(style=[(DULL, 0.01), BRIGHT])
    after = stream.process(tone(62, 1)[RATE // 2 :][:3000])
    assert centroid_hz(after[-1200:]) > centroid_hz(before[-1200:]) + 50


def test_the_octave_follows_what_was_sung_and_changes_only_in_a_rest():
    sung = np.r_[line([84, 83, 60, 60, 62, 60, 60, 59], 0.3, 0), rest(0.6), line([60, 84], 0.3, 0)]
    out, as_sung = (through(Stream(HIGH, RATE, register=one), sung) for one in ("auto", "clip"))
    assert [key_at(out, at + 0.1, at + 0.3) for at in (0, 1.8, 3, 3.3)] == [84, 60, 72, 96]
    assert key_at(as_sung, 3.1, 3.3) == 60


@pytest.mark.parametrize(("hum", "swell_s"), [(0.02, 0.001), (0.005, 0.3)])
def test_a_hum_before_the_first_note_does_not_choose_its_octave(hum, swell_s):
    notes = line([84, 86], 0.3, 0)
    notes *= np.interp(np.arange(len(notes)) / RATE, [0, swell_s], [0.005, 1])
    sung = np.r_[hum * tone(40, 0.5), rest(0.05), notes]
    out = through(Stream(DULL, RATE), sung)
    assert [key_at(out, at + 0.1, at + 0.3) for at in (0.55, 0.85)] == [60, 62]


@pytest.mark.parametrize(("first", "played"), [(45, 81), (36, 36)], ids=["a low voice", "a bass"])
def test_a_low_first_note_is_a_melodys_unless_only_a_bass_has_it(first, played):
    out = through(Stream(HIGH, RATE), tone(first, 0.6))
    assert key_at(out, 0.2, 0.6) == played


def test_words_keep_a_melody_low_enough_for_its_vowels():
    outs = (through(Stream(HIGH, RATE, words=words), tone(57, 0.6)) for words in (1, 0))
    assert [key_at(out, 0.2, 0.6) for out in outs] == [57, 81]


def test_a_chord_is_heard_and_goes_on_in_another_style():
    stream = Stream(PLUCK, RATE, hear="chords")
    stream.set(RATE // 2, style=style(tone(60, 1.2, harmonics=1)))
    out = through(stream, np.r_[sum(tone(key, 1.2) for key in (57, 61, 64)) / 2, rest(1)])
    held = between(out, 0.7, 1.1) * np.hanning(round(0.4 * RATE))
    levels = [decibels(band(held, 0.98 * hertz(key), 1.02 * hertz(key))) for key in (57, 61, 64, 59)]
    assert min(levels[:3]) > -40 > levels[3] + 15 and not out[-RATE // 4 :].any()


@pytest.mark.parametrize("hear", ["chords", "drums"])
def test_the_other_listeners_too_give_the_same_samples_for_any_blocks(hear):
    played = np.r_[beat(["kick", "snare"]), tone(57, 0.4) + tone(64, 0.4)]
    stream = Stream(DULL, RATE, hear=hear)
    whole = stream.process(played)
    stream.reset()
    parts = np.split(played, np.sort(np.random.default_rng(0).integers(0, len(played), 200)))
    assert whole.any() and np.array_equal(np.concatenate([stream.process(part) for part in parts]), whole)


def test_drums_are_heard_struck_on_a_kit_and_can_be_muted():
    played = np.r_[beat(["kick", "hat"]), rest(0.2)]
    out = through(Stream("studio-kit", RATE, hear="drums"), played)
    assert 0.245 < np.flatnonzero(np.abs(out) > 1e-3)[0] / RATE < 0.255
    assert centroid_hz(between(out, 0.25, 0.4)) < 400 and centroid_hz(np.diff(between(out, 0.5, 0.55))) > 3000
    assert not Stream("studio-kit", RATE, hear="drums", drums="mute").process(played).any()


def test_a_melody_on_the_line_between_two_octaves_stays_in_one():
    sung = np.concatenate([np.r_[tone(key, 0.3), rest(0.5)] for key in (78.4, 77, 79.5, 76.5)])
    out = through(Stream(HIGH, RATE), sung)
    assert all(abs(key_at(out, at + 0.1, at + 0.3) - 78) < 3 for at in (0, 0.8, 1.6, 2.4))


def test_a_given_setting_beats_the_styles_own_and_none_gives_it_back():
    stored = style(tone(60, 1.2, harmonics=3), transpose=7, tail=2)
    stream, sung, keys = Stream(stored, RATE, transpose=-2), np.r_[tone(60, 0.3), rest(0.2)], []
    for change in ({}, {"transpose": None}, {"style": DULL}):
        stream.set(**change)
        keys.append(key_at(stream.process(sung), 0.1, 0.3))
    assert keys == [58, 67, 60]


def test_keys_alone_play_their_own_pitch_whatever_the_style_stores():
    stream = Stream(style(tone(60, 1.2, harmonics=3), transpose=7, mix=0, words=1), RATE, listen=False)
    stream.send(on(60))
    assert key_at(stream.process(rest(0.3)), 0.1, 0.3) == 60


def test_polyphony_keeps_the_most_prominent_notes():
    stream = Stream(style(tone(60, 1.2, harmonics=1)), RATE, listen=False, polyphony=2)
    for number, (key, velocity) in enumerate([(55, 100), (64, 100), (69, 110), (60, 20)]):
        stream.send(on(key, velocity), 500 * number)
    out = between(stream.process(rest(1)), 0.6, 1)
    sounds = {key: decibels(band(out, 0.97 * hertz(key), 1.03 * hertz(key))) > -50 for key in (55, 60, 64, 69)}
    assert sounds == {55: False, 60: False, 64: True, 69: True}


@pytest.mark.parametrize(("played", "gain"), [(DULL, 1), (PLUCK, 1), (BRIGHT, 0.05), ("rain-shower", 2)])
def test_the_output_is_as_loud_as_the_input(played, gain):
    sung = gain * singing(180, (700, 1200), 6)
    assert loudness_db(through(Stream(played, RATE), sung)[2 * RATE :]) == pytest.approx(loudness_db(sung), abs=1.5)


@pytest.mark.parametrize("fault", [np.nan, np.inf, 1e30, 1e300, 100])
@pytest.mark.parametrize("dials", [{}, {"mix": 0.5, "words": 1, "keep_below": 100}], ids=["wet", "all stages"])
def test_a_faulty_block_never_reaches_the_output_and_is_soon_forgotten(fault, dials):
    spoiled = VOICE.astype(np.float64)
    spoiled[30_000:32_000] = fault * np.where(noise(2000 / RATE) > 0, 1.0, -1.0)
    out, clean = (through(Stream(DULL, RATE, **dials), one) for one in (spoiled, VOICE))
    assert np.abs(out).max() < 1.5 * np.abs(clean).max()
    assert decibels(out[RATE:]) == pytest.approx(decibels(clean[RATE:]), abs=1)


def test_a_loud_bang_leaves_the_level_as_it_was():
    spoiled = 0.3 * singing(180, (700, 1200), 6)
    clean = through(Stream(DULL, RATE), spoiled)
    spoiled[30_000:34_000] = 30 * noise(4000 / RATE)
    out = through(Stream(DULL, RATE), spoiled)
    assert np.abs(out).max() < CEILING and decibels(out[2 * RATE :]) == pytest.approx(
        decibels(clean[2 * RATE :]), abs=2
    )


@given(st.lists(st.tuples(st.integers(1, 600), st.floats(0, 300)), min_size=1, max_size=12))
def test_the_limiter_lets_no_peak_through(blocks):
    master = Master(Settings(), RATE, 2)
    for seed, (frames, gain) in enumerate(blocks):
        wet = noise(frames / RATE, 2, seed) * np.float32(gain)
        master.process(np.zeros_like(wet), wet)
        assert np.abs(wet).max() < CEILING


def test_the_limiter_does_not_distort_a_bass_note_and_lets_go():
    bass = (note(45, 2, harmonics=1) * np.interp(np.arange(2 * RATE), [40_000, 44_000], [15, 1]))[:, None]
    out = bass.astype(np.float32)
    Master(Settings(), RATE, 1).process(np.zeros_like(out), out)
    assert decibels(band(out[:, 0], 100, 5000)[20_000:35_000]) < -50
    assert np.allclose(out[-9000:], bass[-9000 - Master.latency : -Master.latency])


def test_the_gate_shuts_out_what_is_under_it():
    stream, soft = Stream(DULL, RATE, gate=-30), 0.05 * tone(60, 0.5)
    assert not stream.process(soft).any() and stream.process(8 * soft).any()
    stream.set(gate=None)
    assert stream.process(np.r_[rest(1), soft])[-9000:].any()


def test_keys_give_the_notes_and_the_voice_the_words_until_the_keys_rest():
    ah, ee = (np.tile(singing(180, formants, 1.5), 3) for formants in ((800, 1200), (300, 2600)))
    outs = []
    for sung in (ah, ee):
        stream = Stream(BRIGHT, RATE, words=1)
        stream.send(on(64))
        stream.send(on(64, 0), RATE)
        outs.append(through(stream, sung))
    tilts = [decibels(band(out[:RATE], 700, 1400)) - decibels(band(out[:RATE], 2200, 3000)) for out in outs]
    assert all(abs(cents_from(between(out, 0.2, 0.9), 64)) < 10 for out in outs) and tilts[0] > tilts[1] + 10
    assert decibels(between(outs[0], 2, 2.9)) < -70 < -40 < decibels(between(outs[0], 3.3, 4))


def test_another_thread_may_change_the_style_while_blocks_go_on():
    stream, blocks = Stream(DULL, RATE), []
    changing = threading.Thread(target=lambda: [stream.set(style=one) for one in (BRIGHT, PLUCK, HIGH)])
    changing.start()
    while changing.is_alive():
        blocks.append(stream.process(rest(0.01)))
    assert key_at(stream.process(tone(60, 0.4)), 0.1, 0.3) == 84 and not np.any(blocks)


def test_memory_is_flat():
    stream, sizes = Stream(DULL, RATE), []
    tracemalloc.start()
    for lap in range(12):
        stream.set(style=(DULL, BRIGHT)[lap % 2])
        stream.process(np.r_[line([60, 62, 64, 65] * 10, 0.06, 0.02), beat(["snare"])])
        gc.collect()
        sys._clear_type_cache()  # it keeps some thousands of the names that numba looks up
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[5] < 5000


@pytest.mark.parametrize(
    ("ask", "line"),
    [
        (lambda: Stream(DULL, 100), "cannot run at 100 Hz"),
        (lambda: Stream(DULL, channels=6), "cannot have 6 channels"),
        (lambda: Stream("erhoo"), "Did you mean 'erhu'"),
        (lambda: Stream(DULL, tail=2), "tail cannot be '2.0' live"),
        (lambda: Stream(DULL, method="diffusion"), "plays on the sampler"),
        (lambda: Stream(DULL, hear="auto"), "Give line, chords or drums"),
        (lambda: Stream(DULL, drums="keep"), "Give restyle or mute"),
        (lambda: Stream(DULL, method="sampler", loop=False).set(hear="drums"), "Make a new one"),
        (lambda: Stream(DULL).set(mix=2), "mix cannot be '2'"),
        (lambda: Stream(DULL).set(gate=np.nan), "gate cannot be 'nan'"),
        (lambda: Stream(DULL).set(tune=None), "Did you mean tone"),
        (lambda: Stream(DULL).set(-1, mix=1), "at cannot be -1"),
        (lambda: Stream(DULL).send([0x90, 60, 100]), "no MIDI message"),
        (lambda: Stream(DULL).process(np.zeros((9, 2))), r"Give \(frames, 1\)"),
        (lambda: Stream(DULL).process(np.zeros(9, np.int16)), "Give floats"),
    ],
)
def test_what_cannot_be_done_live_gets_one_line(ask, line):
    with pytest.raises(RetimbreError, match=line):
        ask()
