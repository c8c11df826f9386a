"""The plug-in on tracks in Ardour. Each bounce is of a session that was saved, and opened by a new process."""

import threading

import mido
import numpy as np
import pytest

from benchmarks import ardours
from benchmarks.ardours import Ardour
from playing import clip, line
from retimbre.styles.examples import gather
from retimbre.styles.format import Preset
from retimbre.styles.library import Library
from retimbre_bridge.plugin.parameters import FACTORY_MENU
from retimbre_bridge.plugin.protocol import LAUNCH_FILE
from tracks import RATE, is_alarm, is_same, streamed, sung

pytestmark = pytest.mark.skipif(not ardours.is_installed(), reason="Ardour 7 is not installed")
BLOCK, EFFECT_LATENCY, INSTRUMENT_LATENCY = 256, 256 + 688, 256 + 112
AUDIO = np.pad(sung(), ((4800, 12_000), (0, 0)))


def as_ardour_plays(audio, latency, style="solo-cello", events=(), **settings):
    """Ardour runs 2 s of silence through a plug-in first, and then the rest of a block."""
    before = 2 * RATE + -latency % BLOCK
    events = [(before + frame, what) for frame, what in events]
    return streamed(np.pad(audio, ((before, latency), (0, 0))), latency, style, RATE, events, **settings)[
        before + latency :
    ]


@pytest.fixture
def ardour(studio, tmp_path):
    return Ardour(tmp_path, studio.bundle, AUDIO)


def test_a_bounce_is_the_stream_and_lines_up_to_the_sample(ardour):
    assert is_same(ardour.bounce(), as_ardour_plays(AUDIO, EFFECT_LATENCY))
    assert np.allclose(ardour.bounce(1024, [("voice1", "Mix", 0), ("voice1", "Full look-ahead", 1)]), AUDIO, atol=1e-6)


def test_automation_is_followed(ardour):
    points = [("voice1", "Mix", value, frame) for frame, value in ((0, 100), (30_000, 100), (30_100, 0))]
    played, wet = ardour.bounce(changes=points), as_ardour_plays(AUDIO, EFFECT_LATENCY)
    assert is_same(played[:29_000], wet[:29_000]) and np.allclose(played[48_000:], AUDIO[48_000:], atol=1e-3)


def test_midi_plays(studio, tmp_path):
    events = [
        (6000, mido.Message("note_on", note=57, velocity=100)),
        (12_000, mido.Message("control_change", control=64, value=127)),
        (18_000, mido.Message("note_off", note=57)),
        (24_000, mido.Message("pitchwheel", pitch=4096)),
        (48_000, mido.Message("control_change", control=64, value=0)),
    ]
    ticks = np.diff([0] + [frame * 1920 // 24_000 for frame, _ in events]).tolist()
    track = mido.MidiTrack(message.copy(time=tick) for (_, message), tick in zip(events, ticks, strict=True))
    notes = mido.MidiFile(type=0, ticks_per_beat=1920, tracks=[track])
    played = Ardour(tmp_path, studio.bundle, AUDIO, notes, effects=0, instruments=1).bounce()
    wanted = as_ardour_plays(0 * AUDIO, INSTRUMENT_LATENCY, events=events, listen=False)
    assert is_same(played, wanted)


def test_a_session_holds_its_style_and_its_dials(studio, ardour):
    library = Library(studio.home)
    library.save(mine := Preset("mine", gather([clip(line([60], harmonics=5))])[0]))
    first = ardour.bounce(changes=[("voice1", "Style", len(FACTORY_MENU)), ("voice1", "Tone", 25)])
    library.delete("mine")
    studio.kill_engines()
    assert is_same(first, as_ardour_plays(AUDIO, EFFECT_LATENCY, mine, tone=0.25))
    assert is_same(ardour.bounce(), first)


def test_a_bounce_is_right_if_the_engine_is_killed_or_frozen_and_beeps_if_there_is_none(studio, ardour):
    def freeze(_):
        studio.engine().suspend()
        threading.Timer(1.5, studio.engine().resume).start()

    wanted = as_ardour_plays(AUDIO, EFFECT_LATENCY)
    assert is_same(ardour.bounce(at=lambda _: studio.kill_engines()), wanted)
    assert is_same(ardour.bounce(at=freeze), wanted)
    (studio.user / LAUNCH_FILE).rename(hidden := studio.user / "hidden")
    try:
        assert is_alarm(ardour.bounce())
    finally:
        hidden.rename(studio.user / LAUNCH_FILE)
