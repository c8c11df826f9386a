"""The Play view: a style as an instrument, and the recorder."""

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtGui import QHideEvent, QShowEvent

from retimbre_gui.cures import for_window
from retimbre_gui.state.app_state import AppState
from retimbre_gui.views.base import InstrumentView
from retimbre_gui.views.input_panel import InputPanel
from retimbre_gui.views.record_panel import RecordPanel
from retimbre_gui.widgets.basic import FRAME_MS, Choice, Line, Slider, button, column, label, panel, row, set_tone
from retimbre_gui.widgets.piano import Piano

_WHEEL = 8192  # steps of the bend to each side
_SUSTAIN = 64  # the pedal's controller
_WORKS = "From a MIDI input, velocity, pitch bend, the sustain pedal and program changes work."
_ADVICE = {
    (False, False): "Sing or play. While you play keys, they give the notes, and Words gives them your words.",
    (False, True): "Only drum hits are heard. To sing a line, choose a voice under Hear.",
    (True, False): "This style is a drum kit. To beatbox it, choose that under Hear.",
    (True, True): "Beatbox, or tap. What you do is heard as a kick, a snare or a hat, and plays that pad.",
}
"""With an audio input: by whether the style is a kit, and whether drums are listened for."""


class PlayView(InstrumentView):
    drop_hint = "Drop a sample, or a folder of them, to play it as an instrument"
    idle_hint = (
        "Play with A to L and the row above. Z and X change the octave, C and V the velocity. Space is the pedal."
    )

    def __init__(self, app_state: AppState) -> None:
        super().__init__(app_state)
        self._playing = playing = app_state.playing
        self.title, self.status, self.typing = Line("title"), label(wrap=True), label(kind="muted")
        self.style_ = Choice("The sound to play")
        self.port = Choice("A keyboard, or a virtual cable from a DAW", "No MIDI input")
        self.source = Choice("A microphone or an instrument to play through the style", "No audio input")
        self.input, self.record = InputPanel(app_state), RecordPanel(app_state)
        rescan = button("Rescan", "Look for inputs again", playing.rescan)
        self.power = button("", "While it is on, Retimbre holds the audio output", self.play, "primary")
        self.power.setFixedWidth(96)
        self.export = button("Export SFZ", "Save this style as an instrument for any sampler", self.export_chosen)
        self.piano, self.wheel = Piano(), Slider(2 * _WHEEL - 1, "Pitch bend. It springs back")
        self.wheel.setObjectName("crossfader")
        self.wheel.setFixedWidth(180)
        self.wheel.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.wheel.setValue(_WHEEL)
        self.setFocusProxy(self.piano)
        named = {"Style": self.style_, "Audio input": self.source, "MIDI input": self.port}
        choices = row(*(part for name, one in named.items() for part in (label(name, "muted"), (one, 1))), rescan)
        top = panel(row((self.title, 1), self.export, self.power), choices, self.status)
        keys = panel(None, (self.piano, 9), row(label("Bend", "muted"), self.wheel, None, self.typing), None)
        left = column((self.record, 1), (keys, 1), gap=10)
        self.setLayout(column(top, (row((left, 1), self.input, gap=10), 1), gap=10))

        self._frames = QTimer(self)
        self._frames.timeout.connect(self._animate)
        self.style_.activated.connect(lambda: app_state.controls.choose(self.style_.chosen, app_state.prefs.other))
        self.port.activated.connect(lambda: playing.listen_to(self.port.chosen))
        self.source.activated.connect(lambda: playing.hear_from(self.source.chosen))
        for signal in (self.style_.activated, self.source.activated, self.port.activated, self.power.clicked):
            signal.connect(lambda: self.piano.setFocus())
        self.piano.struck.connect(lambda key, velocity: playing.send("note_on", note=key, velocity=velocity))
        self.piano.pedalled.connect(
            lambda down: playing.send("control_change", control=_SUSTAIN, value=127 if down else 0)
        )
        self.wheel.valueChanged.connect(lambda value: playing.send("pitchwheel", pitch=value - _WHEEL))
        self.wheel.sliderReleased.connect(lambda: self.wheel.setValue(_WHEEL))
        self.wheel.actionTriggered.connect(self._ignore_clicks)
        for signal in (playing.changed, app_state.controls.changed, self.piano.adjusted):
            signal.connect(self._show)
        self._show()

    def play(self) -> None:
        self._playing.stop() if self._playing.is_on else self._playing.start()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._frames.start(FRAME_MS)
        self._playing.rescan()
        self._playing.hold(self, holds=True)

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._frames.stop()
        self._playing.hold(self, holds=False)

    def _animate(self) -> None:
        keyboard = self._playing.keyboard
        self.piano.light(keyboard.keys_down if keyboard else set())
        if keyboard and self._playing.source:
            self.input.meter.show_peaks([keyboard.output.report.peak] * 2)

    def _ignore_clicks(self) -> None:
        """A click beside the wheel's handle would leave it bent."""
        if not self.wheel.isSliderDown():
            self.wheel.setSliderPosition(_WHEEL)

    def _show(self) -> None:
        prefs, keyboard = self.app_state.prefs, self._playing.keyboard
        self.style_.offer(self.app_state.library_model.names, prefs.style)
        self.port.offer(self._playing.ports, prefs.keyboard)
        self.source.offer(self._playing.sources, self._playing.source)
        self.power.setText("Turn off" if self._playing.is_on else "Turn on")
        self.typing.setText(f"A plays C{self.piano.first // 12 - 1}, at velocity {self.piano.velocity}")
        problem = keyboard and next(iter(keyboard.problems), None)
        if not self._playing.is_on:
            title, status = "Off", "The audio output is free for your DAW. Press a key to play again."
        elif keyboard and keyboard.style == prefs.style and keyboard.output.is_open:
            title = f"Playing {keyboard.style}"
            status = (
                _ADVICE[keyboard.is_kit, prefs.hear == "drums"]
                if self._playing.source
                else self._playing.ports_problem or _WORKS
            )
        else:
            title, status = "Cannot play" if problem else f"Getting {prefs.style} ready…", ""
        self.title.say(title)
        self.status.setText(for_window(problem or status or " "))
        set_tone(self.status, "bad" if problem else "muted")
