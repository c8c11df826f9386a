"""Where a training run's result goes. A run is long, and its user may change the library meanwhile."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.registry import method_of
from retimbre.settings import Value
from retimbre.styles.format import Header, Preset, read_preset
from retimbre.styles.library import Entry, Library, key_of


@dataclass(frozen=True)
class Baseline:
    """The library when a run was asked for: the file of the preset that had its name, and the keys of all names."""

    file: Path | None
    factory: bool
    names: frozenset[str]

    @classmethod
    def of(cls, name: str, library: Library) -> Self:
        entries = {key_of(entry.name): entry for entry in library.scan()[0]}
        entry = entries.get(key_of(name))
        return cls(entry.path if entry else None, bool(entry and entry.factory), frozenset(entries))


def changes_kind(header: Header, learner: str) -> bool:
    """Whether learning it again would turn a voice into a diffusion style, or the reverse."""
    return header.learned is not None and method_of(header.learned.learner) is not method_of(learner)


class Target:
    """It replaces only the preset that the run was asked to replace. Where that cannot be, it takes another name."""

    def __init__(self, name: str, library: Library, baseline: Baseline | None = None) -> None:
        self._name, self._library, self._baseline = name, library, baseline or Baseline.of(name, library)
        self._former_digest: str | None = None
        self._former_settings: dict[str, Value] | None = None

    def for_new_examples(self, *, force: bool) -> None:
        if not force:
            self._library.require_free(self._name)
        elif self._baseline.file:
            self._former_digest = _digest(self._baseline.file)

    def for_stored_examples(self, learner: str, *, force: bool) -> Preset:
        """Return the preset to learn again, without what it had learned."""
        former = read_preset(self._baseline.file or self._library.entry(self._name).path)
        if former.parts:
            raise RetimbreError(
                "bad_request", f"{former.name!r} is a saved blend. Learn its styles one by one, and blend those."
            )
        if not former.examples:
            raise RetimbreError("bad_request", f"{former.name!r} has no stored audio to learn from. Give some clips.")
        if former.learned and changes_kind(former.header, learner) and not force:
            raise RetimbreError(
                "exists",
                f"{former.name!r} was learned by {former.learned.learner}, and {learner} would make another kind of "
                f"style of it. {Cure.KEEP_LEARNER.format(former.learned.learner)}",
            )
        self._former_digest, self._former_settings = former.content_digest, former.settings
        return Preset(former.name, former.examples, former.tags, former.settings)

    def save(self, learned: Preset) -> tuple[Entry, list[str]]:
        """Return the new entry, and a remark if it does not have the name that was asked for."""
        library = self._library
        with library.locked():
            present = library.find(self._name)
            if self._former_settings is None:
                if library.is_free(self._name) or (self._former_digest is not None and self._is_former(present)):
                    return library.save(learned, overwrite=True), []
                why = "was taken by another style"
            elif former := present if self._is_former(present) else self._renamed():
                settings = _merged(self._former_settings, learned.settings, former.header.settings)
                edited = replace(learned, name=former.name, tags=former.header.tags, settings=settings)
                edited = replace(edited, examples=read_preset(former.path).examples)  # with their latest corrections
                remarks = [] if former is present else [f"It was renamed to {former.name!r} during the run."]
                return library.save(edited, overwrite=True), remarks
            else:
                why = "was deleted or replaced"
            entry = library.save(replace(learned, name=library.free_name(self._name, " (learned)")))
            return entry, [f"{self._name!r} {why} during the run, so the result is called {entry.name!r}."]

    def _is_former(self, entry: Entry | None) -> bool:
        """A factory style that shows again, once the user's copy has gone, is not that copy."""
        if not entry or (entry.factory and not self._baseline.factory):
            return False
        return _digest(entry.path) == self._former_digest

    def _renamed(self) -> Entry | None:
        """The one preset with a new name and the former's sound. A copy that was there before does not count."""
        new = (entry for entry in self._library.scan()[0] if key_of(entry.name) not in self._baseline.names)
        same = [entry for entry in new if self._is_former(entry)]
        return same[0] if len(same) == 1 and not self._baseline.factory else None


def _digest(file: Path) -> str:
    try:
        return read_preset(file).content_digest
    except RetimbreError:
        return "damaged"


def _merged(base: dict[str, Value], learned: dict[str, Value], edited: dict[str, Value]) -> dict[str, Value]:
    """A three-way merge, in which the user's edit wins."""
    kept = {name: value for name, value in learned.items() if edited.get(name) == base.get(name)}
    return kept | {name: value for name, value in edited.items() if value != base.get(name)}
