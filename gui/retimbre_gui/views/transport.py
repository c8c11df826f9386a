"""The play button of a timeline."""

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QPushButton

from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import FRAME_MS, button
from retimbre_gui.widgets.icons import icon
from retimbre_gui.widgets.meter import Meter
from retimbre_gui.widgets.timeline import Timeline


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
            self._frames.start(FRAME_MS)
        else:
            self._frames.stop()
        self._follow()
