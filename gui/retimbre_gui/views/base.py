"""What the views have in common."""

from collections.abc import Sequence
from pathlib import Path

from PyQt6.QtCore import QPoint
from PyQt6.QtWidgets import QWidget

from retimbre.audio.encode import slug
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.files import AUDIO_FILES, ask_for_files, ask_to_save


class View(QWidget):
    """One tab of the window."""

    drop_hint = ""
    """What dropping files here does. A view with no hint takes none."""
    idle_hint = ""
    opens = AUDIO_FILES

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.app_state = app_state

    def take_files(self, paths: Sequence[Path]) -> None:
        """Act on files that were dropped or opened."""

    def take_drop(self, paths: Sequence[Path], point: QPoint) -> None:
        self.take_files(paths)

    def play(self) -> None:
        """The space bar."""
        self.app_state.player.stop()

    def browse(self) -> None:
        if self.drop_hint:
            self.ask_for("Choose audio", self.opens)

    def ask_for(self, title: str, kinds: str) -> None:
        if paths := ask_for_files(self, title, kinds):
            self.take_files(paths)

    def export_sfz(self, style: str) -> None:
        if file := ask_to_save(self, f"{slug(style)}.sfz", "SFZ instruments (*.sfz)"):
            self.app_state.library_model.export_sfz(style, file)


class InstrumentView(View):
    """A view that plays the chosen style. Audio that is dropped on it becomes a style, which is then chosen."""

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        app_state.library_model.touched.connect(self._choose_touched)

    def take_files(self, paths: Sequence[Path]) -> None:
        self.app_state.library_model.add(paths)

    def export_chosen(self) -> None:
        self.export_sfz(self.app_state.prefs.style)

    def _choose_touched(self, name: str) -> None:
        if self.isVisible() and name != self.app_state.prefs.style:
            self.app_state.controls.choose(name, None)
