"""Choosing where the model runs, and in what precision."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn import functional

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.home import checked_device
from retimbre.methods.libraries import first_line

_GPU_FAULT = re.compile(
    r"CUDA (driver )?error|CUBLAS_STATUS_|CUDNN_STATUS_|cuFFT error|command buffer|prior/excessive GPU"
)
_NO_MEMORY = re.compile(
    r"out of memory"  # CUDA's driver, and MPS
    r"|Invalid buffer size"  # MPS, when one tensor is larger than Metal allows
    r"|ALLOC(ATION)?_FAILED"  # cuBLAS, cuDNN and cuFFT
    r"|(can't|Cannot) allocate memory|not enough memory|bad_alloc"  # the CPU: on Linux and macOS, on Windows, in C++
)
_PROOF_TOLERANCE = 0.02  # relative. A card may multiply in TF32, which keeps 10 bits.
_CHANNELS_FIRST = ("mps",)  # the types of device that gain nothing from channels last


def available_devices() -> list[str]:
    """What torch claims to have, from the fastest to the slowest. `fault_of` says whether one works."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, there in present.items() if there]


def fault_of(name: str) -> str | None:
    """Why a device cannot be used, or None once it has computed what the CPU does.

    torch calls a card available even if this build has no kernels for it, so that only a computation tells.
    """
    device = torch.device(name)
    if device.type == "cpu":
        return None
    with warnings.catch_warnings(record=True) as warned:  # torch explains a driver that is too old in a warning
        warnings.simplefilter("always")
        if device.type not in available_devices() or (device.index and device.index >= torch.cuda.device_count()):
            return first_line(warned[0].message) if warned else "torch finds no such device"
        try:
            got = _proof(device)
        except Exception as error:  # torch has no one class for a driver's refusal
            return first_line(error)
    wanted = _proof(torch.device("cpu"))
    return None if (got - wanted).norm() < _PROOF_TOLERANCE * wanted.norm() else "it computes wrong results"


def _proof(device: torch.device) -> torch.Tensor:
    """A convolution, a matrix product and a Fourier transform, as each has a library of its own on a GPU."""
    values = torch.randn(8, 8, 16, 16, generator=torch.Generator().manual_seed(0)).to(device)
    features = functional.conv2d(values, values[..., :3, :3]).flatten(1)
    spectrum: torch.Tensor = torch.fft.rfft((features.T @ features).to(signal_device(device)))
    return spectrum.abs().cpu()


def choose_device(name: str) -> torch.device:
    """The named device if it works, or for `auto` the fastest that does."""
    if name == "auto":
        return first_working_device()[0]
    if fault := fault_of(checked_device(name)):
        others = " or ".join(other for other in available_devices() if other != name)
        raise RetimbreError(
            "bad_device", f"The device {name} cannot be used: {fault}. {Cure.OTHER_DEVICE.format(others)}"
        )
    return torch.device(name)


def first_working_device(preferred: str = "auto") -> tuple[torch.device, list[str]]:
    """`preferred`, or else the fastest device that works, with a remark for each one that was passed over."""
    faults = {}
    for name in _candidates(preferred):
        if not (fault := fault_of(name)):
            break
        faults[name] = fault
    return torch.device(name), [
        f"Ran on {name}, since {failed} cannot be used: {fault}. {Cure.MEND_DEVICE}" for failed, fault in faults.items()
    ]


def _candidates(preferred: str) -> list[str]:
    if preferred == "cpu":  # without a look at the driver, which may be why the user chose it
        return ["cpu"]
    return [name for name in dict.fromkeys([preferred, *available_devices()]) if name != "auto"]


def precision_for(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32


def layout_for(device: torch.device) -> torch.memory_format:
    """The order in memory in which its convolutions are fastest."""
    return torch.contiguous_format if device.type in _CHANNELS_FIRST else torch.channels_last


def signal_device(device: torch.device) -> torch.device:
    """Where spectrograms and phase are computed. MPS lacks complex transforms before macOS 14."""
    return device if device.type == "cuda" else torch.device("cpu")


def memory_held(device: torch.device) -> int | None:
    """Bytes on a GPU. None for the CPU."""
    if device.type == "cpu":
        return None
    return torch.cuda.memory_reserved(device) if device.type == "cuda" else torch.mps.driver_allocated_memory()


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's own allocator has a class for it. The others raise a plain RuntimeError."""
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


def out_of_memory(device: torch.device) -> RetimbreError:
    cure = "Close other programs" + ("" if device.type == "cpu" else ", or choose the CPU as the device")
    return RetimbreError(
        "out_of_memory", f"The {'computer' if device.type == 'cpu' else 'GPU'} ran out of memory. {cure}."
    )


def is_broken(error: BaseException) -> bool:
    """Whether an error, or its cause, is a GPU's own. Most such faults fail every later call of the same process."""
    if is_out_of_memory(error):
        return False
    if isinstance(error, RuntimeError) and (isinstance(error, torch.AcceleratorError) or _GPU_FAULT.search(str(error))):
        return True
    return error.__cause__ is not None and is_broken(error.__cause__)


def device_failed(error: BaseException) -> RetimbreError:
    return RetimbreError("device_failed", f"The GPU failed: {first_line(error)}. {Cure.USE_CPU}")


def use_threads(count: int | None) -> int:
    """Set how many torch computes with, and return how many it had. None is one fewer, if it has several."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or max(before - 1, 1))
    return before


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators, which dropout draws from. The caller's are put back afterwards."""
    with torch.random.fork_rng([device] if device and device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield
