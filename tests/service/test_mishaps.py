"""A full disk, a clock that is set, and a start with no terminal."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from retimbre.errors import RetimbreError
from retimbre_bridge import logs
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import JobFolder, Message, get, put
from retimbre_bridge.transports.folder import FolderPort
from serving import patched, serving, until

PING, DAY_S = [Message.of("ping", "a")], 24 * 3600
AS_UNDER_PYTHONW = """
import sys
from retimbre.engine import Engine

sys.stdout = sys.stderr = None
Engine.stylize = lambda *_: 1 / 0
"""


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def folder(home):
    folder = JobFolder(home)
    folder.create()
    return folder


def fill(disk):
    with (disk / "filler").open("ab", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))


def test_on_a_full_disk_a_job_ends_and_the_engine_stops(small_disk, clip, tmp_path):
    with serving(small_disk / "home") as served:
        client, reserve = served.client, JobFolder(served.home).reserve
        served.worker.suspend()
        job = client.stylize(clip, ["erhu"], tmp_path, {"strength": 0})
        assert client.wait(job, lambda *_: (reserve.exists() and fill(small_disk), served.worker.resume())).output

        def fill_the_reserve_too(*_):
            served.process.send_signal(signal.SIGSTOP)
            fill(small_disk)
            served.process.send_signal(signal.SIGCONT)

        served.worker.suspend()
        job = client.stylize(clip, ["erhu"], tmp_path, {"strength": 0})
        reserve.unlink(missing_ok=True)
        with pytest.raises(RetimbreError, match="no room left"):
            client.wait(job, fill_the_reserve_too)
        served.worker.resume()
        assert client.stop() and served.process.wait(60) is not None


def test_an_engine_is_alive_wherever_the_clock_is_set(served, monkeypatch):
    monkeypatch.setattr(psutil.Process, "create_time", lambda _: time.time() + DAY_S)
    assert served.client.overview().pid == served.process.pid


def test_another_process_with_a_dead_engines_number_is_no_engine(folder):
    folder.lock.touch()
    put(folder.heartbeat, [Message.of("heartbeat", int(time.time()) - 30 * DAY_S, 1, "idle", 1, os.getpid(), 0)])
    assert not Client(folder.home).heartbeat()


def test_only_a_request_that_waited_for_the_engine_is_stale(folder, monkeypatch):
    put(folder.requests / "old.msg", PING)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 3600)
    with closing(FolderPort(folder)) as port:
        put(folder.requests / "new.msg", PING)
        [(_, waiting)] = port.requests()
        assert waiting.path.name == "new.msg" and get(folder.replies / "old.msg")[0].arguments[1] == "engine_stopped"
        waiting.send(Message.of("queued", "a", 0))
        monkeypatch.setattr(time, "time", lambda: now + 2 * DAY_S)
        port.sweep()
        assert list(folder.replies.iterdir()) == [waiting.path]


def test_a_client_that_can_neither_rename_nor_remove(folder, monkeypatch):
    with closing(FolderPort(folder)) as port:
        (folder.requests / "a.msg").write_bytes(b"/retimbre/pi")
        assert not list(port.requests())
        (folder.requests / "a.msg").write_bytes(b"/retimbre/ping\ta\n")
        [(message, peer)] = port.requests()
        peer.send(message)
        peer.path.write_bytes(b"")
        peer.send(message)
        port.sweep()
        assert [message] == PING and not peer.path.exists()

        (folder.requests / "b.msg").write_bytes(b"/retimbre/ping\ta")
        assert not list(port.requests())
        monkeypatch.setattr(time, "monotonic", lambda real=time.monotonic: real() + 3)
        assert [message for message, _ in port.requests()] == PING


def test_with_no_terminal_both_processes_log_and_a_second_start_erases_nothing(home, clip, tmp_path):
    log = JobFolder(home).log
    with serving(home, env=patched(tmp_path, AS_UNDER_PYTHONW)) as served:
        with pytest.raises(RetimbreError, match="log has the details"):
            served.client.wait(served.client.stylize(clip, ["erhu"]))
        until(lambda: "test: error" in log.read_text())
    first = log.read_text()
    assert "Listening on" in first and "Traceback" in first and not served.log
    with pytest.raises(RetimbreError, match="is not a backbone"):
        Client(home).start(port=0, backbone=str(tmp_path / "nowhere"))
    assert log.read_text().startswith(first)


def test_an_old_error_is_not_blamed_and_a_long_log_makes_way(folder):
    with logs.open_log(folder.log, starting=True) as file:
        print("Error: old", "x" * logs.MAX_BYTES, sep="\n", file=file)
        assert logs.last_error(folder.log) == "old"
        logs.open_log(folder.log, starting=True).close()
        assert logs.last_error(folder.log) is None
        logs.rotate(folder.log)
        print("later", file=file)
    assert folder.log.read_text() == "later\n" and "Error: old" in folder.log.with_suffix(".old.log").read_text()
