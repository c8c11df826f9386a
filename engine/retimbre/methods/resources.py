"""What an engine lends to its methods: the home, the device, and memory between renders."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retimbre.home import checked_device, stored_device
from retimbre.styles.cache import Cache

if TYPE_CHECKING:
    import torch


class Resources:
    def __init__(self, home: Path, device: str = "auto") -> None:
        self.home, self.cache = home, Cache()
        self.models: dict[Path, Any] = {}
        """Backbones by folder. They are too slow to load for the cache to evict them."""
        self.loading = threading.Lock()
        """Held while one of `models` loads, which another thread may do ahead of need."""
        self.stand_ins: dict[str, str] = {}
        """Folders to load in place of the backbones of those names."""
        self.device_name = self._asked = checked_device(device)
        """As it was asked for, until `device` has been chosen."""
        self.device_remarks: list[str] = []
        """Why `auto` passed a faster device over, for the result of each job that uses `device`."""
        self.heard: str | None = None
        """What the sampler took the last clip for, for its result."""
        self._device: torch.device | None = None
        self._chosen_for: str | None = None
        self._threads: int | None = None
        self._choosing = threading.Lock()

    @property
    def device(self) -> "torch.device":
        """Chosen on first use, which imports torch, and again whenever the stored choice that `auto` follows changes.

        A named device that does not work is refused. A stored one gives way to the next, so that a DAW still renders.
        """
        from retimbre.system.devices import choose_device, first_working_device

        with self._choosing:
            wanted = stored_device(self.home) if self._asked == "auto" else self._asked
            if self._device is None or wanted != self._chosen_for:
                device, remarks = first_working_device(wanted) if self._asked == "auto" else (choose_device(wanted), [])
                if self._device not in (None, device):  # what is in memory lies on the other device
                    self.models, self.cache = {}, Cache()
                self._device, self._chosen_for = device, wanted
                self.device_name, self.device_remarks = str(device), remarks
            return self._device

    def spare_a_core(self, spare: bool) -> None:
        """Have torch, if it is in use, compute with one thread fewer than it would, or with all of them again."""
        if self._device is not None and spare != (self._threads is not None):
            from retimbre.system.devices import use_threads

            before = use_threads(self._threads)
            self._threads = before if spare else None

    def is_broken_by(self, error: BaseException) -> bool:
        """`devices.is_broken`, but without importing torch if no device is in use."""
        if self._device is None:
            return False
        from retimbre.system.devices import is_broken

        return is_broken(error)

    def device_memory_bytes(self) -> int | None:
        """What is held on a GPU, if one is in use."""
        if self._device is None:
            return None
        from retimbre.system.devices import memory_held

        return memory_held(self._device)
