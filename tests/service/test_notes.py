"""MIDI clips that are sent over OSC, in pages."""

from pathlib import Path

import mido
import pytest
import soundfile


def test_pages_may_be_lost_or_repeated_and_the_file_renders(osc, served, job, tmp_path):
    def page(number, notes):
        return list(osc.ask("notes", job, "../My riff", 90, 4, number, 2, notes)[2:])

    assert page(1, "2:9:64:80") == [0, ""]
    assert page(0, "0:1:60:100,1:1:60:90") == page(0, "0:1:60:100,1:1:60:90") == [1, ""]
    _, path = page(1, "2:9:64:80")
    assert page(1, "2:9:64:80") == [2, path] and Path(path).name == "My-riff.mid" and served.home in Path(path).parents
    notes = [(m.note, m.velocity, round(m.time * 1.5, 4)) for m in mido.MidiFile(path) if m.type == "note_on"]
    assert notes == [(60, 100, 0), (60, 0, 1), (60, 90, 0), (60, 0, 1), (64, 80, 0), (64, 0, 2)]
    done = osc.finish("stylize", job, path, "chiptune", "loop", 1, "curve", "tone=0:0,2:1", "output", tmp_path)
    assert soundfile.info(done[2]).frames == pytest.approx(128_000, abs=1)


@pytest.mark.parametrize("notes", ["1:1:60", "nan:1:60:9", "5:1:60:9", "0:-1:60:9", "0:1:128:9", "0:1:60:0", "a"])
def test_a_malformed_note_is_named(osc, job, notes):
    _, _, code, text = osc.ask("notes", job, "riff", 120, 4, 0, 1, notes)
    assert code == "bad_request" and text.startswith(repr(notes))


def test_a_reused_id_gets_the_new_notes_and_the_old_file_stays(osc, job):
    def send(*pages, tempo=120):
        """As a client should: it sends the page that is wanted, until it has a path."""
        wanted, path = 0, ""
        while not path:
            wanted, path = osc.ask("notes", job, "riff", tempo, 4, wanted, len(pages), pages[wanted])[2:]
        return path

    paths = [send("0:1:60:9"), send("0:1:62:9"), send("0:1:62:9", tempo=60)]
    paths += [send("0:1:60:9", "1:1:64:9"), send("0:1:60:9", "1:1:65:9")]
    files = list(map(mido.MidiFile, paths))
    keys = [[m.note for m in file if m.type == "note_on" and m.velocity] for file in files]
    assert keys == [[60], [62], [62], [60, 64], [60, 65]] and [file.length for file in files[1:3]] == [2, 4]
    assert osc.ask("notes", job, "riff", 120, 4, 1, 2, "1:1:67:9")[2:] == (0, ""), "its first page was lost"
