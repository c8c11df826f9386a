"""Starting the engine from outside a shell: at login, or from a DAW."""

import platform
import plistlib
import re
import sys
from pathlib import Path

import platformdirs

from retimbre.errors import writing_to
from retimbre.files import write_whole
from retimbre.home import home


def start_command() -> list[str]:
    """Starts this installation's engine for this home, with no help from PATH or the environment."""
    python = Path(sys.executable)
    if platform.system() == "Windows":
        python = python.with_name("pythonw.exe")  # the one that opens no console
    elif sys.prefix != sys.base_prefix:
        python = python.with_name("python")  # whichever of a virtual environment's names started us
    return [str(python), "-P", "-m", "retimbre_bridge", "serve", "--detach", "--any-port", "--home", str(home())]


def starts_at_login() -> bool:
    """Whether this installation does, for this home."""
    path, data = _entry()
    return path.is_file() and path.read_bytes() == data


def set_start_at_login(wanted: bool) -> str:
    """Return the line to show."""
    path, data = _entry()
    if wanted:
        write_whole(path, data, replace=True)
        return f"The engine will start at each login, by {path}"
    with writing_to(path):
        path.unlink(missing_ok=True)
    return "The engine will not start at login."


def check_login() -> str:
    path, _ = _entry()
    if starts_at_login():
        return f"the engine starts at login, by {path}"
    now = f"{path} starts another installation or home" if path.is_file() else "the engine does not start at login"
    return f"{now}; `retimbre install --login` starts this one"


def _entry() -> tuple[Path, bytes]:
    """The file that this system runs at login, and what goes in it."""
    command = start_command()
    if platform.system() == "Darwin":
        agent = {"Label": "retimbre.engine", "ProgramArguments": command, "RunAtLoad": True}
        # The command exits once the engine runs, and an agent that is not interactive has its CPU throttled.
        agent |= {"AbandonProcessGroup": True, "ProcessType": "Interactive"}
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
