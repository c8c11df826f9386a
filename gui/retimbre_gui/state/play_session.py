"""The work in the Play view: the chosen style under the keys or a voice, for as long as that is switched on."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.live.settings import GATE, is_live
from retimbre.settings import Value
from retimbre.styles.format import Header
from retimbre_bridge.play.cues import Preview
from retimbre_bridge.play.outputs import ask
from retimbre_gui.playback.speaker import CURE
from retimbre_gui.state.controls import Controls
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.worker import Worker

if TYPE_CHECKING:
    from concurrent.futures import Future

    from retimbre_bridge.play.keyboard import Keyboard


class PlaySession(QObject):
    """The window's `Keyboard`.

    It plays the Try view's style, and a program change chooses that. It goes on while another view is shown. The Try
    view's dials act on it too.
    """

    changed = pyqtSignal()

    def __init__(self, home: Path, prefs: Prefs, notices: Notices, controls: Controls, worker: Worker) -> None:
        super().__init__()
        self._home, self._prefs, self._notices, self._controls, self._worker = home, prefs, notices, controls, worker
        self.keyboard: Keyboard | None = None
        self.ports: list[str] = []
        self.ports_problem = ""
        self.sources: list[str] = []
        self.source: str | None = None
        """The audio input, from when the user chooses it until playing is switched off."""
        self._asked = self._sounding = self._output = ""
        self._asked_header: Header | None = None
        self._sampling: Future[None] | None = None
        self._closer, self._previewer = Worker(notices), Worker(notices)
        self._holders: dict[object, bool] = {}
        """The views that hold the output, each with whether it shows the dials."""
        self.is_on = False
        """While it is, there is a keyboard, but for the moment in which the last one lets the device go."""
        controls.changed.connect(self._follow_style)
        controls.changed.connect(self._follow_dials)

    @property
    def dials(self) -> dict[str, Value]:
        """Those that were moved, and act live."""
        return {name: value for name, value in self._prefs.settings.items() if is_live(name, value)}

    @property
    def is_up_to_date(self) -> bool:
        """Whether the keys sound the chosen style as it is now."""
        return bool(self.keyboard and self.keyboard.output.is_open and self._sampling and self._sampling.done())

    def start(self) -> None:
        from retimbre_bridge.play.keyboard import Keyboard

        source, self.is_on = self.source or "", True
        if self.keyboard and (self._output, self.keyboard.output.source) != (self._prefs.output or "", source):
            self._close()
        if not self.keyboard and not self._closer.pending:
            self._asked, self._sounding, self._output = "", "", self._prefs.output or ""
            self.keyboard = Keyboard(
                self._home, self._output, source=source, cure=CURE, changed=partial(self._worker.post, self._hear)
            )
            self.keyboard.port = self._prefs.keyboard
            self._follow_dials()
            self._follow_style()
        self.changed.emit()

    def stop(self) -> None:
        self.source, self.is_on = None, False
        self._close()
        self.changed.emit()

    def close(self) -> None:
        """Return once the device is free, and any recording is finished."""
        self.stop()
        self._previewer.close()
        self._closer.close(finish=True)

    def hold(self, holder: object, *, holds: bool, with_dials: bool = True) -> None:
        """A view that is played holds the output. Once none does and there is no input, it is given back.

        In a view that shows no dials, they leave the keys alone.
        """
        if holds:
            self._holders[holder] = with_dials
            self.start()
        else:
            self._holders.pop(holder, None)
            self._worker.post(self._rest)  # after the next view has been shown
        self._follow_dials()

    def hear_from(self, source: str | None) -> None:
        self.source, self._prefs.microphone = source, source or self._prefs.microphone
        self.start()

    def close_input(self) -> None:
        if self.source:
            self.source = None
            self._close()
            self._rest()
            self.changed.emit()

    def set_input(self, name: Literal["hear", "gate"], value: object) -> None:
        setattr(self._prefs, name, value)
        self._follow_dials()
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

        def listed_sources(facts: dict[str, Any]) -> None:
            self.sources = facts.get("inputs", [])
            self.changed.emit()

        self._worker.run(look, listed, lambda error: listed([], str(error)))
        self._worker.run(partial(ask, "retimbre_bridge.play.inputs"), listed_sources)

    def send(self, kind: str, **values: Any) -> None:
        """A mido message. A key that goes down switches playing on."""
        import mido

        if values.get("velocity") and not self.keyboard:
            self.start()
        if self.keyboard:
            self.keyboard.take(mido.Message(kind, **values))

    def preview(self, preview: Preview) -> None:
        self.start()
        if self.keyboard:
            self._previewer.run(partial(self.keyboard.output.send, preview))

    def _close(self) -> None:
        keyboard, self.keyboard = self.keyboard, None
        if keyboard:
            self._closer.run(keyboard.close, lambda _: self.start() if self.is_on else None)

    def _rest(self) -> None:
        if not (self._holders or self.source or self._prefs.keyboard):
            self.stop()

    def _follow_dials(self) -> None:
        if self.keyboard and self.source:
            self.keyboard.output.set(self.dials | {"hear": self._prefs.hear, GATE.name: self._prefs.gate})
        elif self.keyboard:
            self.keyboard.output.set(self.dials if all(self._holders.values()) else {})

    def _follow_style(self) -> None:
        def failed(sampled: "Future[None]") -> None:
            if not sampled.cancelled() and (error := sampled.exception()):
                self._worker.post(partial(self._notices.fail, error))

        header = next((entry.header for entry, _ in self._controls.styles), None)
        if self.keyboard and (self._asked, self._asked_header) != (self._prefs.style, header):
            self._asked, self._asked_header = self._prefs.style, header
            self._sampling = self.keyboard.choose(self._asked)
            self._sampling.add_done_callback(failed)
            self.changed.emit()

    def _hear(self) -> None:
        if self.keyboard and self.keyboard.style and self.keyboard.style != self._sounding:
            self._sounding = self.keyboard.style
            if self.keyboard.by_program:
                self._asked = self._sounding
                self._controls.choose(self._sounding, self._prefs.other)
        self.changed.emit()
