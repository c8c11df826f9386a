"""Where a batch's results go, and what they are called, so that each one's name tells its clip."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from retimbre.audio.encode import names_a_file, portable, slug
from retimbre.audio.folders import Listing, audio_in
from retimbre.audio.names import CLIP_SUFFIXES, is_folder
from retimbre.errors import RetimbreError, writing_to
from retimbre.system.files import unlimited


class BatchItem(NamedTuple):
    """A clip and its output folder.

    `name` stands for the clip in its result's name, where the usual one would be another clip's too.
    """

    clip: Path
    output: Path
    name: str | None


def clips_in(inputs: Sequence[Path], output: Path, listing: Listing) -> list[BatchItem]:
    """A folder's tree is kept under `output`, and under its own name if it is one of several."""
    clips, folders = [], [_whole(source) for source in inputs if is_folder(source)]
    for source in inputs:
        if not is_folder(source):
            clips.append((source, output))
            continue
        root = output / _shortest_tail(_whole(source), folders) if len(folders) > 1 else output
        try:
            clips += [
                (file, root / file.parent.relative_to(source)) for file in audio_in(source, listing, CLIP_SUFFIXES)
            ]
        except RetimbreError as error:
            listing.unreadable[source] = error
    neighbours = defaultdict[str, set[Path]](set)
    for clip, folder in clips:
        neighbours[_key(str(folder))].add(_whole(clip))
        if folder != output and names_a_file(folder):
            with writing_to(folder):  # until it exists, a folder called `drums.wav` would be taken for a file
                unlimited(folder).mkdir(parents=True, exist_ok=True)
    names = {folder: _names_apart(found) for folder, found in neighbours.items()}
    return [BatchItem(clip, folder, names[_key(str(folder))].get(_whole(clip))) for clip, folder in clips]


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (it resolves no link)


def _key(name: str) -> str:
    """Equal for names that a file system may take for one."""
    return unicodedata.normalize("NFC", name).casefold()


def _shortest_tail(folder: Path, folders: Sequence[Path]) -> Path:
    """Its name, after as many of the folders above it as tell it from the others."""
    parts, others = folder.parts, [other.parts for other in folders if other != folder]
    for count in range(1, len(parts)):
        if _key("/".join(parts[-count:])) not in (_key("/".join(other[-count:])) for other in others):
            return Path(*parts[-count:])
    return Path(slug(folder.anchor), *parts[1:])


def _names_apart(clips: Iterable[Path]) -> dict[Path, str]:
    """For those of one output folder's clips whose usual names are the same."""
    alike, names = defaultdict[str, list[Path]](list), dict[Path, str]()
    for clip in sorted(clips):
        alike[_key(slug(clip.stem))].append(clip)
    taken = set(alike)
    for usual, group in alike.items():
        if len(group) > 1:
            taken.remove(usual)
            for spelling in _spellings(group):
                keys = {_key(portable(name)) for name in spelling}
                if len(keys) == len(group) and taken.isdisjoint(keys):
                    break
            taken |= keys
            names.update(zip(group, spelling, strict=True))
    return names


def _spellings(clips: Sequence[Path]) -> Iterator[list[str]]:
    """Ever fuller names for each: its exact stem, its suffix too, the folders above, and at last a number."""
    for above in range(max(len(clip.parents) for clip in clips)):
        for own in ([clip.stem for clip in clips], [clip.name for clip in clips]):
            yield ["_".join([*clip.parts[-1 - above : -1], name]) for clip, name in zip(clips, own, strict=True)]
    yield [f"{clip.name}-{number}" for number, clip in enumerate(clips, 1)]
