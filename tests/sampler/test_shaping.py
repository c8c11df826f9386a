"""`scale`, `attack`, `release`, `formant`, `room` and `width`, in a render and live."""

import mido
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import fftconvolve, resample_poly

import retimbre
from playing import between, cents_from, clip, hertz, in_blocks, line, pitch_curve, tone
from retimbre import Clip, RetimbreError, Stream
from retimbre.audio.loudness import gated_power
from retimbre.corpus.room import PLAIN, Room, room_of
from retimbre.score.scales import scale_of
from retimbre.settings import SCALES, SETTINGS
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.synth.reverb import Reverb
from sequences import key, midi_file, wheel
from sounds import AUDIO, RATE, band, decibels, envelope, needs_audio, noise, roughness, singing


def vowel(key, seconds):
    """With one formant, at 1.5 kHz."""
    time, partials = np.arange(round(seconds * RATE)) / RATE, hertz(key) * np.arange(1, 45)
    sizes = 0.002 + 0.03 * np.exp(-0.5 * (np.log2(partials / 1500) / 0.25) ** 2) + 0.03 * (hertz(key) / partials) ** 2
    return (sizes @ np.sin(2 * np.pi * partials[:, None] * time) * np.minimum(time / 0.01, 1)).astype(np.float32)


def in_a_room(sound, decay_s):
    ages = np.arange(round(decay_s * RATE)) / RATE
    return fftconvolve(sound, noise(decay_s, seed=3) * 10 ** (-3 * ages / decay_s))[: len(sound)].astype(np.float32) / 5


def style(samples):
    return Preset("style", gather([clip(samples)])[0])


def rest(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


PHRASE = line([57, 64, 60, 67, 55, 62, 59, 65], 0.35, 0.3)
HELD, PLUCK, VOWEL = (
    style(tone(60, 1.2, harmonics=5)),
    style(tone(60, 1.2, harmonics=4, decay=25)),
    style(vowel(48, 1.2)),
)
HALL, HISS = style(in_a_room(PHRASE, 1.2)), style(band(noise(2), 2000, 9000))
ALL = {"scale": "A minor", "attack": 0.05, "release": 0.3, "formant": -3, "room": 0.4, "width": 0.8}


def in_a_file(sound, style, **dials):
    return retimbre.stylize(clip(sound), style, register="clip", **dials).audio


def live(sound, style, **dials):
    sound = np.c_[sound, sound] if "width" in dials and sound.ndim == 1 else sound
    stream = Stream(style, RATE, sound.ndim, register="clip", **dials)
    return stream.process(np.concatenate([sound, sound[: stream.latency] * 0]))[stream.latency :]


def on_keys(events, style, seconds, channels=1, **dials):
    stream = Stream(style, RATE, channels, listen=False, **dials)
    for time, message in events:
        stream.send(message, round(time * RATE))
    return stream.process(np.zeros((round(seconds * RATE) + stream.latency, channels)))[stream.latency :].squeeze()


either_way = pytest.mark.parametrize("play", [in_a_file, live])


def decay_s(sound):
    """T20, from the backward integral."""
    left = 10 * np.log10(np.square(sound, dtype=float)[::-1].cumsum()[::-1] + 1e-30)
    return 3 * (np.argmax(left < left[0] - 25) - np.argmax(left < left[0] - 5)) / RATE


def test_a_scale_is_named_in_any_usual_way_and_the_list_keeps_its_order():
    parse = SETTINGS["scale"].parse
    assert [*map(parse, ("a-minor", "Bb MAJOR", "F♯ minor", "b major", "chromatic"))] == [
        *("A minor", "A# major", "F# minor", "B major", "C chromatic")
    ]
    assert [SCALES[n] for n in (0, 1, 12, 13, 25, 36)] == [
        *("off", "C major", "B major", "C minor", "C chromatic", "B chromatic")
    ]
    with pytest.raises(RetimbreError, match="as in F# minor"):
        parse("H dorian")


@given(st.sampled_from(SCALES[1:]), st.floats(0, 127), st.none() | st.integers(0, 127))
def test_a_pitch_snaps_to_a_near_degree_and_a_degree_stays(name, pitch, held):
    scale = scale_of(name)
    steps = {"major": "101011010101", "minor": "101101011010", "chromatic": "1" * 12}[scale.mode]
    degree = scale.snapped(pitch, held)
    assert steps[int(degree - scale.tonic) % 12] == "1" and abs(degree - pitch) <= 1.2 and degree == int(degree)
    assert scale.snapped(degree, held) == degree
    assert all(scale.snapped(one) == one for one in scale.chord_near(pitch))


@either_way
def test_notes_that_are_out_of_tune_are_played_in_the_key_after_transposing(play):
    out = play(line([57.4, 60.6, 61.3]), HELD, scale="A minor", transpose=2)
    for n, wanted in enumerate([59, 62, 64]):
        assert abs(cents_from(between(out, n / 2 + 0.15, n / 2 + 0.4), wanted)) < 6


@either_way
@pytest.mark.parametrize("sung", [{"vibrato": 0.5}, {"bend": 0.3 * np.sin(np.arange(2 * RATE) * 6 / RATE)}])
def test_a_note_between_two_degrees_stays_on_one(play, sung):
    cents = pitch_curve(play(tone(61, 2, **sung), HELD, scale="C major", follow_pitch=0), 61)[25:-10]
    assert np.ptp(cents) < 15 and abs(abs(cents.mean()) - 100) < 5


@either_way
def test_a_slide_between_degrees_stays_as_far_as_follow_pitch_says(play):
    sung = tone(60.3, 1.6, bend=np.interp(np.arange(round(1.6 * RATE)) / RATE, [0.6, 0.85], [0, 1.9]))
    kept, hard = (pitch_curve(play(sung, HELD, scale="C major", follow_pitch=one), 61)[30:140] for one in (0.7, 0))
    assert [*kept[[0, -1]], *hard[[0, -1]]] == pytest.approx([-100, 100] * 2, abs=6)
    assert (abs(kept) < 80).sum() >= 12 and (abs(hard) < 80).sum() <= 4


def test_a_key_outside_the_scale_plays_the_degree_under_it_and_the_wheel_bends_from_there():
    out = on_keys([*key(61, 0, 1), *wheel(0.5, 4096)], HELD, 1, scale="C major")
    assert abs(cents_from(between(out, 0.1, 0.45), 60)) < 3 and abs(cents_from(between(out, 0.6, 0.95), 61)) < 3


def chord_shares(sound):
    """Of the power under 600 Hz, in each pitch class."""
    power, bins = np.abs(np.fft.rfft(sound * np.hanning(len(sound)))) ** 2, np.fft.rfftfreq(len(sound), 1 / RATE)
    low = (bins > 100) & (bins < 600)
    return np.bincount(np.rint(69 + 12 * np.log2(bins[low] / 440)).astype(int) % 12, power[low]) / (
        power[low].sum() + 1e-20
    )


@either_way
@pytest.mark.parametrize("pitched", [HELD, PLUCK])
def test_ambience_drones_on_the_tonic_chord_and_ends_with_it(play, pitched):
    out = play(np.r_[noise(4), rest(2)], pitched, scale="D minor")
    assert chord_shares(between(out, 3, 3.8))[[2, 5, 9]].min() > 0.15
    assert abs(decibels(between(out, 2.8, 3.2)) - decibels(between(out, 3.4, 3.8))) < 3
    assert decibels(between(out, 5.7, 6)) < -90


@either_way
def test_breaths_and_the_rooms_noise_never_drone_nor_does_an_unpitched_style(play):
    breath = noise(0.9) * np.hanning(round(0.9 * RATE)).astype(np.float32)
    sung = np.r_[tone(64, 0.5), breath, rest(0.3), breath, rest(0.3), breath, rest(0.7)]
    sung += noise(len(sung) / RATE, seed=1) / 20
    assert np.allclose(*(play(sung, HELD, scale=one)[RATE:] for one in ("D minor", "off")), atol=2e-3)
    assert np.array_equal(*(play(noise(2.5), HISS, scale=one, drums="mute") for one in ("D minor", "off")))


@pytest.mark.parametrize(("attack", "release"), [(0.2, 0.3), (0.6, 1.5)])
def test_a_key_rises_and_falls_in_the_given_times(attack, release):
    levels = envelope(on_keys(key(60, 0, 1), HELD, 2, attack=attack, release=release), RATE // 100)
    levels -= levels[80:95].mean()
    assert levels[round(50 * attack)] == pytest.approx(-6, abs=1.5) and levels[round(100 * attack) + 1] > -1.5
    assert levels[100 + round(50 * release)] == pytest.approx(-30, abs=3)


def test_an_attack_of_0_skips_a_slow_one_and_a_release_of_0_does_not_click():
    slow = style(tone(60, 2, harmonics=5) * np.minimum(np.arange(2 * RATE, dtype=np.float32) / RATE / 0.5, 1))
    own, quick = (
        on_keys(key(60, 0.1, 1), slow, 1.2, follow_level=0, **one) for one in ({}, {"attack": 0, "release": 0})
    )
    assert decibels(between(quick, 0.11, 0.15)) > decibels(between(own, 0.11, 0.15)) + 6
    assert not between(quick, 1.05, 1.2).any() and roughness(quick) < 2e-4


@either_way
def test_a_heard_note_takes_the_given_envelope_and_rings_into_a_silence_on_its_key(play):
    sung = tone(62, 1, bend=np.interp(np.arange(RATE) / RATE, [0.93, 1], [0, -0.5]))
    out = play(np.r_[rest(0.2), sung, rest(1)], HELD, attack=0.4, release=2)
    early, full, late = (decibels(between(out, at, at + 0.1)) for at in (0.25, 0.9, 1.65))
    assert full - early == pytest.approx(12, abs=4) and full - late == pytest.approx(15, abs=4)
    assert abs(cents_from(between(out, 1.5, 2), 62)) < 8


@pytest.mark.parametrize("semitones", [-6, 4])
def test_formant_moves_the_resonance_at_the_same_pitch_and_level(semitones):
    def resonance(sound):
        power, bins = np.abs(np.fft.rfft(sound * np.hanning(len(sound)))) ** 4, np.fft.rfftfreq(len(sound), 1 / RATE)
        return 12 * np.average(np.log2(bins[bins > 500]), weights=power[bins > 500])

    usual, moved = (on_keys(key(48, 0, 1), VOWEL, 0.8, formant=one)[RATE // 5 :] for one in (0, semitones))
    assert resonance(moved) - resonance(usual) == pytest.approx(semitones, abs=2)  # the filter's resolution
    assert abs(cents_from(moved, 48)) < 2 and decibels(moved) == pytest.approx(decibels(usual), abs=1.5)


@pytest.mark.parametrize("seconds", [0.3, 0.8, 2])
def test_a_rooms_decay_time_is_found(seconds):
    assert room_of(gather([clip(in_a_room(PHRASE, seconds))])[0]).decay_s == pytest.approx(seconds, rel=0.3)


@needs_audio
@pytest.mark.parametrize(("room", "seconds"), [("2-auditorium", 0.4), ("4-concert-hall", 1.8)])
@pytest.mark.parametrize("player", ["flute/scales-b", "electric-guitar/slide-b"])
def test_a_real_rooms_decay_time_is_found(room, seconds, player):
    (dry, rate), (response, own) = (
        soundfile.read(AUDIO / f"{one}.flac") for one in (f"performances/{player}", f"rooms/{room}")
    )
    wet = fftconvolve(dry.reshape(len(dry), -1)[:, 0], resample_poly(response, rate, own))[: len(dry)]
    assert room_of(gather([Clip(wet / np.abs(wet).max(), rate)])[0]).decay_s == pytest.approx(seconds, rel=0.3)


@pytest.mark.parametrize("sound", [PHRASE, noise(3), tone(60, 0.02)])
def test_a_dry_example_gets_the_plain_room(sound):
    assert room_of(gather([clip(sound)])[0]) == PLAIN == room_of([])


@pytest.mark.parametrize("room", [PLAIN, Room(2.4, 1.6, 0.8)])
def test_the_reverb_is_dense_and_decays_as_its_room(room):
    response = np.zeros((round(1.5 * room.low_s * RATE), 1), np.float32)
    response[0] = 1
    Reverb(room, RATE, 1, None).process(response, 1)
    tail = response[1:, 0]
    assert [decay_s(band(tail, *edges)) for edges in ((50, 130), (600, 1400), (5000, 7000))] == pytest.approx(
        [*room], rel=0.2
    )
    for at in 0.03, 0.06, 0.12:  # Gaussian noise has 32 % of its samples outside one deviation
        assert np.mean(np.abs(part := between(tail, at, at + 0.02)) > part.std()) > 0.26


@either_way
def test_room_rings_as_the_examples_own(play):
    sung = np.r_[tone(62, 0.4, vibrato=0.4), rest(2)]
    assert decay_s(play(sung, HALL, room=0.6, release=0)[round(0.5 * RATE) :]) == pytest.approx(1.2, rel=0.3)


def test_the_reverb_wraps_round_a_loop_and_follows_a_curve():
    sung = np.r_[rest(0.6), tone(62, 0.35), rest(0.05)]
    dry, wet, late = (
        in_a_file(sung, HALL, loop=True, release=0, **one)
        for one in ({}, {"room": 0.6}, {"curve": "room=0.2:0.6,0.3:0,0.5:0,0.6:0.6"})
    )
    assert decibels(wet[:4000]) > decibels(dry[:4000]) + 30 and roughness(np.tile(wet, 2)) < 2 * roughness(wet) + 1e-5
    assert (
        decibels(between(late, 0.35, 0.5)) < decibels(between(wet, 0.35, 0.5)) - 30
        and late[:4000].std() > wet[:4000].std() / 2
    )


def loudness_db(sound):
    return 10 * np.log10(gated_power([sound.reshape(len(sound), -1)], RATE, sound.ndim))


@either_way
def test_width_spreads_a_mono_clip_and_keeps_its_level_in_mono(play):
    sung = line([57, 60, 64, 62])
    narrow, half, wide = (play(sung, HELD, width=one) for one in (0, 0.5, 1))
    assert wide.shape == (len(sung), 2) and np.array_equal(*narrow.T)
    assert [np.corrcoef(one.T)[0, 1] for one in (half, wide)] == pytest.approx([0.78, 0.34], abs=0.1)
    assert loudness_db(wide.mean(1)) == pytest.approx(loudness_db(narrow.mean(1)), abs=1.1)
    assert loudness_db(wide) == pytest.approx(loudness_db(narrow), abs=1)
    assert np.corrcoef(wide.mean(1), narrow.mean(1))[0, 1] > 0.99


def test_width_keeps_a_pan_down_to_a_half_and_leaves_surround_alone():
    sung = tone(60, 0.6)[:, None]
    for width, tilt_db in (0.5, 12), (0, 0):
        out = in_a_file(sung * np.float32([1, 0.25]), HELD, width=width)
        assert decibels(out[:, 0]) - decibels(out[:, 1]) == pytest.approx(tilt_db, abs=1)
    result = retimbre.stylize(clip(sung.repeat(3, 1)), HELD, width=1)
    assert result.channels == 3 and any("Surround" in note for note in result.notes)


def test_a_mono_files_region_is_widened_between_its_own_samples(tmp_path):
    soundfile.write(source := tmp_path / "mono.wav", sung := line([57, 60, 64]), RATE, "FLOAT")
    path = retimbre.stylize(source, HELD, tmp_path / "out.wav", width=1, start=0.5, end=1, keep_length=True).path
    out = soundfile.read(path, dtype="float32")[0]
    assert np.array_equal(between(out, 0, 0.5).T, [between(sung, 0, 0.5)] * 2) and not np.allclose(*out.T)


def test_a_midi_file_sounds_as_its_messages_played_live_and_rings_out(tmp_path):
    events, dials = [*key(61, 0.125, 0.375), *key(66, 0.25, 0.5, 70)], ALL | {"release": 1}
    rendered = retimbre.stylize(midi_file(tmp_path / "a.mid", events), HALL, rate=RATE, **dials).audio
    played = on_keys(events, HALL, 3, 2, **dials)[: len(rendered)]
    assert 1.3 < len(rendered) / RATE < 3 and np.corrcoef(rendered.ravel(), played.ravel())[0, 1] > 0.999


SUNG = np.repeat(np.r_[singing(180, (700, 1200), 1), noise(2.6)][:, None], 2, 1)
MOVES = [
    (5000, ALL),
    (20_001, {"scale": "C# major", "formant": 5, "width": 0.1}),
    (30_000, {"style": HALL, "room": 1, "release": None}),
    (36_000, mido.Message("note_on", channel=9, note=38)),
    (40_000, {"room": 0, "width": None, "attack": None}),
    (43_000, {"room": 0.5, "style": HELD}),
    (145_000, {"scale": "E minor"}),
]


def moved(sizes):
    return in_blocks(Stream(HELD, RATE, 2), SUNG, sizes, MOVES)


@settings(max_examples=5)
@given(st.lists(st.integers(0, 70) | st.integers(0, 30_000), min_size=12, max_size=30))
def test_any_size_of_block_gives_the_same_samples(sizes):
    whole = moved([])
    assert chord_shares(whole[-6000:, 0])[[4, 7, 11]].sum() > 0.6 and np.array_equal(
        moved([*sizes, *[1764] * 99]), whole
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("formant", [12, -12, 0]),
        ("room", [1, 0, 0.5]),
        ("width", [1, 0, None]),
        ("release", [0, 5, None]),
        ("attack", [2, 0, None]),
        ("scale", ["C# major", "D minor", "off"]),
    ],
)
def test_a_dial_that_jumps_does_not_click(name, values):
    stream = Stream(HELD, RATE, 2, listen=False)
    for n, value in enumerate(values, 1):
        stream.set(n * 10_000, **{name: value})
        for time, message in key(58 + n, 0.2 * n, 0.2 * n + 0.22):
            stream.send(message, round(time * RATE))
    out = stream.process(np.zeros((RATE, 2)))
    usual = on_keys([one for n in (1, 2, 3) for one in key(58 + n, 0.2 * n, 0.2 * n + 0.22)], HELD, 1, 2)
    assert not np.allclose(out[stream.latency :], usual[: -stream.latency], atol=1e-3)
    assert roughness(out) < max(2 * roughness(usual), 2e-4)


def test_where_nothing_is_played_nothing_sounds():
    assert not live(rest(2.5), HALL, **ALL).any()
