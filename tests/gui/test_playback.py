from ctypes.util import find_library

import pytest

from jacks import audio_ports, record
from retimbre_gui.state.takes import folder_for
from sounds import decibels, note, save

needs_portaudio = pytest.mark.skipif(not find_library("portaudio"), reason="the system has no PortAudio")


def test_both_sides_reach_a_real_stream_at_one_level(jack, alone, tmp_path):
    clip, view = note(440, 0.5, harmonics=1), alone.window.try_.stage
    path = save(tmp_path / "a.wav", clip)
    save(folder_for(alone.open(path).sound, alone.home) / "take.wav", note(660, 0.5, harmonics=1) / 10)
    ab_loop = alone.open(path)
    alone.click_row(alone.window.try_.takes.list, 0, 2)
    alone.until(lambda: ab_loop.patch and ab_loop.patch.sound.name == "take")
    alone.play_through_jack()
    alone.go("Try")
    alone.press("Space")
    assert view.transport.button.text() == "Stop"
    after = record(tmp_path / "b.wav", alone.until)
    alone.press("B")
    assert view.before.isChecked()
    before = record(tmp_path / "a-heard.wav", alone.until)
    assert (before[0], after[0]) == pytest.approx((440, 660), abs=5)
    assert (before[1], after[1]) == pytest.approx((decibels(clip),) * 2, abs=0.5)
    assert view.meter.held == pytest.approx(decibels(clip) + 3, abs=0.5)
    alone.press("Space")
    alone.until(lambda: not audio_ports())
    assert not alone.window.notice.bad


def test_the_window_outlives_its_audio_server(jack, alone):
    alone.play_through_jack()
    view = alone.select_style("erhu")
    alone.click(view.transport.button)
    alone.until(lambda: view.transport.ab_loop.position > 0.2)
    jack.terminate()
    alone.sees("The audio output stopped. Choose another")
    assert view.transport.button.text() == "Play"


@pytest.mark.parametrize(
    ("system", "advice"),
    [
        pytest.param("import sounddevice; sounddevice.query_devices = tuple", "Connect one", marks=needs_portaudio),
        ("import ctypes.util as u, platform; u.find_library = lambda _: None; platform.system = str", "libportaudio2"),
    ],
    ids=["no device", "no PortAudio"],
)
def test_with_nothing_to_play_on_it_says_what_to_do(alone, monkeypatch, tmp_path, system, advice):
    (tmp_path / "sitecustomize.py").write_text(system)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    view = alone.select_style("erhu")
    alone.click(view.transport.button)
    alone.sees(advice)
    assert view.transport.button.text() == "Play"
    engine = alone.go("Engine")
    alone.until(lambda: advice in engine.no_output.text())


def test_outputs_that_take_no_blocking_writes_are_not_offered(alone, monkeypatch, tmp_path):
    (tmp_path / "sounddevice.py").write_text("""
query_hostapis = lambda: [{"name": "Windows WASAPI"}, {"name": "Windows WDM-KS"}]
query_devices = lambda: [{"name": "Speakers", "hostapi": at, "max_output_channels": 2} for at in (0, 1)]
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    alone.go("Engine")
    assert alone.until(lambda: alone.app_state.player.outputs) == ["Speakers (Windows WASAPI)"]
