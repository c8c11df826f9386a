"""The stage by itself: a made-up voice on made-up carriers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import sosfilt

from retimbre.dsp.spectrum import ear_filter
from retimbre.words.envelopes import analyser_for
from retimbre.words.filters import designer_for
from retimbre.words.scale import HERTZ, POINTS
from retimbre.words.vocoder import Vocoder
from sounds import RATE, decibels, strongest_hz
from vowels import AH, EE, hiss, power_near, tone, vowel

TURNS = (AH, EE) * 3
TURN_S = 0.25


def talk(rate=RATE, hertz=110):
    return np.concatenate([vowel(hertz, one, TURN_S, rate) for one in TURNS])


def spoken(voice, played, rate=RATE, amount=1, **options):
    vocoder = Vocoder(rate, 1, amount, **options)
    pad = (0, vocoder.latency)
    return vocoder.process(np.pad(voice, pad)[:, None], np.pad(played, pad)[:, None])[vocoder.latency :, 0]


def loudness(sound, rate):
    return decibels(sosfilt(ear_filter(rate), sound))


def contrast(sound, rate=RATE):
    """In dB: how far the last "ee" has its second formant above that of the last "ah", and its first under it."""
    ah, ee = (part[len(part) // 4 : -len(part) // 4] for part in np.array_split(sound, len(TURNS))[-2:])
    return sum(
        sign * (power_near(part, EE[1], rate) - power_near(part, AH[0], rate)) for sign, part in ((1, ee), (-1, ah))
    )


@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize("rate", [22_050, 48_000, 192_000])
def test_the_played_pitch_takes_the_vowels_of_the_voice_at_its_own_level(rate, look_ahead):
    voice, played = 0.1 * talk(rate), tone([147], 1.5, rate)
    result = spoken(voice[: len(played)], played[: len(voice)], rate, look_ahead=look_ahead)
    assert contrast(result, rate) == pytest.approx(contrast(voice, rate), abs=8) and contrast(voice, rate) > 25
    assert strongest_hz(result, rate, under=160) == pytest.approx(147, abs=2)
    assert loudness(result, rate) == pytest.approx(loudness(played, rate), abs=2)


@pytest.mark.parametrize("played", [tone([131, 165, 196], 1.5), tone([110], 1.5, harmonics=1)], ids=["chord", "sine"])
def test_a_chord_and_a_sine_speak_too(played):
    assert contrast(spoken(talk(), played)) > 0.7 * contrast(talk())


def test_half_the_amount_gives_about_half_the_vowel():
    whole, half = (contrast(spoken(talk(), tone([147], 1.5), amount=amount)) for amount in (1, 0.5))
    assert 0.35 < half / whole < 0.65


def test_a_dull_style_stays_duller_than_a_bright_one():
    dull, bright = (spoken(talk(), tone([147], 1.5, slope=slope)) for slope in (2.5, 0.5))
    tilts = [power_near(one, 3000) - power_near(one, 300) for one in (dull, bright)]
    assert tilts[1] > tilts[0] + 10


def test_a_consonant_is_heard_where_the_synth_is_silent_unless_keys_give_the_notes():
    voice = np.r_[vowel(110, AH, 0.5), hiss(0.3)]
    played, last = np.pad(tone([110], 0.5), (0, len(hiss(0.3)))), slice(-RATE // 10, None)
    result = spoken(voice, played)
    said = result[last]
    assert power_near(said, 6000) > power_near(said, 300) + 25
    assert decibels(said) == pytest.approx(decibels(result[: RATE // 2]), abs=4)
    keyed = Vocoder(RATE, 1)
    keyed.keyed = True
    assert not keyed.process(voice[:, None], played[:, None])[last].any()


def test_held_keys_are_silent_while_the_voice_is():
    room = 1e-4 * np.random.default_rng(0).standard_normal(RATE).astype(np.float32)
    result = spoken(np.r_[room, talk(), room], tone([131, 196], 3.5))
    for pause in (result[:RATE], result[-RATE // 2 :]):
        assert decibels(pause) < decibels(result) - 45


@pytest.mark.parametrize("amount", [0.5, 1])
def test_silence_gives_exact_silence(amount):
    voice, played = (np.pad(one, RATE // 2) for one in (talk(), tone([147], 1.5)))
    result = spoken(voice, played, amount=amount)
    assert not result[: RATE // 2].any() and not result[-RATE // 4 :].any()


def test_a_note_that_starts_under_a_vowel_starts_at_once_and_is_no_louder_than_later():
    result = spoken(vowel(110, AH, 1.5), tone([147], 1.5) * (np.arange(round(1.5 * RATE)) % RATE < RATE // 2))
    start, later = result[RATE:][: RATE // 25], result[-RATE // 4 :]
    assert decibels(start) == pytest.approx(decibels(later), abs=4)
    assert np.abs(start).max() < 2 * np.abs(later).max()


@pytest.mark.parametrize("look_ahead", [False, True])
def test_at_0_it_is_exactly_what_was_played_and_a_move_does_not_click(look_ahead):
    voice, played = vowel(110, AH, 0.9)[:, None], tone([147], 0.9, harmonics=3)[:, None]
    vocoder, parts = Vocoder(RATE, 1, look_ahead=look_ahead), []
    for vocoder.amount, *blocks in zip((0, 1, 0), np.split(voice, 3), np.split(played, 3), strict=True):
        parts.append(vocoder.process(*blocks))
    late = np.split(np.pad(played, ((vocoder.latency, 0), (0, 0)))[: len(played)], 3)
    assert np.array_equal(parts[0], late[0]) and np.array_equal(parts[2][RATE // 10 :], late[2][RATE // 10 :])
    steps = np.abs(np.diff(np.concatenate(parts)[:, 0], 2))
    assert steps[RATE // 10 :].max() < 1.5 * steps[RATE * 4 // 10 : RATE * 6 // 10].max()
    assert Vocoder(RATE, 1).latency == 0


@settings(max_examples=15)
@given(st.lists(st.integers(0, 9000), max_size=12), st.booleans())
def test_any_blocks_give_the_same_samples(cuts, look_ahead):
    voice = np.r_[vowel(110, AH, 0.15), hiss(0.1)][:9000, None]
    played = np.c_[tone([147], 0.25), tone([220], 0.25)][:9000]
    amounts = np.interp(np.arange(9000), [1000, 2000, 4000, 4001, 7000, 7001], [0, 1, 1, 0, 0, 0.6])
    vocoder = Vocoder(RATE, 2, look_ahead=look_ahead)
    whole = vocoder.process(voice, played, amounts)
    vocoder.reset()
    blocks = zip(*(np.split(one, sorted(cuts)) for one in (voice, played, amounts)), strict=True)
    assert np.array_equal(np.concatenate([vocoder.process(*block) for block in blocks]), whole)
    assert not np.allclose(whole, played, atol=0.01)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 1e-20, 1e-4, 1, 1e3]), min_size=6, max_size=6), st.floats(0, 1))
def test_no_level_gives_a_sample_that_is_not_finite(levels, amount):
    voice, played = (np.repeat(one, 2000).astype(np.float32) for one in (levels[:3], levels[3:]))
    assert np.isfinite(spoken(voice * hiss(1)[:6000], played * tone([147], 1)[:6000], amount=amount)).all()


@given(st.integers(0, 2**32 - 1), st.sampled_from([22_050, 48_000]))
def test_a_filter_has_the_curve_that_it_was_given_and_comes_at_once(seed, rate):
    curve = np.random.default_rng(seed).uniform(-4, 4, 6) @ np.cos(np.outer(range(6), np.linspace(0, np.pi, POINTS)))
    taps, heard = designer_for(rate).taps(curve.astype(np.float32))[::-1], (HERTZ > 100) & (rate / 2 > HERTZ)
    response = np.exp(-2j * np.pi * np.outer(HERTZ, np.arange(len(taps))) / rate) @ taps
    assert np.abs(20 * np.log10(np.abs(response)) - curve)[heard].max() < 1
    assert np.sum(taps[: rate // 1000] ** 2) > 0.9 * np.sum(taps**2)


@given(st.floats(80, 800), st.booleans())
def test_an_envelope_has_no_trace_of_the_pitch(hertz, causal):
    analyser = analyser_for(RATE, causal=causal)
    pulses = tone([hertz], 0.1, slope=0)[None, : analyser.size]
    frames = analyser.frames(analyser.spectra(pulses))
    assert np.ptp(10 * np.log10(frames.density[0, HERTZ < 6000])) < 4
