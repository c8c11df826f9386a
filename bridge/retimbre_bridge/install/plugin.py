"""Where hosts look for a VST3, the files of ours, and the one that tells the plug-in how to start its engine."""

import os
import platform
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
import retimbre_plugin

from retimbre.errors import RetimbreError
from retimbre.home import home
from retimbre_bridge.install.login import python_to_start
from retimbre_bridge.plugin.door import is_answered
from retimbre_bridge.plugin.protocol import LAUNCH_FILE, door_in
from retimbre_bridge.protocol import JobFolder

BUNDLE = "Retimbre.vst3"
_STARTING_S = 30
_PARTS = {"Linux": ("*-linux/*",), "Windows": ("*-win/*",), "Darwin": ("MacOS/*", "Info.plist", "PkgInfo")}


def files() -> dict[str, bytes]:
    """Those that this system can load, with the licences."""
    bundle = Path(retimbre_plugin.__file__).with_name(BUNDLE)
    patterns = (*_PARTS.get(platform.system(), ()), "Resources/*")
    found = (path for pattern in patterns for path in sorted(bundle.glob(f"Contents/{pattern}")))
    return {path.relative_to(bundle).as_posix(): path.read_bytes() for path in found}


def _start_command() -> list[str]:
    return [python_to_start(), "-E", "-P", "-m", "retimbre_bridge.plugin", str(home())]


def check_engine() -> str:
    """Start it as the plug-in does. With no instance, it soon leaves."""
    subprocess.run(_start_command(), capture_output=True)
    deadline = time.monotonic() + _STARTING_S
    while not is_answered(home()):
        if time.monotonic() > deadline:
            raise RetimbreError("engine_off", f"Its engine does not start. {JobFolder(home()).log} says why.")
        time.sleep(0.1)
    return "its engine answers"


def launch_file() -> dict[str, bytes]:
    """It lies with the user and not in the bundle, which other accounts may share, and which macOS signs."""
    command = _start_command()
    if platform.system() == "Windows":
        command = [command[0], subprocess.list2cmdline(command)]
    words = "".join(f"{word}\0" for word in (door_in(home()), *command))
    return {str(Path.home() / LAUNCH_FILE): os.fsencode(words)}


def vst3_folder() -> Path:
    """It is made if it is missing. On Windows every host scans the shared one, so it is first if it can be written."""
    if platform.system() == "Windows":
        shared = Path(os.environ.get("COMMONPROGRAMFILES", "C:/Program Files/Common Files"), "VST3")
        with suppress(OSError):
            (shared / BUNDLE).mkdir(parents=True, exist_ok=True)
            (shared / BUNDLE / ".trial").touch()
            (shared / BUNDLE / ".trial").unlink()
            return shared
        folder = platformdirs.user_data_path() / "Programs/Common/VST3"
    else:
        folder = Path.home() / ("Library/Audio/Plug-Ins/VST3" if platform.system() == "Darwin" else ".vst3")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def sign(bundle: Path, installed: bool) -> None:
    """On macOS, Live refuses a bundle that only the linker has signed."""
    if platform.system() != "Darwin":
        return
    shutil.rmtree(bundle / "Contents/_CodeSignature", ignore_errors=True)
    if installed:
        done = subprocess.run(["/usr/bin/codesign", "--force", "--sign", "-", bundle], capture_output=True, text=True)
        if done.returncode:
            raise RetimbreError(
                "bad_install", f"{bundle} could not be signed: {done.stderr.strip()}. Install it again."
            )
