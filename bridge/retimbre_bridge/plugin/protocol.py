"""What the plug-in and its engine say to each other. `scripts/build_plugin.py` writes the numbers into the C.

An instance makes two TCP connections, and greets on each. On the first it gives its styles, and then polls. On the
second it sends blocks, and gets bare stereo frames back. Numbers are little-endian.
"""

import socket
import struct
from enum import IntEnum, IntFlag
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

VERSION = 1
"""Of these messages and of the parameters' meanings. A plug-in of another version is told to update."""
PROOF_BYTES = 32
MAX_FRAMES = 8192  # in one block
MAX_EVENTS = 4096  # in one block
MAX_STYLES_BYTES = 2**29
MAX_LATENCY = 2**18  # frames, which is more than any look-ahead at the highest rate
Bytes = NDArray[np.uint8]

DOOR = struct.Struct(f"<I{PROOF_BYTES}s{PROOF_BYTES}s")
"""The file that only the owner can read: the port, the plug-in's proof, and the engine's. Each engine has new ones."""
GREETING = struct.Struct(f"<{PROOF_BYTES}sIIQQ")
"""The plug-in's proof, `VERSION`, a `Role`, and the process and address that name the instance."""
WELCOME = struct.Struct(f"<{PROOF_BYTES}sI")
"""The engine's proof, and its `VERSION`."""
SIZE = struct.Struct("<I")
"""Of the stored styles that follow it."""
POLL = struct.Struct("<III")
"""The slot that the host shows, whether to open the window, and the count of missed blocks."""
REPORT = struct.Struct("<III")
"""A `Status`, the slot that needs no further loading to be saved, and the size of any new stored styles that follow."""
BLOCK = struct.Struct("<6I")
"""Frames, events, `Flag`s, channels, rate and the stream's latency. The events follow, and then stereo floats."""
EVENT = struct.Struct("<III")
"""A frame of the block, a parameter's id or a note's, and its position."""
FRAME_BYTES = 8


class Role(IntEnum):
    CONTROL = 0
    AUDIO = 1


class Flag(IntFlag):
    RESET = 1
    """A new stream starts here, and the events begin with every parameter."""
    OFFLINE = 2
    ROLLING = 4
    INSTRUMENT = 8


class Status(IntEnum):
    """The values of the Status parameter. In those up to `LOADING`, sound is there or on its way."""

    READY = 0
    STARTING = 1
    LOADING = 2
    NO_STYLE = 3
    NOT_INSTALLED = 4
    NO_ANSWER = 5
    OUTDATED = 6
    BOUNCE_FAILED = 7


STATUS_TEXTS = {
    Status.READY: "Ready",
    Status.STARTING: "Starting",
    Status.LOADING: "Loading the style",
    Status.NO_STYLE: "Cannot play this style: open the window",
    Status.NOT_INSTALLED: "No engine: run retimbre install plugin",
    Status.NO_ANSWER: "No answer: run retimbre doctor",
    Status.OUTDATED: "Out of date: run retimbre install plugin",
    Status.BOUNCE_FAILED: "The last bounce failed, and has beeps",
}
LAUNCH_FILE = ".retimbre-plugin"
"""In the user's folder: the door's path, and the words of the command that starts an engine, each with a NUL."""


def door_in(home: Path) -> Path:
    return home / "bridge" / "plugin.door"


def received(link: socket.socket, size: int) -> Bytes:
    """Exactly that many bytes. No step of it holds the GIL for long."""
    data = np.empty(size, np.uint8)
    room = data.data
    while room:
        if not (count := link.recv_into(room)):
            raise ConnectionError("the other end has gone")
        room = room[count:]
    return data
