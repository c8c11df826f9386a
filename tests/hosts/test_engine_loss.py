"""Reaper starts an engine, both hosts give it work, and it is killed."""

import os
import subprocess

import psutil
import pytest

from hosts.fakes.interpreter import wait_until
from hosts.fakes.live import Clip, Song
from hosts.fakes.max import Max
from hosts.stage import DEVICE, needs_lua, needs_mujs, stereo_clip
from retimbre_bridge.client import Client
from serving import HELD_SEED


@needs_lua
@needs_mujs
@pytest.mark.usefixtures("held_renders")
def test_an_engine_killed_mid_render_leaves_both_hosts_clear_and_reaper_starts_another(reaper_for, home, tmp_path):
    port, client, song = 0, Client(home), Song(file_path=tmp_path / "set" / "a.als")

    def launch(words):  # as a DAW would, with no sight of the shell's home
        environment = {key: value for key, value in os.environ.items() if key not in ("RETIMBRE_HOME", "PATH")}
        subprocess.run([*words, "--port", str(port), "--device", "cpu"], env=environment, check=True)

    def wait(condition):
        wait_until(condition, lambda: (reaper.tick(), live.tick()), lambda: (reaper.activity, first.activity))

    sample, reaper, live = stereo_clip(tmp_path / "sample.wav"), reaper_for(home, launch), Max(song)
    reaper.state |= {("Retimbre", "v1.style"): "erhu", ("Retimbre", "v1.seed"): str(HELD_SEED)}
    items, song.view.detail_clip = [reaper.add_item(sample) for _ in range(3)], Clip(song, sample)
    song.tracks[0].clip_slots[0].clip = song.view.detail_clip
    try:
        reaper.act("Stylize selected")
        port = client.heartbeat().port
        first, second = (live.add(DEVICE, {"port": port}) for _ in range(2))
        wait(lambda: "stylizing" in reaper.activity and first.items and second.items and "Ready" in first.activity)
        for device in (first, second):
            device.press("Stylize")
        wait(lambda: first.heard("queued") and second.heard("queued"))
        psutil.Process(client.heartbeat().pid).kill()
        live.expects_engine = False

        for _ in range(20):
            live.tick()
        assert first.activity.startswith("Engine off")
        wait(lambda: reaper.activity == "Engine off")
        reaper.clock += 10
        wait(lambda: len(reaper.console) == 3)
        assert all("The engine stopped. Try again" in line for line in reaper.console)
        assert [len(item.takes) for item in items] == [1] * 3 and not list(home.glob("reaper-audio/*/*"))

        live.devices.remove(second)  # its clock stands still until there is an engine again
        for _ in range(320):
            live.tick()
        assert first.message.startswith("The engine stopped before it finished.")
        live.devices.append(second)
        reaper.state |= {("Retimbre", "v1.strength"): "0", ("Retimbre", "v1.seed"): ""}
        reaper.act("Stylize selected")
        wait(lambda: second.message and reaper.activity == "Ready")
        assert second.message == "The engine was restarted. Try again."
        assert [len(item.takes) for item in items] == [2] * 3 and not song.tracks[0].clip_slots[1].clip
        assert len(list(reaper.project.media.iterdir())) == 3 and not list(tmp_path.glob("set/**/*.wav"))
    finally:
        live.close()
        client.stop()
