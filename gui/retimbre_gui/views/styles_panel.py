"""The Try view's left side: the styles to step through, and the example behind the chosen one."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QEvent, QObject, Qt, pyqtSignal
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import QLineEdit, QWidget

from retimbre.styles.library import Entry
from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.playback.sound import Sound, example_of, load_sound
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.auditions import Audition
from retimbre_gui.state.library_model import tags_of
from retimbre_gui.views.transport import Transport
from retimbre_gui.widgets.basic import Choice, button, label, panel, row, tip
from retimbre_gui.widgets.style_list import StyleList
from retimbre_gui.widgets.timeline import Lane, Timeline

_EXAMPLE_S = 15
_STEPS = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}


class StylesPanel(QWidget):
    """The list of styles. As an event filter, it gives the up and down keys of other widgets to the list."""

    add_pressed = pyqtSignal()

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, self._worker, controls = app_state, app_state.worker(), app_state.controls
        self._example_of: Entry | None = None
        self.search, self.tag = QLineEdit(), Choice("Show only the styles with one tag", "All tags")
        self.search.setPlaceholderText("Search")
        self.search.setToolTip(tip("Find styles by name or tag (Ctrl+F)"))
        self.add = button("Add", "Make a style of any audio file, or drop one on this list", None, "flat", "plus")
        self.list, self.example = StyleList(), Timeline(selectable=False)
        self.example.setFixedHeight(96)
        self.transport = Transport(app_state, self.example, "Hear the recording that this style is made from", keys="")
        self.transport.button.setFixedWidth(76)
        parts = (row(label("Styles", "heading"), None, self.add), row((self.search, 1), (self.tag, 1), gap=4))
        self.setLayout(
            row(
                panel(
                    *parts,
                    (self.list, 1),
                    row(label("Example", "heading"), None, self.transport.button),
                    self.example,
                )
            )
        )
        self.setMinimumWidth(176)

        self.add.clicked.connect(self.add_pressed)
        self.search.installEventFilter(self)
        self.search.textChanged.connect(self._narrow)
        self.search.returnPressed.connect(self._leave_search)
        self.tag.activated.connect(self._narrow)
        self.list.star_pressed.connect(app_state.library_model.toggle_star)
        self.list.picked.connect(lambda name: controls.choose(name, app_state.prefs.other))
        for signal, show in (
            (app_state.library_model.changed, self._show_tags),
            (controls.changed, self._show_list),
            (app_state.session.changed, self._show_ready),
        ):
            signal.connect(show)
            show()

    def show_all(self) -> None:
        self.tag.setCurrentIndex(0)
        self.search.clear()
        self._narrow()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in _STEPS:
            self._app_state.controls.step(_STEPS[event.key()])
            if watched is self.search:  # or Space and B would be typed
                self.list.setFocus()
            return True
        return False

    def _leave_search(self) -> None:
        self._app_state.controls.step(0)
        self.list.setFocus()

    def _narrow(self) -> None:
        self._app_state.controls.narrow(self.search.text(), self.tag.chosen)

    def _show_tags(self) -> None:
        self.tag.offer(tags_of(self._app_state.library_model.entries), self.tag.chosen)

    def _show_list(self) -> None:
        app_state = self._app_state
        self.list.display(app_state.controls.listed, app_state.prefs.style)
        entry = app_state.library_model.find(app_state.prefs.style)
        if (entry and entry.header) is not (self._example_of and self._example_of.header):
            self._example_of = entry
            if entry:
                show = partial(self._show_example, entry)
                self._worker.run(partial(self._load, entry, app_state.home), show, lambda _: show(None))

    def _show_ready(self) -> None:
        outcomes = {
            prefetch.style: self._app_state.auditions.outcome(prefetch.task)
            for prefetch in self._app_state.session.prefetches
        }
        self.list.show_ready({name: isinstance(one, Audition) for name, one in outcomes.items() if one})

    def _load(self, entry: Entry, home: Path) -> Sound | None:
        clip = example_of(entry.path, _EXAMPLE_S) if entry is self._example_of else None
        return load_sound(clip, home) if clip else None

    def _show_example(self, entry: Entry, sound: Sound | None) -> None:
        if entry is self._example_of:
            self.example.display(Lane(sound=sound, hint="No recording"))
            self.transport.load(ABLoop(sound) if sound else None)
