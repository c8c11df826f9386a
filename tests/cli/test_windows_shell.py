"""Arguments and output as Windows hands them over. `.ci/windows` checks the same in a Windows Python."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer

from retimbre_bridge.cli import console, windows


@pytest.fixture(autouse=True)
def on_windows(monkeypatch):
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)


@pytest.fixture
def received(tmp_path, monkeypatch):
    """The paths and the text that a command gets for some words."""
    for name in ("b.wav", "a.wav", "._a.wav", "kick 1.wav", "kick [1].wav", "[Pack]/c.wav", "[Pack]/deep/d.wav"):
        (tmp_path / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clips" / name).touch()
    monkeypatch.chdir(tmp_path / "clips")
    app, group = typer.Typer(), typer.Typer()
    app.add_typer(group, name="group")

    @group.command()
    def take(paths: list[Path], text: str = ""):
        return [path.as_posix() for path in paths], text

    windows.expand_wildcards_for(app)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["retimbre", "group", "take", *words])
        return app(windows.arguments(), standalone_mode=False)

    return run


@pytest.mark.parametrize(
    ("word", "paths"),
    [
        ("*.wav", ["a.wav", "b.wav", "kick 1.wav", "kick [1].wav"]),
        ("?.wav", ["a.wav", "b.wav"]),
        ("kick [1].wav", ["kick [1].wav"]),
        ("[Pack]/*.wav", ["[Pack]/c.wav"]),
        ("[Pack]/**/*.wav", ["[Pack]/c.wav", "[Pack]/deep/d.wav"]),
        ("*.flac", ["*.flac"]),
    ],
)
def test_wildcards_match_files_and_brackets_are_part_of_a_name(received, word, paths):
    assert received(word) == (paths, "")


@pytest.mark.parametrize("text", ["*", "?.wav", "%PATH%", "$PATH", "[ab].wav", "~root"])
def test_other_text_stays_as_it_was_typed(received, text):
    assert received("a.wav", "--text", text) == (["a.wav"], text)


def test_a_tilde_is_the_users_folder_and_unix_is_left_to_its_shell(received, monkeypatch):
    assert Path(received("a.wav", "--text", "~/style.wav")[1]) == Path.home() / "style.wav"
    monkeypatch.setattr(windows, "IS_WINDOWS", False)
    assert received("*.wav", "--text", "~/style.wav") == (["*.wav"], "~/style.wav")


def test_the_real_commands_expand_wildcards(cli, received):
    run = cli("stylize", "?.wav", "-s", "erhu", "-o", "one.wav")
    assert run.code == 1 and "several results" in run.err


@pytest.mark.parametrize(("is_windows", "wanted"), [(True, "二胡 é\n".encode()), (False, b"\\u4e8c\\u80e1 \xe9\n")])
def test_redirected_output_takes_any_name(monkeypatch, is_windows, wanted):
    monkeypatch.setattr(windows, "IS_WINDOWS", is_windows)
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n"))
    windows.prepare_streams()
    console.say("二胡 é")
    console.remark("二胡 é")
    assert sys.stdout.buffer.getvalue() == sys.stderr.buffer.getvalue() == wanted


def test_a_command_runs_with_no_console(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    windows.prepare_streams()
    with sys.stdout, sys.stderr, console.progress_bar("二胡") as progress:
        progress(0.5, "playing")
        assert sys.stdout.write("二胡") == 2


def test_nobody_is_asked_when_the_input_is_nul_and_the_output_a_file(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
    monkeypatch.setattr("retimbre.methods.diffusion.backbones.download.pull_riffusion", lambda *_: "here")
    assert cli("pull", "riffusion").out.endswith("Installed in here\n")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert console.can_ask()
