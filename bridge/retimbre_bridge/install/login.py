"""Starting the engine from outside a shell: at login, or from a DAW."""

import platform
import plistlib
import re
import sys
from pathlib import Path

import platformdirs

from retimbre.errors import RetimbreError, writing_to
from retimbre.files import write_whole
from retimbre.home import home


def start_command() -> list[str]:
    """Starts this installation's engine for this home, with no help from PATH or the environment."""
    python = Path(sys.executable)
    if platform.system() == "Windows":
        python = python.with_name("pythonw.exe")  # the one that opens no console
    return [str(python), "-P", "-m", "retimbre_bridge.install.launch", str(home())]


def starts_at_login() -> bool:
    return _entry()[0].is_file()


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
    path, data = _entry()
    if not path.is_file():
        return "the engine does not start at login; `retimbre install --login` makes it"
    if path.read_bytes() != data:
        raise RetimbreError(
            "stale_install", f"{path} starts another installation of Retimbre. Run `retimbre install --login`."
        )
    return f"the engine starts at login, by {path}"


def _entry() -> tuple[Path, bytes]:
    """The file that this system runs at login, and what goes in it."""
    command = start_command()
    if platform.system() == "Darwin":
        agent = {"Label": "retimbre.engine", "ProgramArguments": command, "RunAtLoad": True}
        # The launcher exits, and an agent that is not interactive has its CPU throttled.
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
