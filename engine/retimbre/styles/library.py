"""The user's presets and the factory's, by name."""

import hashlib
import os
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import retimbre_presets

from retimbre.errors import RetimbreError, writing_to
from retimbre.files import write_whole
from retimbre.styles.format import SUFFIX, Header, Preset, check_name, read_header, read_preset

FACTORY = Path(retimbre_presets.__file__).parent
_Stamp = tuple[Path, int, int]


@dataclass(frozen=True)
class Entry:
    path: Path
    header: Header

    @property
    def name(self) -> str:
        return self.header.name

    @property
    def factory(self) -> bool:
        return self.path.parent == FACTORY


def key_of(name: str) -> str:
    """Names that differ only in case, or in how an accent is encoded, are one name."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def file_stem(name: str) -> str:
    """A name is anyone's text, so it is never used as a path."""
    return hashlib.sha256(key_of(name).encode(errors="replace")).hexdigest()[:16]


class Library:
    """A user's preset hides a factory style of the same name. What is deleted or replaced goes to the trash folder."""

    def __init__(self, home: Path) -> None:
        self.folder, self.trash = home / "presets", home / "trash"
        self._headers: dict[_Stamp, Header | str] = {}

    def scan(self) -> tuple[list[Entry], list[str]]:
        """The presets in order of name, and a line for each file that is not one."""
        known = self._headers
        self._headers = headers = {stamp: known.get(stamp) or _header_or_problem(stamp[0]) for stamp in self._stamps()}
        entries: dict[str, Entry] = {}
        problems = []
        for (path, *_), header in headers.items():
            if isinstance(header, str):
                problems.append(header)
            elif (twin := entries.get(key_of(header.name))) and not twin.factory:
                problems.append(f"{path} has the same name as {twin.path}. Import it under another name.")
            else:
                entries[key_of(header.name)] = Entry(path, header)
        return [entries[key] for key in sorted(entries)], problems

    def revision(self) -> int:
        """A number under 2**24 that changes when any preset does."""
        return int.from_bytes(hashlib.sha256(repr(self._stamps()).encode()).digest()[:3])

    def find(self, name: str) -> Entry | None:
        return next((entry for entry in self.scan()[0] if key_of(entry.name) == key_of(name)), None)

    def entry(self, name: str) -> Entry:
        if entry := self.find(name):
            return entry
        if (own := self._path_for(name)).exists():
            read_header(own)  # if the file is damaged, that is the cause to name
        near = get_close_matches(name, [entry.name for entry in self.scan()[0]], 1)
        cure = f"Did you mean {near[0]!r}?" if near else "See `retimbre presets list`."
        raise RetimbreError("unknown_style", f"There is no style called {name[:200]!r}. {cure}")

    def load(self, name: str) -> Preset:
        return read_preset(self.entry(name).path)

    def require_free(self, name: str) -> None:
        if entry := self.find(name):
            raise RetimbreError("exists", f"There is already a style called {entry.name!r}. Choose another name.")

    def save(self, preset: Preset, *, overwrite: bool = False) -> Entry:
        with self._locked():
            if not overwrite:
                self.require_free(preset.name)
            return self._store(preset, self.find(preset.name))

    def rename(self, old: str, new: str) -> Entry:
        with self._locked():
            entry = self._own(old, "renamed. Export it and import it under the new name")
            if key_of(new) != key_of(old):
                self.require_free(new)
            return self._store(replace(read_preset(entry.path), name=check_name(new)), entry)

    def delete(self, name: str) -> Path:
        """Return where the preset went. `add` brings it back."""
        with self._locked():
            path = self._own(name, "deleted. Only your own styles can").path
            return path.rename(self._trash_path())

    def add(self, file: Path, *, name: str | None = None, overwrite: bool = False) -> Entry:
        preset = read_preset(file)
        return self.save(replace(preset, name=preset.name if name is None else check_name(name)), overwrite=overwrite)

    def export(self, name: str, file: Path, *, audio: bool = True, overwrite: bool = False) -> Preset:
        preset = self.load(name) if audio else self.load(name).without_audio()
        write_whole(file, preset.to_bytes(), replace=overwrite)
        return preset

    def _own(self, name: str, refusal: str) -> Entry:
        entry = self.entry(name)
        if entry.factory:
            raise RetimbreError("bad_request", f"{entry.name!r} is a factory style, which cannot be {refusal}.")
        return entry

    def _path_for(self, name: str) -> Path:
        return self.folder / (file_stem(name) + SUFFIX)

    def _trash_path(self) -> Path:
        self.trash.mkdir(exist_ok=True)
        return self.trash / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{os.urandom(3).hex()}{SUFFIX}"

    def _store(self, preset: Preset, former: Entry | None) -> Entry:
        """Write a preset in place of `former`. At every moment, one of the two is in the library."""
        path, data = self._path_for(preset.name), preset.to_bytes()
        if path.exists():
            write_whole(self._trash_path(), path.read_bytes())
        write_whole(path, data, replace=True)
        if former and not former.factory and former.path != path:
            former.path.rename(self._trash_path())
        return Entry(path, preset.header)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock  # slow to import, and a render only reads

        with writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
                yield

    def _stamps(self) -> list[_Stamp]:
        stamps = []
        for folder in (FACTORY, self.folder):
            for path in sorted(folder.glob(f"[!.]*{SUFFIX}"), key=str):
                try:
                    status = path.stat()
                except OSError:  # another process has just moved it
                    continue
                stamps.append((path, status.st_mtime_ns, status.st_size))
        return stamps


def _header_or_problem(path: Path) -> Header | str:
    try:
        return read_header(path)
    except RetimbreError as error:
        return str(error)
