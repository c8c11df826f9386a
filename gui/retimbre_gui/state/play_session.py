"""The work in the Play view: the chosen style under the keys, for as long as that is switched on."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre_gui.playback.speaker import CURE
from retimbre_gui.state.controls import Controls
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.worker import Worker

if TYPE_CHECKING:
    from concurrent.futures import Future

    from retimbre_bridge.play.keyboard import Keyboard


class PlaySession(QObject):
    """It plays the Try view's style, and a program change chooses that. It goes on while another view is shown."""

    changed = pyqtSignal()

    def __init__(self, home: Path, prefs: Prefs, notices: Notices, controls: Controls, worker: Worker) -> None:
        super().__init__()
        self._home, self._prefs, self._notices, self._controls, self._worker = home, prefs, notices, controls, worker
        self.keyboard: Keyboard | None = None
        self.ports: list[str] = []
        self.ports_problem = ""
        self._asked = self._sounding = self._output = ""
        controls.changed.connect(self._follow_style)

    def start(self) -> None:
        from retimbre_bridge.play.keyboard import Keyboard

        if self.keyboard and self._output != (self._prefs.output or ""):
            self.stop()
        if not self.keyboard:
            self._asked, self._sounding, self._output = "", "", self._prefs.output or ""
            self.keyboard = Keyboard(
                self._home, self._output, cure=CURE, changed=partial(self._worker.post, self._hear)
            )
            self.keyboard.port = self._prefs.keyboard
            self._follow_style()
            self.changed.emit()

    def stop(self) -> None:
        if keyboard := self.keyboard:
            self.keyboard = None
            keyboard.close()
            self.changed.emit()

    def listen_to(self, port: str | None) -> None:
        self._prefs.keyboard = port
        if self.keyboard:
            self.keyboard.port = port
        self.start()

    def rescan(self) -> None:
        def look() -> list[str]:
            from retimbre_bridge.transports.midi_input import offered_names

            return offered_names()

        def listed(ports: list[str], problem: str = "") -> None:
            self.ports, self.ports_problem = ports, problem
            self.changed.emit()

        self._worker.run(look, listed, lambda error: listed([], str(error)))

    def send(self, kind: str, **values: Any) -> None:
        """A mido message. A key that goes down switches playing on."""
        import mido

        if values.get("velocity"):
            self.start()
        if self.keyboard:
            self.keyboard.take(mido.Message(kind, **values))

    def _follow_style(self) -> None:
        def failed(sampled: "Future[None]") -> None:
            if not sampled.cancelled() and (error := sampled.exception()):
                self._worker.post(partial(self._notices.fail, error))

        if self.keyboard and self._asked != self._prefs.style:
            self._asked = self._prefs.style
            self.keyboard.choose(self._asked).add_done_callback(failed)
            self.changed.emit()

    def _hear(self) -> None:
        if self.keyboard and self.keyboard.style and self.keyboard.style != self._sounding:
            self._sounding = self.keyboard.style
            if self.keyboard.by_program:
                self._asked = self._sounding
                self._controls.choose(self._sounding, self._prefs.other)
        self.changed.emit()
