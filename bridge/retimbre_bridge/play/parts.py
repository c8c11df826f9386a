"""Sending a large value down a pipe in small parts, so that notes get through in between and no copy holds the GIL."""

import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

_PART_BYTES = 2**16


class _Room(NamedTuple):
    """The announcement of an array, whose bytes follow."""

    size: int


class _Whole(NamedTuple):
    """A value's last part: its pickle, and how many arrays came before."""

    pickled: bytes
    buffers: int


def parts_of(value: object) -> Iterator[object]:
    """Its arrays go out of band."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, 5, buffer_callback=buffers.append)
    for data in (buffer.raw() for buffer in buffers):
        yield _Room(len(data))
        yield from (bytes(data[at : at + _PART_BYTES]) for at in range(0, len(data), _PART_BYTES))
    yield _Whole(pickled, len(buffers))


class Assembly:
    """The receiving end of `parts_of`."""

    def __init__(self) -> None:
        self._buffers: list[np.ndarray] = []
        self._filled = 0

    def take(self, part: Any) -> Any:
        """None until a value is whole. What is no part of one comes back as it is."""
        if isinstance(part, _Room):
            self._buffers.append(np.empty(part.size, np.uint8))
            self._filled = 0
        elif isinstance(part, bytes):
            self._buffers[-1][self._filled : self._filled + len(part)] = np.frombuffer(part, np.uint8)
            self._filled += len(part)
        elif isinstance(part, _Whole):
            buffers, self._buffers = self._buffers[len(self._buffers) - part.buffers :], []
            return pickle.loads(part.pickled, buffers=buffers)
        else:
            return part
        return None
