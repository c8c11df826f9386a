"""What an engine lends to its methods: the home, the device, and memory between renders."""

import re
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retimbre.errors import RetimbreError
from retimbre.styles.cache import Cache

if TYPE_CHECKING:
    import torch


class Resources:
    def __init__(self, home: Path, device: str = "auto") -> None:
        if not re.fullmatch("auto|cpu|mps|cuda(:[0-9]+)?", device):
            raise RetimbreError("bad_device", f"There is no device {device[:40]!r}. Use auto, cuda, mps or cpu.")
        self.home, self.cache = home, Cache()
        self.models: dict[Path, Any] = {}
        """Backbones by folder. They are too slow to load for the cache to evict them."""
        self.loading = threading.Lock()
        """Held while one of `models` loads, which another thread may do ahead of need."""
        self.stand_ins: dict[str, str] = {}
        """Folders to load in place of the backbones of those names."""
        self.device_name = device
        """As it was asked for, until `device` has been chosen."""
        self._device: torch.device | None = None

    @property
    def device(self) -> "torch.device":
        """Chosen on first use, which imports torch, and refuses a GPU that is not there."""
        if self._device is None:
            from retimbre.devices import choose_device

            self._device = choose_device(self.device_name)
            self.device_name = str(self._device)
        return self._device

    def device_memory_bytes(self) -> int | None:
        """What is held on a GPU, if one is in use."""
        if self._device is None:
            return None
        from retimbre.devices import memory_held

        return memory_held(self._device)
