"""A real engine process for tests, on a free loopback port."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from retimbre_bridge.client import Client

PATIENCE_S = 180


def until(condition, seconds=PATIENCE_S):
    """Wait for a condition, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


@dataclass
class Served:
    home: Path
    port: int
    process: subprocess.Popen
    client: Client

    @property
    def log(self):
        return (self.home / "test-engine.log").read_text(errors="replace")

    @property
    def worker(self):
        """The process that holds the model."""
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if "--multiprocessing-fork" in child.cmdline())

    def kill(self):
        """End both processes without warning, as a power cut would."""
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.process.pid).children()
            self.process.kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        self.process.wait()


@contextmanager
def serving(home, *options, port=0, loaded=True, env=None):
    """Run `retimbre serve` in `home` on the CPU. With `loaded=False`, yield as soon as it takes requests."""
    home.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "retimbre_bridge", "serve", f"--home={home}", f"--port={port}", "--device=cpu"]
    with (home / "test-engine.log").open("wb") as log:
        process = subprocess.Popen([*command, *options], stdout=log, stderr=log, env=os.environ | (env or {}))
    served = Served(home, port, process, Client(home, "test"))

    def started():
        assert process.poll() is None, served.log
        beat = served.client.heartbeat()
        return beat if beat and beat.pid == process.pid and not (loaded and beat.state == "loading") else None

    try:
        served.port = until(started).port
        yield served
    finally:
        process.terminate()
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            served.kill()
            raise
