"""A JACK server with no hardware, a MIDI keyboard on it, and recordings from it. The environment names the server."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest
import soundfile
from filelock import FileLock

from benchmarks.dummy_jack import RATE, jackd, running
from serving import until
from sounds import decibels

JACK_RATE = RATE  # which no test clip has
MICROPHONE_HZ = 240
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# JACK names a client's socket after the client alone, and all servers share one database, so two at once drop clients.
_ONE_SERVER = FileLock(Path(tempfile.gettempdir()) / "retimbre-test-jack.lock")
_KEYBOARD = """
import sys, mido
name = sys.argv[1]
theirs = [one for one in mido.get_output_names() if name in one]
with mido.open_output(theirs[0]) if theirs else mido.open_output(name, virtual=True) as port:
    for line in sys.stdin:
        port.send(mido.Message.from_hex(line))
"""


@contextmanager
def jack_server():
    if not (shutil.which("jackd") and shutil.which("jack_rec") and find_library("portaudio")):
        pytest.skip("jackd, its tools or the system's PortAudio are not installed")
    with _ONE_SERVER, jackd(2048, waits=True) as server:
        yield server


@contextmanager
def keyboard(port):
    """It sends to the input of that name, or else is a port of that name itself."""
    pytest.importorskip("rtmidi")
    with subprocess.Popen([sys.executable, "-c", _KEYBOARD, port], stdin=subprocess.PIPE, text=True) as process:
        try:
            yield lambda *data: print(bytes(data).hex(" "), file=process.stdin, flush=True)
        finally:
            with suppress(subprocess.TimeoutExpired):  # on a busy machine, a JACK client can hang as it closes
                process.communicate(timeout=30)
            process.kill()


@contextmanager
def microphone(name):
    """An audio input that hums MICROPHONE_HZ."""
    with running(["jack_simple_client", name], 10):
        until(lambda: _ports(f"{name}:output2"))
        yield


def _ports(name):
    with suppress(subprocess.TimeoutExpired):
        return subprocess.run(["jack_lsp", name], capture_output=True, text=True, timeout=20).stdout.splitlines()
    return []


def audio_ports(way="out"):
    return _ports(f"PortAudio:{way}")


def record(path, until):
    """What PortAudio's JACK port carries, as its strongest pitch and its level."""
    port = until(audio_ports)[0]
    with subprocess.Popen(["jack_rec", "-f", path, "-d", "1", port], **_QUIET) as recorder:
        until(lambda: recorder.poll() is not None)
    audio, rate = soundfile.read(path)
    # A busy machine drops blocks, so judge by the loudest ones, which are whole.
    blocks = audio[len(audio) // 2 :][: 10 * 2048].reshape(-1, 2048)
    whole = max(blocks, key=decibels)
    return np.abs(np.fft.rfft(whole * np.hanning(len(whole)), rate)).argmax(), decibels(whole)
