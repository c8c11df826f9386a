"""Recording a clip or an example from the Play view's input, and the recordings that have been made."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from PyQt6.QtCore import QObject, pyqtSignal

from retimbre.audio.decode import open_audio
from retimbre.errors import RetimbreError
from retimbre_bridge.play.inputs import DEFAULT
from retimbre_bridge.play.recording import FOLDER, Record, Tape
from retimbre_bridge.wording import counted
from retimbre_gui.playback.player import Player
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.play_session import PlaySession
from retimbre_gui.state.prefs import Prefs
from retimbre_gui.state.worker import Worker

if TYPE_CHECKING:
    from retimbre_bridge.play.output import Output

Purpose = Literal["clip", "example"]
_MOST_LISTED = 50


class Recording(NamedTuple):
    path: Path
    seconds: float
    bpm: float | None


class RecordSession(QObject):
    """The recorder. With no input open, it opens the last one, or else the system's own, for as long as it records."""

    changed = pyqtSignal()
    recorded = pyqtSignal(Path, str)
    """A finished file, and its purpose."""

    def __init__(
        self, home: Path, prefs: Prefs, notices: Notices, playing: PlaySession, player: Player, worker: Worker
    ) -> None:
        super().__init__()
        self._prefs, self._notices, self._playing, self._player, self._worker = prefs, notices, playing, player, worker
        self.folder = home / FOLDER
        self.recordings: list[Recording] = []
        """The latest first."""
        self.purpose: Purpose | None = None
        """From when a recording is asked for until it is over."""
        self._output: Output | None = None
        self._opened_the_input = False
        self._dropouts_before = 0
        playing.changed.connect(self._follow)

    @property
    def tape(self) -> Tape | None:
        """None until the count-in starts."""
        return self._output.tape if self._output else None

    def toggle(self, purpose: Purpose) -> None:
        if self._output:
            self._output.stop_recording()
        elif self.purpose:
            self._end()
        else:
            self._player.stop()
            self._opened_the_input = not self._playing.source
            self._playing.hear_from(self._playing.source or self._prefs.microphone or DEFAULT)
            self.purpose = purpose
            self._follow()
            self.changed.emit()

    def refresh(self) -> None:
        def show(recordings: list[Recording]) -> None:
            self.recordings = recordings
            self.changed.emit()

        self._worker.run(lambda: list(_recordings_in(self.folder)), show)

    def _follow(self) -> None:
        keyboard, prefs, purpose, tape = self._playing.keyboard, self._prefs, self.purpose, self.tape
        if not purpose:
            return
        if tape:
            if tape.is_over:
                self._finish(tape, purpose)
        elif not self._playing.source:
            self._end()
        elif keyboard and keyboard.output.is_hearing:
            if keyboard.style or keyboard.style_problem:
                self._output, self._dropouts_before = keyboard.output, keyboard.output.dropouts
                order = Record(self.folder, purpose, prefs.click_bpm, prefs.beats_per_bar, prefs.count_in, prefs.click)
                self._output.record(order._replace(fills_bar=purpose == "clip"))
                self._notices.say("Come in after the count-in. Stop, or F9, ends the recording.")
                self.changed.emit()
        elif keyboard and (problem := keyboard.output.problem or keyboard.output.input_problem):
            self._end()
            self._notices.warn(f"Nothing was recorded. {problem}")

    def _finish(self, tape: Tape, purpose: Purpose) -> None:
        dropouts = self._output.dropouts - self._dropouts_before if self._output else 0
        self._end()
        self.refresh()
        if tape.path:
            self.recorded.emit(Path(tape.path), purpose)
        if tape.problem:
            self._notices.warn(f"{tape.problem} What came before that is kept." if tape.path else tape.problem)
        elif dropouts and tape.path:
            self._notices.warn(f"The audio dropped out {counted(dropouts, 'time')}, so listen for gaps in {tape.path}")

    def _end(self) -> None:
        self.purpose = self._output = None
        if self._opened_the_input:
            self._playing.close_input()
        self.changed.emit()


def _recordings_in(folder: Path) -> Iterator[Recording]:
    times = {}
    for path in folder.glob("[!.]*.wav"):
        with suppress(OSError):
            times[path] = path.stat().st_mtime
    for path in sorted(times, key=times.__getitem__, reverse=True)[:_MOST_LISTED]:
        with suppress(RetimbreError), open_audio(path) as stream:
            tempo = stream.metadata.tempo
            yield Recording(path, stream.seconds, tempo.bpm if tempo else None)
