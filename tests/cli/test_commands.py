"""The command line, as a user runs it."""

import json
import signal
import subprocess
import sys

import pytest
import soundfile
from PIL import Image

from retimbre.settings import SETTINGS
from sounds import RATE, melody, note, save


@pytest.fixture
def clip(tmp_path):
    return save(tmp_path / "my [bold] clip.wav", melody(1))


def test_help_and_the_library_load_no_torch():
    program = (
        "import sys; from retimbre_bridge.cli import app; app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    for arguments, absent in ((["--help"], {"torch", "numpy"}), (["presets", "list"], {"torch", "PyQt6"})):
        loaded = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split()
        assert "typer" in loaded and not absent & set(loaded)


def test_every_setting_has_a_flag(cli):
    assert all(f"--{setting.flag} " in cli("stylize", "--help").out for setting in SETTINGS.values())


def test_the_demo_writes_audio_and_a_picture(cli, tmp_path):
    assert cli("demo", tmp_path / "demo").code == 0
    files = sorted((tmp_path / "demo").glob("*.wav"))
    assert [soundfile.info(file).frames for file in files] == [5 * RATE] * 4
    assert Image.open(tmp_path / "demo/melody_1.png").height > 800


def test_takes_of_a_region_with_a_plot(cli, clip, tmp_path):
    options = ["--takes", 2, "--seed", 2**24 - 1, "--start", 0.25, "--quality", "draft", "--plot", tmp_path / "p.png"]
    run = cli(
        "stylize",
        clip,
        "-o",
        tmp_path / "out",
        "-s",
        "erhu",
        "-s",
        "birds:0.25",
        "--json",
        "--method",
        "diffusion",
        *options,
    )
    results = [json.loads(line) for line in run.out.splitlines()]
    assert [(result["seed"], result["backbone"]) for result in results] == [(2**24 - 1, "compact"), (0, "compact")]
    assert results[1]["path"] == str(tmp_path / "out/my-bold-clip_erhu+birds_2.wav")
    assert soundfile.info(results[1]["path"]).frames == 0.75 * RATE
    assert Image.open(tmp_path / "p.png").format == "PNG"


def test_one_bad_input_does_not_stop_the_others(cli, clip, tmp_path):
    run = cli("stylize", tmp_path / "gone.wav", clip, "-o", tmp_path / "out", "--style", clip, "--mix", 0)
    assert run.code == 1 and "gone.wav does not exist" in run.err
    assert len(list((tmp_path / "out").iterdir())) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-s", "nope"], "no style called 'nope'"),
        (["-s", "erhu", "--strength", "0,5"], "Give a number from 0 to 1"),
        (["-s", "erhu", "--takes", "2"], "Give a folder"),
        (["-s", "erhu", "--backbone", "riffusion"], "retimbre pull riffusion"),
        (["-s", "erhu", "--device", "tpu"], "no device 'tpu'"),
        (["-s", "erhu", "--plot", "p.pdf"], ".png"),
    ],
)
def test_a_failure_is_one_line_and_no_file(cli, clip, tmp_path, options, words):
    run = cli("stylize", clip, "-o", tmp_path / "out.wav", *options)
    assert (run.code, run.out, len(run.err.splitlines())) == (1, "", 1)
    assert words in run.err and not (tmp_path / "out.wav").exists()


def test_a_preset_is_exported_imported_renamed_and_deleted(cli, tmp_path):
    assert "includes the example recording" in cli("presets", "export", "erhu", tmp_path / "e").out
    assert "already a style" in cli("presets", "import", tmp_path / "e").err
    cli("presets", "import", tmp_path / "e", "--name", "mine")
    cli("presets", "rename", "mine", "[red]二胡")
    assert "erhu D4, erhu F4" in cli("presets", "show", "[red]二胡").out
    trashed = cli("presets", "delete", "[red]二胡").out.partition(" on ")[2].strip()
    assert "二胡" not in cli("presets", "list").out
    cli("presets", "import", trashed)
    assert "[red]二胡" in cli("presets", "list").out


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_training_resumes_after_ctrl_c(cli, home, tmp_path):
    example = save(tmp_path / "hum.wav", note(220, 1))
    program = "import signal; signal.signal(2, signal.default_int_handler); import retimbre_bridge.__main__"
    command = [sys.executable, "-c", program, "train", "hum", example, "--iterations", "9999"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if ": step " in line)
        run.send_signal(signal.SIGINT)
        assert "Run the same command" in run.stderr.read()
    assert run.returncode == 130 and "hum" not in cli("presets", "list").out
    again = cli("train", "hum", example, "--iterations", 1)
    assert "Resumed from step" in again.err and "Learned 'hum' on compact from 1 clip" in again.out


def test_pull_shows_the_size_and_licence_before_it_downloads(cli, capsys, monkeypatch):
    shown = []
    monkeypatch.setattr(
        "retimbre.methods.diffusion.backbones.download.pull_riffusion",
        lambda *_: shown.append(capsys.readouterr().out),
    )
    assert cli("pull", "riffusion", "--yes").code == 0
    assert "4.3 GB" in shown[0] and "OpenRAIL-M" in shown[0]
    assert cli("pull", "other").code == 1


def test_doctor_passes_and_then_names_a_bad_preset(cli, home):
    assert cli("doctor").code == 0
    (home / "presets").mkdir(exist_ok=True)
    (home / "presets/x.safetensors").write_text("junk")
    run = cli("doctor")
    assert run.code == 1 and "x.safetensors is not a usable" in run.out
