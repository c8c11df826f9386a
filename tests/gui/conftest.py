import os

import pytest
from PyQt6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PyQt6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QApplication, QFileDialog

from jacks import jack_server
from retimbre_bridge.client import Client
from retimbre_gui.app import open_window
from retimbre_gui.state import auditions
from retimbre_gui.state.engine_connection import EngineConnection
from serving import PATIENCE_S, holding, serving

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
PATIENCE_MS = PATIENCE_S * 1000
LEFT = Qt.MouseButton.LeftButton


class User:
    """Works the real widgets with mouse and key events, and only those that are visible and enabled."""

    def __init__(self, qtbot, home):
        self._qtbot, self._closed, self.home, self._unread = qtbot, False, home, []
        self.window = open_window(home)
        self.app_state = self.window.app_state
        self.app_state.notices.posted.connect(lambda: self._unread.append(self.window.message.whole))
        self.window.activateWindow()
        self.until(lambda: self.app_state.library_model.entries and self.window.isActiveWindow())

    def until(self, condition):
        """What the condition gave when it was first true."""
        answers = []
        self._qtbot.waitUntil(lambda: answers.append(condition()) or bool(answers[-1]), timeout=PATIENCE_MS)
        return answers[-1]

    def sees(self, words):
        """Wait until the notice line has said this, since the last thing that was waited for."""
        at, _ = self.until(lambda: next(((at, line) for at, line in enumerate(self._unread) if words in line), None))
        del self._unread[: at + 1]

    def play_through_jack(self):
        engine = self.go("Engine")
        self.pick(
            engine.output, self.until(lambda: next((o for o in self.app_state.player.outputs if "JACK" in o), ""))
        )

    def go(self, name):
        self.click(self.window.tabs[name])
        return self.window.view

    def click(self, widget):
        self.until(lambda: widget.isVisible() and widget.isEnabled())
        QTest.mouseClick(widget, LEFT)

    def click_row(self, view, row, column=0):
        QTest.mouseClick(view.viewport(), LEFT, pos=view.visualRect(view.model().index(row, column)).center())

    def press(self, keys):
        QTest.keySequence(QApplication.focusWidget() or self.window, QKeySequence(keys))

    def type(self, field, text, enter=True):
        field.setFocus()
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)
        if enter:
            QTest.keyClick(field, Qt.Key.Key_Return)

    def pick(self, choice, text):
        self.until(lambda: choice.findText(text) >= 0)
        choice.setCurrentText(text)
        choice.activated.emit(choice.currentIndex())

    def drag(self, timeline, start, end):
        first, last = (QPoint(round(timeline.x_of(time)), 40) for time in (start, end))
        QTest.mousePress(timeline, LEFT, pos=first)
        QTest.mouseMove(timeline, last)
        QTest.mouseRelease(timeline, LEFT, pos=last)

    def drop(self, *paths, on=None):
        """Return the action that the window took, of the move and the copy on offer."""
        place = on.mapTo(self.window, on.rect().center()) if on else QPoint(400, 300)
        data, offered = QMimeData(), Qt.DropAction.MoveAction | Qt.DropAction.CopyAction
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        shift = Qt.KeyboardModifier.ShiftModifier
        QApplication.sendEvent(self.window, QDragEnterEvent(place, offered, data, LEFT, shift))
        QApplication.sendEvent(self.window, event := QDropEvent(QPointF(place), offered, data, LEFT, shift))
        return event.dropAction()

    def open(self, path):
        self.go("Try")
        before = self.app_state.session.ab_loop
        self.drop(path)
        return self.until(lambda: self.app_state.session.ab_loop is not before and self.app_state.session.ab_loop)

    def choose(self, style):
        styles = self.window.try_.styles.list
        row = self.until(lambda: [at for at, entry in enumerate(styles.entries) if entry.name == style])[0]
        styles.scrollTo(styles.model().index(row, 0))
        self.click_row(styles, row)

    def audition(self):
        """Return that of the controls as they stand, once it is there."""
        return self.until(lambda: self.app_state.session.audition)

    def unfold_dials(self):
        dials = self.window.try_.sound.dials
        self.click(dials.advanced)
        return dials.rows

    def keep(self):
        """Return the new take, once it can be heard."""
        session, known = self.app_state.session, len(self.app_state.keeper.takes)
        self.click(self.window.try_.sound.keep)
        self.until(lambda: len(self.app_state.keeper.takes) > known)
        self.until(lambda: session.take and session.ab_loop.patch and self.hears(session.take))
        self.sees("is ready")
        return session.take

    def hears(self, take):
        return self.app_state.session.ab_loop.patch.sound.name == take.path.stem

    def select_style(self, name):
        library = self.go("Library")
        self.until(lambda: name in (entry.name for entry in library.cards.entries))
        self.click_row(library.cards, [entry.name for entry in library.cards.entries].index(name))
        assert library.name.text() == name
        return library

    def close(self):
        if not self._closed:
            self._closed = self.window.close()
            self.window.deleteLater()


@pytest.fixture
def launch(qtbot, monkeypatch):
    """Opens a window on a home. It reaches no JACK server but a test's own.

    To save time, it auditions only the chosen style and the next, in one process that starts when it is needed.
    """
    monkeypatch.setattr(auditions, "MOST_AHEAD", 2)
    monkeypatch.setattr(auditions, "MOST_PROCESSES", 1)
    monkeypatch.setattr(auditions.Auditions, "warm_up", lambda *_: None)
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")
    monkeypatch.setenv("JACK_DEFAULT_SERVER", f"retimbre-test-{os.getpid()}")
    users = []

    def launch(home):
        users.append(User(qtbot, home))
        return users[-1]

    yield launch
    for user in users:
        user.close()


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.setattr(EngineConnection, "start", lambda _: None)


@pytest.fixture
def alone(no_engine, launch, home):
    """A user whose window has no engine."""
    return launch(home)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """One real engine for all of these tests."""
    with serving(tmp_path_factory.mktemp("window-engine"), env=holding()) as served:
        yield Client(served.home, "Reaper")


@pytest.fixture
def user(client, launch):
    (client.home / "window.json").unlink(missing_ok=True)
    user = launch(client.home)
    user.until(lambda: user.app_state.connection.overview)
    return user


@pytest.fixture
def save_as(monkeypatch):
    """Answers the next save dialogs with a path."""
    return lambda path: monkeypatch.setattr(QFileDialog, "exec", lambda dialog: dialog.selectFile(str(path)) or 1)


@pytest.fixture
def jack(launch):
    with jack_server() as server:
        yield server
