from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

import retimbre
from asking import stylize, train
from retimbre import Clip, RetimbreError, demo
from retimbre import training as run_module
from retimbre.dsp.mel import HOP, band_centres
from retimbre.engine import Engine
from retimbre.methods.diffusion.encoders import TimeVaryingEncoder
from retimbre.methods.diffusion.inversion import Inversion
from retimbre.methods.diffusion.material import windows_of
from retimbre.methods.diffusion.studies import STAND_INS, study
from retimbre.methods.mel.examples import example_windows
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from sounds import RATE, band, decibels, envelope, melody, noise, note, save

EXAMPLE = [Clip(note(220, 1), RATE)]


@pytest.fixture
def quick_probes(monkeypatch):
    monkeypatch.setattr("retimbre.methods.diffusion.inversion._PROBE_SIZE", 2)
    monkeypatch.setattr("retimbre.methods.diffusion.learning.LEARNED_SHIFTS", (0,))
    monkeypatch.setattr("retimbre.methods.diffusion.learning.LEARNED_STUDIES", (0,))
    monkeypatch.setattr("retimbre.methods.diffusion.learning.JUDGED_STUDIES", (8,))


def finish(run):
    list(run.steps())
    return run.save()


def own(engine):
    return [entry.name for entry in engine.library.scan()[0] if not entry.factory]


@pytest.mark.usefixtures("quick_probes")
@pytest.mark.parametrize("learner", ["tve", "tve-word", "ti"])
def test_each_learner_lowers_the_loss_and_stores_what_it_learns(engine, learner):
    clip, quick = Clip(melody(1), RATE), {"method": "diffusion"}
    instant = stylize(engine, clip, ["water"], None, quick).audio
    trained = finish(train(engine, "water", learner=learner, iterations=8))
    assert trained.loss < trained.first_loss
    preset = engine.library.load("water")
    assert "nature" in preset.tags and preset.examples and preset.adapter is None
    assert (np.ptp(preset.embedding, axis=0).max() > 1e-5) == (learner != "ti")
    learned = stylize(engine, clip, ["water"], None, quick).audio
    assert not np.allclose(learned, instant, atol=1e-3)
    assert stylize(engine, clip, [preset.without_audio()], None, quick).audio.any()


@pytest.fixture(scope="module")
def breathy(tmp_path_factory):
    """A style with loud breath under its phrase: its verdict, and a note of it before and after learning."""
    engine = Engine("cpu", tmp_path_factory.mktemp("breathy"))
    example = Clip(melody(4) + 0.2 * band(noise(4), 3000, 8000).astype(np.float32), RATE)
    trained, clip = finish(train(engine, "breathy", [example], iterations=30)), Clip(note(330, 1), RATE)
    return trained, *(stylize(engine, clip, ["breathy"], None, {"method": method}) for method in ("sampler", None))


def test_learning_wins_its_verdict_and_brings_the_breath_nearer_to_the_instruments(breathy):
    """The sampler moves the breath with the note's pitch, and lets it die with the note."""
    trained, instant, learned = breathy
    assert trained.closer > 0 and "closer than the instant style" in trained.notes[-1] and learned.method == "diffusion"
    real = demo.play([(0, 1, 64)], demo.keys, 1).samples + 0.2 * band(noise(1), 3000, 8000)
    bands = ((2200, 2800), (4000, 6000), (7000, 8000))
    wanted, before, after = (
        np.array([envelope(band(audio, *edges), RATE // 3) - decibels(audio) for edges in bands])
        for audio in (real, instant.audio, learned.audio)
    )
    assert np.abs(after - wanted).mean() < np.abs(before - wanted).mean() - 3


@pytest.mark.xfail(strict=True, reason="Learning closes 5 %: the draft of an example's own notes is its own audio.")
def test_learning_closes_a_tenth_of_a_breathy_examples_distance(breathy):
    assert breathy[0].closer > 0.1


def test_a_style_rings_on_only_if_its_example_does(engine):
    def tune(keys):
        notes = [(0.6 * at, 0.35, key) for at, key in enumerate(keys)]
        return demo.play(notes, STAND_INS[0], 0.6 * len(keys)).samples

    room = 0.1 * noise(2) * 10 ** (-2 * np.arange(2 * RATE) / RATE)
    dry, clip = tune((60, 64, 67, 62, 65, 69, 64, 60)), Clip(tune((62, 66)) + noise(1.2) / 300, RATE)
    hall = (dry + 2 * fftconvolve(dry, room)[: len(dry)]).astype(np.float32)
    drafted, rung, damped = (
        decibels(stylize(engine, clip, [Clip(example, RATE)], None, {"method": method}).audio[-RATE // 10 :])
        for example, method in ((hall, "sampler"), (hall, "diffusion"), (dry, "diffusion"))
    )
    assert rung > max(drafted, damped) + 10


@pytest.mark.usefixtures("quick_probes")
def test_a_style_that_learning_makes_worse_stays_on_the_sampler_until_it_wins(engine, monkeypatch):
    run, clip = train(engine, "a", EXAMPLE, iterations=1), Clip(melody(0.5), RATE)
    wild = torch.randn(4, 192, generator=torch.Generator().manual_seed(0)).repeat(1000, 1, 1) / 4
    monkeypatch.setattr(run.learner, "bake", lambda: {"words": wild})
    monkeypatch.setattr(run, "_best", run.learner.bake())
    trained, preset = finish(run), engine.library.load("a")
    assert trained.closer < 0 and trained.stays_instant and "did not make it better" in trained.notes[-1]
    assert preset.settings == {"method": "sampler"} and preset.embedding is not None
    assert np.array_equal(stylize(engine, clip, ["a"]).audio, stylize(engine, clip, EXAMPLE).audio)
    assert stylize(engine, clip, ["a:0.2", "erhu"]).method == "sampler"
    monkeypatch.setattr("retimbre.methods.diffusion.learning.Judge.closer", lambda *_: 0.2)
    assert finish(train(engine, "a", iterations=1)).closer == pytest.approx(0.2)
    assert stylize(engine, clip, ["a"]).method == "diffusion"


@pytest.mark.usefixtures("quick_probes")
@pytest.mark.parametrize("example", [np.ones(1), note(2000, 0.01), noise(0.4)], ids=["a sample", "a tick", "noise"])
def test_an_odd_example_is_learned_and_judged(engine, example):
    trained = finish(train(engine, "a", [Clip(example.astype(np.float32), RATE)], iterations=1))
    assert np.isfinite([trained.loss, trained.closer]).all()


def test_nothing_is_learned_from_the_part_that_is_held_out(compact):
    [window] = windows_of(Preset("a", gather([Clip(melody(5), RATE)])[0]))
    assert 0.15 < window.held_out.float().mean() < 0.25
    first, second = (Inversion(compact, [window], "tve", pairs=[replace(window, draft=window.truth)]) for _ in range(2))
    second.clean = second.clean + 3 * ~second.learnt[:, None, None]
    assert first.advance() == pytest.approx(second.advance(), abs=1e-6)
    assert torch.allclose(first.bake()["words"], second.bake()["words"], atol=1e-4)
    inside = np.repeat((window.held_out.roll(6) & window.held_out.roll(-6)).numpy(), HOP)  # a frame is 10 hops wide
    whole, muted = (
        Inversion(compact, [replace(window, truth=truth)], "tve", studies=[study(0)])
        for truth in (window.truth, window.truth * ~inside)
    )
    assert torch.equal(muted.like, whole.like) and torch.equal(muted.encoder.first, whole.encoder.first)


@pytest.mark.usefixtures("quick_probes")
def test_an_instrument_learns_from_pairs_and_a_texture_from_studies(engine):
    cello, water = (train(engine, name).learner for name in ("solo-cello", "water"))
    assert cello.like is None and not torch.equal(cello.clean, cello.content)
    assert water.like is not None and torch.equal(water.clean, water.content)


def test_the_first_word_describes_the_example_at_its_own_pitch(engine, compact):
    """Transposed copies would blur its resonances."""
    windows = windows_of(Preset("a", gather(EXAMPLE)[0]))
    assert torch.equal(
        train(engine, "a", EXAMPLE).learner.encoder.first, Inversion(compact, windows, "tve").encoder.first
    )


def test_step_0_is_the_instant_style_and_the_table_is_the_encoder(compact):
    inversion = Inversion(compact, windows_of(Preset("a", gather(EXAMPLE)[0])), "tve")
    start = inversion.bake()
    assert torch.equal(start["words"], inversion.encoder.first.expand(1000, -1, -1))
    inversion.advance()
    times = torch.tensor([3, 800])
    assert torch.allclose(inversion.bake()["words"][times], inversion.encoder(times), atol=1e-6)
    assert inversion.probe() == inversion.probe() and torch.equal(start["words"][0], inversion.encoder.first)
    assert not any(weight.requires_grad for weight in compact.unet.parameters())


@pytest.mark.parametrize("tokens", [1, 3])
def test_every_layer_of_the_encoder_learns(tokens):
    encoder = TimeVaryingEncoder(torch.randn(tokens, 32))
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
        monkeypatch.setattr(run_module, "_CHECKPOINT_BYTES_PER_S", np.inf)
    steps = first.steps()
    list(islice(steps, 4))
    if not crash:
        steps.close()
    assert own(engine) == []
    second = train(engine, "broken", EXAMPLE, iterations=5)
    assert finish(second).notes[0] == "Resumed from step 3."
    torch.testing.assert_close(second.learner.bake(), whole.learner.bake(), rtol=0, atol=0)
    assert len(list(engine.home.glob("checkpoints/*.pt"))) == 1  # only that of the run that was never saved


@pytest.mark.usefixtures("quick_probes")
def test_other_clips_or_a_damaged_checkpoint_start_afresh(engine):
    with closing(train(engine, "a", EXAMPLE).steps()) as steps:
        list(islice(steps, 2))
    assert train(engine, "a", [Clip(note(330, 1), RATE)]).learner.step == 0
    next((engine.home / "checkpoints").iterdir()).write_bytes(b"junk")
    run = train(engine, "a", EXAMPLE)
    assert run.learner.step == 0 and "damaged" in run.remarks[0]


@pytest.mark.usefixtures("quick_probes")
def test_a_run_stops_early_and_keeps_its_best(engine, monkeypatch):
    run = train(engine, "a", EXAMPLE, iterations=200)
    for name in ("clean", "content", "learnt"):
        setattr(run.learner, name, getattr(run.learner, name)[..., :8])
    losses, tables = iter([1, 0.8, 0.9, 0.8, 0.85, 0.9]), []
    monkeypatch.setattr(run.learner, "probe", lambda: tables.append(run.learner.bake()) or next(losses))
    trained = finish(run)
    assert (trained.iterations, trained.loss) == (100, 0.8) and "Stopped early" in trained.notes[0]
    assert np.array_equal(engine.library.load("a").embedding, tables[1]["words"])


@pytest.mark.usefixtures("quick_probes")
def test_a_failed_run_leaves_no_preset(engine):
    run = train(engine, "a", EXAMPLE)
    run.learner.clean *= torch.nan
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
