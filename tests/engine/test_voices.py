from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from asking import stylize, train
from retimbre import Clip, RetimbreError
from retimbre.audio.buffer import DiskBuffer
from retimbre.dsp.mel import RATE as MODEL_RATE
from retimbre.dsp.mel import centred_mel_of
from retimbre.dsp.octave import move_octave
from retimbre.dsp.pitch import pitch_of
from retimbre.engine import Engine
from retimbre.methods.voice.conversion import Generator
from retimbre.methods.voice.cyclebegan import CycleBegan
from retimbre.methods.voice.formants import POINTS, formants_of, reshaped
from retimbre.methods.voice.neighbours import nearest_frames
from retimbre.styles.format import GENERATOR_SIZE, read_preset
from retimbre_evaluation.distortion import mel_cepstral_distortion, spread_ratio
from sounds import RATE, band, decibels, envelope, noise, note, singing, strongest_hz
from vowels import AH, hiss, vowel

LOW, HIGH = (130, (500, 1500)), (260, (900, 3000))
SOURCE, TARGET = Clip(singing(*LOW, seconds=9), RATE), Clip(singing(*HIGH, seconds=9, seed=1), RATE)
QUICK = {"quality": "draft"}


def mel(samples):
    return centred_mel_of(torch.from_numpy(samples)[None])


def run_of(engine, iterations, source=SOURCE):
    return train(engine, "her", [TARGET], learner="cyclebegan", source=[source], iterations=iterations)


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    run = run_of(Engine("cpu", tmp_path_factory.mktemp("voice")), 20)
    list(run.steps())
    return read_preset(run.save().path)


@settings(max_examples=25)
@given(st.floats(70, 1000))
def test_a_notes_pitch_is_found_within_15_cents(hertz):
    found, sure = pitch_of(mel(note(hertz, 0.3, MODEL_RATE))[10:-10])
    assert (1200 * (found / hertz).log2()).abs().max() < 15 and sure.min() == 1


def test_noise_has_no_pitch():
    assert pitch_of(mel(noise(1, rate=MODEL_RATE)))[1].max() == 0


def test_formants_follow_the_vowel_and_not_the_pitch():
    def usual(*singer):
        return formants_of(mel(singing(*singer, seconds=1.5, rate=MODEL_RATE)))[8:34].mean(1)

    same_vowel, same_pitch = ((usual(*LOW) - usual(*other)).std() for other in ((200, LOW[1]), (LOW[0], HIGH[1])))
    assert same_vowel < same_pitch / 4


@pytest.mark.parametrize("octave", [-1, 1])
def test_an_octave_move_is_in_tune_and_seamless_across_blocks(tmp_path, octave):
    with DiskBuffer(1, tmp_path) as clip, DiskBuffer(1, tmp_path) as moved:
        clip.append(note(217, 6, MODEL_RATE)[:, None])
        move_octave(clip, moved, octave)
        out = moved.read(0, len(moved))[:, 0]
    assert len(out) == 6 * MODEL_RATE
    wanted, across = 217 * 2**octave, out[4 * MODEL_RATE : -MODEL_RATE // 4]
    assert strongest_hz(across, MODEL_RATE, under=round(1.4 * wanted)) == pytest.approx(wanted, rel=0.006)
    assert np.ptp(envelope(across, MODEL_RATE // 10)) < 0.5
    assert mel(across)[10:-10, 400:].max() < 1e-3 * mel(across).max()


def test_a_loop_of_an_odd_number_of_cycles_still_joins_an_octave_down(engine, voice):
    out = stylize(engine, Clip(note(331, 1), RATE), [voice], None, QUICK | {"octave": -1, "loop": True}).audio[:, 0]
    assert np.ptp(envelope(np.tile(out, 2), RATE // 20)) < 1.5


def test_a_voice_is_an_ordinary_preset_that_sings_in_the_targets_range(engine, voice, tmp_path):
    assert (voice.settings, voice.generator.shape) == ({"octave": 1}, (GENERATOR_SIZE,))
    engine.library.save(voice)
    engine.library.export("her", tmp_path / "bare.safetensors", audio=False)
    clip = Clip(note(150, 1)[:, None] * np.float32([1, 0.5]), RATE)
    result = stylize(engine, clip, ["her"], None, QUICK)
    assert (result.method, result.backbone, engine.resident) == ("cyclebegan", None, [])
    assert result.audio.shape == clip.samples.shape
    assert decibels(result.audio[:, 0]) - decibels(result.audio[:, 1]) == pytest.approx(6, abs=1)
    assert strongest_hz(result.audio[:, 0], under=400) == pytest.approx(300, abs=2)
    assert np.array_equal(result.audio, stylize(engine, clip, [tmp_path / "bare.safetensors"], None, QUICK).audio)
    kept = stylize(engine, clip, ["her"], None, QUICK | {"octave": 0}).audio
    assert strongest_hz(kept[:, 0], under=200) == pytest.approx(150, abs=1)


def test_the_generator_alone_moves_the_formants_to_the_target(engine, voice):
    def usual(samples):
        return formants_of(mel(samples))[8:34, 20:140].mean(1)

    heard, wanted = (singing(*singer, seconds=1.8, seed=5, rate=MODEL_RATE) for singer in (LOW, HIGH))
    out = stylize(engine, Clip(heard, MODEL_RATE), [voice], None, QUICK | {"tone": 0}).audio[:, 0]
    assert (usual(out) - usual(wanted)).std() < (usual(heard) - usual(wanted)).std() / 2


def test_a_darker_voice_adds_no_rumble_to_an_s_and_still_darkens_a_vowel():
    darker = torch.linspace(0.5, -0.5, POINTS)[:, None]
    room = noise(0.5, rate=MODEL_RATE) / 100
    gains = []
    for sound in (hiss(0.5, MODEL_RATE), vowel(200, AH, 0.5, MODEL_RATE)):
        before = mel(sound + room)
        after = reshaped(before, darker.expand(-1, len(before)))
        gains.append(20 * (after[:, :60].sum() * before.max() / before[:, :60].sum()).log10())
    assert gains[0] < 0.5 and gains[1] > 3


def test_a_method_that_a_style_cannot_run_names_the_cure(engine, voice):
    clip, bare = Clip(note(150, 0.3), RATE), replace(voice, examples=())
    for styles, asked, words in (
        (["erhu"], {"method": "cyclebegan"}, "--learner cyclebegan"),
        (["erhu", voice], {}, "one method"),
        ([bare], {"method": "diffusion"}, "without audio"),
    ):
        with pytest.raises(RetimbreError, match=words):
            stylize(engine, clip, styles, None, asked)
    result = stylize(engine, clip, [voice], None, QUICK, backbone="compact")
    assert result.method == "diffusion" and "octave" not in result.settings


def test_training_learns_what_swapping_averages_cannot():
    """The source's two vowels lie along one axis and the target's along another, around the same average."""
    draw = torch.Generator().manual_seed(0)
    axes = torch.linspace(0, 6, POINTS)[:, None].mul(torch.tensor([1.0, 2.0])).cos().T[..., None] * 0.3
    vowels = torch.randn(2, 100, generator=draw).sign().repeat_interleave(16, 1)[:, None]
    target, source = axes * vowels + 0.02 * torch.randn(2, POINTS, 1600, generator=draw)
    learner = CycleBegan(target, source)

    def left_of_the_source():
        made = Generator.of(learner.bake()["generator"])(source[None])[0].detach()
        return float((made * axes[1]).sum(0).abs().mean())

    before, first = left_of_the_source(), learner.probe()
    for _ in range(120):
        learner.advance()
    assert left_of_the_source() < before / 2 and learner.probe() < first


def vowels_sung(singer, seed, count):
    """A seed is a song: its notes, and which of the singer's vowels each has."""
    draws = np.random.default_rng(seed).integers(1000, size=count)
    notes = [singing(200, singer[draw % len(singer)], 0.3, draw, MODEL_RATE) for draw in draws]
    return Clip(np.concatenate(notes), MODEL_RATE)


def test_training_brings_an_unheard_song_nearer_to_the_target_singing_it_than_one_step_does(engine):
    """The singers have one range, and differ in another way on each vowel, which no equalizer can follow."""
    his = [(300, 2200, 3000), (750, 1200, 2600), (350, 750, 2400)]
    hers = [(300, 2700, 3900), (950, 1500, 2300), (450, 800, 3200)]
    clip, answer = vowels_sung(his, 3, 9), vowels_sung(hers, 3, 9)

    def converted(iterations):
        given = {"learner": "cyclebegan", "source": [vowels_sung(his, 1, 30)], "iterations": iterations}
        run = train(engine, f"after {iterations}", [vowels_sung(hers, 2, 30)], **given)
        list(run.steps())
        return Clip(stylize(engine, clip, [run.snapshot()]).audio, MODEL_RATE)

    untrained, trained = converted(1), converted(60)
    assert mel_cepstral_distortion(trained, answer) < 0.7 * mel_cepstral_distortion(untrained, answer)
    assert spread_ratio([trained], [answer]) > 0.7


def test_distortion_hears_the_vowels_and_not_the_level_or_the_timing():
    vowels = [singing(200, formants, 0.4, rate=MODEL_RATE) for formants in ((300, 2200), (750, 1200))]
    said, slower, swapped, one = (
        Clip(gain * np.concatenate([vowels[index] for index in order]), MODEL_RATE)
        for gain, order in ((1, (0, 1)), (0.1, (0, 0, 1)), (1, (1, 0)), (1, (0, 0)))
    )
    assert mel_cepstral_distortion(slower, said) < mel_cepstral_distortion(swapped, said) / 5
    assert spread_ratio([swapped], [said]) == pytest.approx(1, abs=0.1) and spread_ratio([one], [said]) < 0.6


@settings(max_examples=5)
@given(st.integers(0, 999), st.sampled_from([10, 230]))
def test_each_frame_is_paired_with_its_own_vowel_under_any_equalizer(seed, notes):
    draw = torch.Generator().manual_seed(seed)
    vowels, equalizer = (torch.randn(count, POINTS, generator=draw).cumsum(1).T for count in (5, 1))
    heard, wanted = (vowels[:, torch.randperm(notes, generator=draw) % 5].repeat_interleave(40, 1) for _ in range(2))
    middles = slice(20, None, 40)
    assert torch.allclose(nearest_frames(heard + equalizer, wanted)[:, middles], heard[:, middles], atol=1e-4)


def test_a_voices_cleanup_leaves_the_breath_under_its_notes(engine, voice):
    clip = Clip(note(400, 1) + 0.05 * noise(1), RATE)
    cleaned, raw = (
        stylize(engine, clip, [voice], None, QUICK | {"octave": 0, "cleanup": amount}).audio for amount in (1, 0)
    )
    assert decibels(band(cleaned, 80, 250)) > decibels(band(raw, 80, 250)) - 3


def test_the_balance_rises_only_for_a_discriminator_that_finds_the_generated_voice_too_easy():
    lively, dull = torch.randn(2, POINTS, 200, generator=torch.Generator().manual_seed(0)) * torch.tensor(
        [[[1]], [[0.1]]]
    )
    learner = CycleBegan(lively, dull)
    learner.advance()
    assert learner.balances[0] > 0 == learner.balances[1]


def test_a_stopped_run_goes_on_as_if_unbroken_but_not_for_another_source(engine, voice):
    with closing(run_of(engine, 20).steps()) as steps:
        list(islice(steps, 8))
    assert run_of(engine, 20, Clip(singing(*LOW, seconds=9, seed=2), RATE)).learner.step == 0
    run = run_of(engine, 20)
    assert run.remarks == ["Resumed from step 7."]
    list(run.steps())
    assert np.array_equal(run.snapshot().generator, voice.generator)


@pytest.mark.parametrize(
    ("learner", "source", "words"),
    [
        ("cyclebegan", [], "needs the singer"),
        ("tve", [SOURCE], "takes no source. Add --learner cyclebegan"),
        ("cyclebegan", [TARGET], "same recordings"),
        ("cyclebegan", [Clip(singing(*LOW, seconds=1), RATE)], "source has only 1.0 s"),
        ("cyclebegan", [Clip(noise(8), RATE)], "source has only 0.0 s"),
        ("cyclebegan", [Clip(np.zeros(RATE, np.float32), RATE)], "silent"),
    ],
)
def test_a_run_that_cannot_work_is_refused(engine, learner, source, words):
    with pytest.raises(RetimbreError, match=words):
        train(engine, "her", [TARGET], learner=learner, source=source)
