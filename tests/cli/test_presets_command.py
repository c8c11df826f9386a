"""`retimbre presets`, from audio to a preset and to a file."""

import numpy as np
import pytest
import soundfile

from retimbre.styles.format import read_preset
from retimbre.styles.library import Library
from sounds import melody, note, save


@pytest.fixture
def kit(tmp_path):
    save(tmp_path / "kit" / "low.wav", note(220, 0.5))
    save(tmp_path / "kit" / "high.wav", note(440, 0.5) / 4)
    (tmp_path / "kit" / "cover.jpg").write_text("a picture")
    return tmp_path / "kit"


def test_an_added_or_exported_folder_sounds_as_the_folder_does(cli, kit, tmp_path):
    clip, file = save(tmp_path / "clip.wav", melody(1)), tmp_path / "kit.safetensors"
    for run in cli("presets", "add", "my kit", kit), cli("presets", "export", kit, file):
        assert run.code == 0 and "cover.jpg" in run.err
    for index, style in enumerate([kit, "my kit", file]):
        assert cli("stylize", clip, "-s", style, "-o", tmp_path / f"{index}.wav").code == 0
    direct, *stored = (soundfile.read(tmp_path / f"{index}.wav")[0] for index in range(3))
    assert direct.any() and all(np.array_equal(direct, one) for one in stored)


def test_add_replaces_a_style_only_when_asked_and_keeps_the_old_one(cli, kit, home):
    assert cli("presets", "add", "mine", kit / "low.wav", kit / "high.wav").code == 0
    assert "already a style" in cli("presets", "add", "MINE", kit / "low.wav").err
    assert cli("presets", "add", "mine", kit / "gone.wav", "--force").code == 1 and not Library(home).trashed()
    assert cli("presets", "add", "mine", kit / "low.wav", "--force").code == 0
    [old], new = Library(home).trashed(), Library(home).entry("mine")
    assert (len(old.header.clips), len(new.header.clips), new.header.learned) == (2, 1, None)


def test_an_audio_file_exports_under_any_name_and_as_sfz(cli, tmp_path):
    example = save(tmp_path / f"{'long ' * 30}.wav", note(220, 0.5))
    for name in ("a.safetensors", "a.sfz"):
        assert cli("presets", "export", example, tmp_path / name).code == 0
    assert read_preset(tmp_path / "a.safetensors").name.startswith("long long")
    assert "<region>" in (tmp_path / "a.sfz").read_text()


def test_an_export_does_not_replace_what_it_exports(cli, kit):
    content = (kit / "low.wav").read_bytes()
    for style in (kit, kit / "low.wav"):
        assert "is an input" in cli("presets", "export", style, kit / "low.wav", "--force").err
    assert (kit / "low.wav").read_bytes() == content


def test_import_sends_audio_to_add(cli, kit):
    for audio in (kit, kit / "low.wav"):
        run = cli("presets", "import", audio)
        assert run.code == 1 and "retimbre presets add" in run.err and "damaged" not in run.err
