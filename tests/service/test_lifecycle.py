"""Starting, stopping, and dying."""

import socket
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from retimbre.errors import RetimbreError
from retimbre_bridge.client import Client
from retimbre_bridge.protocol import JobFolder, Message, get, put
from serving import HELD_SEED, QUICK, Osc, holding, patched, serving, until

AS_ON_WINDOWS = """
import multiprocessing.connection, select, socket

real_wait, real_select = multiprocessing.connection.wait, select.select

def wait(objects, timeout=None):
    ready = real_wait(objects, timeout)
    for one in ready:
        if isinstance(one, socket.socket):
            one.recv(1)  # Windows waits with a read of no bytes, which takes the whole datagram
    return ready

def only_sockets(readers, *rest):
    if not all(isinstance(one, socket.socket) for one in readers):
        raise OSError(10038, "An operation was attempted on something that is not a socket")
    return real_select(readers, *rest)

multiprocessing.connection.wait, select.select = wait, only_sockets
"""


def retimbre(*arguments):
    command = [sys.executable, "-m", "retimbre_bridge", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=180)


@pytest.fixture
def taken_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as other_program:
        other_program.bind(("127.0.0.1", 0))
        yield other_program.getsockname()[1]


def test_a_port_in_use(home, taken_port):
    ran = retimbre("serve", "--detach", "--port", taken_port)
    assert ran.returncode == 1
    assert ran.stderr.startswith(f"Error: Cannot listen on UDP port {taken_port}") and ran.stderr.count("\n") == 1
    assert not Client(home).heartbeat()


@pytest.mark.usefixtures("held_renders")
def test_a_detached_engine_takes_another_port_answers_while_loading_and_stops(home, taken_port, clip):
    client = Client(home)
    with pytest.raises(RetimbreError, match="engine is off"):
        client.overview()
    try:
        beat = client.start(port=taken_port, device="cpu")
        assert beat.port != taken_port and client.start().pid == beat.pid
        with closing(Osc(beat.port, ("key", JobFolder(home).key.read_text()))) as osc:
            assert osc.ask("ping", "p")[3:5] == ("loading", "unknown")
            assert osc.ask("stylize", "early", clip, "erhu", "seed", HELD_SEED) == ("queued", "early", 0)
            assert client.stop()
            assert osc.until("early", "done")[2] == "engine_stopped"
    finally:
        client.stop()
    assert not JobFolder(home).heartbeat.exists()
    assert retimbre("stop").stdout == "No engine is running.\n"


def test_the_engine_is_ready_before_it_has_loaded_torch_or_a_model(home):
    with serving(home, "--device=auto") as served:
        overview = served.client.overview()
        assert (overview.state, overview.device, overview.resident) == ("idle", "auto", [])
        if hasattr(served.worker, "memory_maps"):  # macOS has none
            assert not [one.path for one in served.worker.memory_maps() if "libtorch" in one.path]


def test_no_datagram_is_lost_under_the_rules_of_windows(home, clip, tmp_path):
    with serving(home, env=patched(tmp_path, AS_ON_WINDOWS)) as served, closing(Osc(served.port, served.key)) as osc:
        osc.socket.settimeout(30)
        assert [osc.ask("ping", f"p{n}")[0] for n in range(20)] == ["pong"] * 20
        assert osc.finish("stylize", "job", clip, "erhu", "strength", 0)[0] == "done"


def test_one_engine_for_each_home(served):
    ran = retimbre("serve", "--port", 0)
    assert ran.returncode == 1 and "already running" in ran.stderr
    assert served.client.overview().pid == served.process.pid


def test_an_engine_that_cannot_load_says_why(home):
    ran = retimbre("serve", "--detach", "--port", 0, "--device", "abacus")
    assert ran.returncode == 1 and ran.stderr.startswith("Error: There is no device 'abacus'")
    assert not Client(home).heartbeat()


def test_a_job_that_kills_the_model_leaves_the_engine_up(served, osc, blocker, clip, tmp_path):
    waiting = served.client.stylize(clip, ["erhu"], tmp_path / "out", QUICK)
    served.worker.kill()
    assert osc.until(blocker, "done")[2] == "crashed"
    assert served.client.wait(waiting).result.path.is_file()
    assert not list((tmp_path / "slow").iterdir())


def test_an_engine_killed_mid_render(home, clip, tmp_path):
    folder, out = JobFolder(home), tmp_path / "out"
    reply = folder.replies / "lua.msg"
    with serving(home, env=holding()) as served:
        worker = served.worker
        job = served.client.stylize(clip, ["erhu"], out, {"seed": HELD_SEED})
        put(folder.requests / "lua.msg", [Message.of("status", job)])
        until(reply.exists)

        def kill_it(fraction, stage):
            if stage == "stylizing":
                served.process.kill()

        with pytest.raises(RetimbreError) as raised:
            served.client.wait(job, kill_it)
    assert raised.value.code == "engine_stopped" and not served.client.heartbeat()
    until(lambda: _has_ended(worker))
    assert not list(out.iterdir())

    assert get(reply)[0].verb == "progress"
    with serving(home, port=served.port, loaded=False) as restarted, closing(Osc(restarted.port, restarted.key)) as osc:
        assert get(reply)[0].arguments[:2] == (job, "engine_stopped")
        assert osc.ask("status", job)[2] == "unknown_job"


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
