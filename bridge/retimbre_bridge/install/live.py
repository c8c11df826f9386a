"""Where Live keeps a user's devices, and the file of ours."""

import platform
import re
from pathlib import Path
from xml.etree import ElementTree

import platformdirs
import retimbre_live


def files() -> dict[str, bytes]:
    device = Path(retimbre_live.__file__).with_name("Retimbre.amxd")
    return {device.name: device.read_bytes()}


def user_library() -> Path | None:
    """The one that the newest Live's preferences name, since many producers move it. Else Live's default."""
    if platform.system() == "Darwin":
        preferences, default = Path.home() / "Library/Preferences", Path.home() / "Music"
    elif platform.system() == "Windows":
        preferences, default = platformdirs.user_config_path(roaming=True), platformdirs.user_documents_path()
    else:
        return None
    configs = [path.relative_to(preferences) for path in preferences.glob("Ableton/Live */**/Library.cfg")]
    for config in sorted(configs, key=_version, reverse=True):
        if library := _named_in(preferences / config):
            return library
    return default / "Ableton/User Library"


def _version(config: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", config.parts[1])]


def _named_in(config: Path) -> Path | None:
    try:
        project = ElementTree.parse(config).find(".//UserLibrary/LibraryProject")
    except (OSError, ElementTree.ParseError):
        return None
    values = {} if project is None else {child.tag: child.get("Value", "") for child in project}
    return Path(values["ProjectPath"], values.get("ProjectName", "")) if values.get("ProjectPath") else None
