"""The user's presets and the factory's, by name."""

import hashlib
import itertools
import os
import shutil
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import retimbre_presets

from retimbre.cures import Cure
from retimbre.errors import RetimbreError, writing_to
from retimbre.styles.corrections import Correction, with_correction
from retimbre.styles.examples import Example
from retimbre.styles.format import MAX_NAME, SUFFIX, Header, Preset, check_name, name_from, read_header, read_preset
from retimbre.styles.pins import PadName, Pin
from retimbre.styles.stars import STARS_FILE, change_stars, read_stars
from retimbre.system.files import is_same_file, publish, temporary_in, write_whole

if TYPE_CHECKING:
    from filelock import BaseFileLock

FACTORY = Path(retimbre_presets.__file__).parent
_DATE = "%Y-%m-%d-%H%M%S"
_Stamp = tuple[Path, int, int]


@dataclass(frozen=True)
class Entry:
    path: Path
    header: Header
    starred: bool = False

    @property
    def name(self) -> str:
        return self.header.name

    @property
    def factory(self) -> bool:
        return self.path.parent == FACTORY


def key_of(name: str) -> str:
    """Names that differ only in case, or in how an accent is encoded, are one name.

    The narrow space that macOS puts before AM and PM counts as the space that a user can type.
    """
    return unicodedata.normalize("NFC", name).replace("\u202f", " ").strip().casefold()


def file_stem(name: str) -> str:
    """A name is anyone's text, so it is never used as a path."""
    return hashlib.sha256(key_of(name).encode(errors="replace")).hexdigest()[:16]


def link_or_copy(file: Path, twin: Path) -> None:
    """Keep a file's present content under a second, free name. That takes no room where there are hard links."""
    twin.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file.resolve(), twin)
    except OSError:
        with temporary_in(twin.parent) as temporary:
            shutil.copyfile(file, temporary)
            publish(temporary, [twin])


def dated_name() -> str:
    """Unique, and sorted by time."""
    return f"{time.strftime(_DATE)}-{os.urandom(3).hex()}"


def trashed_at(file: Path) -> float | None:
    """Unix seconds, from a name that `dated_name` made."""
    try:
        return time.mktime(time.strptime(file.stem.rpartition("-")[0], _DATE))
    except (ValueError, OverflowError):
        return None


def contents_of(preset: Preset) -> str:
    """What to tell a user who has exported it."""
    if any(member.examples for member, _ in preset.members):
        return "It includes the example recording."
    if all(member.embedding is None for member, _ in preset.members):
        return "It holds no recording."
    return "It holds no recording, so it will sound different: diffusion has no draft from the sampler to start from."


class Library:
    """A user's preset hides a factory style of the same name. What is deleted or replaced goes to the trash folder."""

    def __init__(self, home: Path) -> None:
        self.folder, self.trash = home / "presets", home / "trash"
        self._stars = home / STARS_FILE
        self._headers: dict[_Stamp, Header | str] = {}

    def scan(self) -> tuple[list[Entry], list[str]]:
        """The presets in order of name, and a line for each file that is not one."""
        known = self._headers
        self._headers = headers = {stamp: known.get(stamp) or _header_or_problem(stamp[0]) for stamp in self._stamps()}
        entries: dict[str, Entry] = {}
        stars, problems = self._starred()
        for (path, *_), header in headers.items():
            if isinstance(header, str):
                problems.append(header)
            elif (twin := entries.get(key_of(header.name))) and not twin.factory:
                problems.append(f"{path} has the same name as {twin.path}. Import it under another name.")
            else:
                entries[key_of(header.name)] = Entry(path, header, key_of(header.name) in stars)
        return [entries[key] for key in sorted(entries)], problems

    def trashed(self) -> list[Entry]:
        """The presets in the trash folder, the oldest first."""
        headers = {path: _header_or_problem(path) for path in sorted(self.trash.glob(f"*{SUFFIX}"))}
        return [Entry(path, header) for path, header in headers.items() if isinstance(header, Header)]

    def revision(self) -> int:
        """A number under 2**24 that changes when any preset does, or any star."""
        stars, problems = self._starred()
        return int.from_bytes(hashlib.sha256(repr([self._stamps(), sorted(stars), problems]).encode()).digest()[:3])

    def find(self, name: str) -> Entry | None:
        return next((entry for entry in self.scan()[0] if key_of(entry.name) == key_of(name)), None)

    def entry(self, name: str) -> Entry:
        if entry := self.find(name):
            return entry
        if (own := self._path_for(name)).exists():
            read_header(own)  # if the file is damaged, that is the cause to name
        near = get_close_matches(name, [entry.name for entry in self.scan()[0]], 1)
        cure = f"Did you mean {near[0]!r}?" if near else Cure.LIST_STYLES
        raise RetimbreError("unknown_style", f"There is no style called {name[:200]!r}. {cure}")

    def load(self, name: str) -> Preset:
        return read_preset(self.entry(name).path)

    def is_free(self, name: str) -> bool:
        return not self.find(name) and not self._path_for(name).exists()

    def free_name(self, wanted: str, ending: str = "") -> str:
        """Any text as a name, with `ending`, and then with the first number that makes it free."""
        wanted = name_from(wanted)
        endings = itertools.chain([ending], (f"{ending} {number}" for number in itertools.count(2)))
        return next(filter(self.is_free, (check_name(wanted[: MAX_NAME - len(end)] + end) for end in endings)))

    def require_free(self, name: str) -> None:
        if entry := self.find(name):
            raise RetimbreError("exists", f"There is already a style called {entry.name!r}. Choose another name.")
        if not self.is_free(name):  # it may be damaged, or from a newer release
            path = self._path_for(name)
            raise RetimbreError("exists", f"{name!r} belongs to {path}, which does not open. Choose another name.")

    def save(self, preset: Preset, *, overwrite: bool = False) -> Entry:
        with self.locked():
            if not overwrite:
                self.require_free(preset.name)
            data, path = preset.to_bytes(), self._path_to_save(preset.name)
            with temporary_in(path.parent) as temporary:
                temporary.write_bytes(data)
                if trashed := self._trash_path() if path.exists() else None:
                    link_or_copy(path, trashed)
                try:
                    publish(temporary, [path], replace=True)
                except OSError:  # not on Ctrl-C, which may come once the old one is gone
                    if trashed:
                        trashed.unlink()
                    raise
            return Entry(path, preset.header)

    def edit(self, name: str, /, **changes: Any) -> Entry:
        """Change tags, settings, corrections or pins. No audio is lost, so nothing goes to the trash.

        A factory style gets a copy.
        """
        with self.locked():
            entry = self.entry(name)
            preset = replace(read_preset(entry.path), **changes)
            if entry.factory:
                return self.save(preset, overwrite=True)
            write_whole(entry.path, preset.to_bytes(), replace=True)
            return Entry(entry.path, preset.header)

    def correct(self, name: str, example: int, correction: Correction) -> Entry:
        """Store a correction of a unit in the example of that index."""
        with self.locked():
            examples = list(self.load(name).examples)
            if example >= len(examples):
                raise _replaced(name)
            corrections = with_correction(examples[example].corrections, correction)
            examples[example] = replace(examples[example], corrections=corrections)
            return self.edit(name, examples=tuple(examples))

    def pin(self, name: str, pin: Pin, example: int = 0) -> Entry:
        """Put a stretch of the example of that index on a pad of the kit."""
        with self.locked():
            examples = _unpinned(self.load(name), pin.pad)
            if not 0 <= example < len(examples) or pin.end > len(examples[example].pcm):
                raise _replaced(name)
            if not examples[example].pcm[pin.start : pin.end].any():
                raise RetimbreError("bad_request", "That part of the recording is silent. Choose one with a stroke.")
            examples[example] = replace(examples[example], pins=(*examples[example].pins, pin))
            return self.edit(name, examples=tuple(examples))

    def unpin(self, name: str, pad: PadName) -> Entry:
        """Leave the choice of that pad's stroke to the sampler again."""
        with self.locked():
            return self.edit(name, examples=tuple(_unpinned(self.load(name), pad)))

    def rename(self, old: str, new: str) -> Entry:
        """At every moment, one of the two names is in the library."""
        with self.locked():
            entry = self._own(old, "renamed. Export it and import it under the new name")
            if key_of(new) == key_of(old):
                return self.edit(old, name=check_name(new))
            renamed = self.save(replace(read_preset(entry.path), name=check_name(new)))
            entry.path.unlink()
            with suppress(RetimbreError):  # a list says what is wrong with the stars
                change_stars(self._stars, {key_of(old): False, key_of(new): entry.starred})
            return renamed

    def star(self, name: str, *, starred: bool = True) -> None:
        """A deleted style keeps its star, for when it is brought back."""
        with self.locked():
            change_stars(self._stars, {key_of(self.entry(name).name): starred})

    def delete(self, name: str) -> Path:
        """Return where the preset went. `add` brings it back."""
        with self.locked():
            path = self._own(name, "deleted. Only your own styles can").path
            return path.rename(self._trash_path())

    def add(self, file: Path, *, name: str | None = None, overwrite: bool = False) -> Entry:
        preset = read_preset(file)
        return self.save(replace(preset, name=preset.name if name is None else check_name(name)), overwrite=overwrite)

    def export(self, style: str | Preset, file: Path, *, audio: bool = True, overwrite: bool = False) -> Preset:
        """`style` is a name, or a preset from anywhere."""
        self._refuse_own(file)
        whole = self.load(style) if isinstance(style, str) else style
        preset = whole if audio else whole.without_audio()
        write_whole(file, preset.to_bytes(), replace=overwrite)
        return preset

    def _refuse_own(self, file: Path) -> None:
        """Raise if it is the file of a style in the library or the trash, which an export would destroy for good."""
        if any(is_same_file(file, own) for own in (*(path for path, *_ in self._stamps()), *self.trash.glob("*"))):
            raise RetimbreError("bad_output", f"{file} holds a style of your library. Choose another name.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """No other thread or process changes the library meanwhile. It may be nested."""
        with writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with self._lock:
                yield

    def _own(self, name: str, refusal: str) -> Entry:
        entry = self.entry(name)
        if entry.factory:
            raise RetimbreError("bad_request", f"{entry.name!r} is a factory style, which cannot be {refusal}.")
        return entry

    def _starred(self) -> tuple[frozenset[str], list[str]]:
        """Their keys, and a line if they cannot be read."""
        try:
            return read_stars(self._stars).names, []
        except RetimbreError as error:
            return frozenset(), [str(error)]

    def _path_for(self, name: str) -> Path:
        return self.folder / (file_stem(name) + SUFFIX)

    def _trash_path(self) -> Path:
        self.trash.mkdir(exist_ok=True)
        return self.trash / (dated_name() + SUFFIX)

    def _path_to_save(self, name: str) -> Path:
        """A user may have put a preset in the folder under any file name."""
        entry = self.find(name)
        return entry.path if entry and not entry.factory else self._path_for(name)

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock  # slow to import, and a render only reads

        return FileLock(self.folder / ".lock")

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


def _unpinned(preset: Preset, pad: PadName) -> list[Example]:
    return [replace(one, pins=tuple(pin for pin in one.pins if pin.pad != pad)) for one in preset.examples]


def _replaced(name: str) -> RetimbreError:
    return RetimbreError("bad_request", f"{name!r} has been replaced meanwhile. Look at its units again.")


def _header_or_problem(path: Path) -> Header | str:
    try:
        return read_header(path)
    except RetimbreError as error:
        return str(error)
