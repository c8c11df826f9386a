"""Which auditions are wanted, and in what order."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from retimbre.audio.names import is_midi
from retimbre.methods.registry import METHODS
from retimbre.score.note_list import NoteList
from retimbre.settings import Value
from retimbre.styles.format import Header
from retimbre.styles.library import Entry
from retimbre_gui.audition.tasks import Render, Task
from retimbre_gui.playback.ab_loop import Span
from retimbre_gui.state.controls import Controls


@dataclass(frozen=True)
class Prefetch:
    """A task that is wanted.

    `index` is the style's in the list, by which it goes to the process that has analysed it before.
    """

    task: Task
    style: str = ""
    index: int = 1
    needs_engine: bool = False


def neighbours_first(count: int, at: int) -> Iterator[int]:
    """The indices of a list, outward from `at`. Below comes before above, since most people step down."""
    pairs = itertools.zip_longest(range(at, -1, -1), range(at + 1, count))
    return (index for pair in pairs for index in pair if index is not None)


def mixes_live(clip: Path, controls: Controls) -> bool:
    """Whether playback does the mix. A curve of it is rendered, and MIDI has no dry sound."""
    return not is_midi(clip) and "mix" not in controls.curves


def region_settings(region: Span | None) -> dict[str, Value]:
    return dict(zip(("start", "end"), region or (), strict=False))


class Prefetcher:
    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._editions: dict[Path, tuple[Header, int]] = {}

    def prefetches(self, clip: Path, region: Span | None, count: int, score: NoteList | None) -> list[Prefetch]:
        """For the chosen style, and then for its neighbours in the list: `count` at the most."""
        controls = self._controls
        if controls.problem:
            return []
        chosen, listed, other = controls.styles[0][0], controls.listed, controls.other
        fixed = region_settings(region) | {"keep_length": False} | ({"mix": 1.0} if mixes_live(clip, controls) else {})

        def prefetch(index: int, entry: Entry) -> Prefetch | None:
            """Not ahead on a large backbone, whose every step would keep a DAW's job waiting."""
            styles = controls.blended(entry, other)
            values, files = controls.values_for(styles), [(one.path, w, self._edition(one)) for one, w in styles]
            method = METHODS[str(values["method"])]
            if entry is not chosen and values["backbone"] != next(iter(method.backbones), None):
                return None
            task = Render(clip, tuple(files), tuple(sorted((controls.settings_for(styles) | fixed).items())), score)
            return Prefetch(task, entry.name, index, method.uses_torch)

        if all(entry is not chosen for entry in listed):
            listed.insert(0, chosen)
        at = next(at for at, entry in enumerate(listed) if entry is chosen)
        indices = itertools.islice(neighbours_first(len(listed), at), count)
        return [one for index in indices if (one := prefetch(index, listed[index]))]

    def _edition(self, entry: Entry) -> int:
        """The library reads a file's header again only when the file has changed."""
        header, edition = self._editions.setdefault(entry.path, (entry.header, 0))
        if header is not entry.header:
            self._editions[entry.path] = (entry.header, edition := edition + 1)
        return edition
