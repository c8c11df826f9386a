"""The Try view's list of takes, and what can be done with one."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtGui import QKeySequence, QShortcut
from PyQt6.QtWidgets import QWidget

from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.takes import COPY_FORMATS, Take
from retimbre_gui.widgets.basic import button, label, panel, reveal, row
from retimbre_gui.widgets.files import ask_to_save
from retimbre_gui.widgets.take_list import TakeList


class TakesPanel(QWidget):
    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._session, self._keeper = app_state.session, app_state.keeper
        session, keeper = self._session, self._keeper
        self.list = TakeList()
        self.rename = button("Name", "Give this take a name (F2, or double-click it)", self.list.rename, "flat")
        self.recall = button("Use its settings", "Set the style and dials as it had them", session.recall, "flat")
        self.export = button(
            "Save a copy", "Write it anywhere, as WAV, FLAC or AIFF", partial(self._with_take, self._export), "flat"
        )
        self.remove = button(
            "Remove", "Take it off this list. Its file stays", partial(self._with_take, keeper.hide), "flat"
        )
        self.folder = button("Folder", "Show the takes' files", partial(keeper.find_folder, reveal), "flat")
        actions = (self.rename, self.recall, self.export, self.remove, self.folder)
        self.setLayout(row(panel(row(label("Takes", "heading"), None, *actions, gap=2), self.list)))

        QShortcut(QKeySequence("F2"), self, self.list.rename)
        self.list.chosen.connect(session.select)
        self.list.starred.connect(keeper.star)
        self.list.renamed.connect(keeper.rename)
        session.changed.connect(self._show)
        self._show()

    def _with_take(self, act: Callable[[Take], object]) -> None:
        if take := self._session.take:
            act(take)

    def _export(self, take: Take) -> None:
        """The format that the take's name asks for is offered first."""
        suffixes = sorted(COPY_FORMATS, key=lambda suffix: not take.file_name.endswith(suffix))
        kinds = ";;".join(f"{COPY_FORMATS[suffix]} (*{suffix})" for suffix in suffixes)
        if file := ask_to_save(self, take.file_name, kinds):
            self._keeper.export(take, file)

    def _show(self) -> None:
        take, ab_loop = self._session.take, self._session.ab_loop
        self.list.list_takes(self._keeper.takes, take, ab_loop.sound.seconds if ab_loop else 0)
        for needs_take in (self.rename, self.recall, self.export, self.remove):
            needs_take.setEnabled(bool(take))
