"""The recipe that trains Compact."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from recipe import instruments, training
from recipe.corpus import corpus_of
from recipe.data import CLIPS, DRAFTS, EXAMPLES, SIDE, SOURCES
from recipe.scores import SECONDS, Note, Part, random_score
from recipe.training import Plan, train
from retimbre import Clip
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.loading import load_backbone
from sounds import RATE, melody

CPU = torch.device("cpu")
FONT, SAMPLES = Path("/usr/share/sounds/sf3/FluidR3Mono_GM.sf3"), Path("/usr/share/sonic-pi/samples")


@given(st.integers(0, 10**6), st.booleans())
def test_a_score_has_notes_inside_its_window(seed, example):
    parts = random_score(np.random.default_rng(seed), example=example).pitched()
    assert parts and all(part.notes for part in parts)
    assert all(n.start >= 0 and n.length > 0 and 24 <= n.key < 100 for part in parts for n in part.notes)
    assert min(n.start for part in parts for n in part.notes) < SECONDS


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [instruments.wavetable, instruments.singer])
def test_a_sound_plays_the_note_it_is_given(make, seed):
    audio = make(np.random.default_rng(seed))(Part([Note(0.5, 3, 69, 0.8)], np.zeros(512)))
    strongest = np.abs(np.fft.rfft(audio)).argmax() / SECONDS
    assert strongest / 440 == pytest.approx(max(1, round(strongest / 440)), rel=0.02)


@pytest.mark.skipif(not (FONT.exists() and SAMPLES.exists()), reason="the sound font or Sonic Pi's samples are absent")
def test_a_groups_drafts_are_nearer_the_truth_than_its_sources_are(tmp_path):
    pytest.importorskip("tinysoundfont")
    (latents,), tokens = corpus_of(1, tmp_path, [FONT], SAMPLES)
    assert latents.shape == (CLIPS, 2, 64, 128) and tokens.norm(dim=2).flatten().tolist() == pytest.approx([1] * SIDE)
    truths, drafts, sources = latents[:DRAFTS], latents[DRAFTS:SOURCES], latents[SOURCES:EXAMPLES]
    assert (drafts - truths).abs().mean() < 0.9 * (sources.repeat_interleave(SIDE, 0) - truths).abs().mean()
    assert torch.equal(corpus_of(1, tmp_path, [tmp_path], tmp_path)[0][0], latents)  # it is not made again


def random_corpus():
    generator = torch.Generator().manual_seed(0)
    return torch.randn(2, CLIPS, 2, 64, 64, generator=generator) - 2, torch.randn(
        2, SIDE, 192, generator=generator
    ) / 14


def test_training_from_nothing_resumes_exactly_and_gives_a_backbone(engine, compact, tmp_path, monkeypatch):
    plan, corpus = Plan(steps=4, batch=2, rate=0.05), random_corpus()
    whole = train(None, corpus, plan, tmp_path / "whole", CPU)
    monkeypatch.setattr(training, "_SAVE_EVERY", 2)
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr(training, "export", lambda *_: 1 / 0)
        train(None, corpus, plan, tmp_path / "broken", CPU)
    resumed = train(None, corpus, plan, tmp_path / "broken", CPU)
    first, second = (load_backbone(folder, CPU, torch.float32) for folder in (whole, resumed))
    assert first.fingerprint == second.fingerprint != compact.fingerprint
    assert first.unet.out.weight.any()
    assert stylize(engine, Clip(melody(0.5), RATE), ["erhu"], None, {"steps": 1}, backbone=str(resumed)).audio.any()


def test_a_run_ends_when_its_time_is_up(tmp_path, monkeypatch):
    clock, losses = itertools.count(), []
    monkeypatch.setattr(training.time, "monotonic", lambda: next(clock))
    monkeypatch.setattr(training, "_loss", lambda *given, real=training._loss: losses.append(1) or real(*given))
    train(COMPACT_FOLDER, random_corpus(), Plan(steps=1000, batch=1, rate=0.01, seconds=3), tmp_path, CPU)
    assert 0 < len(losses) < 4
