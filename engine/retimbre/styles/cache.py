"""What methods have derived from styles and clips, kept between renders."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")
CAPACITY_BYTES = 160 * 2**20  # with the interpreter and one render's blocks, a process stays under 400 MB
_OVERHEAD_BYTES = 64  # about what a small Python object takes


class Cache:
    """Least-recently-used values, bounded by their size in bytes. Start a key with a word that says whose it is."""

    def __init__(self, capacity: int = CAPACITY_BYTES) -> None:
        self._values = LRUCache[Hashable, Any](capacity, size_of)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value under `key`, from `make` if it is not there. One that is larger than the cache is not kept."""
        if key in self._values:
            value: T = self._values[key]
        else:
            value = make()
            with suppress(ValueError):
                self._values[key] = value
        return value


def size_of(value: object) -> int:
    """Bytes in whatever has `nbytes`, as arrays and tensors do, through dataclasses, tuples, lists and mappings."""
    if hasattr(value, "nbytes"):
        return _OVERHEAD_BYTES + int(value.nbytes)
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, tuple | list) else ()
    return _OVERHEAD_BYTES + sum(map(size_of, parts))
