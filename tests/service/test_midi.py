"""MIDI in a running engine: as bytes over OSC, and through a JACK server."""

import json
import sys
import threading
from unittest import mock

import pytest

import toy_method
from jacks import jack_server, keyboard
from retimbre.errors import RetimbreError
from retimbre.methods.registry import METHODS
from retimbre.styles.library import FACTORY
from retimbre_bridge.cli.serve import serve
from retimbre_bridge.midimap import VIRTUAL_PORT, MidiMap, change_at, load_map
from retimbre_bridge.transports import midi_input
from retimbre_gui.audition.renderers import ResidentEngine
from retimbre_gui.audition.tasks import Render
from serving import QUICK_PAIRS, until

CONTROLLER, PROGRAM, NOTE = 0xB0, 0xC0, 0x90
DEFAULT = MidiMap()


@pytest.fixture
def client(served):
    yield served.client
    served.client.set_midi_map(DEFAULT)


def test_controls_reach_listeners_and_a_note_renders_the_last_clip_with_them(served, client, osc, clip, job, tmp_path):
    second_style = "chiptune"
    client.send_midi(CONTROLLER, DEFAULT.controllers["mix"], 0)
    request = ("output", tmp_path / "first.wav", "mix", 0.9, "strength", 0, *QUICK_PAIRS)
    assert osc.finish("stylize", job, clip, "erhu", *request)[0] == "done"
    assert osc.ask("listen", "ear") == ("listening", "ear", 60)

    client.send_midi(PROGRAM, 1)
    assert osc.receive() == ("control", "ear", "style", second_style)
    client.send_midi(CONTROLLER + 5, DEFAULT.controllers["strength"], 127)
    assert osc.receive() == ("control", "ear", "strength", 1.0)
    client.send_midi(NOTE, DEFAULT.notes["again"], 0)
    client.send_midi(NOTE, DEFAULT.notes["new_seed"], 100)
    *_, name, seed = osc.receive()
    verb, _, retake, original = osc.receive()
    assert (name, verb, original) == ("seed", "retake", job)

    assert osc.until(retake, "done") == ("done", retake, str(tmp_path / f"my-clip_{second_style}_1.wav"), seed)
    assert client.job(retake).result.settings.items() >= {"strength": 1, "mix": 0.9, "steps": 1}.items()
    engine = client.overview()
    assert engine.jobs[-1].origin == "MIDI" and engine.jobs[-2].id == job
    assert engine.midi.controls["strength"].serial > engine.midi.controls["style"].serial


def test_what_the_window_renders_only_to_be_heard_is_not_the_last_clip(served, client, osc, clip, job, tmp_path):
    assert osc.finish("stylize", job, clip, "erhu", "output", tmp_path / "takes")[0] == "done"
    ResidentEngine(served.home).run(Render(clip, ((FACTORY / "birds.safetensors", 1, 0),), ()), threading.Event())
    client.send_midi(NOTE, DEFAULT.notes["again"], 100)
    again = client.wait(client.overview().jobs[-1].id)
    assert (again.origin, again.result.path) == ("MIDI", tmp_path / "takes" / "my-clip_erhu_2.wav")


def test_serve_gives_its_midi_input_to_an_engine_that_runs_already(served, client):
    serve(midi="Test Keys", detach=True, home=served.home)
    assert client.overview().midi.map.port == load_map(served.home).port == "Test Keys"


def test_a_note_cancels(client, osc, blocker):
    assert osc.ask("midi", "m", NOTE, DEFAULT.notes["cancel"], 1) == ("ok", "m")
    assert osc.until(blocker, "done") == ("cancelled", blocker)


def test_learning_binds_the_next_control_and_is_saved(served, client):
    jobs = client.overview().jobs
    client.learn_midi("mix")
    client.send_midi(NOTE, 5, 1)
    assert client.overview().midi.learning == "mix"
    client.send_midi(CONTROLLER, DEFAULT.controllers["strength"], 127)
    client.learn_midi("again")
    client.send_midi(NOTE, 60, 1)
    engine, saved = client.overview(), load_map(served.home)
    assert engine.midi.map == saved and engine.midi.learning is None and engine.jobs == jobs
    assert (saved.number_of("mix"), saved.number_of("strength")) == (DEFAULT.controllers["strength"], None)
    assert saved.notes == DEFAULT.notes | {"again": 60}
    with pytest.raises(RetimbreError, match="cannot control"):
        client.learn_midi("start")


def test_an_edited_map_is_used_and_a_broken_one_is_kept(served, client):
    file = served.home / "midi.json"
    edited = {"version": 1, "channel": 10, "controllers": {"highs": 1}, "programs": {"0": "ERHU"}}
    file.write_text(json.dumps(edited, indent=1), "utf-8-sig", newline="\r\n")
    until(lambda: client.overview().midi.map.channel == 10)
    file.write_text("oops")
    assert "not JSON" in until(lambda: client.overview().midi.problem)

    for message in ((CONTROLLER + 9, 1, 0), (CONTROLLER, 1, 127), (PROGRAM + 9, 0)):
        client.send_midi(*message)
    controls = client.overview().midi.controls
    assert (controls["highs"].value, controls["style"].value) == (0, "erhu")
    client.set_midi_map(DEFAULT)
    assert [kept.read_text() for kept in served.home.glob("midi.*.json")] == ["oops"]


def test_a_system_without_midi(client):
    client.set_midi_map(MidiMap(port="Test Keys"))
    midi = client.overview().midi
    assert not midi.connected and midi.problem.startswith(("MIDI is not available", "MIDI needs", "The MIDI input"))


def test_on_windows_an_input_that_a_daw_holds_is_named_and_taken_once_it_is_free(monkeypatch):
    port = mock.Mock(get_ports=lambda: ["Keys"])
    port.open_port.side_effect = [
        SystemError("MidiInWinMM::openPort: error creating Windows MM MIDI input port."),
        None,
    ]
    monkeypatch.setattr(midi_input, "_new_client", lambda: port)
    monkeypatch.setattr(sys, "platform", "win32")
    keys = midi_input.MidiInput()
    keys.connect("Keys")
    assert not keys.connected and keys.problem.startswith("Another program has the MIDI input 'Keys'")
    keys.connect("Keys")
    assert keys.connected and not keys.problem


@pytest.fixture
def jack(client, jack_settings, monkeypatch):
    for name, value in jack_settings.items():
        monkeypatch.setenv(name, value)
    with jack_server():
        yield
        client.set_midi_map(DEFAULT)


def turn(client, play, position):
    """A JACK server without real-time priority may drop a cycle, so the knob is turned until it is heard."""

    def heard():
        play(CONTROLLER, DEFAULT.controllers["seed"], position)
        control = client.overview().midi.controls.get("seed")
        return control and control.value == position

    until(heard)


def test_a_real_port_that_is_unplugged_and_returns(client, jack):
    client.set_midi_map(MidiMap(port="test keys"))
    for position in (11, 22):
        assert "not there" in until(lambda: client.overview().midi.problem)
        assert not client.overview().midi.connected
        with keyboard("Test Keys") as play:
            until(lambda: client.overview().midi.connected)
            turn(client, play, position)
            for _ in range(10):  # listing the ports while messages arrive must not hang the engine
                for value in range(20):
                    play(CONTROLLER, 1, value)
                assert any("Test Keys" in name for name in client.midi_ports())


def test_the_engines_own_port(client, jack):
    client.set_midi_map(MidiMap(port=VIRTUAL_PORT))
    assert client.overview().midi.connected
    with keyboard(f"{VIRTUAL_PORT}:{VIRTUAL_PORT}") as play:
        turn(client, play, 33)


def test_a_new_method_takes_a_slot_of_its_own_and_moves_no_other(monkeypatch):
    before = [[change_at(target, position) for position in range(128)] for target in ("method", "any_method")]
    monkeypatch.setitem(METHODS, "toy", toy_method.ROW)
    first, every = ([change_at(target, position) for position in range(128)] for target in ("method", "any_method"))
    four = [("method", name) for name in ("diffusion", "gram-time", "gram-2d", "cyclebegan")]
    assert first == before[0] and first[::32] == first[31::32] == every[:32:8] == four
    assert every == [*before[1][:120], *[("method", "toy")] * 8] and before[1][120] is None


def test_a_knob_transposes_by_whole_semitones_and_has_zero_in_the_middle():
    values = [change_at("transpose", position)[1] for position in range(128)]
    assert sorted(set(values)) == list(range(-24, 25)) and values[64] == 0
