"""`retimbre notes`, and the trip from audio to MIDI and back."""

import mido
import numpy as np
import pytest
from typer.testing import CliRunner

import retimbre
from playing import between, cents_from, clip, line, pitch_curve, tone
from retimbre.audio.decode import open_audio
from retimbre.audio.encode import Destination
from retimbre.audio.metadata import Metadata, Tempo
from retimbre.audio.writer import Audio
from retimbre_bridge.cli import app
from sounds import RATE


@pytest.fixture
def notes(tmp_path):
    def run(samples, *options, tempo=None):
        audio = Audio([samples[:, None]], RATE, 1, len(samples), "", Metadata(tempo=tempo))
        source = Destination(tmp_path, "clip").save(audio, 1).path
        result = CliRunner().invoke(app, ["notes", str(source), "-o", str(source.with_suffix(".mid")), *options])
        assert result.exit_code == 0, result.output
        return source.with_suffix(".mid")

    return run


def played(path, **settings):
    return retimbre.stylize(path, clip(tone(60, 1.5)), rate=RATE, **settings)


def of_type(path, kind):
    return [message for message in mido.MidiFile(path) if message.type == kind]


@pytest.mark.parametrize(("options", "tempo"), [((), Tempo(90, 3, (3, 4))), (("--tempo", "90"), Tempo(140, 3, (3, 4)))])
def test_notes_fall_on_the_beats_of_the_clips_tempo_and_the_result_has_it(notes, tmp_path, options, tempo):
    path = notes(line([60, 64, 67], 0.6, 0.4 / 6), *options, tempo=tempo)
    track = mido.MidiFile(path).tracks[0]
    ticks = [tick for tick, one in zip(np.cumsum([m.time for m in track]), track, strict=True) if one.type == "note_on"]
    assert np.divide(ticks, 960) == pytest.approx([0, 1, 2], abs=0.02)
    with open_audio(played(path, output=tmp_path / "back.wav", loop=True).path) as stream:
        assert stream.metadata.tempo == Tempo(90, 3, (3, 4))


def test_a_clip_with_no_tempo_does_not_come_back_with_one(notes, tmp_path):
    with open_audio(played(notes(line([60, 64])), output=tmp_path / "back.wav").path) as stream:
        assert stream.metadata.tempo is None


def test_notes_that_overlap_each_keep_their_vibrato(notes):
    low, high = (
        np.pad(tone(55, 1.6, vibrato=0.4), (0, RATE)),
        np.pad(tone(64, 1.4, vibrato=0.4), (round(1.2 * RATE), 0)),
    )
    out = played(notes(low + high)).audio[:, 0]
    for key, start in ((55, 0.1), (64, 1.7)):
        assert pitch_curve(between(out, start, start + 0.8), key)[10:-10].std() * 2**0.5 == pytest.approx(35, abs=8)


def test_a_chord_keeps_its_tuning_on_one_channel(notes):
    path = notes(sum(tone(key - 0.32, 1) for key in (57, 61, 64)))
    assert {(one.channel, one.note) for one in of_type(path, "note_on")} == {(0, 57), (0, 61), (0, 64)}
    assert cents_from(between(played(path).audio[:, 0], 0.1, 0.9), 57) == pytest.approx(-32, abs=4)


def test_the_wheel_is_left_at_rest(notes):
    bends = [one.pitch for one in of_type(notes(tone(60.3, 1)), "pitchwheel")]
    assert bends[-2] > 1000 and bends[-1] == 0


def test_the_clip_is_never_replaced(tmp_path):
    path = Destination(tmp_path, "a").write([tone(60, 0.3)], rate=RATE, channels=1, frames=13_230, comment="")
    path = path.rename(tmp_path / "audio.mid")
    before = path.read_bytes()
    assert CliRunner().invoke(app, ["notes", str(path), "-o", str(path), "--force"]).exit_code
    assert path.read_bytes() == before
