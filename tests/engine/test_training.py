from contextlib import closing
from itertools import islice

import numpy as np
import pytest
import torch

import retimbre
from asking import stylize, train
from retimbre import Clip, RetimbreError
from retimbre import training as run_module
from retimbre.dsp.mel import band_centres
from retimbre.methods.diffusion.encoders import TimeVaryingEncoder
from retimbre.methods.diffusion.inversion import Inversion
from retimbre.methods.mel.examples import example_windows
from retimbre.styles.examples import gather
from sounds import RATE, melody, note, save

EXAMPLE = [Clip(note(220, 1), RATE)]


@pytest.fixture
def quick_probes(monkeypatch):
    monkeypatch.setattr("retimbre.methods.diffusion.inversion._PROBE_SIZE", 2)


def finish(run):
    list(run.steps())
    return run.save()


def own(engine):
    return [entry.name for entry in engine.library.scan()[0] if not entry.factory]


@pytest.mark.parametrize("learner", ["tve", "ti"])
def test_inversion_beats_the_instant_style(engine, learner):
    clip, quick = Clip(melody(1), RATE), {"quality": "draft", "method": "diffusion"}
    instant = stylize(engine, clip, ["water"], None, quick).audio
    trained = retimbre.train("water", learner=learner, iterations=30, device="cpu")
    assert trained.loss < trained.first_loss
    preset = engine.library.load("water")
    assert preset.tags == ("nature",) and preset.examples
    assert (np.ptp(preset.words, axis=0).max() > 1e-4) == (learner == "tve")
    learned = stylize(engine, clip, ["water"], None, quick).audio
    assert not np.allclose(learned, instant, atol=1e-3)
    assert np.array_equal(stylize(engine, clip, [preset.without_audio()], None, quick).audio, learned)


def test_step_0_is_the_instant_style_and_the_table_is_the_encoder(compact):
    latents = torch.randn(1, 16, 64, 16)
    inversion = Inversion(compact, latents, "tve")
    assert torch.equal(inversion.bake(), compact.first_word(latents).expand(1000, -1, -1))
    inversion.advance()
    times = torch.tensor([3, 800])
    assert torch.allclose(inversion.bake()[times], inversion.encoder(times), atol=1e-6)
    assert inversion.probe() == inversion.probe()
    assert not any(weight.requires_grad for weight in [*compact.unet.parameters(), *compact.text_encoder.parameters()])


def test_with_several_tokens_every_layer_of_the_encoder_learns():
    encoder = TimeVaryingEncoder(torch.randn(3, 32))
    torch.nn.init.normal_(encoder.out.weight)
    encoder(torch.tensor([5, 900])).square().sum().backward()
    assert all(weight.grad.any() for weight in encoder.parameters())


@pytest.mark.usefixtures("quick_probes")
@pytest.mark.parametrize("crash", [False, True])
def test_a_resumed_run_ends_as_an_unbroken_one(engine, monkeypatch, crash):
    whole = train(engine, "whole", EXAMPLE, iterations=5)
    list(whole.steps())
    first = train(engine, "broken", EXAMPLE, iterations=5)
    if crash:
        monkeypatch.setattr(run_module, "_CHECKPOINT_EVERY_S", 0)
    steps = first.steps()
    list(islice(steps, 4))
    if not crash:
        steps.close()
    assert own(engine) == []
    second = train(engine, "broken", EXAMPLE, iterations=5)
    assert finish(second).notes == ("Resumed from step 3.",)
    assert torch.equal(second.learner.bake(), whole.learner.bake())
    assert len(list(engine.home.glob("checkpoints/*.pt"))) == 1  # only that of the run that was never saved


@pytest.mark.usefixtures("quick_probes")
def test_other_clips_or_a_damaged_checkpoint_start_afresh(engine):
    with closing(train(engine, "a", EXAMPLE).steps()) as steps:
        list(islice(steps, 2))
    assert train(engine, "a", [Clip(note(330, 1), RATE)]).learner.step == 0
    next((engine.home / "checkpoints").iterdir()).write_bytes(b"junk")
    run = train(engine, "a", EXAMPLE)
    assert run.learner.step == 0 and "damaged" in run.notes[0]


def test_a_run_stops_early_and_keeps_its_best(engine, monkeypatch):
    run = train(engine, "a", EXAMPLE, iterations=200)
    run.learner.latents = run.learner.latents[..., :16, :4]
    losses, tables = iter([1, 0.8, 0.9, 0.8, 0.85, 0.9]), []
    monkeypatch.setattr(run.learner, "probe", lambda: tables.append(run.learner.bake()) or next(losses))
    trained = finish(run)
    assert (trained.iterations, trained.loss) == (100, 0.8) and "Stopped early" in trained.notes[0]
    assert np.array_equal(engine.library.load("a").words, tables[1])


@pytest.mark.usefixtures("quick_probes")
def test_a_failed_run_leaves_no_preset(engine):
    run = train(engine, "a", EXAMPLE)
    run.learner.latents *= torch.nan
    with pytest.raises(RetimbreError, match="not finite"):
        finish(run)
    assert own(engine) == []


def test_a_name_in_use_and_bad_options_are_refused_before_loading(engine):
    for name, options in (("erhu", {}), (" ", {}), ("a", {"learner": "x"}), ("a", {"iterations": 0})):
        with pytest.raises(RetimbreError):
            train(engine, name, EXAMPLE, **options)
    assert engine.resident == []


def test_every_one_shot_in_a_folder_is_learned_from_or_named(tmp_path):
    pitches = np.geomspace(200, 6000, 20)
    for index, hertz in enumerate(pitches):
        shot = note(hertz, 0.4, harmonics=1) * 0.8**index
        save(tmp_path / "kit" / str(index % 2) / f"{index}.wav", np.stack([shot, -shot], 1))
    save(tmp_path / "kit/mute.wav", np.zeros(99))
    for name in ("notes.txt", "0.wav.asd", "._0.wav"):
        (tmp_path / "kit" / name).write_text("x")
    examples, notes = gather([tmp_path / "kit"])
    assert notes == ["Left out, not audio: notes.txt.", "Left out, silent: mute.wav."]
    peaks = torch.cat(list(example_windows(examples))).amax(0)
    assert all(peaks[(band_centres() - hertz).abs().argmin()] > 0.05 * peaks.max() for hertz in pitches)
    (tmp_path / "kit/bad.wav").write_text("x")
    examples, notes = gather([tmp_path / "kit"])
    assert len(examples) == 20 and "bad.wav is not audio" in notes[0]


def test_examples_that_are_silent_absent_or_too_long_are_refused(tmp_path):
    for source, words in (
        (Clip(np.zeros(99), RATE), "silent"),
        (tmp_path, "no audio files"),
        (Clip(np.broadcast_to(0.1, 21 * 60 * RATE), RATE), "over 20 minutes"),
    ):
        with pytest.raises(RetimbreError, match=words):
            gather([source])


@pytest.mark.usefixtures("quick_probes")
def test_the_python_api_takes_arrays_and_paths(tmp_path):
    steps = []
    assert retimbre.train("hum", note(220, 1), rate=RATE, iterations=2, on_step=steps.append).clips == 1
    assert [step.number for step in steps] == [0, 1, 2]
    clip, styles = melody(0.5), ["hum", (note(440, 1), 0.25)]
    result = retimbre.stylize(clip, styles, rate=RATE, quality="draft")
    assert result.audio.shape == clip.shape and result.styles == [("hum", 0.75), ("clip", 0.25)]
    source = str(save(tmp_path / "a.wav", clip))
    assert retimbre.stylize(source, "erhu", str(tmp_path / "b.wav"), mix=0).path.is_file()
    with pytest.raises(RetimbreError, match="Give rate="):
        retimbre.stylize(clip, "erhu")
