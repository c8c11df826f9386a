"""What the four views have in common."""

from collections.abc import Sequence
from pathlib import Path

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QFileDialog, QPushButton, QWidget

from retimbre.audio.decode import AUDIO_SUFFIXES
from retimbre_gui.deck import Deck
from retimbre_gui.icons import icon
from retimbre_gui.studio import Studio
from retimbre_gui.timeline import Timeline
from retimbre_gui.widgets import button

AUDIO_FILES = f"Audio ({' '.join('*' + suffix for suffix in sorted(AUDIO_SUFFIXES))});;All files (*)"
_FRAME_MS = 33


class View(QWidget):
    drop_hint = ""
    """What dropping files here does. A view with no hint takes none."""
    idle_hint = ""

    def __init__(self, studio: Studio) -> None:
        super().__init__()
        self.studio = studio

    def take_files(self, paths: Sequence[Path]) -> None:
        """Act on files that were dropped or opened."""

    def play(self) -> None:
        """The space bar."""
        self.studio.player.stop()

    def browse(self) -> None:
        if self.drop_hint:
            self.ask_for("Choose audio", AUDIO_FILES)

    def ask_for(self, title: str, kinds: str) -> None:
        if names := QFileDialog.getOpenFileNames(self, title, "", kinds)[0]:
            self.take_files([Path(name) for name in names])

    def ask_to_save(self, name: str, kinds: str) -> Path | None:
        """The dialog adds the suffix of `name` if it is left off, and asks before a file is replaced."""
        dialog = QFileDialog(self, "Save as", "", kinds)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(name).suffix)
        dialog.selectFile(name)
        chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
        dialog.deleteLater()
        return chosen


class Transport:
    """Ties a play button and a timeline's playhead to a deck."""

    def __init__(self, studio: Studio, timeline: Timeline, hint: str) -> None:
        self._player, self._timeline = studio.player, timeline
        self.deck: Deck | None = None
        self.button: QPushButton = button("Play", f"{hint} (Space)", self.toggle, picture="play")
        self.button.setFixedWidth(84)
        self._frames = QTimer(timeline)
        self._frames.timeout.connect(self._follow)
        timeline.sought.connect(self._seek)
        studio.player.changed.connect(self._show)
        self._show()

    @property
    def playing(self) -> bool:
        return self.deck is not None and self.deck is self._player.deck

    def load(self, deck: Deck | None) -> None:
        """If the deck before was playing, this one plays on."""
        if deck is not self.deck:
            playing, self.deck = self.playing, deck
            if playing:
                self._player.toggle(deck)
            self._show()

    def toggle(self) -> None:
        self._player.toggle(self.deck)

    def _seek(self, seconds: float) -> None:
        if self.deck:
            self.deck.seek(seconds)
            self._follow()

    def _follow(self) -> None:
        self._timeline.set_playhead(self.deck.position if self.deck else 0)

    def _show(self) -> None:
        self.button.setEnabled(self.deck is not None)
        self.button.setText("Stop" if self.playing else "Play")
        self.button.setIcon(icon("stop" if self.playing else "play"))
        if self.playing:
            self._frames.start(_FRAME_MS)
        else:
            self._frames.stop()
        self._follow()
