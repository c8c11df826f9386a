"""The traps of this machine and this Python, for `retimbre doctor`. Each check is like those of `install.checks`."""

import platform
import shutil
import subprocess
import sys
import sysconfig
from importlib import import_module, metadata

from retimbre.errors import RetimbreError
from retimbre.home import home, is_store_python, read_stored_device
from retimbre.methods.libraries import is_intel_mac, is_under_rosetta, no_torch, require_torch

_NEWEST_FOR_RTMIDI = (3, 12)
_LONG_PATHS_KEY = r"SYSTEM\CurrentControlSet\Control\FileSystem"
_GET_TORCH = (
    "`python -m pip install uv`, and then `python -m uv pip install --reinstall-package torch --torch-backend {} torch`"
)
STORE_CURE = "Install Python from python.org, and Retimbre again with it."


class Advice(str):
    """A check's line when nothing is broken, but the user would gain from acting on it."""


def check_python() -> str:
    if is_store_python():
        return Advice(
            "the Microsoft Store's Python hides what it writes in AppData, so that Reaper cannot find the actions "
            f"and the engine cannot start at login. {STORE_CURE}"
        )
    if is_under_rosetta():
        return Advice(
            "this Python is for Intel Macs, which have no torch. Install Retimbre with one for Apple silicon."
        )
    if sysconfig.get_platform() == "win-arm64":
        return Advice("this Python is for Arm, which has no torch. Install Retimbre with the x64 Python.")
    return sys.executable


def check_libraries() -> str:
    """pip lets a later install move a library out of our bounds, and only warns."""
    from packaging.requirements import Requirement

    needs = [Requirement(line) for line in metadata.requires("retimbre") or ()]
    needs = [need for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    wrong = []
    for need in needs:
        try:
            if not need.specifier.contains(found := metadata.version(need.name), prereleases=True):
                wrong.append(f"{need.name} is {found}, not {need.specifier}")
        except metadata.PackageNotFoundError:
            wrong.append(f"{need.name} is missing")
    if wrong:
        raise RetimbreError("bad_install", f"{'; '.join(wrong)}. Install Retimbre again.")
    return f"all {len(needs)} are of versions that work"


def check_torch() -> str:
    if "torch" not in sys.modules:  # a build that the processor cannot run ends the process that imports it
        trial = subprocess.run([sys.executable, "-P", "-c", "import torch"], capture_output=True)
        if trial.returncode not in (0, 1):
            raise no_torch(f"it crashes with status {trial.returncode}", installed=True)
    try:
        require_torch()
    except RetimbreError as error:
        if is_intel_mac():
            return Advice(error)
        raise
    torch = import_module("torch")
    return f"{torch.__version__}, {torch.get_num_threads()} threads"


def check_devices() -> str:
    import torch

    from retimbre.system.devices import available_devices, fault_of, first_working_device

    stored = read_stored_device(home())
    device, _ = first_working_device(stored)
    line = f"models run on {device}" + ("" if stored == "auto" else f", and the stored choice is {stored}")
    if stored == "cpu":
        return line
    if device.type != "cuda" and (shutil.which("nvidia-smi") or "cuda" in available_devices()):
        if not torch.version.cuda:
            why = f"this torch has no CUDA. Run {_GET_TORCH.format('auto')}"
        else:
            why = (
                f"it cannot be used: {fault_of('cuda')}. Update its driver. For a card older than the GTX 16 and "
                f"RTX series, run {_GET_TORCH.format('cu126')}"
            )
        return Advice(f"{line}. There is an NVIDIA card, but {why}.")
    if stored not in ("auto", str(device)):
        return Advice(f"{line}, which cannot be used: {fault_of(stored)}. `retimbre device auto` forgets it.")
    if device.type == "cpu" and platform.system() == "Darwin":
        return Advice(f"{line}, as the GPU cannot be used: {fault_of('mps')}. Update macOS.")
    return line


def check_paths() -> str:
    """Retimbre itself reads and writes a path of any length."""
    winreg = import_module("winreg")
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, _LONG_PATHS_KEY) as key:
            if winreg.QueryValueEx(key, "LongPathsEnabled")[0]:
                return "long paths are on"
    except OSError:
        pass
    return Advice(
        "Windows stops at 260 characters, so pip or a DAW may fail in a deep folder. To lift that, run as "
        rf"administrator: reg add HKLM\{_LONG_PATHS_KEY} /v LongPathsEnabled /t REG_DWORD /d 1"
    )


def rtmidi_cure() -> str:
    cure = '`pip install ".[midi]"` in the clone'
    if sys.version_info[:2] <= _NEWEST_FOR_RTMIDI:
        return f"MIDI ports need python-rtmidi. Run {cure}."
    return (
        "MIDI ports need python-rtmidi, which has no wheel for this Python. Install Retimbre with Python "
        f"{'.'.join(map(str, _NEWEST_FOR_RTMIDI))}, or get a C++ compiler, and run {cure}."
    )
