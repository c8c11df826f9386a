"""The sampler from the command line."""

import subprocess
import sys

import mido

from playing import line
from sounds import save


def test_notes_writes_midi_and_replaces_nothing_unasked(cli, tmp_path):
    clip, out = save(tmp_path / "tune.wav", line([60, 67])), tmp_path / "new" / "tune.mid"
    assert "notes: 2, drum hits: 0" in cli("notes", clip, "-o", out).out
    assert [message.note for message in mido.MidiFile(out) if message.type == "note_on"] == [60, 67]
    again = cli("notes", clip, "-o", out)
    assert again.code == 1 and "already exists" in again.err
    assert cli("notes", clip, "-o", out, "--force").code == 0
    assert ".mid" in cli("notes", clip, "-o", clip, "--force").err


def test_notes_of_silence_is_an_empty_file_and_of_text_an_error(cli, tmp_path):
    assert "notes: 0" in cli("notes", save(tmp_path / "in.wav", 0 * line([60])), "-o", tmp_path / "a.mid").out
    (tmp_path / "text.wav").write_text("not audio")
    assert cli("notes", tmp_path / "text.wav", "-o", tmp_path / "b.mid").code == 1 and not (tmp_path / "b.mid").exists()


def test_show_says_what_the_sampler_found(cli):
    shown = cli("presets", "show", "erhu").out
    assert "held notes: D4" in shown and "held note    D4" in shown


def test_a_render_by_default_is_the_samplers_and_loads_no_model_library(tmp_path):
    program = (
        "import sys; from retimbre_bridge.cli import app; app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    arguments = ["stylize", save(tmp_path / "in.wav", line([60])), "-s", "erhu", "-o", tmp_path / "out.wav"]
    words = subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).split()
    assert "(sampler," in words and not {"torch", "scipy.signal", "matplotlib"} & set(words)
