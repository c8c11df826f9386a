"""What a style is learned from and judged on, and the distances that do so."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from retimbre import Clip
from retimbre.dsp.mel import FRAMES, HOP, RATE
from retimbre.methods.diffusion.backbones.statistics import unlikeness
from retimbre.methods.diffusion.judge import Judge, log_mel_distance
from retimbre.methods.diffusion.material import HELD_OUT, JUDGED_STUDIES, LEARNED_STUDIES, Window, _window, repeated
from retimbre.methods.diffusion.studies import study
from retimbre.score.transcribe import score_of
from retimbre.system.devices import seeded

SAMPLES = FRAMES * HOP


def latents(seed):
    return torch.randn(1, 2, 64, 128, generator=torch.Generator().manual_seed(seed)) / 2 - 1


def apart(first, second):
    with seeded(0, first.device):
        return float(unlikeness(first, second))


@settings(max_examples=10)
@given(st.integers(0, 999), st.integers(1, 127))
def test_statistics_ignore_timing_but_not_a_blur(seed, columns):
    sound = latents(seed)
    blurred = functional.avg_pool2d(sound, (1, 3), 1, (0, 1), count_include_pad=False)
    assert apart(sound, sound) == 0
    assert apart(sound, blurred) == pytest.approx(apart(blurred, sound))
    assert apart(sound.roll(columns, 3), sound) < apart(latents(seed + 1), sound) < apart(blurred, sound) / 2


@given(st.integers(0, 999), st.floats(1e-3, 1e3))
def test_the_log_mel_distance_ignores_level_and_counts_decibels(seed, gain):
    mel = 0.5 + torch.rand(32, 512, generator=torch.Generator().manual_seed(seed))
    half_down = mel * torch.where(torch.arange(512) < 256, 1, 0.1)
    assert log_mel_distance(gain * mel, mel) == pytest.approx(0, abs=1e-4)
    assert log_mel_distance(gain * half_down, mel) == pytest.approx(10, abs=0.01)


@settings(max_examples=25)
@given(st.floats(0.31, 12), st.floats(-4, 4), st.floats(0, 1))
def test_the_same_part_of_an_example_is_held_out_at_every_pitch(seconds, semitones, where):
    """Each sample of this example is its own place in its window. Resampling rings where that jumps."""
    length = int(seconds * RATE)
    phases = np.arange(length, dtype=np.float32) / min(length, SAMPLES) % 1
    window = _window(phases, int(where * max(length - SAMPLES, 0)), semitones)
    played = window.truth[::HOP]
    clear = np.abs(played - np.median(np.lib.stride_tricks.sliding_window_view(window.truth, 9)[::HOP], 1)) < 2e-3
    assert len(window.truth) == SAMPLES and not window.held_out.all()
    inside = (played > HELD_OUT[0] + 0.01) & (played < HELD_OUT[1] - 0.01)
    outside = (played < HELD_OUT[0] - 0.01) | (played > HELD_OUT[1] + 0.01)
    assert window.held_out[inside & clear].all() and not window.held_out[outside & clear].any()


def test_the_chosen_frames_alone_fill_a_window():
    frames = torch.arange(FRAMES)
    assert repeated(frames[:, None], frames % 200 == 3)[:, 0].tolist() == ([3, 203, 403] * FRAMES)[:FRAMES]


def test_studies_are_music_and_the_judged_ones_are_not_learned_from():
    assert not set(JUDGED_STUDIES) & set(LEARNED_STUDIES)
    solo, band = (score_of(Clip(study(number), RATE)) for number in (0, 1))
    assert len(solo.confident_notes()) > 4 and not solo.hits
    assert len(band.hits) > 8 and min(note.key for note in band.confident_notes()) < 48
    assert np.array_equal(study(2), study(2)) and study(2).shape == (SAMPLES,) and np.abs(study(1)).max() < 1


def test_the_judge_tells_a_move_toward_the_example_from_one_away():
    def tilted(audio, slope):
        return np.fft.irfft(np.fft.rfft(audio) * np.linspace(0.05, 1, SAMPLES // 2 + 1) ** slope).astype(np.float32)

    example, draft, music = np.random.default_rng(0).standard_normal((3, SAMPLES), np.float32)
    pair = Window(tilted(example, -1), torch.arange(FRAMES) >= 400, draft)
    judge = Judge([pair], [music])
    assert judge.closer(lambda audio: audio) == 0
    assert judge.closer(lambda audio: tilted(audio, -1)) > 0.5 and judge.closer(lambda audio: tilted(audio, 1)) < -0.5
    only_the_music = judge.closer(lambda audio: tilted(audio, -1) if audio is judge.studies[0] else audio)
    assert 0.2 < only_the_music < judge.closer(lambda audio: tilted(audio, -1))
    learned_part_spoiled = replace(pair, truth=pair.truth * (np.arange(SAMPLES) > 390 * HOP))
    assert Judge([learned_part_spoiled], [music]).distance(np.copy) == pytest.approx(judge.distance(np.copy))
