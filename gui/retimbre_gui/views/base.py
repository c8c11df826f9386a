"""What the views have in common."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PyQt6.QtCore import QMimeData, QPoint, QTimer
from PyQt6.QtWidgets import QFileDialog, QPushButton, QWidget

from retimbre.audio.encode import slug
from retimbre.audio.names import AUDIO_SUFFIXES
from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import button
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.meter import Meter
from retimbre_gui.widgets.timeline import Timeline

_FRAME_MS = 33


def file_kinds(title: str, suffixes: Iterable[str]) -> str:
    return f"{title} ({' '.join('*' + suffix for suffix in sorted(suffixes))});;All files (*)"


def dropped_paths(data: QMimeData | None) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()] if data else []


class View(QWidget):
    drop_hint = ""
    """What dropping files here does. A view with no hint takes none."""
    idle_hint = ""
    opens = file_kinds("Audio", AUDIO_SUFFIXES)

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self.app_state = app_state

    def take_files(self, paths: Sequence[Path]) -> None:
        """Act on files that were dropped or opened."""

    def take_drop(self, paths: Sequence[Path], place: QPoint) -> None:
        self.take_files(paths)

    def play(self) -> None:
        """The space bar."""
        self.app_state.player.stop()

    def browse(self) -> None:
        if self.drop_hint:
            self.ask_for("Choose audio", self.opens)

    def ask_for(self, title: str, kinds: str) -> None:
        if names := QFileDialog.getOpenFileNames(self, title, "", kinds)[0]:
            self.take_files([Path(name) for name in names])

    def ask_to_save(self, name: str, kinds: str) -> Path | None:
        """The dialog adds the chosen kind's suffix if that is left off, and asks before a file is replaced."""
        dialog = QFileDialog(self, "Save as", "", kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(name).suffix)
        dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.rpartition("*")[2].rstrip(")")))
        dialog.selectFile(name)
        chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        return chosen

    def export_sfz(self, style: str) -> None:
        if file := self.ask_to_save(f"{slug(style)}.sfz", "SFZ instruments (*.sfz)"):
            self.app_state.library_model.export_sfz(style, file)


class InstrumentView(View):
    """It plays the chosen style. Audio that is dropped on it becomes a style, which is then chosen."""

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


class Transport:
    """Ties a play button, a timeline's playhead and perhaps a meter to an A/B loop."""

    def __init__(
        self, app_state: AppState, timeline: Timeline, hint: str, meter: Meter | None = None, *, keys: str = " (Space)"
    ) -> None:
        self._player, self._timeline, self._meter = app_state.player, timeline, meter
        self.ab_loop: ABLoop | None = None
        self.button: QPushButton = button("Play", hint + keys, self.toggle, icon_name="play")
        self.button.setFixedWidth(84)
        self._frames = QTimer(timeline)
        self._frames.timeout.connect(self._follow)
        timeline.sought.connect(self.seek)
        app_state.player.changed.connect(self._show)
        self._show()

    @property
    def playing(self) -> bool:
        return self.ab_loop is not None and self.ab_loop is self._player.ab_loop

    def load(self, ab_loop: ABLoop | None) -> None:
        """If the loop before was playing, this one plays on."""
        if ab_loop is not self.ab_loop:
            playing, self.ab_loop = self.playing, ab_loop
            if playing:
                self._player.toggle(ab_loop)
            self._show()

    def toggle(self) -> None:
        self._player.toggle(self.ab_loop)

    def seek(self, seconds: float) -> None:
        if self.ab_loop:
            self.ab_loop.seek(seconds)
            self._follow()

    def _follow(self) -> None:
        self._timeline.set_playhead(self.ab_loop.position if self.ab_loop else 0)
        if self._meter and self.ab_loop and self.playing:
            self._meter.show_peaks(self.ab_loop.take_peaks())
        elif self._meter:
            self._meter.rest()

    def _show(self) -> None:
        self.button.setEnabled(self.ab_loop is not None)
        self.button.setText("Stop" if self.playing else "Play")
        self.button.setIcon(icon("stop" if self.playing else "play"))
        if self.playing:
            self._frames.start(_FRAME_MS)
        else:
            self._frames.stop()
        self._follow()
