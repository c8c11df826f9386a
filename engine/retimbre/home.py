"""Where a user's data lives, and the device that they chose there. This loads no torch."""

import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.system.files import write_whole

_DEVICE_FILE = "device.json"


def home() -> Path:
    """`RETIMBRE_HOME`, or else the platform's data folder."""
    chosen = os.environ.get("RETIMBRE_HOME")
    folder = (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("retimbre", appauthor=False)
    )
    if is_store_python():  # a DAW needs the true place, which Windows gives only for a folder that exists
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            return folder.resolve()
    return folder


def is_store_python() -> bool:
    """Windows moves what the Microsoft Store's Python creates in AppData to a folder of that Python's own."""
    return "WindowsApps" in Path(sys.base_prefix).parts


def checked_device(name: str) -> str:
    """Whether it is a device's name, and not whether this machine has one."""
    if not re.fullmatch("auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name):
        raise RetimbreError("bad_device", f"There is no device {name[:40]!r}. Use auto, cuda, mps or cpu.")
    return name


def read_stored_device(home: Path) -> str:
    """Raises `RetimbreError` if the file has a mistake."""
    path = home / _DEVICE_FILE
    try:
        return checked_device(json.loads(path.read_bytes())["device"].strip().lower())
    except (FileNotFoundError, NotADirectoryError):
        return "auto"
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, RetimbreError) as error:
        raise RetimbreError("bad_device", f"{path} names no device, so auto is used. {Cure.STORE_DEVICE}") from error


def stored_device(home: Path) -> str:
    """What to use wherever the device is `auto`. It is `auto` if the user chose none, or if the file has a mistake."""
    try:
        return read_stored_device(home)
    except RetimbreError:
        return "auto"


def store_device(home: Path, name: str) -> None:
    """A running engine follows it from its next job that needs a device."""
    write_whole(home / _DEVICE_FILE, json.dumps({"device": checked_device(name)}).encode() + b"\n", replace=True)
