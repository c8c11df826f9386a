"""What is heard in a clip."""

import io

import mido
import numpy as np
import pytest
import torch

from playing import beat, clip, line, tone
from recipe.notes.training import NETWORKS
from retimbre import Clip
from retimbre.score import activations, networks
from retimbre.score.features import BINS, HIT_BANDS, LIVE_HIT_BANDS
from retimbre.score.midi_writing import midi_of
from retimbre.score.transcribe import score_of
from sounds import AUDIO, RATE, needs_audio, noise, note, singing


def heard(samples):
    return score_of(clip(samples)).confident_notes()


@pytest.mark.parametrize(
    ("keys", "harmonics"), [([60, 64, 67, 67, 72], 12), ([21, 26, 28, 33], 40), ([28, 33, 38], 1), ([88, 96, 100], 3)]
)
def test_a_line_is_heard_in_tune_and_in_time(keys, harmonics):
    notes = heard(line([key + 0.2 for key in keys], harmonics=harmonics))
    assert [note.key - 0.2 for note in notes] == pytest.approx(keys, abs=0.06)
    assert [note.start for note in notes] == pytest.approx(0.5 * np.arange(len(keys)), abs=0.006)
    assert [note.length for note in notes] == pytest.approx([0.45] * len(keys), abs=0.05)


def test_a_chord_is_heard_with_each_notes_level_and_place():
    low, middle, high = tone(55, 1), tone(62, 1), 0.5 * tone(71, 1)
    notes = sorted(heard(np.stack([low + 0.7 * middle, high + 0.7 * middle], 1)), key=lambda note: note.key)
    assert [round(note.key) for note in notes] == [55, 62, 71]
    assert [note.placement.pan[:, 0].mean() for note in notes] == pytest.approx([1, 0.71, 0], abs=0.15)
    assert notes[2].peak < 0.8 * notes[1].peak


@needs_audio
@pytest.mark.parametrize(
    ("name", "keys"), [("chords-a432", [55, 57, 59, 60, 62, 64]), ("semitone-trill", [72] * 10 + [73] * 10)]
)
def test_detuned_chords_and_a_trill_have_their_own_notes_and_no_others(name, keys):
    notes = score_of(AUDIO / "faults" / f"{name}.wav", hear="chords").confident_notes()
    assert sorted(round(note.key) for note in notes) == keys


def test_a_vibrato_is_one_note_with_a_curve():
    [note] = heard(tone(67, 1.5, vibrato=0.6))
    assert note.key == pytest.approx(67, abs=0.05)
    assert note.bend[5:65].std() * 2**0.5 == pytest.approx(0.6, abs=0.15)


def test_singing_is_not_split_and_has_no_hits():
    score = score_of(clip(singing(180, (600, 1400, 2600), 3.5)))
    assert 4 <= len(score.confident_notes()) <= 8 and not score.hits


def test_drums_are_told_apart_and_placed_to_the_millisecond():
    names = ["kick", "hat", "snare", "hat", "kick", "snare"]
    score = score_of(clip(beat(names)))
    starts = sorted({hit.start for hit in score.hits})
    assert starts == pytest.approx(0.25 * np.arange(1, 7), abs=0.002)
    loudest = [max((hit for hit in score.hits if hit.start == at), key=lambda hit: hit.level) for at in starts]
    assert [networks.DRUMS[hit.drum] for hit in loudest] == names
    assert not score.confident_notes()


def test_noise_has_no_notes_and_is_left_unexplained():
    score = score_of(clip(noise(2)))
    assert not score.confident_notes() and np.median(score.unexplained) > 0.95


def test_gain_rate_and_polarity_do_not_change_the_notes():
    for samples, rate in ((1e-4 * note(220, 1, 8000), 8000), (note(220, 1, 96_000)[:, None] * [1, -1], 96_000)):
        assert [note.key for note in score_of(Clip(samples, rate)).confident_notes()] == pytest.approx([57], abs=0.02)


def test_cutting_a_clip_into_chunks_changes_nothing(monkeypatch):
    samples = line([60, 62, 64, 65, 67, 69, 71, 72, 71, 69, 67, 65])
    whole = heard(samples)
    monkeypatch.setattr(activations, "_CHUNK_S", 1.22)
    for cut, one in zip(heard(samples), whole, strict=True):
        assert (cut.start, cut.length, cut.key) == pytest.approx((one.start, one.length, one.key), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("note", (3, BINS, 2, 20)),
        ("live_note", (3, BINS, 2, 20)),
        ("hit", (HIT_BANDS, 2, 40)),
        ("live_hit", (sum(LIVE_HIT_BANDS), 2, 40)),
    ],
)
def test_the_shipped_weights_fit_the_recipe_and_give_the_same_in_torch(name, shape):
    weights, network = networks.shipped_weights(name), NETWORKS[name]
    assert {layer: weights[layer].shape for layer in network.layers} == network.layers
    spectrogram = np.random.default_rng(0).random(shape, np.float32)
    in_torch = network.logits(
        torch, {key: torch.tensor(one) for key, one in weights.items()}, torch.tensor(spectrogram)
    )
    assert network.logits(np, weights, spectrogram) == pytest.approx(in_torch.numpy(), abs=2e-3)


def messages_of(samples):
    file = mido.MidiFile(file=io.BytesIO(midi_of(score_of(clip(samples)))))
    assert file.length == pytest.approx(len(samples) / RATE, abs=0.05)
    return list(zip(np.cumsum([message.time for message in file]), file, strict=True))


def test_midi_has_the_notes_and_the_drums():
    messages = messages_of(np.concatenate([line([60, 64]), 0.1 * line([67]), beat(["kick", "snare"])]))
    struck = [(time, one) for time, one in messages if one.type == "note_on" and one.velocity > 20]
    assert [(one.channel, one.note) for _, one in struck][:4] == [(0, 60), (0, 64), (0, 67), (9, 36)]
    assert [time for time, _ in struck][:4] == pytest.approx([0, 0.5, 1, 1.75], abs=0.005)
    assert struck[2][1].velocity < struck[0][1].velocity / 2
    kinds = [one.type for _, one in messages]
    assert kinds.count("note_on") == kinds.count("note_off")


def test_midi_bends_a_line_into_tune():
    bends = [one.pitch for _, one in messages_of(tone(60.25, 1)) if one.type == "pitchwheel"]
    assert np.median(bends) == pytest.approx(0.25 / 2 * 8192, rel=0.1)
