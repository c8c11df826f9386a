"""The Library's side list: all styles, the starred ones, the user's own, and each tag, with counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from PyQt6.QtWidgets import QHeaderView

from retimbre.styles.library import Entry
from retimbre_gui.widgets.table import Table


@dataclass(frozen=True)
class Shelf:
    title: str
    tag: str | None = None
    own: bool = False
    starred: bool = False

    def holds(self, entry: Entry) -> bool:
        has_tag = self.tag is None or self.tag in entry.header.tags
        return has_tag and not (self.own and entry.factory) and (entry.starred or not self.starred)


ALL = Shelf("All styles")
_STARRED = Shelf("Starred", starred=True)
_OWN = Shelf("Yours", own=True)


class Shelves(Table[Shelf]):
    def __init__(self) -> None:
        super().__init__({"Tag": 0, "": 0}, "", key=lambda shelf: shelf)
        self.setAccessibleName("Tags")
        self.setHeaderHidden(True)
        self.setFixedWidth(158)
        if header := self.header():
            header.setStretchLastSection(False)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            header.setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)

    def offer(self, entries: Sequence[Entry], chosen: Shelf | None = None) -> Shelf:
        """Return the one that is chosen: `chosen`, or what was. A tag that no style has any more gives way to all."""
        tags = Counter(tag for entry in entries for tag in set(entry.header.tags))
        counts = {shelf: sum(map(shelf.holds, entries)) for shelf in (ALL, _STARRED, _OWN)}
        counts |= {Shelf(tag, tag): tags[tag] for tag in sorted(tags, key=str.casefold)}
        chosen = next(one for one in (chosen, self.current, ALL) if one and one in counts)
        self.display(list(counts), lambda shelf: [shelf.title, str(counts[shelf])], chosen)
        return chosen
