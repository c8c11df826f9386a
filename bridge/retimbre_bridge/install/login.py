"""Starting the engine from outside a shell: at login, or from a DAW."""

import itertools
import platform
import plistlib
import re
import sys
from contextlib import suppress
from pathlib import Path
from xml.parsers.expat import ExpatError

import platformdirs
import psutil

from retimbre.errors import RetimbreError, writing_to
from retimbre.home import home, is_store_python
from retimbre.system.files import publish, temporary_in, write_whole
from retimbre_bridge.install.machine import STORE_CURE, Advice

_MAC_LOG = "Library/Logs/Retimbre.log"
_MAC_PROTECTED = ("Desktop", "Documents", "Downloads", "Library/CloudStorage", "Library/Mobile Documents", "/Volumes")


def python_to_start() -> str:
    python = Path(sys.executable)
    if platform.system() == "Windows":
        python = python.with_name("pythonw.exe")  # the one that opens no console
    elif sys.prefix != sys.base_prefix:
        python = python.with_name("python")  # whichever of a virtual environment's names started us
    return str(python)


def start_command() -> list[str]:
    """Starts this installation's engine for this home, with no help from PATH or the environment."""
    return [python_to_start(), "-P", "-m", "retimbre_bridge", "serve", "--detach", "--any-port", "--home", str(home())]


def starts_at_login() -> bool:
    """Whether this installation does, for this home."""
    path, data = _entry()
    if path.suffix == ".plist" and path.is_file():  # its other keys may be the user's own
        with suppress(ValueError, ExpatError, LookupError, TypeError):
            return bool(plistlib.loads(path.read_bytes())["ProgramArguments"] == start_command())
    return path.is_file() and path.read_bytes() == data


def set_start_at_login(wanted: bool) -> str:
    """Return the line to show."""
    path, data = _entry()
    if wanted and is_store_python():
        raise RetimbreError("hidden_install", f"Windows ignores the Microsoft Store Python's login items. {STORE_CURE}")
    kept = _keep_if_changed(path, data)
    if wanted:
        write_whole(path, data, replace=True)
        return f"{kept}The engine will start at each login, by {path}{_privacy()}"
    with writing_to(path):
        path.unlink(missing_ok=True)
    return f"{kept}The engine will not start at login."


def _keep_if_changed(path: Path, data: bytes) -> str:
    """Return what to say, or "". The copy goes in the home, since Windows opens all that is in the Startup folder."""
    with writing_to(path):
        if not path.is_file() or (found := path.read_bytes()) == data:
            return ""
    folder = home() / "hosts"
    with temporary_in(folder) as temporary:
        temporary.write_bytes(found)
        copy = publish(temporary, (folder / f"{path.name}.{n}.bak" for n in itertools.count(1)))
    return f"The former login item is kept as {copy}. "


def check_login() -> str:
    path, _ = _entry()
    if starts_at_login():
        line = f"the engine starts at login, by {path}"
        if path.suffix != ".plist":
            return line
        if log := plistlib.loads(path.read_bytes()).get("StandardErrorPath"):
            return Advice(f"{line}, and logs its start to {log}{_privacy()}")
        return Advice(f"{line}, with no log of its start; `retimbre install --login` adds one{_privacy()}")
    now = f"{path} starts another installation or home" if path.is_file() else "the engine does not start at login"
    line = f"{now}; `retimbre install --login` starts this one"
    if platform.system() == "Darwin":
        return f"{line}. Until then, it has the privacy permissions of whichever starts it: Terminal or Reaper."
    return line


def _privacy() -> str:
    """What to add on macOS, where a program that starts at login has none of the permissions of the Terminal."""
    if platform.system() != "Darwin":
        return ""
    protected = [Path.home() / name for name in _MAC_PROTECTED]
    inside = [own for own in (Path(sys.prefix), home()) if any(map(own.is_relative_to, protected))]
    denied = f"read {inside[0]}, and so start" if inside else "use Documents, Desktop and external drives"
    return (
        f". To let it {denied}, add {psutil.Process().exe()} "
        "under System Settings > Privacy & Security > Full Disk Access."
    )


def _entry() -> tuple[Path, bytes]:
    """The file that this system runs at login, and what goes in it."""
    command = start_command()
    if platform.system() == "Darwin":
        agent = {"Label": "retimbre.engine", "ProgramArguments": command, "RunAtLoad": True}
        # The command exits once the engine runs, and an agent that is not interactive has its CPU throttled.
        agent |= {"AbandonProcessGroup": True, "ProcessType": "Interactive"}
        agent |= dict.fromkeys(("StandardOutPath", "StandardErrorPath"), str(Path.home() / _MAC_LOG))
        return Path.home() / "Library/LaunchAgents/retimbre.engine.plist", plistlib.dumps(agent)
    config = platformdirs.user_config_path(roaming=True)
    if platform.system() == "Windows":
        words = " ".join(f'"{word}"' for word in command).replace("%", "%%")
        script = f'@chcp 65001 >nul\r\n@start "" {words}\r\n'
        return config / "Microsoft/Windows/Start Menu/Programs/Startup/Retimbre.cmd", script.encode()
    entry = f"[Desktop Entry]\nType=Application\nName=Retimbre\nExec={' '.join(map(_desktop_word, command))}\n"
    return config / "autostart/retimbre.desktop", entry.encode(errors="surrogateescape")


def _desktop_word(word: str) -> str:
    """A desktop entry is unescaped twice: once as a string, and once as a command line."""
    quoted = re.sub(r'(["`$\\])', r"\\\1", word)
    return '"' + quoted.replace("\\", "\\\\").replace("\n", "\\n").replace("%", "%%") + '"'
