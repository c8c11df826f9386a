"""The style, the blend and the dials. They live in `prefs`, so they are there at the next launch."""

import secrets
from collections.abc import Callable, Sequence
from pathlib import Path

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.curves import BLEND, Points, spelled
from retimbre.methods.choice import has_draft, needing_audio
from retimbre.methods.registry import METHODS, NOTE_SETTINGS, method_names, method_of
from retimbre.settings import MAX_SEED, SETTINGS, Settings, Value, curves_in, validate
from retimbre.styles.blend import blend_of, saved_blend
from retimbre.styles.format import Header
from retimbre.styles.library import Entry, Library
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.state.library_model import LibraryModel, in_effect, matching
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.takes import Recipe
from retimbre_gui.state.worker import Worker

Weighted = list[tuple[Entry, float]]


def methods_for(styles: Sequence[Header]) -> list[str]:
    """Those that all of the styles can use: the one that a style was learned for, and any that needs only its audio."""

    def can_use(style: Header, name: str) -> bool:
        method = METHODS[name]
        if style.learned and method_of(style.learned.learner) is method:
            return True
        return bool(style.clips and (method.instant_rank or not method.learners))

    members = [member for style in styles for member in style.members]
    return [name for name in method_names() if all(can_use(member, name) for member in members)]


class Controls(QObject):
    """What the next render will be asked for.

    `edited` is for what the user did, and `changed` also for what the library did.
    """

    edited = pyqtSignal()
    changed = pyqtSignal()

    def __init__(
        self, prefs: Prefs, notices: Notices, connection: EngineConnection, library_model: LibraryModel, worker: Worker
    ) -> None:
        super().__init__()
        self._prefs, self._notices, self._library_model, self._worker = prefs, notices, library_model, worker
        self.search = ""
        self.tag: str | None = None
        connection.controlled.connect(self._follow_midi)
        library_model.changed.connect(self.changed)
        library_model.renamed.connect(self._follow_rename)

    @property
    def problem(self) -> str:
        """Why nothing can be rendered, if so."""
        gone = [name for name in (self._prefs.style, self._prefs.other) if name and not self._library_model.find(name)]
        return f"“{gone[0]}” is no longer in the library. Choose another style." if gone else ""

    @property
    def styles(self) -> Weighted:
        """The chosen style and the one that it is blended with, of those that are in the library."""
        style = self._library_model.find(self._prefs.style)
        return self.blended(style, self.other) if style else []

    @property
    def values(self) -> dict[str, Value | None]:
        """Every setting as the next render will have it."""
        return self.values_for(self.styles)

    @property
    def curves(self) -> dict[str, Points]:
        return curves_in(self._prefs.settings.get("curve", ""))

    @property
    def methods(self) -> list[str]:
        return methods_for([entry.header for entry, _ in self.styles])

    @property
    def listed(self) -> list[Entry]:
        """The styles to step through: those that the search and the tag let pass."""
        return matching(self._library_model.entries, self.search, self.tag)

    @property
    def other(self) -> Entry | None:
        return self._library_model.find(self._prefs.other)

    def idle_for(self, channels: int | None) -> set[str]:
        """The method's settings that do nothing to a clip of so many channels. A MIDI file has 0."""
        values, idle = self.values, set[str]()
        method, styles = str(values["method"]), [one for entry, _ in self.styles for one in entry.header.members]
        if METHODS[method].backbones and not has_draft(styles, Settings(quality=str(values["quality"]))):
            idle.update(NOTE_SETTINGS)
        if channels == 0:
            idle.update(["hear", *needing_audio(method)])
        elif channels and channels > 2:
            idle.add("width")
        return idle

    def narrow(self, search: str, tag: str | None) -> None:
        self.search, self.tag = search, tag
        self.changed.emit()

    def step(self, by: int) -> None:
        """Choose the style that many places down the list, or up."""
        if listed := self.listed:
            chosen = self._library_model.find(self._prefs.style)
            at = next((at + by for at, entry in enumerate(listed) if entry is chosen), 0)
            self.choose(listed[min(max(at, 0), len(listed) - 1)].name, self._prefs.other)

    def blended(self, style: Entry, other: Entry | None) -> Weighted:
        return [(style, round(1 - self._prefs.share, 4)), (other, self._prefs.share)] if other else [(style, 1.0)]

    def settings_for(self, styles: Weighted) -> dict[str, Value]:
        """The dials that were moved. A method that these styles cannot use is left to them."""
        settings = dict(self._prefs.settings)
        if "method" in settings and settings["method"] not in methods_for([entry.header for entry, _ in styles]):
            del settings["method"]
        return settings

    def values_for(self, styles: Weighted) -> dict[str, Value | None]:
        headers = [entry.header for entry, _ in sorted(styles, key=lambda pair: -pair[1])]
        return in_effect(self.settings_for(styles), headers[0].settings if headers else {}, *headers)

    def choose(self, style: str | None, other: str | None) -> None:
        self._prefs.style, self._prefs.other = style or self._prefs.style, other
        self.draw(BLEND, self.curves.get(BLEND, ()) if other else ())

    def set_share(self, share: float) -> None:
        self._prefs.share = share
        self._tell()

    def set(self, name: str, value: Value | None) -> None:
        """None gives a setting back to the style."""
        self._prefs.settings = validate(self._prefs.settings | {name: value})
        self._tell()

    def draw(self, name: str, points: Points) -> None:
        """No points take a setting's curve away."""
        self.set("curve", spelled({key: one for key, one in (self.curves | {name: points}).items() if one}) or None)

    def reset(self) -> None:
        self._prefs.settings = {}
        self._tell()

    def vary(self) -> None:
        self.set("seed", secrets.randbelow(MAX_SEED) + 1)

    def recall(self, recipe: Recipe) -> None:
        """Set everything so that a render would follow that recipe again."""
        prefs, (style, *others), used = self._prefs, recipe.styles, recipe.settings
        prefs.style, prefs.settings = style[0], {}
        prefs.other, prefs.share = others[0] if others else (None, prefs.share)
        for name in sorted(used.keys() - {"start", "end"}, key=lambda name: (name == "steps", name != "method")):
            if used[name] != self.values.get(name):  # in this order, since later ones follow from earlier ones
                prefs.settings[name] = used[name]
        self._tell()

    def save_style(self, name: str, home: Path, then: Callable[[], object]) -> None:
        """Put the blend and the dials into the library as one style. Curves belong to a clip, and stay behind."""

        def save() -> Entry:
            blend = blend_of([(entry.path, weight) for entry, weight in styles], library)
            return library.save(saved_blend(name, blend, settings))

        def saved(entry: Entry) -> None:
            self._library_model.refresh()
            self._notices.say(f"Saved “{entry.name}” in the library. Your DAW has it too.{left_out}")
            then()

        styles, library = self.styles, Library(home)
        settings = self.settings_for(styles)
        left_out = " A style holds no curves, so it has the dials' own values." if self.curves else ""
        if self.problem:
            self._notices.warn(self.problem)
        else:
            self._worker.run(save, saved)

    def _tell(self) -> None:
        self.edited.emit()
        self.changed.emit()

    def _follow_midi(self, name: str, value: Value) -> None:
        if name in SETTINGS:
            self.set(name, value)
        else:
            self.choose(str(value), None)

    def _follow_rename(self, old: str, new: str) -> None:
        prefs = self._prefs
        self.choose(new if prefs.style == old else prefs.style, new if prefs.other == old else prefs.other)
