"""The Library view: find a style, hear it, and look after it."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QKeySequence, QShortcut
from PyQt6.QtWidgets import QLineEdit, QMenu, QStackedWidget

from retimbre.audio.decode import Clip
from retimbre.audio.encode import slug
from retimbre.settings import SETTINGS, Value
from retimbre.styles.format import MAX_NAME, SUFFIX, check_name
from retimbre.styles.library import Entry
from retimbre_bridge.wording import counted
from retimbre_gui.cures import for_window
from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.playback.sound import Sound, example_of, load_sound
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.controls import methods_for
from retimbre_gui.state.library_model import in_effect, kind_of, matching
from retimbre_gui.views.base import View
from retimbre_gui.views.outdated_bar import OutdatedBar
from retimbre_gui.views.transport import Transport
from retimbre_gui.views.units_panel import UnitsPanel
from retimbre_gui.widgets.basic import (
    Line,
    button,
    framed,
    label,
    panel,
    reveal,
    row,
    scrolled,
    set_tone,
    split,
    tip,
    toggle,
)
from retimbre_gui.widgets.cards import Cards
from retimbre_gui.widgets.dials import Dials
from retimbre_gui.widgets.files import ask_to_save
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.shelves import ALL, Shelf, Shelves
from retimbre_gui.widgets.timeline import Lane, Timeline

_STYLE_FILES = f"Retimbre styles (*{SUFFIX})"


class LibraryView(View):
    drop_hint = "Drop audio to make a style, or a style file to import it"
    idle_hint = "Drop a recording of any sound here to make a style of it. Space plays a style's example."
    try_pressed = pyqtSignal(str)
    learn_pressed = pyqtSignal(str)
    kit_pressed = pyqtSignal(str)
    keys_pressed = pyqtSignal(str)

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._library_model = library_model = app_state.library_model
        self._loader = app_state.worker()
        self._shown: Entry | None = None
        self._defaults: dict[str, Value] = {}
        self._play_when_loaded = False
        self._turn = 0
        """Counts up whenever another sound is wanted."""

        self.search = QLineEdit()
        self.search.setPlaceholderText("Search names and tags")
        self.search.setClearButtonEnabled(True)
        self.search.addAction(icon("search"), QLineEdit.ActionPosition.LeadingPosition)
        self.shelves = Shelves()
        self.cards, self.count, self.problem = Cards(app_state.worker()), Line("muted"), label(wrap=True)
        set_tone(self.problem, "bad")
        self.problems = framed(
            row(
                (self.problem, 1),
                button("Open folder", "Show the styles' files", partial(reveal, library_model.folder)),
            )
        )
        new = button("New style", "Make a style from recordings of any sound (Ctrl+O)", self.browse, icon_name="plus")
        self.import_ = button("Import", "Add style files", partial(self.ask_for, "Import styles", _STYLE_FILES))
        browser = row(self.shelves, (self.cards, 1))
        self.outdated = OutdatedBar(app_state)
        grid = panel(self.outdated, row((self.search, 1), new, self.import_), (browser, 1), self.problems, self.count)

        self.name, self.tags, self.about = QLineEdit(), QLineEdit(), Line("muted")
        self.name.setObjectName("title")
        self.name.setMaxLength(MAX_NAME)
        self.tags.setPlaceholderText("With commas between")
        self.timeline = Timeline(selectable=False)
        self.timeline.setMaximumHeight(260)
        self.transport = Transport(app_state, self.timeline, "Hear the style's recording, or the chosen unit")
        self.try_ = button(
            "Try it", "Use this style on your clip", partial(self._with_name, self.try_pressed.emit), "primary"
        )
        self.learn = button(
            "Learn",
            "Study its recording to bring it closer, and then compare",
            partial(self._with_name, self.learn_pressed.emit),
        )
        self.keys = button("On keys", "Play it as an instrument", partial(self._with_name, self.keys_pressed.emit))
        self.duplicate = button("Duplicate", "Make a copy to change", partial(self._with_name, library_model.duplicate))
        self.delete = button(
            "Delete", "Move it to the trash; Ctrl+Z undoes it", partial(self._with_name, library_model.delete)
        )
        self.export, menu = button("Export", "Write it to a file, to share or keep", None), QMenu(self)
        self.export_whole = menu.addAction("With its recording…", partial(self._export, audio=True))
        self.export_bare = menu.addAction("Without its recording…", partial(self._export, audio=False))
        self.export_keys = menu.addAction("As an SFZ instrument…", partial(self._with_name, self.export_sfz))
        self.export.setMenu(menu)
        self.dials = Dials((setting for setting in SETTINGS.values() if setting.sound), 4)
        self.save = button("Save", "Start from these settings whenever this style is used", self._save_defaults)
        self.units, self._pages, self.tabs = UnitsPanel(app_state), QStackedWidget(), {}
        for title, hint, page in (
            ("Units", "The notes that the sampler found in the recording", self.units),
            ("Settings", "The dials that this style starts from", scrolled(self.dials, row(None, self.save), None)),
        ):
            self.tabs[title] = tab = toggle(title, hint, partial(self._turn_to, self._pages.addWidget(page)), "tab")
            tab.setAutoExclusive(True)
        self.tabs["Units"].setChecked(True)
        self.details = panel(
            self.name,
            self.about,
            (self.timeline, 3),
            row(self.transport.button, (self.learn, 1), (self.keys, 1), (self.try_, 1)),
            row(label("Tags", "muted"), self.tags),
            row(self.duplicate, self.export, self.delete),
            row(*self.tabs.values(), None, gap=0),
            (self._pages, 5),
        )
        self.details.setMinimumWidth(370)
        self.setLayout(row(split("library", {grid: 870, self.details: 380})))

        for signal in (library_model.changed, self.search.textChanged, self.shelves.chosen):
            signal.connect(lambda *_: self._list())
        library_model.touched.connect(self._reveal)
        self.cards.chosen.connect(self._show)
        self.cards.star_pressed.connect(library_model.toggle_star)
        self.cards.play_pressed.connect(self.play)
        self.cards.doubleClicked.connect(self.try_.click)
        self.name.editingFinished.connect(self._rename)
        self.tags.editingFinished.connect(self._retag)
        self.units.changed.connect(self._show_sound)
        self.units.kit_pressed.connect(partial(self._with_name, self.kit_pressed.emit))
        self.units.table.doubleClicked.connect(self.play)
        self.dials.edited.connect(self._edit_default)
        app_state.player.changed.connect(self._mark_playing)
        for keys, action in ("Delete", self.delete.click), ("F2", self._start_rename), ("Ctrl+D", self.duplicate.click):
            QShortcut(QKeySequence(keys), self.cards, action, context=Qt.ShortcutContext.WidgetShortcut)
        self._list()

    def take_files(self, paths: Sequence[Path]) -> None:
        self._library_model.add(paths)

    def play(self) -> None:
        if self.transport.ab_loop:
            self.transport.toggle()
        else:
            self._play_when_loaded = bool(self._loader.pending)

    def _with_name(self, action: Callable[[str], object]) -> None:
        if self._shown:
            action(self._shown.name)

    def _turn_to(self, page: int, _: bool) -> None:
        self._pages.setCurrentIndex(page)

    def _reveal(self, name: str) -> None:
        if hidden := name not in (entry.name for entry in self.cards.entries):
            self.search.clear()
        self._list(name, ALL if hidden else None)

    def _list(self, select: str | None = None, shelf: Shelf | None = None) -> None:
        entries, problems = self._library_model.entries, self._library_model.problems
        found = list(filter(self.shelves.offer(entries, shelf).holds, matching(entries, self.search.text(), None)))
        self.cards.display(found, select)
        some = "" if len(found) == len(entries) else f"{len(found)} of "
        self.count.say(f"{some}{counted(len(entries), 'style')}")
        self.problems.setVisible(bool(problems))
        named = " ".join(map(for_window, problems[:3])).replace(f"{self._library_model.folder}{os.sep}", "")
        self.problem.setText(f"Skipped {counted(len(problems), 'file')}. {named}")

    def _show(self) -> None:
        before, entry = self._shown, self.cards.current
        self._shown, header = entry, entry.header if entry else None
        same = bool(before and entry and before.header is entry.header)
        self.details.setEnabled(entry is not None)
        for field, text in (self.name, header and header.name), (self.tags, header and ", ".join(header.tags)):
            if not (same and field.isModified()):
                field.setText(text or "")
                field.setCursorPosition(0)
        if same:
            return
        if not (before and header and (before.name, before.header.settings) == (header.name, header.settings)):
            self._defaults = dict(header.settings) if header else {}  # unsaved moves outlast a change of tags
        self._show_defaults()
        self.units.display(entry)
        self._show_sound()
        self.about.say("")
        if not entry or not header:
            return
        clips = sum(len(member.clips) for member in header.members)
        source = f"{counted(clips, 'clip')}, {header.seconds:.1f} s" if clips else "no recording"
        self.about.say(f"{'Factory' if entry.factory else 'Yours'} · {kind_of(entry)} · {source}")
        self.name.setReadOnly(entry.factory)
        self.name.setToolTip(tip("Duplicate a factory style to rename it" if entry.factory else "Type to rename (F2)"))
        self.delete.setEnabled(not entry.factory)
        self.learn.setEnabled(bool(header.clips))
        assert self.export_whole and self.export_bare and self.export_keys
        self.export_keys.setEnabled(header.has_audio)
        self.keys.setEnabled(header.has_audio)
        self.export_whole.setEnabled(bool(clips))
        self.export_bare.setEnabled(all(member.learned for member in header.members))

    def _show_sound(self) -> None:
        """The chosen unit, or else the whole example. If something was playing, this plays on."""

        def load() -> Sound | None:
            clip = make() if turn == self._turn else None
            return load_sound(clip, self.app_state.home) if clip else None

        def loaded(sound: Sound | None) -> None:
            if turn == self._turn:
                self.timeline.display(Lane(title, sound, hint="This style came without its recording."))
                self.transport.load(ABLoop(sound) if sound else None)
                if sound and self._play_when_loaded:
                    self.transport.toggle()
                self._play_when_loaded = False

        def failed(error: BaseException) -> None:
            if entry and entry.path.exists():  # or else it was renamed or deleted meanwhile
                self.app_state.notices.fail(error)

        entry, unit = self._shown, self.units.current
        self._turn = turn = self._turn + 1
        self._play_when_loaded |= self.transport.playing
        self.transport.load(None)
        self.timeline.display(Lane(hint="" if entry else "No style matches."))
        if not entry:
            self._play_when_loaded = False
            return
        make: Callable[[], Clip | None] = unit.recording if unit else partial(example_of, entry.path)
        title = unit.source if unit else ""
        if unit and unit.root and self.units.check.isChecked():
            make, title = unit.beside_its_root, f"The unit, then a plain {unit.root}"
        self._loader.run(load, loaded, failed)

    def _mark_playing(self) -> None:
        self.cards.playing = self._shown.name if self._shown and self.transport.playing else None
        self.cards.repaint_cards()

    def _start_rename(self) -> None:
        self.name.setFocus()
        self.name.selectAll()

    def _rename(self) -> None:
        if self._shown and self.name.isModified():
            self.name.setModified(False)
            self._library_model.rename(self._shown.name, self.name.text())

    def _retag(self) -> None:
        if self._shown and self.tags.isModified():
            self.tags.setModified(False)
            tags = dict.fromkeys(check_name(tag, "tag") for tag in self.tags.text().split(",") if tag.strip())
            self._library_model.edit(self._shown.name, tags=tuple(tags))

    def _export(self, *, audio: bool) -> None:
        if (entry := self._shown) and (file := ask_to_save(self, slug(entry.name) + SUFFIX, _STYLE_FILES)):
            self._library_model.export(entry.name, file, audio=audio)

    def _edit_default(self, name: str, value: Value | None) -> None:
        self._defaults = {key: each for key, each in (self._defaults | {name: value}).items() if each is not None}
        self._show_defaults()

    def _show_defaults(self) -> None:
        header = self._shown.header if self._shown else None
        self.dials.display(
            in_effect({}, self._defaults, header), self._defaults, methods_for([header] if header else [])
        )
        self.save.setEnabled(header is not None and self._defaults != header.settings)

    def _save_defaults(self) -> None:
        self._with_name(partial(self._library_model.edit, settings=self._defaults))
