import json
import re

import numpy as np
import pytest
import soxr
import torch
from scipy.signal import lfilter, welch
from transformers import (
    ClapConfig,
    ClapFeatureExtractor,
    ClapModel,
    ClapProcessor,
    RobertaTokenizer,
    WhisperConfig,
    WhisperFeatureExtractor,
    WhisperModel,
)

from playing import line
from retimbre import Clip
from retimbre.styles.examples import gather
from retimbre_evaluation.baseline import Baseline
from retimbre_evaluation.clap import Clap
from retimbre_evaluation.equalizer import equalized
from sequences import key as written
from sequences import midi_file
from sounds import RATE, melody, noise, note, save

STYLES = {"hiss": noise(2), "<b>hum": note(90, 2)}


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    """Whisper's classes and layout, with random weights."""
    folder = tmp_path_factory.mktemp("whisper")
    torch.manual_seed(0)
    sizes = {"encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    WhisperModel(WhisperConfig(d_model=24, **sizes)).save_pretrained(folder)
    WhisperFeatureExtractor().save_pretrained(folder)
    return folder


@pytest.fixture
def evaluate(cli, listener, tmp_path):
    save(tmp_path / "clips/tune.wav", melody(2))
    for name, audio in STYLES.items():
        save(tmp_path / "styles" / name / "1.wav", audio)
    folders = [tmp_path / "clips", tmp_path / "styles", "-o", tmp_path / "report", "--listener", listener]
    return lambda *options: cli("evaluate", *folders, *options)


def report(tmp_path):
    return json.loads((tmp_path / "report/scores.json").read_text())


def summary(tmp_path):
    return report(tmp_path)["summary"]["all styles"]


def test_a_report_has_three_controls_and_plays_every_output(evaluate, tmp_path):
    done = evaluate("--method", "diffusion", "--quality", "draft")
    assert (
        done.code == 0
        and "turned" in done.out
        and "weakest melody" in done.out
        and "timbre " not in done.out.replace("retimbre", "")
    )
    scores = summary(tmp_path)
    assert list(scores) == ["input", "equalizer", "pasted example", "retimbre"]
    assert [scores["input"][name] for name in ("melody", "rhythm", "timbre", "picked")] == pytest.approx([1, 1, 0, 0.5])
    assert (scores["input"]["turned"], scores["pasted example"]["turned"]) == (0, 1)
    assert scores["retimbre"]["timbre"] > 0
    page = (tmp_path / "report/index.html").read_text()
    media = re.findall('src="(.*?)"', page)
    assert len(media) == 2 * 2 * 5 and all((tmp_path / "report" / name).stat().st_size for name in media)
    assert "<b>" not in page
    assert "not empty" in evaluate().err


def test_a_learned_style_is_scored_beside_its_instant_result_with_and_without_an_equalizer(evaluate, cli, tmp_path):
    assert evaluate().code == 0
    instant = summary(tmp_path)["retimbre"]
    (tmp_path / "report").rename(tmp_path / "first")
    (tmp_path / "styles/hiss").rename(tmp_path / "hiss")
    assert cli("train", "mine", tmp_path / "hiss", "--iterations", 1).code == 0
    assert cli("presets", "export", "mine", tmp_path / "styles/hiss.safetensors").code == 0
    assert evaluate("--method", "diffusion").code == 0
    scores = summary(tmp_path)
    assert list(scores)[3:] == ["instant", "instant, equalized", "retimbre"]
    assert scores["instant"] == pytest.approx(instant) != scores["retimbre"]
    assert scores["instant, equalized"]["timbre"] > instant["timbre"]
    assert cli("presets", "export", "mine", tmp_path / "styles/bare.safetensors", "--no-audio").code == 0
    (tmp_path / "report").rename(tmp_path / "second")
    assert "bare.safetensors has no audio" in evaluate().err


def test_the_equalizer_gives_a_clip_the_examples_spectrum():
    dark = lfilter([0.05], [1, -0.8], noise(4, seed=1))
    out = equalized(Clip(noise(4, 1), RATE), gather([Clip(dark, RATE)])[0]).samples[:, 0]
    before, after = (10 * np.log10(welch(x)[1] / welch(dark)[1])[3:55] for x in (noise(4), out))
    assert np.ptp(after) < 2 and np.ptp(before) > 12


def test_another_tools_outputs_are_scored_at_any_rate(evaluate, tmp_path):
    save(tmp_path / "theirs/tune_hiss.wav", soxr.resample(STYLES["hiss"], RATE, 48_000), 48_000)
    assert "no output called tune_b-hum" in evaluate("--outputs", tmp_path / "theirs").err
    save(tmp_path / "theirs/tune_b-hum_1.wav", np.zeros(2 * RATE))
    assert "silent" in evaluate("--outputs", tmp_path / "theirs").err
    save(tmp_path / "theirs/tune_b-hum_1.wav", STYLES["<b>hum"])
    assert evaluate("--outputs", tmp_path / "theirs").code == 0
    scores = summary(tmp_path)["outputs"]
    assert min(scores["timbre"], scores["likeness"], scores["picked"]) > 0.98 and scores["melody"] < 0.5


def test_only_pitched_clips_under_pitched_styles_are_in_the_pitched_groups(evaluate, tmp_path):
    save(tmp_path / "clips/wind.wav", noise(2, seed=1))
    assert evaluate("--mix", 0).code == 0
    found = report(tmp_path)
    assert [group for group in found["summary"] if "pitched" in group] == ["all styles, pitched", "first half, pitched"]
    rows = {(row["clip"], row["style"]): row["scores"] for row in found["pairs"] if row["system"] == "equalizer"}
    assert found["summary"]["all styles, pitched"]["equalizer"] == rows["tune", "<b>hum"]
    melodies = {style: found["summary"][f"style {style}"]["equalizer"]["melody"] for style in STYLES}
    assert found["weakest_melody"]["all styles"]["equalizer"] == list(min(melodies.items(), key=lambda item: item[1]))


def test_another_tool_gets_the_true_pairs_and_is_scored_beside_the_right_answer(cli, listener, tmp_path):
    for name, harmonics in (("flute", 1), ("reed", 8)):
        for key in range(57, 70, 3):
            save(tmp_path / f"notes/{name}/{key}.wav", note(440 * 2 ** ((key - 69) / 12), 1, harmonics=harmonics))
    protocol = ("evaluate", "--true-pairs", tmp_path / "notes", "--seconds", 2, "--listener", listener)
    assert cli(*protocol, "--inputs-only", "-o", tmp_path / "inputs").code == 0
    (tmp_path / "lazy").mkdir()
    for clip, style, stem in map(str.split, (tmp_path / "inputs/pairs.tsv").read_text().splitlines()):
        assert len(list((tmp_path / "inputs" / style).iterdir())) == 2
        (tmp_path / "inputs" / clip).rename(tmp_path / f"lazy/{stem}.wav")
    done = cli(*protocol, "--beside", tmp_path / "lazy", "--mix", 0, "-o", tmp_path / "report")
    assert done.code == 0 and "mel_distance" in done.out
    scores = summary(tmp_path)
    assert list(scores) == ["input", "equalizer", "pasted example", "right answer", "retimbre", "lazy"]
    assert scores["lazy"] == pytest.approx(scores["input"], abs=1e-4)
    right = scores.pop("right answer")
    for distance in ("mel_distance", "listener_distance"):
        assert right[distance] < 1e-5 and min(other[distance] for other in scores.values()) > 0.01


def test_the_benchmark_times_each_method_for_instant_styles_in_its_own_memory(cli):
    lines = cli("bench", "--seconds", 1, "--no-baseline", "--quality", "draft", "--json").out.splitlines()
    peaks = {figures["method"]: figures["peak_mb"] for figures in map(json.loads, lines)}
    assert list(peaks) == ["sampler", "diffusion"] and 20 < peaks["sampler"] < peaks["diffusion"] / 2


def test_the_benchmark_times_every_stage(cli):
    figures = json.loads(
        cli("bench", "--seconds", 1, "--no-baseline", "--method", "diffusion", "--quality", "draft", "--json").out
    )
    assert {"reading", "analysing", "stylizing", "finishing", "writing"} < figures["warm"].keys()
    assert figures["cold"].keys() - figures["warm"].keys() == {"importing"}


def test_the_baseline_does_the_whole_job(engine, monkeypatch):
    model, texts = engine.backbone("compact"), []
    monkeypatch.setattr(model, "embed", lambda words, embed=model.embed: texts.append(1) or embed(words))
    baseline = Baseline(model, torch.from_numpy(note(440, 6, harmonics=1)))
    audio = baseline.stylize(2).numpy()
    assert len(texts) == 5 and len(audio) == 511 * 441
    assert np.abs(np.fft.rfft(audio, RATE)).argmax() == pytest.approx(440, abs=6)
    assert 0 < baseline.learn() < 5


def test_varied_settings_are_compared_side_by_side(evaluate, tmp_path):
    assert evaluate("--quality", "draft", "--vary", "method=gram-time", "--vary", "mix=0,1").code == 0
    scores = summary(tmp_path)
    assert list(scores)[3:] == ["gram-time, mix 0.0", "gram-time, mix 1.0"]
    assert scores["gram-time, mix 0.0"] == scores["input"] != scores["gram-time, mix 1.0"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--vary", "strength"], "strength cannot be ''"),
        (["--vary", "strenght=1"], "Did you mean strength"),
        (["--vary", "seed=1,2", "--seed", 3], "Give it once"),
        (["--vary", "start=0,1"], "whole clips"),
        (["--vary", "seed=" + ",".join(map(str, range(101)))], "Vary fewer"),
        (["--method", "cyclebegan"], "--singers"),
        (["--singers", "."], "CLIPS and STYLES"),
        (["--true-pairs", "."], "CLIPS and STYLES"),
        (["--beside", "/no/such/equalizer"], "name of another system"),
        (["--beside", "/no/such/folder"], "not a folder"),
        (["--clap", "/no/such/folder"], "Could not load"),
    ],
)
def test_a_comparison_that_cannot_run_is_refused(evaluate, options, words):
    done = evaluate(*options)
    assert done.code and words in done.err and not done.out


@pytest.fixture(scope="module")
def clap(tmp_path_factory):
    """CLAP's classes and layout, small and with random weights."""
    folder = tmp_path_factory.mktemp("clap")
    torch.manual_seed(0)
    vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *"abcdefghijklmnopqrstuvwxyz"]
    tokenizer = RobertaTokenizer({token: at for at, token in enumerate(vocabulary)}, [], model_max_length=60)
    text = {"vocab_size": len(vocabulary), "hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 24}
    audio = {"patch_embeds_hidden_size": 4, "hidden_size": 32, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    config = ClapConfig(text_config=text | {"initializer_factor": 30.0}, audio_config=audio, projection_dim=16)
    ClapModel(config).save_pretrained(folder)
    ClapProcessor(ClapFeatureExtractor(truncation="rand_trunc"), tokenizer).save_pretrained(folder)
    return folder


def test_claps_scores_are_added_where_it_is_installed(evaluate, clap, tmp_path, monkeypatch):
    for name in ("hiss", "b-hum"):
        save(tmp_path / f"theirs/tune_{name}.wav", noise(2))
    monkeypatch.setattr("retimbre_evaluation.clap.USUAL_MODEL", str(tmp_path / "absent"))
    assert Clap.installed() is None
    monkeypatch.setattr("retimbre_evaluation.clap.USUAL_MODEL", str(clap))
    assert "clap_style" in evaluate("--outputs", tmp_path / "theirs").out
    scores = summary(tmp_path)
    assert scores["outputs"]["clap_content"] < 0.9999 < scores["input"]["clap_content"]
    pairs = report(tmp_path)["pairs"]
    assert len({pair["scores"]["clap_style"] for pair in pairs if pair["system"] == "outputs"}) == 2


def test_clap_hears_all_of_a_long_clip_and_not_a_random_crop(clap):
    model, long = Clap(str(clap)), np.concatenate([melody(12), noise(3)])
    first, again, changed = (model.hear(Clip(x, RATE)) for x in (long, long, np.concatenate([long[:-RATE], melody(1)])))
    assert torch.equal(first, again) and not torch.equal(first, changed)


def test_performances_are_scored_against_the_players_other_passage(cli, listener, tmp_path):
    for name, harmonics in (("flute", 2), ("reed", 12)):
        save(tmp_path / "players" / f"{name}-a.wav", line([62, 65, 69], harmonics=harmonics))
        save(tmp_path / "players" / f"{name}-b.wav", line([64, 67, 62], harmonics=harmonics))
    midi_file(tmp_path / "players" / "reed-b.mid", written(64, 0, 0.45), written(67, 0.5, 0.95), written(62, 1, 1.45))
    cli("evaluate", "--performances", tmp_path / "players", "--listener", listener, "-o", tmp_path / "report")
    summary = json.loads((tmp_path / "report/scores.json").read_text())["summary"]
    for name in ("flute", "reed"):
        scores = summary[f"style {name}"]
        assert scores["right answer"]["mel_distance"] == 0 and scores["right answer"]["melody"] > 0.8
        assert scores["retimbre"]["mel_distance"] < scores["input"]["mel_distance"] / 2
