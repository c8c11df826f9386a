"""torch, which every method but the sampler needs, and which some machines lack or cannot load."""

import platform
from importlib import import_module

from retimbre.errors import RetimbreError


def require_torch() -> None:
    """Import it, or raise `no_torch` with this machine's cure."""
    try:
        import_module("torch")
    except Exception as error:  # a missing DLL is an OSError, and a half-removed package may raise anything
        raise no_torch(first_line(error), installed=not isinstance(error, ModuleNotFoundError)) from error


def no_torch(cause: str, *, installed: bool) -> RetimbreError:
    if is_intel_mac():
        cause, cure = "it has no build for Intel Macs", "Use a style that is not learned, and no other method"
    elif is_under_rosetta():
        cause, cure = "this Python is for Intel Macs", "Install Retimbre again with a Python for Apple silicon"
    elif installed and platform.system() == "Windows":
        cure = "Install Microsoft's Visual C++ Redistributable for x64, or else Retimbre again"
    else:
        cure = "Install Retimbre again"
    return RetimbreError("no_torch", f"Only the sampler works, as torch cannot be loaded: {cause}. {cure}.")


def is_intel_mac() -> bool:
    return platform.system() == "Darwin" and platform.machine() == "x86_64" and not is_under_rosetta()


def is_under_rosetta() -> bool:
    """Rosetta reports an Intel machine, but leaves the kernel's own version string as it is."""
    return platform.system() == "Darwin" and platform.machine() == "x86_64" and "ARM64" in platform.version()


def first_line(error: object) -> str:
    """What a library's error says, without its paragraphs of advice."""
    return str(error).strip().partition("\n")[0][:160].rstrip(". ") or type(error).__name__
