"""The Play view's recorder: the click, the two record buttons, and the recordings so far."""

import math
from functools import partial
from typing import get_args

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QWidget

from retimbre_bridge.wording import counted
from retimbre_gui.formatting import clock
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.prefs import CLICK_BPMS, MOST_BEATS, MOST_COUNT_IN
from retimbre_gui.state.record_session import Purpose, Recording
from retimbre_gui.widgets.basic import (
    FRAME_MS,
    Choice,
    Line,
    Number,
    button,
    label,
    panel,
    reveal,
    row,
    set_tone,
    toggle,
)
from retimbre_gui.widgets.icons import RED, icon
from retimbre_gui.widgets.table import Table

_METERS = [f"{beats}/4" for beats in range(1, MOST_BEATS + 1)]
_COUNT_INS = ["No count-in", *(f"Count in {counted(bars, 'bar')}" for bars in range(1, MOST_COUNT_IN + 1))]
_BUTTONS: dict[Purpose, tuple[str, str]] = {
    "clip": ("Record a clip", "Sing, play or beatbox a part, and then try it in any style (F9)"),
    "example": ("Record an example", "Record a sound, and then trim it and save it as a style"),
}


def _cells(recording: Recording) -> list[str]:
    return [recording.path.stem, clock(recording.seconds, 1), f"{recording.bpm:g} BPM" if recording.bpm else ""]


class RecordPanel(QWidget):
    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._prefs, self._recording = app_state.prefs, (recording := app_state.recording)
        self.buttons = {one: button("", _BUTTONS[one][1], partial(recording.toggle, one)) for one in get_args(Purpose)}
        self.counter = Line("title")
        self.tempo = Number(*CLICK_BPMS, 2, "The click's tempo, which the recording keeps", " BPM")
        self.tempo.setAccessibleName("Tempo")
        self.tempo.setSingleStep(1)
        self.tempo.setFixedWidth(96)
        self.meter, self.count_in = Choice("Beats in a bar"), Choice("The clicks before the recording starts")
        self.count_in.setMinimumContentsLength(12)
        self.click = toggle("Click", "Whether the click goes on after the count-in", partial(self._set, "click"))
        self.table = Table[Recording](
            {"Recording": 230, "Length": 80, "Tempo": 0}, "Each recording is kept here.", key=lambda one: one.path
        )
        self.table.setAccessibleName("Recordings")
        self.as_clip = button("Use as clip", "Open it in the Try view", partial(self._use, "clip"))
        self.as_example = button("Make a style", "Trim it, and save it as a style", partial(self._use, "example"))
        self.folder = button("Open folder", "Show the recordings' files", partial(reveal, recording.folder))
        self.setLayout(
            row(
                panel(
                    row(label("Record", "heading"), None, self.tempo, self.meter, self.count_in, self.click),
                    row(*self.buttons.values(), (self.counter, 1)),
                    (self.table, 1),
                    row(self.as_clip, self.as_example, None, self.folder),
                )
            )
        )
        for one in self.buttons.values():
            one.setFixedWidth(156)
        self.counter.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

        self._frames = QTimer(self)
        self._frames.timeout.connect(self._count)
        self.tempo.valueChanged.connect(partial(self._set, "click_bpm"))
        self.meter.activated.connect(lambda index: self._set("beats_per_bar", index + 1))
        self.count_in.activated.connect(partial(self._set, "count_in"))
        self.table.doubleClicked.connect(self.as_clip.click)
        recording.changed.connect(self._show)
        self._show()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._recording.refresh()

    def _set(self, name: str, value: object) -> None:
        setattr(self._prefs, name, value)

    def _use(self, purpose: Purpose) -> None:
        if chosen := self.table.current:
            self._recording.recorded.emit(chosen.path, purpose)

    def _show(self) -> None:
        prefs, purpose, recordings = self._prefs, self._recording.purpose, self._recording.recordings
        for one, pressed in self.buttons.items():
            pressed.setText("Stop" if one == purpose else _BUTTONS[one][0])
            pressed.setAccessibleName(pressed.text())
            pressed.setIcon(icon("stop" if one == purpose else "record", RED))
            pressed.setEnabled(purpose in (None, one))
        self.tempo.put(prefs.click_bpm)
        self.meter.offer(_METERS, _METERS[prefs.beats_per_bar - 1])
        self.count_in.offer(_COUNT_INS, _COUNT_INS[prefs.count_in])
        self.click.setChecked(prefs.click)
        for part in (self.tempo, self.meter, self.count_in, self.click):
            part.setEnabled(not purpose)
        if recordings != self.table.rows:
            self.table.display(recordings, _cells, next(iter(recordings), None))
        for part in (self.as_clip, self.as_example, self.folder):
            part.setEnabled(bool(recordings) and not purpose)
        self._frames.start(FRAME_MS) if purpose else self._frames.stop()
        self._count()

    def _count(self) -> None:
        tape, per_bar = self._recording.tape, self._prefs.beats_per_bar
        if tape:
            bar, beat = divmod(math.floor(tape.seconds * self._prefs.click_bpm / 60 + 1e-6), per_bar)
            self.counter.say(f"Count-in  {beat + 1}" if bar < 0 else f"Recording  bar {bar + 1}, beat {beat + 1}")
        else:
            self.counter.say("Opening the input…" if self._recording.purpose else "")
        set_tone(self.counter, "bad" if tape and tape.seconds >= 0 else "muted")
