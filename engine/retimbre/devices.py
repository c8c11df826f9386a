"""Choosing where the model runs, and in what precision."""

import re

import torch

from retimbre.errors import RetimbreError


def available_devices() -> list[str]:
    """From the fastest to the slowest."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, there in present.items() if there]


def choose_device(name: str) -> torch.device:
    present = available_devices()
    card = re.fullmatch("cuda:([0-9]+)", name)
    if name != "auto" and name not in present and not (card and int(card[1]) < torch.cuda.device_count()):
        raise RetimbreError("bad_device", f"There is no device {name!r} here. Use auto or {' or '.join(present)}.")
    return torch.device(present[0] if name == "auto" else name)


def precision_for(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32


def signal_device(device: torch.device) -> torch.device:
    """Where spectrograms and phase are computed. MPS lacks complex transforms before macOS 14."""
    return device if device.type == "cuda" else torch.device("cpu")


def memory_held(device: torch.device) -> int | None:
    """Bytes on a GPU. None for the CPU."""
    if device.type == "cpu":
        return None
    return torch.cuda.memory_reserved(device) if device.type == "cuda" else torch.mps.driver_allocated_memory()


def is_out_of_memory(error: BaseException) -> bool:
    """MPS and the CPU raise a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )


def out_of_memory(device: torch.device) -> RetimbreError:
    return RetimbreError(
        "out_of_memory", f"The {device} device ran out of memory. Close other programs, or use another --device."
    )
