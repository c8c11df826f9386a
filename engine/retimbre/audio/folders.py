"""Finding the audio in a folder, for a style or for a batch."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from retimbre.audio.decode import open_audio
from retimbre.audio.names import AUDIO_SUFFIXES, is_folder
from retimbre.errors import RetimbreError, cannot_read, printable
from retimbre.system.files import files_within, is_same_file, unlimited

RECIPE_KEY = "retimbre"
"""The first key of the JSON in a result's comment."""
MAX_ENTRIES = 200_000  # in a folder, so that a whole drive is refused before long
_SIDECARS = frozenset({".asd", ".reapeaks", ".reapindex"})  # what Live and Reaper leave beside a sample
_HEADER_BYTES = 2**14
_MOST_NAMED = 5  # files in one remark


@dataclass
class Listing:
    """What was not taken: `left_out` has names by the reason, and `unreadable` the errors by path."""

    left_out: dict[str, list[str]] = field(default_factory=dict)
    unreadable: dict[Path, RetimbreError] = field(default_factory=dict)

    def leave_out(self, why: str, name: str) -> None:
        self.left_out.setdefault(why, []).append(name)

    @property
    def remarks(self) -> list[str]:
        return [printable(f"Left out, {why}: {some_of(names)}.") for why, names in self.left_out.items()]


def some_of(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def recipe_in(path: Path) -> str | None:
    """The comment that marks one of our results, wherever it was moved and whatever it is called now."""
    try:
        with unlimited(path).open("rb") as file:
            _, mark, rest = file.read(_HEADER_BYTES).decode(errors="replace").partition(f'{{"{RECIPE_KEY}": ')
        return json.dumps(json.JSONDecoder().raw_decode(mark + rest)[0], ensure_ascii=False)
    except (OSError, ValueError, RecursionError):
        return None


def results_within(root: Path, pattern: str) -> list[Path]:
    """Those of `files_within` that Retimbre provably rendered."""
    return list(filter(recipe_in, files_within(root, pattern)))


def audio_in(folder: Path, listing: Listing, suffixes: frozenset[str] = AUDIO_SUFFIXES) -> list[Path]:
    """Each file once, all the way down, in order of name. Hidden files, sidecars and our results are not among them."""
    audio, results = [], False
    for file in sorted(_walk(folder, listing.unreadable)):
        if file.suffix.lower() not in suffixes and (file.suffix or not _is_audio(file)):
            listing.leave_out("not audio", file.name)
        elif os.path.isfile(unlimited(file)) and recipe_in(file):  # noqa: PTH113
            listing.leave_out("made by Retimbre", file.name)
            results = True
        else:
            audio.append(file)
    if audio:
        return audio
    if results:
        raise RetimbreError("bad_audio", f"{folder} holds only Retimbre's results. To use those, name the files.")
    none = RetimbreError("bad_audio", f"{folder} holds no audio files. Give a folder that does.")
    raise next((error for path, error in listing.unreadable.items() if path.is_relative_to(folder)), none)


def refuse_inputs(output: Path, inputs: Iterable[Path]) -> None:
    """Raise if `output` is one of the `inputs`, or is audio that one of them holds, by whatever name or link."""
    if not os.path.exists(unlimited(output)):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return
    for given in inputs:
        files = [given]
        if is_folder(given):
            with suppress(RetimbreError):  # it holds no audio
                files = audio_in(given, Listing())
        if any(is_same_file(output, file) for file in files):
            raise RetimbreError("bad_output", f"{output} is an input, and is never replaced. Choose another name.")


def _is_audio(path: Path) -> bool:
    try:
        with open_audio(path):
            return True
    except RetimbreError:
        return False


def _walk(root: Path, unreadable: dict[Path, RetimbreError]) -> Iterable[Path]:
    """Links are followed last, so that a file goes by its own name, and never to a folder above or seen before."""
    real = Path(os.path.realpath(unlimited(root)))
    seen, entries = set(real.parents), 0
    waiting, links = [(root, real, True)], list[tuple[Path, Path, bool]]()
    while waiting or links:
        path, real, holds_more = (waiting or links).pop()
        if real in seen:
            continue
        seen.add(real)
        if not holds_more:
            yield path
            continue
        try:
            with os.scandir(unlimited(path)) as scan:
                for entry in scan:
                    if (entries := entries + 1) > MAX_ENTRIES:
                        raise RetimbreError("too_long", f"{root} holds over {MAX_ENTRIES:,} files. Choose fewer.")
                    child, inside = path / entry.name, os.path.isdir(entry)  # noqa: PTH112
                    if entry.name.startswith(".") or child.suffix.lower() in _SIDECARS:
                        continue
                    # Windows has junctions too, which only resolving the name finds.
                    target = Path(os.path.realpath(entry)) if inside or entry.is_symlink() else real / entry.name
                    (waiting if target == real / entry.name else links).append((child, target, inside))
        except OSError as error:
            unreadable[path] = cannot_read(path, error)
