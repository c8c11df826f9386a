"""The recipe that trains the note, hit and line networks."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file

from recipe.instruments import Recordings
from recipe.notes import solos
from recipe.notes.data import labelled_beat, labelled_clip
from recipe.notes.drums import Drums
from recipe.notes.parts import random_parts
from recipe.notes.speech import natural_utterance, utterance
from recipe.notes.training import NETWORKS, fit
from retimbre.score import networks
from retimbre.score.features import RANGE_DB

FONT, SAMPLES = Path("/usr/share/sounds/sf3/FluidR3Mono_GM.sf3"), Path("/usr/share/sonic-pi/samples")


@given(st.integers(0, 10**6))
def test_parts_keep_to_their_keys(seed):
    for part in random_parts(np.random.default_rng(seed)):
        assert all(note.start >= 0 and note.length > 0 for note in part.notes) and abs(np.median(part.bend)) < 0.6


@pytest.fixture(scope="module")
def sounds():
    pytest.importorskip("tinysoundfont")
    if not (FONT.exists() and SAMPLES.exists() and shutil.which("espeak-ng")):
        pytest.skip("it needs fluidr3mono-gm-soundfont, sonic-pi-samples and espeak-ng")
    fonts, speech = [Recordings(FONT, SAMPLES)], [utterance(np.random.default_rng(0))]
    return fonts, Drums(fonts, SAMPLES), speech


@pytest.fixture(scope="module")
def clips(sounds):
    return [labelled_clip(10**6 + seed, *sounds) for seed in range(8)]


@pytest.fixture(scope="module")
def beats(sounds):
    return [labelled_beat(10**6 + seed, *sounds) for seed in range(4)]


def f1_of(weights, clips):
    spectrograms = np.stack([(clip.note_spectrogram / np.float32(2) - 127.5) / RANGE_DB + 1 for clip in clips], 2).clip(
        0
    )
    heard = networks.note_logits(np, weights, spectrograms)[0] > 0
    true = np.stack([clip.note_labels[0] for clip in clips], 1) > 0
    return 2 * (heard & true).sum() / (heard.sum() + true.sum())


def test_the_shipped_network_agrees_with_the_labels_of_new_clips(clips):
    assert f1_of(networks.shipped_weights("note"), clips) > 0.75


@pytest.mark.parametrize("name", ["note", "live_note", "hit", "live_hit"])
def test_training_lowers_the_loss_and_resumes(clips, beats, name, tmp_path, capsys):
    clips, fields = beats if name == "live_hit" else clips, (f"{name}_spectrogram", NETWORKS[name].labels)
    data = [np.stack([getattr(clip, field) for clip in clips]) for field in fields]
    for steps in (3, 25, 28):
        weights = load_file(fit(name, *data, steps, tmp_path))
    first, _, last = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert last < first and weights.keys() == networks.shipped_weights(name).keys()


@pytest.mark.skipif(not shutil.which("flite"), reason="it needs flite")
def test_the_line_network_agrees_with_new_clips_and_can_be_trained_on_them(sounds, tmp_path, capsys):
    speech = [natural_utterance(np.random.default_rng(0))]
    clips = [solos.labelled_solo(10**6 + seed, *sounds[:2], speech) for seed in range(96)]
    cues, labels = np.stack([one.line_cues for one in clips]), np.stack([one.line_labels for one in clips])
    shipped, (is_line, level) = networks.shipped_weights("line"), labels.swapaxes(0, 1).astype(float)
    heard = networks.line_logits(np, shipped, cues.swapaxes(0, 1).astype(np.float32))[0] > 0
    assert 0.2 < is_line.mean() < 0.8 and np.average(heard == is_line, weights=level) > 0.85
    for steps in (10, 100, 110):
        weights = load_file(solos.fit(cues, labels, steps, tmp_path))
    first, _, last = (float(line.split()[-1]) for line in capsys.readouterr().out.splitlines())
    assert last < first and weights.keys() == shipped.keys()
