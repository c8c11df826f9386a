"""The recorder: its file, its click, and how the two line up."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from retimbre.audio.decode import open_audio
from retimbre.audio.growing import GrowingWav
from retimbre.audio.metadata import Metadata, Tempo
from retimbre.errors import RetimbreError
from retimbre_bridge.cli import app
from retimbre_bridge.play.cues import click, lay_over
from retimbre_bridge.play.recording import FOLDER, Record, Recorder

RATE = 8000


def looped_back(order, seconds, block=256, delay=700):
    """The tape and the output, when the output comes back as the input `delay` frames later."""
    recorder, wire = Recorder(order, RATE), np.zeros(round(seconds * RATE) + delay + block, np.float32)
    for first in range(0, round(seconds * RATE), block):
        output = np.zeros((block, 2), np.float32)
        recorder.process(wire[first : first + block].copy(), output, delay / RATE)
        wire[first + delay : first + delay + block] = output[:, 0]
    recorder.stop()
    return recorder.tape, wire[delay:]


@settings(max_examples=25)
@given(st.floats(200, 300), st.integers(1, 4), st.integers(0, 2), st.integers(16, 1024), st.integers(0, 2000))
def test_what_is_played_on_the_click_lies_on_the_files_beats(tmp_path_factory, bpm, per_bar, count_in, block, extra):
    order = Record(tmp_path_factory.mktemp("tapes"), "clip", bpm, per_bar, count_in)
    tape, _ = looped_back(order, (count_in * per_bar + 5) * 60 / bpm, block, block + extra)
    audio, beat = soundfile.read(tape.path, dtype="float32")[0], RATE * 60 / bpm
    for number in range(3):
        wanted, near = click(RATE, downbeat=number % per_bar == 0)[:, 0], round(number * beat)
        assert any(np.array_equal(audio[at : at + len(wanted)], wanted) for at in range(max(near - 1, 0), near + 2))
    with open_audio(Path(tape.path)) as stream:
        tempo = stream.metadata.tempo
    assert tempo.bpm == pytest.approx(bpm) and tempo.meter == (per_bar, 4) and not tempo.one_shot
    assert tempo.beats % per_bar == 0 and abs(tempo.beats * beat - len(audio)) <= 1


def test_without_the_click_only_the_count_in_is_heard(tmp_path):
    tape, output = looped_back(Record(tmp_path, "clip", 240, clicks=False), 2)
    assert (np.abs(output[: 2 * RATE]).reshape(8, -1).max(1) > 0).tolist() == [True] * 4 + [False] * 4
    assert tape.is_over and not soundfile.read(tape.path)[0].any()


def test_a_click_never_clips_a_loud_style():
    block = np.ones((400, 2), np.float32)
    lay_over(block, click(RATE, downbeat=True), -3)
    assert block.min() < 0.5 and block.max() <= 1 + 1e-6


def test_none_replaces_another_and_one_stopped_in_its_count_in_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda _: "now")
    tapes = [looped_back(Record(tmp_path, "clip", 240), seconds)[0] for seconds in (1.5, 0.5, 2.5)]
    assert [Path(tape.path).name for tape in tapes] == ["clip-now.wav", "", "clip-now_2.wav"]
    assert sorted(soundfile.info(path).duration for path in tmp_path.iterdir()) == [1, 2]


def test_the_file_is_whole_after_each_write_even_when_the_disk_fills(tmp_path):
    file, noise = GrowingWav(tmp_path, ["a.wav"], RATE, Metadata(tempo=Tempo(97))), np.random.default_rng(0).random(900)
    for count in (300, 600):
        file.append(noise[count - 300 : count])
        assert np.array_equal(soundfile.read(file.path, dtype="float32")[0], noise[:count].astype(np.float32))
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(RetimbreError, match="no room left"):
            file.append(noise[600:])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    file.close()
    with open_audio(file.path) as stream:
        assert sum(map(len, stream.blocks)) == 600 and stream.metadata.tempo.bpm == 97


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "taken").touch()
    tape, _ = looped_back(Record(tmp_path / "taken", "clip", 240), 1.5)
    assert tape.is_over and not tape.path and "Cannot write" in tape.problem


def test_clean_leaves_recordings_alone(home):
    path = Path(looped_back(Record(home / FOLDER, "clip_1", 240), 1.5)[0].path)
    flags = ["--trash", "--checkpoints", "--leftovers", "--results", "--takes", "--yes", "--older-than=0"]
    assert CliRunner().invoke(app, ["clean", *flags, str(path.parent)]).exit_code == 0 and path.exists()
