"""The recipe that trains Compact."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from asking import stylize
from recipe import instruments, textures, training
from recipe.data import group_audio, pictures_of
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
@pytest.mark.parametrize(
    "make",
    [instruments.wavetable, instruments.singer, lambda rng: textures.tuned(rng, textures.noise_bed(rng)).play],
    ids=["wavetable", "singer", "noise"],
)
def test_a_sound_plays_the_note_it_is_given(make, seed):
    audio = make(np.random.default_rng(seed))(Part([Note(0.5, 3, 69, 0.8)], np.zeros(512)))
    strongest = np.abs(np.fft.rfft(audio)).argmax() / SECONDS
    assert strongest / 440 == pytest.approx(max(1, round(strongest / 440)), rel=0.02)


@pytest.mark.skipif(not (FONT.exists() and SAMPLES.exists()), reason="the sound font or Sonic Pi's samples are absent")
def test_a_group_is_the_same_whatever_came_before_it():
    pytest.importorskip("tinysoundfont")
    recordings = instruments.Recordings(FONT, SAMPLES)
    first, other, again = (pictures_of(group_audio(seed, recordings)[0]) for seed in (1, 2, 1))
    assert first.shape == (15, 1, 512, 512) and (first.amin((1, 2, 3)) == -1).all()
    assert (first - again).abs().mean() < 1e-3 < (first - other).abs().mean()


def groups(seed):
    return torch.rand(15, 1, 512, 64, generator=torch.Generator().manual_seed(seed)), [True, True, False]


def test_training_from_nothing_resumes_exactly_and_gives_a_backbone(engine, compact, tmp_path, monkeypatch):
    plan = Plan(steps=4, cooling=1, groups=2, batch=2, columns=4, rate=0.05, afresh=True)
    whole = train(COMPACT_FOLDER, groups, plan, tmp_path / "whole", CPU)
    monkeypatch.setattr(training, "_SAVE_EVERY", 2)
    with monkeypatch.context() as crash, pytest.raises(ZeroDivisionError):
        crash.setattr(training, "export", lambda *_: 1 / 0)
        train(COMPACT_FOLDER, groups, plan, tmp_path / "broken", CPU)
    resumed = train(COMPACT_FOLDER, None, plan, tmp_path / "broken", CPU)
    first, second = (load_backbone(folder, CPU, torch.float32) for folder in (whole, resumed))
    assert first.fingerprint == second.fingerprint != compact.fingerprint
    assert first.unet.conv_out.weight.any()
    assert stylize(engine, Clip(melody(0.5), RATE), ["erhu"], None, {"steps": 1}, backbone=str(resumed)).audio.any()
