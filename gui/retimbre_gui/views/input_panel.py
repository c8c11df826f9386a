"""The Play view's side: the dials and, while an audio input is open, its meter and gate and what it is."""

from dataclasses import asdict

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QGridLayout, QWidget

from retimbre.live.settings import GATE, LIVE_SETTINGS, decided
from retimbre.methods.registry import instant_method
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import Choice, Slider, column, framed, label, panel, row, scrolled
from retimbre_gui.widgets.dials import Dials
from retimbre_gui.widgets.meter import Meter

_FLOOR_DB = -72
_HEARD = {"line": "A voice, or one note at a time", "chords": "Chords", "drums": "Beatbox or drums"}
_IDLE_FOR_KEYS = ("mix", "keep_below", "words", "register")  # which need an audio input


class InputPanel(QWidget):
    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, playing, controls = app_state, app_state.playing, app_state.controls
        self.meter, self.hear = Meter("the input", _FLOOR_DB), Choice("What comes in")
        self.gate, self.gate_text = Slider(-_FLOOR_DB, GATE.help), label(kind="muted")
        self.gate.setAccessibleName("Gate")
        self.gate_text.setFixedWidth(50)
        self.dials = Dials([one for one in LIVE_SETTINGS if one.name != "hear"], 8)
        grid = QGridLayout()
        grid.setColumnStretch(1, 1)
        lines = {"Level": row(self.meter), "Gate": row((self.gate, 1), self.gate_text), "Hear": row(self.hear)}
        for line, (name, controls_of) in enumerate(lines.items()):
            grid.addWidget(label(name), line, 0)
            grid.addLayout(controls_of, line, 1)
        self._listening = framed(column(label("Input", "heading"), grid))
        self.setLayout(row(panel(self._listening, label("Sound", "heading"), (scrolled(self.dials, None), 1))))
        self.setFixedWidth(330)
        for slider in self.findChildren(Slider):  # the computer's keys stay the piano's
            slider.setFocusPolicy(Qt.FocusPolicy.TabFocus)

        self.gate.valueChanged.connect(lambda step: playing.set_input("gate", float(step + _FLOOR_DB)))
        self.hear.activated.connect(lambda index: playing.set_input("hear", list(_HEARD)[index]))
        self.dials.edited.connect(controls.set)
        for signal in (playing.changed, controls.changed):
            signal.connect(self._show)
        self._show()

    def _show(self) -> None:
        prefs, controls, playing = self._app_state.prefs, self._app_state.controls, self._app_state.playing
        self._listening.setVisible(bool(playing.source))
        if not playing.source:
            self.meter.clear()
        self.meter.gate_db = prefs.gate
        self.gate.put(round(prefs.gate - _FLOOR_DB))
        self.gate_text.setText(f"{prefs.gate:.0f} dB")
        self.hear.offer(list(_HEARD.values()), _HEARD[prefs.hear])
        stored = controls.styles[0][0].header.settings if controls.styles else {}
        values = asdict(decided(playing.dials, stored, listen=bool(playing.source)))
        idle = () if playing.source else _IDLE_FOR_KEYS
        self.dials.display(values | {"method": instant_method().name}, playing.dials, idle=idle)
