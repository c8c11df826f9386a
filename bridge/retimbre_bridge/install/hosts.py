"""Installing into a host, with a record of every file so that it can be checked and undone."""

import hashlib
import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, writing_to
from retimbre.home import home
from retimbre.system.files import publish, write_whole
from retimbre_bridge.install import live, plugin, reaper
from retimbre_bridge.install.machine import STORE_CURE


@dataclass(frozen=True)
class Host:
    """A DAW, and how Retimbre's part goes into it.

    `find` gives the host's own folder, and `inside` is where our `files` go in it. `elsewhere` has any others. `hook`
    is given that folder, and makes the host aware of it or unaware. Where projects `refer` to our files by path, what
    an earlier install left stays until it is undone.
    """

    title: str
    folder_name: str
    find: Callable[[], Path | None]
    inside: str
    files: Callable[[], dict[str, bytes]]
    next_step: str
    last_step: str
    hook: Callable[[Path, bool], None] = lambda *_: None
    refer: bool = False
    elsewhere: Callable[[], dict[str, bytes]] = dict

    def files_under(self, root: Path) -> dict[Path, bytes]:
        own = {root / self.inside / file: data for file, data in self.files().items()}
        return own | {root / file: data for file, data in self.elsewhere().items()}


HOSTS = {
    "plugin": Host(
        "your DAW",
        "VST3 folder",
        plugin.vst3_folder,
        plugin.BUNDLE,
        plugin.files,
        "Rescan your DAW's plug-ins, and put Retimbre on a track. If it is missing, have the DAW scan that folder.",
        "Projects that use the plug-in will report it missing. They keep their styles for when it is back.",
        plugin.sign,
        elsewhere=plugin.launch_file,
    ),
    "live": Host(
        "Ableton Live",
        "User Library",
        live.user_library,
        "Presets/Audio Effects/Max Audio Effect/Retimbre",
        live.files,
        "In Live's browser, open User Library > Presets > Audio Effects > Max Audio Effect > Retimbre, "
        "and drop the device on any track.",
        "Sets that did not collect the device will report it missing. Their stylized clips still play.",
        refer=True,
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
        elsewhere=reaper.effects,
    ),
}


@dataclass(frozen=True)
class Status:
    """The state of a host's install.

    `stale` means that a file is missing, or is not what this release would install. `text` is for people.
    """

    state: Literal["absent", "current", "stale"]
    folder: Path | None
    text: str


class _Record(BaseModel):
    """What an install wrote.

    `digests` has each file of ours that is on the disk, of this install or an earlier one, by its whole path. Where the
    hook has changed one, as signing does, `unhooked` has its digest from before that.
    """

    format: Literal[1] = 1
    folder: Path
    digests: dict[Path, str | None] = {}
    unhooked: dict[Path, str] = {}

    def is_current(self, path: Path, data: bytes) -> bool:
        found, wanted = _digest(path.read_bytes()), _digest(data)
        return found == wanted or (found, wanted) == (self.digests.get(path), self.unhooked.get(path))


def install(name: str, folder: Path | None = None) -> list[str]:
    """Install or update, and return the lines to show. `folder` takes the place of the host's usual one."""
    host, former = _host(name), _recorded(name)
    usual = former.folder if former and former.folder.is_dir() else host.find()
    root = folder.expanduser().absolute() if folder else usual
    cure = Cure.NAME_FOLDER.format(host.folder_name)
    if not root:
        raise RetimbreError("no_host", f"{host.title} does not run on this system. For one under Wine, {cure}")
    if not root.is_dir():
        raise RetimbreError("no_host", f"{root} is not a folder. Start {host.title} once, or {cure}")
    target, lines = root / host.inside, []
    files = host.files_under(root)
    ours = former.digests if former else {}
    earlier = {path: digest for path, digest in ours.items() if path not in files and path.is_file()}
    if former and former.folder != root:
        host.hook(former.folder / host.inside, False)
    if not host.refer:
        lines += _remove(host, earlier)
        earlier = {}
    for path, data in files.items():
        if _is_the_users(path, ours.get(path)) and _digest(path.read_bytes()) != _digest(data):
            with writing_to(path):
                copy = publish(path, (path.with_name(f"{path.name}.{n}.bak") for n in itertools.count(1)))
            lines.append(f"{path.name} had been changed, and is kept as {copy.name}.")
    record = _Record(folder=root, digests=earlier | {path: _digest(data) for path, data in files.items()})
    write_whole(_record_path(name), record.model_dump_json().encode(), replace=True)
    for path, data in files.items():
        if not path.is_file() or path.read_bytes() != data:  # Windows cannot replace what a host has loaded
            write_whole(path, data, replace=True)
    host.hook(target, True)
    if changed := [path for path, data in files.items() if not record.is_current(path, data)]:
        record.unhooked = {path: _digest(files[path]) for path in changed}
        record.digests |= {path: _digest(path.read_bytes()) for path in changed}
        write_whole(_record_path(name), record.model_dump_json().encode(), replace=True)
    if hidden := _redirected(root, host):
        uninstall(name)
        raise RetimbreError("hidden_install", hidden)
    return [f"Installed in {target}", *lines, host.next_step]


def uninstall(name: str) -> list[str]:
    """Remove the files that were installed, and no others. Return the lines to show."""
    host, record = _host(name), _recorded(name)
    if not record:
        return [f"Retimbre is not installed in {host.title}."]
    host.hook(record.folder / host.inside, False)
    spared = _remove(host, record.digests)
    with writing_to(_record_path(name)):
        _record_path(name).unlink()
    return [f"Removed from {record.folder / host.inside}", *spared, host.last_step]


def status(name: str) -> Status:
    host, record = _host(name), _recorded(name)
    if not record:
        return Status("absent", None, f"not installed; `retimbre install {name}` adds it to {host.title}")
    target = record.folder / host.inside
    for path, data in host.files_under(record.folder).items():
        if not (there := path.is_file()) or not record.is_current(path, data):
            problem = "is out of date" if there else "is missing"
            return Status("stale", target, f"{path} {problem}. {Cure.UPDATE.format(name)}")
    if hidden := _redirected(record.folder, host):
        return Status("stale", target, hidden)
    return Status("current", target, f"installed in {target}")


def require_sound(name: str) -> str:
    found = status(name)
    if found.state == "stale":
        raise RetimbreError("stale_install", found.text)
    return found.text


def _host(name: str) -> Host:
    if name not in HOSTS:
        raise RetimbreError("no_host", f"There is no host {name[:40]!r}. Give one of {', '.join(HOSTS)}.")
    return HOSTS[name]


def _record_path(name: str) -> Path:
    return home() / "hosts" / f"{name}.json"


def _recorded(name: str) -> _Record | None:
    path = _record_path(name)
    try:
        return _Record.model_validate_json(path.read_bytes()) if path.is_file() else None
    except (OSError, ValidationError) as error:
        raise RetimbreError(
            "stale_install", f"{path} is damaged or from a later release. {Cure.INSTALL_ANEW.format(name)}"
        ) from error


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_the_users(path: Path, installed: str | None) -> bool:
    """Only a digest proves a file ours."""
    with writing_to(path):
        return path.is_file() and _digest(path.read_bytes()) != installed


def _remove(host: Host, ours: dict[Path, str | None]) -> list[str]:
    """Return a line for each file that stays because the user changed it."""
    changed = [path for path, digest in ours.items() if _is_the_users(path, digest)]
    for path in ours.keys() - changed:
        with writing_to(path):
            path.unlink(missing_ok=True)
    for folder in sorted({folder for path in ours for folder in path.parents}, reverse=True):
        if f"/{host.inside}/" in f"{folder.as_posix()}/":
            with suppress(OSError):  # it stays while anything else is in it
                folder.rmdir()
    return [f"{path} had been changed, so it stays." for path in changed]


def _redirected(root: Path, host: Host) -> str | None:
    """The Microsoft Store's Python keeps what it creates in AppData in a cache, where no other program looks."""
    written = (root / host.inside / next(iter(host.files()))).resolve()
    if "LocalCache" not in written.parts or "LocalCache" in root.parts:
        return None
    return f"Windows hides what the Microsoft Store's Python writes in {root} from {host.title}. {STORE_CURE}"
