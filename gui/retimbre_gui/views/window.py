"""The frame around the views: tabs, menu and shortcuts, drops, the notice line, and the remembered layout."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import QByteArray, QTimer
from PyQt6.QtGui import QAction, QCloseEvent, QDragEnterEvent, QDragLeaveEvent, QDropEvent, QKeySequence
from PyQt6.QtWidgets import QMainWindow, QMenu, QSplitter, QStackedWidget, QWidget

from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.notices import Notice
from retimbre_gui.views.base import View
from retimbre_gui.views.engine_view import EngineView
from retimbre_gui.views.help_view import HelpView
from retimbre_gui.views.kit_view import KitView
from retimbre_gui.views.library_view import LibraryView
from retimbre_gui.views.play_view import PlayView
from retimbre_gui.views.training_view import TrainingView
from retimbre_gui.views.try_view import TryView
from retimbre_gui.widgets.basic import GAP, Line, button, column, commit_typing, framed, label, row, set_tone
from retimbre_gui.widgets.files import accepted_paths
from retimbre_gui.widgets.history_buttons import HistoryButtons
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.theme import ACCENT, dress, use_palette

_GOOD_NEWS_MS = 15_000
_Command = tuple[str, str, Callable[[], object]]
"""Its name, its keys, and what it does."""


class Window(QMainWindow):
    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.app_state, prefs = app_state, app_state.prefs
        self.setWindowTitle("Retimbre")
        self.setWindowIcon(icon("logo", ACCENT))
        self.setAcceptDrops(True)
        use_palette(prefs.theme)

        self.try_, self.library = TryView(app_state), LibraryView(app_state)
        self.training, self.engine = TrainingView(app_state), EngineView(app_state)
        self.kit = KitView(app_state)
        self.views: dict[str, View] = {"Try": self.try_, "Library": self.library, "Training": self.training}
        self.views |= {"Engine": self.engine, "Play": PlayView(app_state), "Kit": self.kit}
        tab_keys = {name: f"Ctrl+{number}" for number, name in enumerate(self.views, 1)} | {"Help": "F1"}
        commands = self._commands(tab_keys)
        keys = [(text.rstrip("…"), _native(keys)) for group in commands for text, keys, _ in group]
        self.history = HistoryButtons(app_state.history, app_state.notices.say)
        self.addActions(self.history.actions())
        self.views["Help"] = HelpView(app_state, [("Next or previous style", "↓ ↑"), *self.history.keys, *keys])
        self.tabs, self._stack = {}, QStackedWidget()
        for name, view in self.views.items():
            self.tabs[name] = tab = button(name, _native(tab_keys[name]), partial(self.go, name), "tab")
            tab.setCheckable(True)
            tab.setAutoExclusive(True)
            self._stack.addWidget(view)
        logo, self.lamp, self.state = label(), label("●"), label(kind="muted")
        logo.setPixmap(icon("logo", ACCENT).pixmap(22))
        more = button("", "Commands and their shortcuts", None, "flat", "menu")
        more.setMenu(self._menu(more, commands))
        tabs = framed(row(*self.tabs.values(), gap=0), margins=(16, 0))
        status = (self.lamp, self.state, more)
        top = framed(row(logo, label("Retimbre", "brand"), tabs, self.history, None, *status), "bar", (14, 0))

        self.notice, self.message = Notice(""), Line()
        self.remedy = button("", "", self._act)
        self.dismiss = button("", "Dismiss", partial(self._tell, Notice("")), "flat", "close")
        bottom = framed(row((self.message, 1), self.remedy, self.dismiss), "bar", (14, 0))
        bottom.setFixedHeight(36)
        self._fade = QTimer(self)
        self._fade.setSingleShot(True)
        self._fade.timeout.connect(self.dismiss.click)
        body = framed(row(self._stack), margins=(GAP, GAP))
        self.setCentralWidget(framed(column(top, (body, 1), bottom, gap=0)))
        self._bars = (top, bottom)
        dress(prefs.theme, *self._bars, *self.views.values())

        app_state.notices.posted.connect(self._tell)
        app_state.connection.changed.connect(self._show_engine)
        app_state.playing.changed.connect(self._show_input)
        self.try_.hinted.connect(lambda: self._tell(self.notice))
        self.library.try_pressed.connect(self._try_style)
        self.training.try_pressed.connect(self._try_style)
        self.library.learn_pressed.connect(self._learn_style)
        self.library.outdated.started.connect(partial(self.go, "Training"))
        self.try_.stage.record_pressed.connect(self._offer_recording)
        self.training.new.record_pressed.connect(self._offer_recording)
        self.library.kit_pressed.connect(partial(self._show_style_in, "Kit"))
        self.library.keys_pressed.connect(partial(self._show_style_in, "Play"))
        self.kit.beatbox_pressed.connect(self._offer_beatboxing)
        app_state.recording.recorded.connect(self._use_recording)
        self._show_engine()
        self.resize(1280, 720)
        self.restoreGeometry(self._saved("window"))
        for splitter in self.findChildren(QSplitter):
            splitter.restoreState(self._saved(splitter.objectName()))
        self.go(prefs.view if prefs.view in self.views else "Try")

    @property
    def view(self) -> View:
        return self.views[self.app_state.prefs.view]

    def go(self, name: str) -> None:
        self.app_state.prefs.view = name
        self.tabs[name].setChecked(True)
        dress(self.app_state.prefs.theme, self.view)
        self._stack.setCurrentWidget(self.view)
        self.view.setFocus()
        self._tell(self.notice)

    def switch_theme(self) -> None:
        prefs = self.app_state.prefs
        prefs.theme = "light" if prefs.theme == "dark" else "dark"
        use_palette(prefs.theme)
        dress(prefs.theme, *self._bars, self.view)

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        """A take on its way out to a DAW is no drop."""
        if event and self.view.drop_hint and event.source() is None and accepted_paths(event):
            self.message.say(self.view.drop_hint)
            set_tone(self.message, "ink")

    def dragLeaveEvent(self, event: QDragLeaveEvent | None) -> None:
        self._tell(self.notice)

    def dropEvent(self, event: QDropEvent | None) -> None:
        if event and (paths := accepted_paths(event)):
            self._tell(Notice(""))
            self.view.take_drop(paths, self.view.mapFrom(self, event.position().toPoint()))

    def closeEvent(self, event: QCloseEvent | None) -> None:
        states = {splitter.objectName(): splitter.saveState() for splitter in self.findChildren(QSplitter)}
        for name, state in (states | {"window": self.saveGeometry()}).items():
            self.app_state.prefs.layout[name] = state.toBase64().data().decode()
        self.hide()
        self.app_state.close()

    def _saved(self, name: str) -> QByteArray:
        return QByteArray.fromBase64(self.app_state.prefs.layout.get(name, "").encode())

    def _commands(self, tab_keys: dict[str, str]) -> list[list[_Command]]:
        session, try_ = self.app_state.session, self.try_
        return [
            [
                ("Play or stop", "Space", lambda: self.view.play()),
                ("Before or after", "B", session.switch),
                ("Edit the notes", "E", partial(self._in_try, lambda: session.edit_notes(not session.editing))),
                ("Keep as a take", "Ctrl+R", session.keep),
                ("Vary", "Ctrl+Shift+R", self.app_state.controls.vary),
                ("Save as style…", "Ctrl+S", partial(self._in_try, try_.sound.ask_name)),
            ],
            [
                ("Open audio…", "Ctrl+O", lambda: self.view.browse()),
                ("Open a folder…", "Ctrl+Shift+O", partial(self._in_try, try_.browse_folder)),
                ("Record a clip, or stop", "F9", self._record),
                ("Next clip", "Ctrl+Down", partial(try_.batch.step, 1)),
                ("Previous clip", "Ctrl+Up", partial(try_.batch.step, -1)),
            ],
            [("Find a style", "Ctrl+F", self._find), ("Star the style", "Ctrl+B", self._star)],
            [(name, keys, partial(self.go, name)) for name, keys in tab_keys.items()],
            [("Light or dark", "Ctrl+T", self.switch_theme), ("Close", "Ctrl+Q", self.close)],
        ]

    def _menu(self, parent: QWidget, groups: list[list[_Command]]) -> QMenu:
        menu = QMenu(parent)
        menu.addActions(self.history.actions())
        menu.addSeparator()
        for group in groups:
            for text, keys, command in group:
                action = QAction(text, self)
                action.setShortcut(keys)
                action.triggered.connect(commit_typing)
                action.triggered.connect(lambda _, command=command: command())
                menu.addAction(action)
                self.addAction(action)
            menu.addSeparator()
        return menu

    def _in_try(self, command: Callable[[], object]) -> None:
        self.go("Try")
        command()

    def _find(self) -> None:
        if self.view is not self.try_:
            self.go("Library")
        search = self.try_.styles.search if self.view is self.try_ else self.library.search
        search.setFocus()
        search.selectAll()

    def _star(self) -> None:
        shown = self.library.cards.current if self.view is self.library else None
        self.app_state.library_model.toggle_star(shown.name if shown else self.app_state.prefs.style)

    def _try_style(self, name: str) -> None:
        self._in_try(partial(self.try_.try_style, name))

    def _show_style_in(self, view: str, name: str) -> None:
        self.app_state.controls.choose(name, None)
        self.go(view)

    def _offer_beatboxing(self) -> None:
        self.app_state.playing.set_input("hear", "drums")
        self.go("Play")
        self.app_state.notices.say("Put headphones on, choose the audio input, and beatbox.")

    def _offer_recording(self) -> None:
        self.go("Play")
        self.app_state.notices.say("Put headphones on, choose the audio input and the tempo, and press Record.")

    def _record(self) -> None:
        self.go("Play")
        self.app_state.recording.toggle("clip")

    def _use_recording(self, path: Path, purpose: str) -> None:
        self.go("Try" if purpose == "clip" else "Training")
        self.view.take_files([path])
        step = "Space plays it" if purpose == "clip" else "Drag across the part to keep, and press Save as style"
        self.app_state.notices.say(f"{step}. It is kept as {path}")

    def _learn_style(self, name: str) -> None:
        self.training.learn_stored(name)
        self.go("Training")

    def _tell(self, notice: Notice) -> None:
        self.notice = notice
        self.message.say(notice.text or self.view.idle_hint)
        set_tone(self.message, "bad" if notice.bad else "" if notice.text else "muted")
        self.remedy.setText(notice.action[0] if notice.action else "")
        self.remedy.setVisible(notice.action is not None)
        self.dismiss.setVisible(bool(notice.text))
        self._fade.stop()
        if notice.text and not notice.bad:
            self._fade.start(_GOOD_NEWS_MS)

    def _act(self) -> None:
        action = self.notice.action
        self._tell(Notice(""))
        if action:
            action[1]()

    def _show_input(self) -> None:
        """An open microphone shows in every view."""
        self.tabs["Play"].setText("Play ●" if self.app_state.playing.source else "Play")

    def _show_engine(self) -> None:
        connection = self.app_state.connection
        self.state.setText(connection.summary)
        set_tone(self.lamp, {"off": "bad", "idle": "good"}.get(connection.state, "ink"))


def _native(keys: str) -> str:
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)
