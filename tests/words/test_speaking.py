"""`words` in a render."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from retimbre import Clip
from retimbre.audio.decode import read_audio
from retimbre.engine import Engine
from retimbre.words.register import legible_octaves, singers_octaves
from retimbre.words.singer import Conversion, speech_in
from sequences import key, midi_file
from sounds import AUDIO, RATE, decibels, needs_audio, strongest_hz
from vowels import AH, EE, OO, SYLLABLE_S, hiss, power_near, syllables, tone, vowel

WORDS = (AH, EE, OO, EE, AH, OO, AH, EE)
TALK = syllables(110, WORDS)


def smaller(formants):
    return tuple(1.2 * one for one in formants)


SINGER = Clip(syllables(220, [smaller(one) for one in (OO, AH, EE, AH, OO, EE, OO, EE, AH)]), RATE, "her")


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    engine = Engine("cpu", tmp_path_factory.mktemp("words"))

    def rendered(source, *styles, rate=RATE, **settings):
        source = Clip(source, rate) if isinstance(source, np.ndarray) else source
        return stylize(engine, source, styles, None, settings)

    return rendered


def syllable(audio, index):
    return audio[round((index + 0.25) * SYLLABLE_S * RATE) : round((index + 0.75) * SYLLABLE_S * RATE)].mean(1)


def openness(audio, index):
    """In dB: high for an "ah", and low for an "ee"."""
    return power_near(syllable(audio, index), AH[1]) - power_near(syllable(audio, index), EE[1])


def contrast(audio, ah=0, ee=1):
    return openness(audio, ah) - openness(audio, ee)


@pytest.mark.parametrize("style", ["solo-cello", "wood-marimba", "rain-shower"])
def test_every_kind_of_style_speaks(render, style):
    assert contrast(render(TALK, style, words=1).audio) > contrast(render(TALK, style).audio) + 25


@pytest.mark.parametrize("style", ["talking-choir", "robot-voice", "talk-box"])
def test_the_factory_voices_speak_unasked_and_are_not_taken_for_singers(render, style):
    result = render(TALK, style)
    assert contrast(result.audio) > 25 and not result.notes


def test_a_curve_brings_the_words_in(render):
    audio = render(TALK, "chiptune", curve=f"words={4 * SYLLABLE_S}:0,{5 * SYLLABLE_S}:1").audio
    assert abs(contrast(audio)) < 6 and contrast(audio, 6, 7) > 25


def test_a_soft_clip_speaks_as_a_loud_one(render):
    soft, loud = (render(gain * TALK, "talk-box").audio for gain in (2**-12, 1))
    assert decibels(soft * 2**12 - loud) < decibels(loud) - 30


def test_a_silence_and_an_empty_channel_stay_empty(render):
    audio = render(np.pad(np.r_[TALK, hiss(0.2)][:, None], ((RATE, RATE), (0, 1))), "talking-choir").audio
    for empty in (audio[: RATE * 9 // 10], audio[-RATE * 9 // 10 :], audio[:, 1]):
        assert decibels(empty) < decibels(audio) - 70


def test_a_loop_has_no_seam(render):
    audio = render(vowel(110, AH, 1), "robot-voice", loop=True).audio[:, 0]
    joined = np.roll(audio, RATE // 2)
    seam, elsewhere = joined[RATE // 2 - 1000 :][:2000], joined[RATE // 4 :][:2000]
    assert decibels(seam) == pytest.approx(decibels(elsewhere), abs=1.5)
    assert np.abs(np.diff(seam, 2)).max() < 1.5 * np.abs(np.diff(elsewhere, 2)).max()


@pytest.mark.parametrize(("frames", "rate"), [(3, RATE), (500, RATE), (8000, 8000), (4000, 4000), (30_000, 192_000)])
def test_any_length_and_rate_is_spoken(render, frames, rate):
    audio = render(np.resize(vowel(110, AH, 1, rate), frames), SINGER, rate=rate, words=1).audio
    assert audio.shape == (frames, 1) and np.isfinite(audio).all() and audio.any()


def test_fast_speech_is_heard_as_a_line_once_it_is_to_be_spoken(render):
    times = np.arange(len(TALK)) / RATE
    gliding = np.interp(times + 0.005 * np.sin(2 * np.pi * 9 * times), times, TALK).astype(np.float32)
    assert render(gliding, "chiptune", words=1).heard == "line"
    assert render(gliding, "chiptune", words=1, hear="chords").heard == "chords"
    assert render(tone([131, 165, 196], 1), "chiptune", words=1).heard == "chords"


def test_midi_has_no_words_and_says_so(render, tmp_path):
    notes = midi_file(tmp_path / "a.mid", key(57, 0, 0.5))
    spoken, plain = render(notes, "talk-box"), render(notes, "talk-box", words=0)
    assert np.array_equal(spoken.audio, plain.audio) and "words is left out" in spoken.notes[0] and not plain.notes


def test_a_tune_is_not_moved_up_to_where_its_words_are_lost(render):
    sung = syllables(185, WORDS)
    assert "Moved up" in render(sung, "breathy-flute").notes[0] and not render(sung, "breathy-flute", words=1).notes


@given(st.integers(-4, 4), st.floats(30, 100), st.floats(0, 1))
def test_words_only_ever_shorten_a_move_up(octaves, centre, words):
    assert min(octaves, 0) <= legible_octaves(octaves, centre, words) <= octaves == legible_octaves(octaves, centre, 0)


@given(st.floats(30, 90), st.floats(30, 90))
def test_a_singer_takes_a_tune_an_octave_nearer_if_it_is_a_sixth_away(centre, singers):
    octaves = singers_octaves(centre, singers)
    assert abs(octaves) == (abs(centre - singers) >= 9) and abs(centre + 12 * octaves - singers) <= abs(
        centre - singers
    )


def test_a_singer_gives_the_clip_her_vowels_and_her_octave(render):
    result = render(TALK, SINGER, words=1)
    assert "taken for a singer" in result.notes[0] and "Moved up an octave" in result.notes[1]
    assert strongest_hz(syllable(result.audio, 1), under=300) == pytest.approx(220, abs=3)
    ee = syllable(result.audio, 1)
    assert power_near(ee, smaller(EE)[1]) > power_near(ee, EE[1]) + 10
    ah = syllable(result.audio, 0)
    assert power_near(ah, smaller(AH)[0]) > power_near(ee, smaller(AH)[0]) + 10


def test_a_region_has_the_singers_vowels_though_it_holds_only_one(render):
    region = render(TALK, SINGER, words=1, start=SYLLABLE_S, end=2 * SYLLABLE_S, keep_length=True).audio
    assert power_near(syllable(region, 1), smaller(EE)[1]) > power_near(syllable(region, 1), EE[1]) + 10


def test_a_blend_moves_from_a_singers_vowels_to_the_clips_own(render):
    audio = render(TALK, SINGER, "supersaw", words=1, curve=f"blend={3 * SYLLABLE_S}:0,{5 * SYLLABLE_S}:1").audio
    first, last = (
        power_near(syllable(audio, n), smaller(EE)[1]) - power_near(syllable(audio, n), EE[1]) for n in (1, 7)
    )
    assert first > 10 and last < 0


def test_only_changing_vowels_make_a_voice():
    scale = np.concatenate([tone([hertz], 0.4) for hertz in (110, 165, 220, 330, 110, 220)])
    sounds = (TALK, syllables(110, [AH] * 8), scale, hiss(2), np.zeros(RATE, np.float32))
    assert [speech_in([one[:, None]], RATE).is_voice for one in sounds] == [True, False, False, False, False]


def test_a_voice_converted_to_itself_is_hardly_changed():
    speech = speech_in([TALK[:, None]], RATE)
    change = Conversion(speech, speech)(speech.spectra) - speech.spectra
    assert change.std() < 0.25 * (speech.spectra - speech.spectra.mean(0)).std()


@needs_audio
def test_real_singers_are_voices_and_real_instruments_are_not():
    def is_voice(path):
        clip = read_audio(path)
        return speech_in([clip.samples[: 10 * clip.rate]], clip.rate).is_voice

    assert all(map(is_voice, AUDIO.glob("singers/*/[gko]*.flac")))
    assert not any(is_voice(AUDIO / "content" / name) for name in ("sax-phrase.flac", "trumpet-solo.flac", "piano.ogg"))
