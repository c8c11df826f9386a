"""`retimbre play`, with real MIDI bytes in and real audio out, through a JACK server."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import mido
import pytest

from jacks import MICROPHONE_HZ, audio_ports, jack_server, keyboard, microphone, record
from playing import hertz
from retimbre.errors import RetimbreError
from retimbre_bridge.midimap import MidiMap
from retimbre_bridge.play.keyboard import Keyboard
from serving import until
from sounds import note, save

ON, CONTROLLER, PROGRAM, BEND = 0x90, 0xB0, 0xC0, 0xE0
COMMAND = [sys.executable, "-m", "retimbre_bridge", "play"]


@pytest.fixture(autouse=True)
def _on_jack(jack_settings, monkeypatch):
    for name, value in jack_settings.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def flute(tmp_path):
    return save(tmp_path / "flute.wav", note(440, 1.5, harmonics=2))


@contextmanager
def playing(style, log, *options):
    """Gives a function that waits until the command has said something so many times."""
    with (
        log.open("w") as file,
        subprocess.Popen([*COMMAND, style, *(options or ["--midi=test keys"]), "--audio=jack"], stdout=file) as process,
    ):
        try:
            yield lambda words, times=1: until(
                lambda: log.read_text().count(words) >= times or process.poll() is not None
            )
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.fixture
def hear(tmp_path):
    return lambda: record(tmp_path / "heard.wav", until)


def test_notes_bend_pedal_and_programs_through_a_port_that_is_unplugged_and_returns(flute, hear, tmp_path):
    with jack_server(), playing(flute, tmp_path / "log") as said:
        said("'test keys' is not there")
        with keyboard("Test Keys") as play:
            said("Playing 'flute'")
            play(ON, 64, 127)
            pitch, loud = hear()
            assert not audio_ports("in")
            assert pitch == pytest.approx(hertz(64), abs=3) and -30 < loud < -10
            for message in (ON, 64, 0), (ON, 72, 64), (CONTROLLER, 64, 127), (ON, 72, 0), (BEND, 127, 127):
                play(*message)
            pitch, soft = hear()
            assert pitch == pytest.approx(hertz(74), abs=3) and loud - soft == pytest.approx(12, abs=3)
        said("is not there", 2)
        assert hear()[1] < -100
        with keyboard("Test Keys") as play:
            said("Playing 'flute'", 2)
            play(PROGRAM, 1)
            said("Playing 'chiptune'")
            play(ON, 57, 100)
            assert hear()[0] == pytest.approx(220, abs=3)


def test_singing_through_an_input_that_is_missing_at_first_is_unplugged_and_returns(flute, hear, tmp_path):
    with (
        jack_server(),
        playing(flute, tmp_path / "log", "--input=test mic", "--transpose=7", "--register=clip") as said,
    ):
        said("'test mic' is not connected")
        for times in (1, 2):
            with microphone("Test Mic"):
                said("Playing 'flute' from 'test mic'", times)
                until(lambda: hear()[0] == pytest.approx(MICROPHONE_HZ * 2 ** (7 / 12), abs=3))
            if times == 1:
                said("'test mic' is silent")
    assert len((tmp_path / "log").read_text().splitlines()) == 4


def test_with_both_inputs_the_keys_give_the_notes(flute, hear, tmp_path):
    with (
        jack_server(),
        microphone("Test Mic"),
        keyboard("Test Keys") as play,
        playing(flute, tmp_path / "log", "--input=test mic", "--midi=test keys") as said,
    ):
        said("Playing 'flute' from 'test keys' and 'test mic'")
        assert hear()[1] < -70
        play(ON, 64, 127)
        pitch, level = hear()
        assert min(abs(pitch - n * hertz(64)) for n in (1, 2)) < 3 and level > -40


def test_playing_goes_on_once_its_output_is_back(flute, hear, tmp_path):
    with jack_server():
        keys = Keyboard(tmp_path, "JACK", cure="", changed=lambda: None)
        keys.choose(str(flute)).result()
        until(lambda: keys.output.is_open)
    try:
        until(lambda: keys.output.problem)
        keys.take(mido.Message("note_on", note=50))
        with jack_server():
            until(lambda: keys.output.is_open)
            with pytest.raises(RetimbreError, match="no style called"):
                keys.choose("tuba").result()
            keys.take(mido.Message("note_on", note=69))
            assert hear()[0] == pytest.approx(440, abs=3) and not keys.output.problem
            keys.close()
    finally:
        keys.close()


def test_trigger_notes_rest_while_a_style_is_played(served, flute, hear, tmp_path):
    client = served.client
    with jack_server(), keyboard("Test Keys") as play:
        client.set_midi_map(MidiMap(port="test keys"))
        try:
            until(lambda: client.overview().midi.connected)
            with playing(flute, tmp_path / "log") as said:
                said("Playing")
                play(CONTROLLER, 23, 77)
                play(ON, 38, 100)
                assert hear()[1] > -40 and client.overview().midi.last == "Controller 23 at 77"
            play(ON, 38, 100)
            until(lambda: client.overview().midi.last == "Note 38")
        finally:
            client.set_midi_map(MidiMap())


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["tuba"], "no style called 'tuba'"),
        (["erhu", "--audio=Horn"], "Horn is not connected"),
        (["erhu", "--input=x", "--gate=9"], "gate cannot be"),
    ],
)
def test_what_cannot_be_played_gets_one_line(arguments, line):
    with jack_server():
        result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and line in result.stderr and result.stderr.count("\n") == 1
