import shutil
from dataclasses import replace

import librosa
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.dsp.mel import band_centres, mel_from, spectrogram_of
from retimbre.errors import Cancelled
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER, compact_fingerprint
from retimbre.methods.diffusion.backbones.loading import load_backbone
from retimbre.methods.diffusion.solver import schedule, stylize_latents
from retimbre.methods.diffusion.transform import filled
from retimbre.methods.mel.examples import example_windows
from retimbre.methods.mel.profile import Profile
from retimbre.styles.format import Learned, Preset
from sounds import RATE, band, decibels, envelope, melody, note

QUICK = {"quality": "draft", "method": "diffusion"}
CLIP = Clip(melody(1), RATE)
pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def calls_to(module):
    calls = []
    module.register_forward_pre_hook(lambda _, inputs: calls.append(inputs))
    return calls


def sample(backbone, steps, **options):
    content, noise = torch.randn(2, 1, 2, 64, 8, generator=torch.Generator().manual_seed(0))
    contexts = backbone.embed(torch.full((steps, 1, backbone.width), 0.07))
    return stylize_latents(backbone, content, noise, schedule(0.9, steps), contexts, backbone.embed(None), **options)


def spied(monkeypatch, backbone, method):
    calls, real = [], getattr(backbone, method)
    monkeypatch.setattr(backbone, method, lambda *arguments: calls.append(arguments) or real(*arguments))
    return calls


def test_steps_counts_the_steps_run_and_each_style_is_embedded_once(engine, monkeypatch):
    predicted, embedded = (spied(monkeypatch, engine.backbone("compact"), name) for name in ("predict", "embed"))
    settings = {"steps": 3, "strength": 1, "guidance": 2}
    stylize(engine, CLIP, ["erhu", "birds"], None, settings)
    assert [(len(noised), int(time)) for noised, time, *_ in predicted] == [(2, 999), (2, 666), (2, 332)]
    assert len(embedded) == 3
    stylize(engine, CLIP, ["birds:0.2", "erhu"], None, settings | {"seed": 4})
    assert len(embedded) == 3


def test_bias_reduction_noises_again_with_the_predicted_noise(compact, monkeypatch):
    calls = spied(monkeypatch, compact, "predict")
    sample(compact, 1, guidance=1)
    (noised, time, _, content), (again, *_) = first, _ = calls
    predicted = compact.separate(compact.predict(*first), noised, time)[1]
    assert torch.allclose(again, compact.add_noise(content, predicted, time), atol=1e-5)


def test_it_starts_from_the_samplers_draft_and_keeps_its_phase(engine):
    draft, refined = (
        stylize(engine, CLIP, ["erhu"], None, {"method": m}).audio[:, 0] for m in ("sampler", "diffusion")
    )
    assert 0.8 < np.corrcoef(draft, refined)[0, 1] < 0.9999
    assert abs(np.corrcoef(CLIP.samples, refined)[0, 1]) < 0.5


def test_paper_quality_shows_the_model_the_clip_itself_and_adds_nothing(engine, monkeypatch):
    model, paper = engine.backbone("compact"), {"quality": "paper", "steps": 2}
    encoded, predicted = (spied(monkeypatch, model, name) for name in ("encode", "predict"))
    clip = Clip(note(440, 1, harmonics=1), RATE)
    plain = stylize(engine, clip, ["supersaw"], None, paper).audio
    heard = mel_from(encoded[-1][0])[0, 50]
    assert heard[band_centres() > 800].max() < 0.01 * heard.max() and len(predicted) == 3
    dials = {"tone": 0, "cleanup": 0, "highs": 0, "follow_level": 1, "transpose": 3}
    result = stylize(engine, clip, ["supersaw"], None, paper | dials)
    assert np.array_equal(result.audio, plain) and "transpose does nothing" in result.notes[-1]
    assert result.settings["transpose"] == 0


def test_a_word_of_one_token_from_other_weights_renders_its_style_without_audio(engine, compact):
    """As releases up to 0.3.0 stored it."""

    def brightness(name, tone):
        mels = list(example_windows(engine.library.load(name).examples))
        word = compact.first_word(spectrogram_of(torch.stack(mels)))[:1].expand(1000, -1, -1).numpy()
        facts = Learned(learner="tve", backbone="compact", fingerprint="0" * 16, iterations=1, first_loss=1, loss=1)
        old = Profile.of(mels).stored_with(Preset(name, learned=facts, embedding=word))
        result = stylize(engine, CLIP, [old], None, {"tone": tone})
        assert "may sound different" in result.notes[0]
        return decibels(band(result.audio, 2000, 9000))

    for tone, least_db in ((0, 2), (0.9, 6)):  # the word alone, and with the tone match
        assert brightness("supersaw", tone) > brightness("guitar", tone) + least_db


def test_weights_that_a_user_trained_before_compact_could_add_play_as_they_did(tmp_path):
    """They lack two input channels and three gates. A network in which those are zero is the one that they were."""
    shutil.copytree(COMPACT_FOLDER, tmp_path / "old")
    weights = load_file(file := tmp_path / "old/unet/model.safetensors")
    weights["down.0.weight"] = weights["down.0.weight"][:, :5].contiguous()
    save_file(weights | {name: weights[name][:16].contiguous() for name in ("out.weight", "out.bias")}, file)
    old, new = (load_backbone(one, torch.device("cpu"), torch.float32) for one in (tmp_path / "old", COMPACT_FOLDER))
    for unused in (new.unet.down[0].weight[:, 5:], new.unet.out.weight[16:], new.unet.out.bias[16:]):
        unused.zero_()
    assert torch.equal(sample(old, 2, guidance=1), sample(new, 2, guidance=1))
    assert old.fingerprint == compact_fingerprint(tmp_path / "old")


def test_a_stored_adapter_acts_on_the_weights_that_it_was_learned_on(engine, compact):
    facts = Learned(
        learner="tve", backbone="compact", fingerprint=compact.fingerprint, iterations=1, first_loss=1, loss=1
    )
    plain = replace(engine.library.load("erhu"), learned=facts, embedding=np.full((1000, 4, 192), 0.01, np.float32))
    adapted = replace(plain, adapter=np.full(compact.adapter_size, 0.3, np.float32))
    assert not np.allclose(*(stylize(engine, CLIP, [style]).audio for style in (plain, adapted)), atol=1e-3)


def test_the_first_token_means_what_it_did_in_stored_words(compact):
    """The values are those that release 0.3.0 gives for this spectrogram."""
    spectrogram = torch.linspace(-1, 1, 512)[:, None] * torch.cos(torch.arange(512) / 9).square()
    assert compact.first_word(spectrogram[None, None])[0, :4].tolist() == pytest.approx(
        [-0.0901, -0.1231, -0.1428, -0.0824], abs=1e-4
    )


def test_a_held_note_gains_no_flutter_where_windows_meet(engine):
    clip = Clip(note(330, 8), RATE)
    draft, refined = (stylize(engine, clip, ["erhu"], None, {"method": m}).audio for m in ("sampler", "diffusion"))
    assert np.ptp((envelope(refined, RATE // 20) - envelope(draft, RATE // 20))[20:-20]) < 1.5


def test_a_short_clip_is_repeated_to_fill_its_window():
    mels = torch.rand(2, 512, 4) + 1
    mels[0, 100:], mels[1, 10:20] = 0, 0
    assert torch.equal(filled(mels)[0, 200:300], mels[0, :100]) and torch.equal(filled(mels)[1], mels[1])


def test_the_second_order_solver_is_nearer_the_exact_answer(compact, monkeypatch):
    """For unit Gaussian latents the true velocity is 0, and the exact flow leaves a sample where it is."""
    monkeypatch.setattr(compact, "predict", lambda noised, *_: torch.zeros_like(noised))
    exact = sample(compact, 900, guidance=1, reduce_bias=False)
    first, second = (
        (sample(compact, 10, guidance=1, reduce_bias=False, second_order=o) - exact).norm() for o in (False, True)
    )
    assert second < first / 2


def test_a_blend_lies_between_its_styles(engine):
    def spectrum(*styles):
        return np.abs(np.fft.rfft(stylize(engine, CLIP, styles, None, QUICK).audio[:, 0])) ** 0.5

    first, second = spectrum("erhu"), spectrum("water")
    assert np.allclose(spectrum("erhu", "water:0"), first, atol=1e-3)
    distances = [
        np.linalg.norm(x - first) for x in (spectrum("erhu", "water:0.2"), spectrum("erhu", "water:0.6"), second)
    ]
    assert 0 < distances[0] < distances[1] < distances[2]


@pytest.mark.parametrize("style", ["erhu", "guitar", "steel-drum", "chiptune"])
def test_a_solo_line_keeps_its_pitch(engine, style):
    pitches = [196, 269.3, 440, 604.5]  # two of them a quarter tone off the scale
    clip = Clip(np.concatenate([note(hertz, 0.6) for hertz in pitches]), RATE)
    out = stylize(engine, clip, [style], None, {"register": "clip"}, backbone="compact").audio[:, 0]
    for hertz, held in zip(pitches, np.split(out, 4), strict=True):
        heard = np.median(librosa.yin(held[4000:-4000], fmin=hertz / 1.4, fmax=hertz * 1.4, sr=RATE))
        assert abs(1200 * np.log2(heard / hertz)) < 20


def test_the_batch_shrinks_when_memory_runs_out(engine):
    model, clip = engine.backbone("compact"), Clip(melody(10), RATE)
    guided = QUICK | {"guidance": 2}
    wanted, room = stylize(engine, clip, ["erhu"], None, guided).audio, [2]

    def allocate(_, inputs):
        if len(inputs[0]) > room[0]:
            raise torch.OutOfMemoryError

    model.batch_size = 3
    model.unet.register_forward_pre_hook(allocate)
    assert np.corrcoef(stylize(engine, clip, ["erhu"], None, guided).audio[:, 0], wanted[:, 0])[0, 1] > 0.99
    assert model.batch_size == 1
    room[0] = 0
    with pytest.raises(RetimbreError, match="ran out of memory"):
        stylize(engine, CLIP, ["erhu"], None, QUICK)


def test_cancelling_stops_within_a_step_and_writes_nothing(engine, tmp_path):
    calls = calls_to(engine.backbone("compact").unet)

    def progress(*_):
        if calls:
            raise Cancelled

    with pytest.raises(Cancelled):
        stylize(engine, CLIP, ["erhu"], tmp_path / "out", {"steps": 20}, progress=progress)
    assert len(calls) == 1 and not list((tmp_path / "out").iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_the_cuda_path_sounds_like_the_cpus(engine, home):
    fast, clip = type(engine)("cuda", home), Clip(melody(12), RATE)
    spectra = [
        np.abs(librosa.stft(stylize(e, clip, ["erhu"], backbone="compact").audio[:, 0])) for e in (engine, fast, fast)
    ]
    assert np.corrcoef([spectrum.ravel() for spectrum in spectra]).min() > 0.98
