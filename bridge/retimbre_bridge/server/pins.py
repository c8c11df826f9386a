"""A job uses its presets as they were when it was accepted, whatever becomes of the library while it waits."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from retimbre.errors import writing_to
from retimbre.request import TrainRequest
from retimbre.styles.blend import Style, locate
from retimbre.styles.format import SUFFIX
from retimbre.styles.library import FACTORY, Library, file_stem, link_or_copy
from retimbre.styles.target import Baseline
from retimbre.system.files import HEX_NAME, files_within
from retimbre_bridge.protocol import discard
from retimbre_bridge.server.messages import Request, Start


def pins_in(folder: Path) -> list[Path]:
    return files_within(folder.parent, f"{folder.name}/{HEX_NAME}{SUFFIX}")


class Pins:
    """Hard links to the user's preset files. The library replaces a file and never rewrites one, so a link keeps it."""

    def __init__(self, folder: Path, library: Library) -> None:
        self._folder, self._library = folder, library
        self._users: dict[Path, set[str]] = {}
        self.close()

    def hold(self, job: str, request: Request) -> Start:
        """The command that starts a job, with its presets' names turned into files."""
        try:
            if not isinstance(request, TrainRequest):
                return Start(job, request.model_copy(update={"styles": tuple(self._styles(job, request.styles))}))
            baseline = Baseline.of(request.name, self._library)
            return Start(job, request, replace(baseline, file=baseline.file and self._pin(job, baseline.file)))
        except Exception:
            self.release(job)
            raise

    def release(self, job: str) -> None:
        for pin, users in list(self._users.items()):
            users.discard(job)
            if not users:
                del self._users[pin]
                discard(pin)

    def close(self) -> None:
        for pin in pins_in(self._folder):
            discard(pin)

    def _styles(self, job: str, styles: Iterable[Style]) -> Iterable[Style]:
        """Paths are left to the worker, which can afford to wait for a slow disk."""
        for text in map(str, styles):
            if self._library.find(text) or self._library.find(text.rpartition(":")[0]):
                name, weight = locate(text, self._library)
                if isinstance(name, str):
                    file = self._pin(job, self._library.entry(name).path)
                    yield file if weight is None else (file, weight)
                    continue
            yield text

    def _pin(self, job: str, file: Path) -> Path:
        if file.parent == FACTORY:
            return file
        with writing_to(self._folder):
            status = file.stat()
            pin = self._folder / (file_stem(f"{file} {status.st_ino} {status.st_mtime_ns}") + SUFFIX)
            if not pin.exists():
                link_or_copy(file, pin)
        self._users.setdefault(pin, set()).add(job)
        return pin
