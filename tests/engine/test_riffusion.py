"""Riffusion's loading code, on a small folder with the real one's layout."""

import os
import shutil
from itertools import product

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, StableDiffusionImg2ImgPipeline
from safetensors.torch import load_file, save_file

from asking import stylize, train
from fake_riffusion import ATTENTION_IN_2022, SCHEDULER, build
from retimbre import Clip, RetimbreError
from retimbre.methods.diffusion.backbones import download
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.loading import load_backbone
from retimbre.methods.diffusion.inversion import Inversion
from retimbre.methods.diffusion.material import windows_of
from retimbre.methods.diffusion.solver import schedule, stylize_latents
from retimbre.methods.diffusion.transform import Diffusion
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.system.progress import no_progress
from sounds import RATE, melody, note

CPU = torch.device("cpu")


@torch.no_grad()
def test_our_latents_match_a_stock_image_to_image_run(riffusion_folder):
    ours = load_backbone(riffusion_folder, CPU, torch.float32)
    scheduler = DDIMScheduler.from_config(SCHEDULER, clip_sample=False, timestep_spacing="trailing")
    stock = StableDiffusionImg2ImgPipeline(
        ours.vae, ours.text_encoder, ours.tokenizer, ours.unet, scheduler, None, None, requires_safety_checker=False
    )
    stock.set_progress_bar_config(disable=True)
    spectrograms = torch.rand(1, 1, 128, 128) * 1.9 - 1
    content = ours.encode(spectrograms)
    assert torch.allclose(content, 0.18215 * stock.vae.encode(spectrograms.expand(-1, 3, -1, -1)).latent_dist.mean)
    options = {"strength": 0.7, "num_inference_steps": 50, "guidance_scale": 4, "output_type": "latent"}
    wanted = stock("sound", content, generator=torch.Generator().manual_seed(3), **options).images
    noise = torch.randn(content.shape, generator=torch.Generator().manual_seed(3))
    contexts = ours.embed(ours.first_word(spectrograms).expand(35, -1, -1))
    got = stylize_latents(
        ours, content, noise, schedule(0.7, 35), contexts, ours.embed(None), guidance=4, reduce_bias=False
    )
    assert wanted.abs().max() > 2  # so clipped latents would show
    assert torch.allclose(got, wanted, atol=2e-4)


def test_the_old_text_encoder_weights_are_really_loaded(riffusion_folder):
    stored = torch.load(riffusion_folder / "text_encoder/pytorch_model.bin")
    table = load_backbone(riffusion_folder, CPU, torch.float32).text_encoder.get_input_embeddings().weight
    assert torch.equal(table, stored["text_model.embeddings.token_embedding.weight"])


def test_a_style_is_learned_and_rendered_on_its_own_weights_only(engine, riffusion_folder, tmp_path):
    clip, folder = Clip(melody(1), RATE), str(riffusion_folder)
    run = train(engine, "hum", [Clip(note(220, 1), RATE)], iterations=2, backbone=folder)
    list(run.steps())
    assert run.save().backbone == "riffusion"
    assert engine.library.load("hum").settings == {"method": "sampler"}  # random weights are no better than the draft
    settings = {"steps": 2, "method": "diffusion"}
    result = stylize(engine, clip, ["hum"], None, settings, backbone=folder)
    assert result.backbone == "riffusion" and result.audio.shape == (RATE, 1) and np.abs(result.audio).max() > 0.01
    shutil.copytree(riffusion_folder, engine.home / "backbones/riffusion")
    assert np.array_equal(stylize(engine, clip, ["hum"], None, settings).audio, result.audio)
    for style, backbone, words in (
        ("hum", build(tmp_path / "other", seed=1), "other riffusion weights"),
        ("erhu", folder, "not been learned"),
    ):
        with pytest.raises(RetimbreError, match=words):
            stylize(engine, clip, [style], None, settings, backbone=str(backbone))


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("name", [name for name in download.FILES if name.endswith(".bin")])
def test_a_pickle_cannot_run_code(riffusion_folder, tmp_path, name):
    folder = shutil.copytree(riffusion_folder, tmp_path / "copy")
    torch.save({"weight": Trap(tmp_path / "ran")}, folder / name)
    with pytest.raises(RetimbreError, match="does not load"):
        load_backbone(folder, CPU, torch.float32)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("part", ["vae", "tokenizer/vocab.json", "unet/diffusion_pytorch_model.bin"])
def test_a_missing_part_is_one_line(riffusion_folder, tmp_path, part):
    folder = shutil.copytree(riffusion_folder, tmp_path / "copy")
    (folder / part).rename(tmp_path / "gone")
    with pytest.raises(RetimbreError, match=r"does not load: .* pull or copy it again"):
        load_backbone(folder, CPU, torch.float32)


@pytest.mark.parametrize("part", ["unet", "text_encoder", "vae"])
def test_riffusion_with_a_weight_missing_is_refused(riffusion_folder, tmp_path, part):
    [file] = (shutil.copytree(riffusion_folder, tmp_path / "copy") / part).glob("*.bin")
    weights = torch.load(file)
    gone = max(key for key in weights if key.endswith(".weight"))
    torch.save({key: weights[key] for key in weights if key != gone}, file)
    with pytest.raises(RetimbreError, match=f"its {part} lacks 1 of its weights, such as .*{gone.partition('.')[2]}"):
        load_backbone(tmp_path / "copy", CPU, torch.float32)


@pytest.mark.parametrize("part", ["unet", "style_encoder"])
def test_compact_with_a_weight_missing_is_refused(tmp_path, part):
    [file] = (shutil.copytree(COMPACT_FOLDER, tmp_path / "copy") / part).glob("*.safetensors")
    weights = {key: value.clone() for key, value in load_file(file).items()}
    del weights[max(weights)]
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(RetimbreError, match="does not load"):
        load_backbone(tmp_path / "copy", CPU, torch.float32)


def test_attention_weights_under_their_names_of_2022_are_really_loaded(riffusion_folder):
    stored = torch.load(riffusion_folder / "vae/diffusion_pytorch_model.bin")
    loaded = load_backbone(riffusion_folder, CPU, torch.float32).vae.state_dict()
    for half, (new, old), kind in product(("encoder", "decoder"), ATTENTION_IN_2022.items(), ("weight", "bias")):
        attention = f"{half}.mid_block.attentions.0"
        assert torch.equal(loaded[f"{attention}.{new}.{kind}"], stored[f"{attention}.{old}.{kind}"])


@torch.no_grad()
def test_half_precision_is_close_to_full(riffusion_folder):
    half, full = (load_backbone(riffusion_folder, CPU, dtype) for dtype in (torch.float16, torch.float32))
    content, noise = torch.randn(2, 1, 4, 16, 8, generator=torch.Generator().manual_seed(0))

    def sample(model):
        contexts = model.embed(model.first_word(content).expand(2, -1, -1))
        return stylize_latents(model, content, noise, schedule(0.5, 2), contexts, model.embed(None), guidance=2)

    assert half.unet.dtype == torch.float16 and half.fingerprint == full.fingerprint
    assert (sample(half) - sample(full)).norm() < 0.01 * sample(full).norm()


def test_an_overflow_in_half_precision_is_run_again_in_full(riffusion_folder, monkeypatch):
    model = load_backbone(riffusion_folder, CPU, torch.float16)
    real = model.unet.forward
    model.unet.forward = lambda x, *a, **k: (x * torch.inf,) if x.dtype == torch.float16 else real(x, *a, **k)
    monkeypatch.setattr(model, "encode", lambda spectrograms: spectrograms[:, :, :16, :8].expand(-1, 4, -1, -1))
    transform = Diffusion(model, [500], lambda: (model.embed(None), model.embed(None)), guidance=1, seed=0)
    assert transform(torch.rand(1, 512, 512), [0], no_progress).isfinite().all() and model.dtype == torch.float32


def test_a_backbone_too_large_for_full_precision_stays_whole_in_half(riffusion_folder, monkeypatch):
    def too_large(*_):
        monkeypatch.undo()
        raise torch.OutOfMemoryError

    model = load_backbone(riffusion_folder, CPU, torch.float16)
    monkeypatch.setattr(model.text_encoder, "_apply", too_large)
    with pytest.raises(RetimbreError, match="ran out of memory"):
        model.use_full_precision()
    assert {model.dtype, model.unet.dtype, model.vae.dtype, model.text_encoder.dtype} == {torch.float16}


def test_the_model_is_never_shown_pure_white(riffusion_folder):
    model, seen = load_backbone(riffusion_folder, CPU, torch.float32), []
    model.vae.encoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.encode(torch.ones(1, 1, 64, 64))
    assert seen[0].max() < 1 - 2 * 10 / 255


def test_a_checkpoint_keeps_the_loss_scale(riffusion_folder):
    model = load_backbone(riffusion_folder, CPU, torch.float32)
    windows = windows_of(Preset("a", gather([Clip(note(220, 1), RATE)])[0]))
    first, second = (Inversion(model, windows, "tve") for _ in range(2))
    first.scaler, second.scaler = (torch.amp.GradScaler("cpu", scale) for scale in (64, 1024))
    second.restore(first.state())
    assert second.scaler.get_scale() == 64 and first.bake().keys() == {"words"}
