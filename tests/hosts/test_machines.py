"""Playing on Windows and macOS, whose audio and MIDI systems are imitated."""

import json
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import mido
import numpy as np
import pytest

from hosts.fakes.rtmidi import MidiSystem
from retimbre.errors import RetimbreError
from retimbre.live.instrument import instrument_of
from retimbre.styles.blend import blend_of
from retimbre.styles.cache import Cache
from retimbre.styles.library import Library
from retimbre_bridge.cli import play as command
from retimbre_bridge.play import audio_process, keyboard, outputs
from retimbre_bridge.play.output import Output
from retimbre_bridge.transports import midi_input
from serving import until
from sounds import decibels, note, strongest_hz

PORTAUDIO = Path(__file__).parent / "fakes" / "portaudio"
OUTPUTS = {"Speakers": 8, "Headphones": 2}


@pytest.fixture
def audio(tmp_path, monkeypatch):
    """Sets what PortAudio finds when it next starts, here or in a new process."""
    file = tmp_path / "outputs.json"
    monkeypatch.setenv("FAKE_OUTPUTS", str(file))
    monkeypatch.setenv("PYTHONPATH", str(PORTAUDIO), prepend=":")
    monkeypatch.syspath_prepend(PORTAUDIO)
    real = sys.modules.pop("sounddevice", None)

    def plug(**state):
        file.with_suffix(".new").write_text(json.dumps({"outputs": OUTPUTS, "default": "Speakers"} | state))
        file.with_suffix(".new").replace(file)

    plug()
    yield plug
    sys.modules.pop("sounddevice", None)
    sys.modules.update({"sounddevice": real} if real else {})


@pytest.fixture
def midi(monkeypatch, platform):
    system = MidiSystem(platform)
    for name in ("rtmidi", "rtmidi.midiutil"):
        monkeypatch.setitem(sys.modules, name, system)
    monkeypatch.setattr(midi_input, "sys", SimpleNamespace(platform=platform))
    return system


@pytest.mark.parametrize(
    ("wanted", "opened"),
    [("", "Speakers (Windows WASAPI)"), ("head", "Headphones (Windows WASAPI)"), ("Speakers (MME)", "Speakers (MME)")],
)
def test_an_output_of_any_width_opens_and_on_wasapi_unless_another_system_is_named(audio, wanted, opened):
    stream = outputs.open_stream(wanted, "")
    assert (stream.name, stream.channels) == (opened, 2)


@pytest.mark.parametrize("fault", ["held", "unfit"])
def test_a_daw_is_blamed_only_for_an_output_that_is_held(audio, fault):
    audio(**{fault: ["Headphones"]})
    with pytest.raises(RetimbreError, match="Cannot open the audio output") as raised:
        outputs.open_stream("Headphones", "")
    assert ("DAW" in str(raised.value)) == (fault == "held")


@pytest.mark.parametrize(
    ("gaps_ms", "dropouts"),
    [([10, 0, 10, 12] * 50, 0), ([8.004] * 20_000, 0), ([8, 8, 60, 0, 0, 8, 8], 1), ([12] * 9, 2)],
    ids=["in bursts", "a slow clock", "one stall", "each a little late"],
)
def test_dropouts_are_counted_although_wasapi_flags_none(audio, monkeypatch, gaps_ms, dropouts):
    now, frames = 0, 384  # 8 ms
    monkeypatch.setattr(audio_process, "time", SimpleNamespace(perf_counter=lambda: now))
    playing = audio_process.AudioProcess("", frames, "")
    for gap in gaps_ms:
        now += gap / 1000
        playing.stream.callback(bytearray(8 * frames), frames, None, SimpleNamespace(output_underflow=False))
    assert playing.dropouts == dropouts


def heard_through(playing, home, audio):
    """What an audio process plays, from chiptune, for (frames, channels) at its input."""
    playing.take(instrument_of(blend_of(["chiptune"], Library(home)), Cache()))
    status, blocks = SimpleNamespace(output_underflow=False, input_overflow=False), []
    for block in audio.astype(np.float32).reshape(-1, 480, audio.shape[1]):
        blocks.append(bytearray(8 * 480))
        playing.stream.callback(*[block.tobytes()] * playing.has_input, blocks[-1], 480, None, status)
    return np.frombuffer(b"".join(blocks), np.float32)[::2]


@pytest.mark.parametrize(
    ("wanted", "system"), [("usb", "Windows WASAPI"), ("default", "Windows WASAPI"), ("USB Mic (MME)", "MME")]
)
def test_an_input_opens_on_one_system_with_the_output(audio, wanted, system):
    audio(inputs={"USB Mic": 1, "Line In": 8})
    assert audio_process.AudioProcess("", 256, "", wanted).stream.name == (
        f"USB Mic ({system})",
        f"Speakers ({system})",
    )


@pytest.mark.parametrize("gains", [(1, 0), (0, 1), (1, 1)])
def test_a_microphone_on_either_channel_is_heard_at_its_own_level(audio, home, gains):
    audio(inputs={"Line In": 8})
    playing, sung = audio_process.AudioProcess("", 480, "", "line"), note(220, 1, 48_000)
    spoiled = sung[:, None] * gains
    spoiled[5000] = np.nan
    out = heard_through(playing, home, spoiled)[24_000:]
    assert strongest_hz(out, 48_000) == pytest.approx(220, abs=2) and decibels(out) == pytest.approx(
        decibels(sung), abs=2
    )
    playing.report()
    heard_through(playing, home, spoiled[-4800:])
    assert playing.report().peak == pytest.approx(np.abs(sung).max(), rel=0.05)


@pytest.mark.parametrize(
    ("state", "line", "code"),
    [
        ({"inputs": {"Line In": 2}}, "'mic' is not connected. Plug it in, or choose 'Line In'.", "no_input"),
        ({"inputs": {"Mic": 1}, "held": ["Mic"]}, "privacy settings", "no_input"),
        ({"inputs": {"Mic": 1}, "lonely": ["Mic"]}, "cannot run with this output", "unfit_input"),
    ],
)
def test_an_input_that_cannot_be_had_gets_one_line_and_keys_play_on(audio, home, state, line, code):
    audio(**state)
    playing = audio_process.AudioProcess("", 480, "", "mic")
    assert line in str(playing.refusal) and playing.refusal.code == code
    playing.take({"words": 1, "mix": 0})
    heard_through(playing, home, np.zeros((480, 1)))
    playing.take(mido.Message("note_on", note=69))
    assert strongest_hz(heard_through(playing, home, np.zeros((24_000, 1))), 48_000) == pytest.approx(440, abs=3)


def test_an_input_of_nothing_but_zeros_is_silent_until_it_sounds(audio, home):
    audio(inputs={"Mic": 1})
    playing, silences = audio_process.AudioProcess("", 480, "", "mic"), []
    for seconds, level in (2, 0), (2, 0), (0.01, 1e-5), (4, 0):
        heard_through(playing, home, np.full((round(48_000 * seconds), 1), level))
        silences.append(playing.report().is_silent)
    assert silences == [False, True, False, False]


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_a_new_default_output_is_followed(audio, tmp_path, monkeypatch, platform):
    monkeypatch.setattr("retimbre_bridge.play.output.sys", SimpleNamespace(platform=platform))
    problems = []
    with closing(Output("", 256, "", lambda: problems.append(output.problem))) as output:
        until(lambda: output.is_open)
        audio(default="Headphones")
        until(lambda: len(problems) > 1)
        assert not any(problems) and output.is_open
    assert (tmp_path / "started").read_text().split()[::3] == ["Speakers", "Headphones"]


@pytest.mark.parametrize(("platform", "opened"), [("win32", "Retimbre 1"), ("darwin", "own Retimbre")])
def test_a_port_called_retimbre_is_our_own_except_on_windows(midi, opened):
    midi.plugged = ["Keys", "Retimbre"]
    port = midi_input.MidiInput()
    port.connect("Retimbre")
    assert midi.opened == [opened] and not port.problem


@pytest.mark.parametrize("platform", ["darwin"])
def test_a_keyboard_that_is_plugged_in_later_is_found_whichever_thread_looked_first(midi):
    first = threading.Thread(target=midi_input.input_names)
    first.start()
    first.join()
    port = midi_input.MidiInput()
    for midi.plugged in (["Keys"], [], ["Keys"]):
        port.connect("Keys")
        assert port.connected == bool(midi.plugged)


@pytest.mark.parametrize("platform", ["darwin"])
def test_play_with_no_input_named_takes_the_first_keyboard_that_comes(audio, midi, monkeypatch):
    def state(keys):
        """The command calls it at each turn of its loop."""
        if "Keys" in midi.opened or not next(turns, None):
            raise KeyboardInterrupt
        if keys.input.connected:
            midi.plugged = ["Keys"]
        return []

    turns = iter(range(1, 60))
    monkeypatch.setattr(command, "_state", state)
    monkeypatch.setattr(sys, "setswitchinterval", lambda _: None)
    command.play("chiptune")
    assert midi.opened == ["own Retimbre", "Keys"]


@pytest.mark.parametrize("platform", ["win32"])
def test_between_notes_nothing_waits_on_a_lock_which_windows_rounds_up_to_16_ms(audio, midi, home, monkeypatch):
    midi.plugged, waits, wait = ["Keys"], [], threading.Event.wait

    def recorded(event, timeout=None):
        waits.append(timeout)
        return wait(event, timeout)

    with closing(keyboard.Keyboard(home, cure="", changed=lambda: None)) as keys:
        keys.port = "Keys"
        until(lambda: keys.input.connected)
        with monkeypatch.context() as patch:
            patch.setattr(keys._closed, "wait", lambda timeout: recorded(keys._closed, timeout))
            for key in (60, 62):
                midi.queue.append([0x90, key, 100])
                until(lambda: not midi.queue)
        assert until(lambda: keys.keys_down == {60, 62}) and not waits
