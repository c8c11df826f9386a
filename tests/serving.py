"""A real engine process for tests, on a free loopback port."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from pythonosc.osc_message import OscMessage
from pythonosc.osc_message_builder import OscMessageBuilder

from retimbre_bridge.client import Client

PATIENCE_S = 180
QUICK = {"steps": 1, "quality": "draft"}
QUICK_PAIRS = tuple(part for pair in QUICK.items() for part in pair)
HELD_SEED = 424_242
"""Under `holding`, a render with this seed stays under way until it is cancelled or killed."""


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
    def key(self):
        """The pair that shows an OSC request to be the owner's."""
        return "key", (self.home / "bridge" / "osc.key").read_text()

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


def patched(folder, code):
    """The environment in which each of an engine's processes first runs that code."""
    (folder / "sitecustomize.py").write_text(code)
    return _first_on_the_path(folder)


def holding():
    """The environment in which an engine holds each render that has HELD_SEED."""
    return _first_on_the_path(Path(__file__).parent / "holding") | {"HELD_SEED": str(HELD_SEED)}


def _first_on_the_path(folder):
    return {"PYTHONPATH": os.pathsep.join(filter(None, (str(folder), os.environ.get("PYTHONPATH"))))}


class Osc:
    """An OSC client that shares no code with the product. A message is a tuple: the verb, then the arguments.

    The pair `key` is added to every request.
    """

    def __init__(self, port, key=()):
        self.engine, self.key = ("127.0.0.1", port), key
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        self.socket.settimeout(PATIENCE_S)
        self.port = self.socket.getsockname()[1]

    def close(self):
        self.socket.close()

    def send(self, verb, *arguments):
        self.socket.sendto(datagram(verb, *arguments, *self.key), self.engine)

    def receive(self):
        data = self.socket.recv(2**16)
        assert len(data) < 4096
        message = OscMessage(data)
        return (message.address.removeprefix("/retimbre/"), *message.params)

    def until(self, id_, *verbs):
        """Skip ahead to a message for this id: one of `verbs`, or one that ends a job."""
        while True:
            message = self.receive()
            if message[1] == id_ and (not verbs or message[0] in (*verbs, "done", "cancelled", "error")):
                return message

    def ask(self, verb, id_, *arguments):
        self.send(verb, id_, *arguments)
        return self.until(id_)

    def finish(self, verb, id_, *arguments):
        self.send(verb, id_, *arguments)
        return self.until(id_, "done")

    def until_stylizing(self, id_):
        while (message := self.until(id_, "progress"))[0] == "progress":
            if message[3] == "stylizing":
                return
        raise AssertionError(message)


def datagram(verb, *arguments):
    builder = OscMessageBuilder(verb if verb.startswith("/") else f"/retimbre/{verb}")
    for argument in arguments:
        builder.add_arg(str(argument) if isinstance(argument, Path) else argument)
    return builder.build().dgram
