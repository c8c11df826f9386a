"""Where Reaper keeps a user's scripts, the files of ours, and the line that lists them as actions."""

import platform
import re
import shutil
from pathlib import Path

import platformdirs
import retimbre_reaper

from retimbre.curves import BLEND
from retimbre.errors import RetimbreError, writing_to
from retimbre.front_row import FRONT_ROW, label_of
from retimbre.home import home
from retimbre.settings import SETTINGS, SOUND_SETTINGS, Setting, Settings, curve_ranges
from retimbre.system.files import publish, temporary_in
from retimbre_bridge.install.login import start_command

# Reaper rewrites its own list of actions when it quits, so the only safe way in is its API, called as it starts.
_HOOK = (
    b'pcall(dofile, reaper.GetResourcePath() .. "/Scripts/Retimbre/retimbre/register.lua") -- adds Retimbre\'s actions'
)
_PREAMBLE = re.compile(rb"(\xef\xbb\xbf)?(#.*\n)?")


def resource_folder() -> Path:
    if platform.system() == "Darwin":
        return Path.home() / "Library/Application Support/REAPER"
    return platformdirs.user_config_path(roaming=True) / "REAPER"


def files() -> dict[str, bytes]:
    source = Path(retimbre_reaper.__file__).parent
    scripts = {path.relative_to(source).as_posix(): path.read_bytes() for path in sorted(source.rglob("*.lua"))}
    return scripts | {"retimbre/installed.lua": _installed().encode()}


def effects() -> dict[str, bytes]:
    """The JSFX whose envelopes are curves. Projects know a slider by its number, so a new one comes last."""
    usual = {BLEND: 0} | {name: getattr(Settings, name) for name in SETTINGS}
    sliders = (
        f"slider{number}:{usual[name]:g}<{low:g},{high:g},{1 if high - low > 10 else 0.01}>{name.replace('_', ' ')}"
        for number, (name, (low, high)) in enumerate(curve_ranges().items(), 1)
    )
    lines = [
        "desc:Retimbre curves",
        "// Give a slider an envelope, and Retimbre's Stylize follows it. Audio and MIDI pass through unchanged.",
        *sliders,
        "in_pin:none",
        "out_pin:none",
    ]
    return {"Effects/Retimbre.jsfx": "\n".join([*lines, ""]).encode()}


def hook(scripts_folder: Path, wanted: bool) -> None:
    """Add or remove our one line in the user's `__startup.lua`, and leave every other byte as it is."""
    named = scripts_folder.parent / "__startup.lua"
    startup = named.resolve()
    with writing_to(startup):
        before = startup.read_bytes() if startup.exists() else b""
        text = re.sub(re.escape(_HOOK) + rb"(\r?\n)?", b"", before)
        if wanted:  # at the top, since the user's code may end in a return or fail halfway
            text = _PREAMBLE.sub(lambda preamble: preamble[0] + _HOOK + b"\n", text, count=1)
        if text == before:
            return
        if not text and not named.is_symlink():
            startup.unlink()
            return
        with temporary_in(startup.parent) as temporary:
            temporary.write_bytes(text)
            if startup.exists():
                shutil.copymode(startup, temporary)
            publish(temporary, [startup], replace=True)


def lua(value: object) -> str:
    """A Lua literal. Every byte of a string that could end it or break its line is written as a number."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {lua(item)}" for key, item in value.items() if item is not None) + " }"
    if isinstance(value, list | tuple):
        return "{ " + ", ".join(map(lua, value)) + " }"
    if isinstance(value, str):
        data = value.encode(errors="surrogateescape")
        return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03}" for b in data) + '"'
    return str(value).lower()


def _row(setting: Setting) -> dict[str, object]:
    """A setting as the scripts show it. Those from 0 to 1 are shown as percentages, and stored as they are."""
    is_percent = setting.kind is float and (setting.low, setting.high) == (0, 1)
    return {
        "name": setting.name,
        "label": label_of(setting.name),
        "kind": setting.kind.__name__,
        "low": setting.low,
        "high": setting.high,
        "step": setting.travel[2] if setting.travel else (setting.high - setting.low) / 100,
        "usual": setting.default,
        "is_percent": is_percent,
        "span": "0 to 100 %" if is_percent else "on, off" if setting.kind is bool else setting.span,
        "choices": setting.choices,
    }


def _installed() -> str:
    """What the scripts cannot find out: a DAW does not see the shell's PATH or RETIMBRE_HOME."""
    command = start_command()
    if quoted := next((word for word in command if '"' in word), None):
        raise RetimbreError("bad_request", f"Reaper cannot run a path with a double quote in it. Rename {quoted}.")
    sliders = [{"name": name, "low": low, "high": high} for name, (low, high) in curve_ranges().items()]
    quoted = " ".join(f'"{word}"' for word in command)
    facts: dict[str, object] = {"home": str(home()), "command": quoted, "sliders": sliders}
    facts["front"] = [_row(SETTINGS[name]) for name in FRONT_ROW]
    facts["advanced"] = [_row(setting) for setting in SOUND_SETTINGS if setting.name not in FRONT_ROW]
    return f"-- Written by `retimbre install reaper`.\nreturn {lua(facts)}\n"
