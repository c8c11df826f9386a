import librosa
import numpy as np
import pytest
import torch

from asking import stylize
from retimbre import Clip, RetimbreError
from retimbre.errors import Cancelled
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.loading import load_backbone
from retimbre.methods.diffusion.solver import schedule, stylize_latents
from sounds import RATE, melody, note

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
    generator = torch.Generator().manual_seed(0)
    content, noise = torch.randn(2, 1, 16, 64, 8, generator=generator)
    contexts = backbone.embed(backbone.first_word(content).expand(steps, -1, -1))
    return stylize_latents(backbone, content, noise, schedule(0.9, steps), contexts, backbone.embed(None), **options)


def test_steps_counts_the_steps_run_and_the_text_encoder_runs_once(engine):
    model = engine.backbone("compact")
    unet, text = calls_to(model.unet), calls_to(model.text_encoder)
    stylize(engine, CLIP, ["erhu", "birds"], None, {"steps": 3, "strength": 1})
    assert [(len(sample), int(time)) for sample, time, _ in unet] == [(1, 999), (2, 999), (2, 666), (2, 332)]
    assert len(text) == 3
    stylize(engine, CLIP, ["birds:0.2", "erhu"], None, {"steps": 3, "strength": 1, "seed": 4})
    assert len(text) == 3


def test_bias_reduction_noises_again_with_the_predicted_noise(engine):
    model = engine.backbone("compact")
    calls = calls_to(model.unet)
    sample(model, 1, guidance=1)
    (first, time, context), (second, *_) = calls
    noised, content = first[:, :16], first[:, 16:32]
    predicted = model.separate(model.predict(noised, time, context, content), noised, time)[1]
    assert torch.allclose(second[:, :16], model.add_noise(content, predicted, time), atol=1e-5)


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
    out = stylize(
        engine, Clip(np.concatenate([note(hertz, 0.6) for hertz in pitches]), RATE), [style], backbone="compact"
    ).audio[:, 0]
    for hertz, held in zip(pitches, np.split(out, 4), strict=True):
        heard = np.median(librosa.yin(held[4000:-4000], fmin=hertz / 1.4, fmax=hertz * 1.4, sr=RATE))
        assert abs(1200 * np.log2(heard / hertz)) < 20


def test_the_batch_shrinks_when_memory_runs_out(engine):
    model, clip = engine.backbone("compact"), Clip(melody(10), RATE)
    wanted, room = stylize(engine, clip, ["erhu"], None, QUICK).audio, [2]

    def allocate(_, inputs):
        if len(inputs[0]) > room[0]:
            raise torch.OutOfMemoryError

    model.batch_size = 3
    model.unet.register_forward_pre_hook(allocate)
    assert np.corrcoef(stylize(engine, clip, ["erhu"], None, QUICK).audio[:, 0], wanted[:, 0])[0, 1] > 0.99
    assert model.batch_size == 1
    room[0] = 0
    with pytest.raises(RetimbreError, match="ran out of memory"):
        stylize(engine, CLIP, ["erhu"], None, QUICK)


def test_half_precision_is_close_to_full(compact):
    half = load_backbone(COMPACT_FOLDER, torch.device("cpu"), torch.float16)
    got, wanted = (sample(backbone, 2, guidance=2) for backbone in (half, compact))
    assert half.unet.dtype == torch.float16 and half.fingerprint == compact.fingerprint
    assert (got - wanted).norm() < 0.01 * wanted.norm()


def test_an_overflow_in_half_precision_is_run_again_in_full(engine, monkeypatch):
    monkeypatch.setattr("retimbre.methods.diffusion.backbones.loading.precision_for", lambda _: torch.float16)
    model = engine.backbone("compact")
    real = model.unet.forward
    model.unet.forward = lambda x, *a, **k: (x[:, :16] * torch.inf,) if x.dtype == torch.float16 else real(x, *a, **k)
    assert np.isfinite(stylize(engine, CLIP, ["erhu"], None, QUICK).audio).all()
    assert model.dtype == torch.float32


def test_cancelling_stops_within_a_step_and_writes_nothing(engine, tmp_path):
    calls = calls_to(engine.backbone("compact").unet)

    def progress(*_):
        if calls:
            raise Cancelled

    with pytest.raises(Cancelled):
        stylize(engine, CLIP, ["erhu"], tmp_path / "out", {"steps": 20}, progress=progress)
    assert len(calls) == 2 and not list((tmp_path / "out").iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_the_cuda_path_sounds_like_the_cpus(engine, home):
    fast, clip = type(engine)("cuda", home), Clip(melody(12), RATE)
    spectra = [
        np.abs(librosa.stft(stylize(e, clip, ["erhu"], backbone="compact").audio[:, 0])) for e in (engine, fast, fast)
    ]
    assert np.corrcoef([spectrum.ravel() for spectrum in spectra]).min() > 0.98
