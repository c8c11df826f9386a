"""The plug-in's window: it chooses one instance's style from the library, or makes one of a dropped sample."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PyQt6.QtWidgets import QLineEdit, QMainWindow

from retimbre_bridge.plugin.window import Shown
from retimbre_gui.cures import for_window
from retimbre_gui.state.history import History
from retimbre_gui.state.library_model import LibraryModel, matching, tags_of
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import read_prefs
from retimbre_gui.widgets.basic import GAP, Choice, Line, button, column, framed, label, panel, row, set_tone
from retimbre_gui.widgets.files import AUDIO_FILES, accepted_paths, ask_for_files
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.style_list import StyleList
from retimbre_gui.widgets.theme import ACCENT, dress, use_palette

_HINT = "Step through the styles while your track plays, or drop any sample here. The dials are in your DAW."


class Chooser(QMainWindow):
    """A list of styles for one slot.

    `choose` is given a style's name. It stays above the DAW, as a plug-in's own editor would.
    """

    def __init__(self, home: Path, choose: Callable[[str], object]) -> None:
        super().__init__(None, Qt.WindowType.WindowStaysOnTopHint)
        notices, theme = Notices(), read_prefs(home)[0].theme
        self._library, self._shown = LibraryModel(home, notices, lambda _: False, History()), Shown(0, "", "", False, 0)
        self.title, self.slot, self.status = Line("title"), label(kind="muted"), label(wrap=True)
        self.search, self.tag = QLineEdit(), Choice("Show only the styles with one tag", "All tags")
        self.search.setPlaceholderText("Search")
        self.list, self.notice = StyleList(), label(_HINT, "muted", wrap=True)
        add = button("Add a sample", "Make a style of any audio file, and play it here", self._browse, "flat", "plus")
        playing = panel(row((self.title, 1), self.slot), self.status)
        styles = panel(row(label("Styles", "heading"), None, add), row(self.search, self.tag), (self.list, 1))
        self.setCentralWidget(body := framed(column(playing, (styles, 1), self.notice), margins=(GAP, GAP)))
        self.setWindowTitle("Retimbre plug-in")
        self.setWindowIcon(icon("logo", ACCENT))
        self.setAcceptDrops(True)
        self.resize(380, 600)
        use_palette(theme)
        dress(theme, body)
        self.list.setFocus()

        self.list.picked.connect(choose)
        self.list.star_pressed.connect(self._library.toggle_star)
        self._library.touched.connect(choose)
        self._library.touched.connect(lambda name: self.list.display(self.list.entries, name))
        notices.posted.connect(lambda notice: self.notice.setText(notice.text))
        notices.posted.connect(lambda notice: set_tone(self.notice, "bad" if notice.bad else "muted"))
        for signal in (self._library.changed, self.search.textChanged, self.tag.activated):
            signal.connect(self._list_styles)

    def display(self, shown: Shown) -> None:
        before, self._shown = self._shown, shown
        self.title.say(shown.style)
        self.slot.setText(f"Slot {shown.slot + 1}")
        self.status.setText(for_window(shown.status))
        set_tone(self.status, "bad" if shown.is_problem else "muted")
        self.list.show_ready({shown.style: not shown.is_problem})
        if shown.slot != before.slot or not self.list.chosen:  # else it may lag behind a user who steps on
            self.list.display(self.list.entries, shown.style)
        if shown.openings != before.openings:
            self.showNormal()
            self.raise_()
            self.activateWindow()

    def dragEnterEvent(self, event: QDragEnterEvent | None) -> None:
        accepted_paths(event)

    def dropEvent(self, event: QDropEvent | None) -> None:
        self._library.add(accepted_paths(event))

    def closeEvent(self, event: QCloseEvent | None) -> None:
        self.hide()
        self._library.close()

    def _browse(self) -> None:
        self._library.add(ask_for_files(self, "Choose audio", AUDIO_FILES))

    def _list_styles(self) -> None:
        entries = [entry for entry in self._library.entries if entry.header.has_audio]
        self.tag.offer(tags_of(entries), self.tag.chosen)
        self.list.display(matching(entries, self.search.text(), self.tag.chosen), self._shown.style)
