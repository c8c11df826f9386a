"""The plug-in in pedalboard, whose host is JUCE's."""

import threading

import mido
import numpy as np
import pytest

from retimbre_bridge.plugin.protocol import LAUNCH_FILE
from tracks import RATE, is_alarm, is_same, streamed, sung

pedalboard = pytest.importorskip("pedalboard")
AUDIO = sung()


def load(studio, name="Retimbre"):
    return pedalboard.load_plugin(str(studio.bundle), plugin_name=name)


def lined_up(audio, style="solo-cello", **settings):
    late = RATE // 2
    return streamed(np.pad(audio, ((0, late), (0, 0))), late, style, **settings)[late:]


@pytest.fixture
def effect(studio):
    return load(studio)


@pytest.mark.parametrize(("block", "channels"), [(128, 2), (333, 1), (8192, 2)])
def test_a_bounce_is_the_stream_and_lines_up_to_the_sample(effect, block, channels):
    audio = AUDIO[:, :channels]
    assert is_same(effect(audio, RATE, buffer_size=block), lined_up(audio))


def test_a_saved_state_has_the_style_the_dials_and_the_latency(studio, effect):
    effect.style, effect.hear, effect.full_look_ahead, effect.tone = "chiptune", "chords", True, 25
    wanted = lined_up(AUDIO, "chiptune", hear="chords", look_ahead="full", tone=0.25)
    assert is_same(effect(AUDIO, RATE), wanted)
    other = load(studio)
    other.raw_state = effect.raw_state
    assert is_same(other(AUDIO, RATE), wanted)


def test_a_dial_moves_between_blocks(effect):
    first = effect(AUDIO[:24_576], RATE, buffer_size=512, reset=False)
    effect.mix = 0
    played = np.concatenate([first, effect(AUDIO[24_576:], RATE, buffer_size=512, reset=False)])
    assert is_same(played, streamed(AUDIO, effect.reported_latency_samples, events=[(24_576, {"mix": 0})]))


def test_midi_plays(studio):
    """JUCE moves a controller to the start of its block, so that is where these are."""
    events = [
        (6000, mido.Message("note_on", note=57, velocity=100)),
        (12_288, mido.Message("control_change", control=64, value=127)),
        (18_000, mido.Message("note_off", note=57)),
        (24_064, mido.Message("pitchwheel", pitch=4096)),
        (35_840, mido.Message("control_change", control=64, value=0)),
    ]
    instrument = load(studio, "Retimbre Instrument")
    played = instrument([message.copy(time=frame / RATE) for frame, message in events], 1, RATE, buffer_size=512).T
    wanted = streamed(np.zeros((RATE, 2), np.float32), instrument.reported_latency_samples, events=events, listen=False)
    assert is_same(played, wanted)


def test_a_bounce_is_right_or_beeps_whatever_becomes_of_the_engine(studio, effect):
    effect(AUDIO[:8192], RATE, reset=False)
    studio.kill_engines()
    assert is_alarm(effect(AUDIO, RATE, reset=False)[8192:])
    assert is_same(effect(AUDIO, RATE), lined_up(AUDIO))
    studio.engine().suspend()
    threading.Timer(1, studio.engine().resume).start()
    assert is_same(effect(AUDIO, RATE), lined_up(AUDIO))
    (studio.user / LAUNCH_FILE).unlink()
    studio.kill_engines()
    assert is_alarm(effect(AUDIO, RATE))
