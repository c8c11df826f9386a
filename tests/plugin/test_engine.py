"""The plug-in starts its engine, outlives it, and never passes a wrong bounce off as a right one."""

import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from retimbre_bridge import install
from retimbre_bridge.plugin.protocol import LAUNCH_FILE, door_in
from serving import until
from tracks import RATE, is_alarm, is_same, streamed, sung
from vst3_host import Plugin

BLOCK = 1920  # two cycles of the hum
HUM = (0.3 * np.cos(2 * np.pi * 50 * np.arange(RATE)[:, None].repeat(2, 1) / RATE)).astype(np.float32)


@pytest.fixture
def plugin(studio):
    with Plugin(studio.binary) as plugin:
        yield plugin


def sounds(plugin):
    """Live, at about the pace of a sound card."""
    time.sleep(BLOCK / RATE)
    return np.abs(plugin.process(HUM[:BLOCK])).mean() > 0.15


def test_scanning_starts_nothing_and_the_first_block_starts_one_engine(studio, plugin):
    with Plugin(studio.binary, instrument=True) as other:
        for one in (plugin, other):
            one.start()
            one.load(one.save())
            one.set("Open window", "On")
        time.sleep(0.5)
        assert not (studio.home / "engine.log").exists()
        for one in (plugin, other):
            one.process(HUM[:512])
            assert one.results == {0}
        until(lambda: len(studio.processes()) == 1 and plugin.text("Status") == other.text("Status") == "Ready")
        assert door_in(studio.home).stat().st_mode & 0o077 == 0 and not studio.processes("retimbre_gui.plugin_window")


def test_doctor_starts_the_engine_as_the_plugin_would(studio):
    studio.kill_engines()
    assert install.checks["plugin"]().endswith("its engine answers") and studio.processes()


def test_an_engine_leaves_when_no_instance_needs_it(tmp_path):
    code = "import sys, pathlib, retimbre_bridge.plugin.server as it; it.Server(pathlib.Path(sys.argv[1])).serve(0.5)"
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True, timeout=120)
    assert door_in(tmp_path).parent.exists() and not door_in(tmp_path).exists()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_live_sound_fades_and_returns_by_itself(studio, plugin, fault):
    plugin.set("Mix", "0")
    plugin.start(block=BLOCK, offline=False)
    until(lambda: sounds(plugin) and sounds(plugin))
    before, engine = plugin.process(HUM[:BLOCK]), studio.engine()
    engine.send_signal(fault)
    played = np.concatenate([before, plugin.process(HUM), plugin.process(HUM)])[:, 0]
    assert np.abs(np.diff(played)).max() < 0.01 and not played[RATE:].any() and plugin.results == {0}
    until(lambda: sounds(plugin) and sounds(plugin))
    if fault == signal.SIGSTOP:
        engine.kill()


def test_a_bounce_waits_for_an_engine_that_has_just_died_or_that_pauses(studio, plugin):
    latency, audio = plugin.start(), sung()
    plugin.process(audio[:512])
    studio.kill_engines()
    plugin.start()
    first = plugin.process(audio[:9216])
    studio.engine().suspend()
    threading.Timer(1.5, studio.engine().resume).start()
    played = np.concatenate([first, plugin.process(audio[9216:])])
    assert is_same(played, streamed(audio, latency)) and plugin.results == {0}


def test_a_bounce_whose_engine_is_killed_fails_for_all_to_see(studio, plugin):
    latency, audio = plugin.start(), sung()
    plugin.process(audio[:512])
    studio.kill_engines()
    assert is_alarm(plugin.process(audio)[latency:]) and plugin.results - {0}
    until(lambda: "bounce failed" in plugin.text("Status"))
    assert is_alarm(plugin.process(audio)) and (plugin.parameters["Status"].id, 1.0) in plugin.readings
    plugin.start()
    assert is_same(plugin.process(audio), streamed(audio, latency)) and plugin.text("Status") == "Ready"


@pytest.mark.parametrize("launch", [b"", b"door\0/no/such/python\0"], ids=["not installed", "python has gone"])
def test_with_no_engine_it_is_silent_live_and_beeps_in_a_bounce(plugin, tmp_path, monkeypatch, launch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / LAUNCH_FILE).write_bytes(launch)
    plugin.start(offline=False)
    assert not plugin.process(sung()).any() and plugin.results == {0}
    plugin.start()
    assert is_alarm(plugin.process(sung()))
    assert plugin.text("Status") == plugin.text("Style") == "No engine: run retimbre install plugin"


def test_the_switch_opens_one_window_which_goes_with_its_instance(studio):
    def windows():
        return studio.processes("retimbre_gui.plugin_window")

    with Plugin(studio.binary) as plugin:
        plugin.start()
        plugin.process(HUM[:2048], [(600, "Open window", "On")])  # which a bounce's automation does not
        time.sleep(0.3)
        assert not windows()
        plugin.set("Open window", "Off")
        (window,) = until(windows)
        plugin.set("Open window", "On")
        time.sleep(0.3)
        assert windows() == [window]
    until(lambda: not windows())
