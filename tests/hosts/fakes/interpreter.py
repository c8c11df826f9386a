"""A script interpreter in a process of its own, whose every call to its host is answered from Python."""

import json
import subprocess
import time


class Violation(AssertionError):
    """The script did something that the real host is not known to allow."""


def require(condition, complaint):
    if not condition:
        raise Violation(complaint)


class Interpreter:
    """It prints one JSON list a line: a call to the host, `["end"]` or `["failed", text]`."""

    def __init__(self, command, encode, serve):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self._encode, self._serve = encode, serve

    def run(self, *order):
        self._send(list(order))
        while (call := json.loads(self._process.stdout.readline()))[0] != "end":
            require(call[0] != "failed", f"the script failed: {call[1:]}")
            self._send(self._serve(*call))

    def close(self):
        self._process.kill()
        self._process.communicate()

    def _send(self, value):
        print(self._encode(value), file=self._process.stdin, flush=True)


def wait_until(condition, tick, describe, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting, at: {describe()}"
        tick()
        time.sleep(0.03)
    return result
