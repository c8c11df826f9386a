"""Installing into a host, with a record of every file so that it can be checked and undone."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from retimbre.errors import RetimbreError, writing_to
from retimbre.files import write_whole
from retimbre.home import home
from retimbre_bridge.install import live, reaper


@dataclass(frozen=True)
class Host:
    """`find` gives the host's own folder, and `inside` is where our `files` go in it.

    `hook` is given that place, and makes the host aware of it or unaware.
    """

    title: str
    folder_name: str
    find: Callable[[], Path | None]
    inside: str
    files: Callable[[], dict[str, bytes]]
    next_step: str
    last_step: str
    hook: Callable[[Path, bool], None] = lambda *_: None


HOSTS = {
    "live": Host(
        "Ableton Live",
        "User Library",
        live.user_library,
        "Presets/Audio Effects/Max Audio Effect/Retimbre",
        live.files,
        "In Live's browser, open User Library > Presets > Audio Effects > Max Audio Effect > Retimbre, "
        "and drop the device on any track.",
        "Sets that hold the device will report it missing. Their stylized clips still play.",
    ),
    "reaper": Host(
        "Reaper",
        "resource folder",
        reaper.resource_folder,
        "Scripts/Retimbre",
        reaper.files,
        "Restart Reaper, open Actions > Show action list, and search for Retimbre.",
        "Reaper's action list keeps the names until you delete them there. Stylized takes still play.",
        reaper.hook,
    ),
}


@dataclass(frozen=True)
class Status:
    """`stale` means that a file is missing, or is not what this release would install. `text` is for people."""

    state: Literal["absent", "current", "stale"]
    folder: Path | None
    text: str


class _Record(BaseModel):
    format: Literal[1] = 1
    folder: Path
    files: list[str]


def install(name: str, folder: Path | None = None) -> list[str]:
    """Install or update, and return the lines to show. `folder` is Live's User Library or Reaper's resource folder."""
    host, former = _host(name), _recorded(name)
    root = folder.expanduser().absolute() if folder else former.folder if former else host.find()
    cure = f"name its {host.folder_name} with --folder."
    if not root:
        raise RetimbreError("no_host", f"{host.title} does not run on this system. For one under Wine, {cure}")
    if not root.is_dir():
        raise RetimbreError("no_host", f"{root} is not a folder. Start {host.title} once, or {cure}")
    files, place = host.files(), root / host.inside
    if former:
        _remove(host, former, keep=set(files) if former.folder == root else set())
    write_whole(_record_path(name), _Record(folder=root, files=list(files)).model_dump_json().encode(), replace=True)
    for file, data in files.items():
        write_whole(place / file, data, replace=True)
    host.hook(place, True)
    return [f"Installed in {place}", host.next_step]


def uninstall(name: str) -> list[str]:
    """Remove the files that were installed, and no others. Return the lines to show."""
    host, record = _host(name), _recorded(name)
    if not record:
        return [f"Retimbre is not installed in {host.title}."]
    _remove(host, record, keep=set())
    with writing_to(_record_path(name)):
        _record_path(name).unlink()
    return [f"Removed from {record.folder / host.inside}", host.last_step]


def status(name: str) -> Status:
    host, record = _host(name), _recorded(name)
    if not record:
        return Status("absent", None, f"not installed; `retimbre install {name}` adds it to {host.title}")
    place = record.folder / host.inside
    for file, data in host.files().items():
        if not (there := (place / file).is_file()) or (place / file).read_bytes() != data:
            problem = "is out of date" if there else "is missing"
            return Status("stale", place, f"{place / file} {problem}. Run `retimbre install {name}` again.")
    return Status("current", place, f"installed in {place}")


def require_sound(name: str) -> str:
    found = status(name)
    if found.state == "stale":
        raise RetimbreError("stale_install", found.text)
    return found.text


def _host(name: str) -> Host:
    if name not in HOSTS:
        raise RetimbreError("no_host", f"There is no host {name[:40]!r}. Give {' or '.join(HOSTS)}.")
    return HOSTS[name]


def _record_path(name: str) -> Path:
    return home() / "hosts" / f"{name}.json"


def _recorded(name: str) -> _Record | None:
    path = _record_path(name)
    try:
        return _Record.model_validate_json(path.read_bytes()) if path.is_file() else None
    except (OSError, ValidationError) as error:
        raise RetimbreError(
            "stale_install", f"{path} is damaged or from a later release. Delete it and run `retimbre install {name}`."
        ) from error


def _remove(host: Host, record: _Record, keep: set[str]) -> None:
    place = record.folder / host.inside
    if not keep:
        host.hook(place, False)
    for path in (place / file for file in record.files if file not in keep):
        with writing_to(path):
            path.unlink(missing_ok=True)
        for folder in (path.parent, place):
            with suppress(OSError):  # it stays while anything else is in it
                folder.rmdir()
