"""The Try view: styles to step through on a clip, and takes of those that are worth keeping."""

from collections.abc import Sequence
from pathlib import Path

from PyQt6.QtCore import QPoint, pyqtSignal
from PyQt6.QtGui import QHideEvent, QShowEvent
from PyQt6.QtWidgets import QAbstractButton, QAbstractSpinBox, QComboBox, QSlider

from retimbre.audio.names import AUDIO_SUFFIXES, CLIP_SUFFIXES
from retimbre.styles.format import SUFFIX
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.base import View
from retimbre_gui.views.batch_bar import BatchBar
from retimbre_gui.views.sound_panel import SoundPanel
from retimbre_gui.views.stage_panel import StagePanel
from retimbre_gui.views.styles_panel import StylesPanel
from retimbre_gui.views.takes_panel import TakesPanel
from retimbre_gui.widgets.basic import row, split
from retimbre_gui.widgets.files import ask_for_files, ask_for_folder, file_kinds

_HINT = "Space plays, the up and down keys step through the styles, and B switches between before and after."
_ROLL_HINT = "Drag a note or its ends, and double-click to draw or delete one. Ctrl+scroll zooms. Right-click for more."


class TryView(View):
    drop_hint = "Drop a clip or a folder in the middle to give it a new sound, or on the list to make a style of it"
    opens = file_kinds("Audio and MIDI", CLIP_SUFFIXES)
    idle_hint = _HINT
    hinted = pyqtSignal()
    """`idle_hint` has changed."""

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self.styles, self.batch, self.sound = StylesPanel(app_state), BatchBar(app_state), SoundPanel(app_state)
        self.stage, self.takes = StagePanel(app_state, self.batch), TakesPanel(app_state)
        middle = split("takes", {self.stage: 460, self.takes: 150}, vertical=True)
        left = split("styles", {self.styles: 236, middle: 700}, 1)
        self.setLayout(row(split("try", {left: 946, self.sound: 304})))
        self.setFocusProxy(self.styles.list)
        self._was_editing = False

        arrows_are_free = (
            self.stage.timeline,
            self.stage.roll,
            self.styles.example,
            *self.findChildren((QSlider, QAbstractButton)),
        )
        for widget in arrows_are_free:
            widget.installEventFilter(self.styles)
        for choice in self.findChildren(QComboBox):
            choice.activated.connect(lambda: self.setFocus())
        for number in self.findChildren(QAbstractSpinBox):  # after Enter, the arrow keys step through styles again
            number.editingFinished.connect(lambda number=number: self.setFocus() if number.hasFocus() else None)
        self.stage.open_pressed.connect(self.browse)
        self.stage.folder_pressed.connect(self.browse_folder)
        self.stage.recalled.connect(lambda path: self.take_files([path]))
        self.stage.roll_shown.connect(self._make_room)
        self.styles.add_pressed.connect(self._browse_examples)
        self.sound.named.connect(lambda: self.setFocus())
        app_state.library_model.touched.connect(lambda name: self.try_style(name) if self.isVisible() else None)

    def showEvent(self, event: QShowEvent | None) -> None:
        self.app_state.session.look_ahead(True)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self.app_state.session.look_ahead(False)

    def try_style(self, name: str) -> None:
        """Audition it alone: on the demo melody, if no clip is open."""
        session = self.app_state.session
        self.styles.show_all()
        self.app_state.controls.choose(name, None)
        if not session.ab_loop and not session.opening:
            session.open_demo()

    def take_files(self, paths: Sequence[Path]) -> None:
        if presets := [path for path in paths if path.suffix.lower() == SUFFIX]:
            self.app_state.library_model.add(presets)
        if clips := [path for path in paths if path not in presets]:
            self.app_state.batch.open(clips, self.app_state.session.open)

    def take_drop(self, paths: Sequence[Path], point: QPoint) -> None:
        if self.styles.rect().contains(self.styles.mapFrom(self, point)):
            self.app_state.library_model.add(paths)
        else:
            self.take_files(paths)

    def play(self) -> None:
        self.stage.transport.toggle()

    def browse_folder(self) -> None:
        if folder := ask_for_folder(self, "Choose a folder of clips"):
            self.take_files([folder])

    def _make_room(self, editing: bool) -> None:
        """The piano roll takes the focus, and the room of the list of takes."""
        self.idle_hint = _ROLL_HINT if editing else _HINT
        self.hinted.emit()
        self.setFocusProxy(self.stage.roll if editing else self.styles.list)
        self.stage.timeline.setFocusProxy(self.stage.roll if editing else None)
        self.takes.setVisible(not editing)
        if self.isVisible() and editing != self._was_editing:
            self.setFocus()
        self._was_editing = editing

    def _browse_examples(self) -> None:
        kinds = file_kinds("Audio and styles", {*AUDIO_SUFFIXES, SUFFIX})
        self.app_state.library_model.add(ask_for_files(self, "Choose a sound to make a style of", kinds))
