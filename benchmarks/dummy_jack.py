"""For the live benchmarks and the tests: a JACK server with no hardware, and `retimbre play` on it."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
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
def running(command: Sequence[str], grace_s: float) -> Iterator[subprocess.Popen[bytes]]:
    """One of JACK's programs. It is killed if it does not leave in time: it can hang on a client that has just died."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace_s)
            process.kill()


@contextmanager
def jackd(block: int, *, waits: bool) -> Iterator[subprocess.Popen[bytes]]:
    """The server that the environment names.

    One that `waits` for every client drops nothing, so delays in frames hold on a busy machine.
    """
    patience = ["--no-realtime", "--sync", "--timeout", "60000"] if waits else []
    with running(["jackd", *patience, "-d", "dummy", "--rate", str(RATE), "--period", str(block)], 3) as server:
        subprocess.run(["jack_wait", "--wait", "--timeout", "60"], check=True, capture_output=True)
        yield server


@contextmanager
def jack_server(block: int, *, waits: bool = False) -> Iterator[None]:
    """A `jackd` of this process's own."""
    os.environ.update(_SERVER)
    with jackd(block, waits=waits):
        yield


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
