"""No command replaces a file that it reads, by whatever name, and none replaces a style of the library unseen."""

import shutil

import pytest

from retimbre.styles.library import Library
from sounds import melody, note, save


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "clip.wav", melody(0.5))
    save(tmp_path / "style" / "own.wav", note(220, 0.5))
    (tmp_path / "style" / "link.wav").symlink_to(save(tmp_path / "far.wav", note(330, 0.5)))
    (tmp_path / "style" / "more").symlink_to(save(tmp_path / "samples" / "deep.wav", note(440, 0.5)).parent)
    shutil.copy(tmp_path / "clip.wav", tmp_path / "audio.png")
    (tmp_path / "style" / "picture.wav").symlink_to(tmp_path / "audio.png")


@pytest.mark.parametrize(
    ("victim", "command"),
    [
        ("far.wav", "stylize clip.wav -s style -o far.wav"),
        ("samples/deep.wav", "stylize clip.wav -s style -o samples/deep.wav"),
        ("audio.png", "stylize audio.png -s erhu -o out.wav --plot audio.png"),
        ("audio.png", "stylize clip.wav -s style:1 -o out.wav --plot audio.png"),
    ],
)
def test_an_input_is_not_replaced(cli, tmp_path, victim, command):
    content = (tmp_path / victim).read_bytes()
    run = cli(*command.split(), "--force")
    assert run.code == 1 and "is an input" in run.err and (tmp_path / victim).read_bytes() == content


def test_an_earlier_result_in_the_styles_folder_is_no_input(cli):
    for _ in range(2):
        assert cli("stylize", "clip.wav", "-s", "style", "-o", "style/out.wav", "--mix", 0, "--force").code == 0


@pytest.mark.parametrize("style", ["mine", "erhu"])
def test_an_export_replaces_no_style_of_the_library(cli, home, style):
    library = Library(home)
    path = library.add(library.entry("chiptune").path, name="mine").path
    content = path.read_bytes()
    run = cli("presets", "export", style, path, "--force")
    assert run.code == 1 and "a style of your library" in run.err and path.read_bytes() == content
