"""For the live benchmarks: a JACK server with no hardware, and `retimbre play` on it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

RATE = 48_000
_SERVER = {
    "JACK_DEFAULT_SERVER": f"retimbre-benchmark-{os.getpid()}",
    "JACK_NO_START_SERVER": "1",
    "JACK_NO_AUDIO_RESERVATION": "1",
    "RTMIDI_API": "UNIX_JACK",
}


@contextmanager
def jack_server(block: int, *, waits: bool = False) -> Iterator[None]:
    """One that `waits` for every client drops nothing, so delays in frames hold on a busy machine."""
    os.environ.update(_SERVER)
    patience = ["--no-realtime", "--sync", "--timeout", "10000"] * waits
    command = ["jackd", *patience, "-d", "dummy", "--rate", str(RATE), "--period", str(block)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            subprocess.run(["jack_wait", "--wait", "--timeout", "20"], check=True, capture_output=True)
            yield
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):  # it can hang on a client that has just died
                server.wait(3)
            server.kill()


@contextmanager
def playing(home: Path, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """From when the command says that it plays."""
    command = [sys.executable, "-m", "retimbre_bridge", "play", *arguments, "--audio=JACK"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"RETIMBRE_HOME": str(home)}) as player:
        try:
            assert player.stdout and b"Playing" in player.stdout.readline()
            yield player
        finally:
            player.terminate()
