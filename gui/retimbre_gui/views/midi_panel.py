"""The MIDI input, and which of its knobs and pads do what."""

import sys
from collections.abc import Callable

from PyQt6.QtWidgets import QWidget

from retimbre.front_row import label_of
from retimbre.settings import SETTINGS
from retimbre_bridge.client import Client
from retimbre_bridge.midimap import ACTIONS, ANY_METHOD, CONTROLLABLE, TARGETS, MidiMap
from retimbre_bridge.transports.midi_input import EXCLUSIVE
from retimbre_gui.cures import for_window
from retimbre_gui.state.engine_connection import EngineConnection
from retimbre_gui.widgets.basic import Choice, button, label, panel, row, set_tone
from retimbre_gui.widgets.table import Table

_HELP = {**{name: setting.help for name, setting in SETTINGS.items()}, **{str(k): v for k, v in ACTIONS.items()}}
_HELP[ANY_METHOD] = "Choose among all the methods. The Method control has only the first four."


class MidiPanel(QWidget):
    def __init__(self, connection: EngineConnection) -> None:
        super().__init__()
        self._connection, self._ports, self._problem, self._target = connection, list[str](), "", TARGETS[0]
        self._listed_by: int | None = None
        self.port = Choice("The controller or virtual cable to listen to", "No MIDI input")
        self.status = label(wrap=True)
        self.table = Table[str]({"Control": 150, "Moved by": 0}, "", key=str)
        self.learn = button("Learn", "Give the chosen control to the next knob or pad you touch", self._learn)
        self.learn.setCheckable(True)
        self.clear = button("Clear", "Take the chosen control off MIDI", self._clear)
        rescan = button("Rescan", "Look for MIDI inputs again", self.rescan)
        parts = row((self.port, 1), rescan), self.status, (self.table, 1), row((self.learn, 1), (self.clear, 1))
        self.setLayout(row(panel(label("MIDI", "heading"), *parts)))
        self.port.activated.connect(self._choose_port)
        self.table.chosen.connect(self._choose_target)
        self.table.doubleClicked.connect(self.learn.click)
        connection.changed.connect(self._show)
        self._show()

    def rescan(self) -> None:
        def listed(ports: list[str], problem: str = "") -> None:
            self._ports, self._problem = ports, problem
            self._show()

        if self._connection.overview:
            self._listed_by = self._connection.overview.pid
            self._connection.ask(Client.midi_ports, listed, lambda error: listed([], str(error)))

    def _edit(self, change: Callable[[MidiMap], MidiMap]) -> None:
        self._connection.ask(lambda client: client.set_midi_map(change(client.overview().midi.map)))

    def _choose_port(self) -> None:
        port = self.port.chosen
        self._edit(lambda midi_map: midi_map.model_copy(update={"port": port}))

    def _choose_target(self, target: str | None) -> None:
        self._target = target or self._target

    def _learn(self) -> None:
        target = self._target if self.learn.isChecked() else None
        self._connection.ask(lambda client: client.learn_midi(target))

    def _clear(self) -> None:
        target = self._target
        self._edit(lambda midi_map: midi_map.bind(target, None))

    def _show(self) -> None:
        midi = self._connection.overview and self._connection.overview.midi

        def cells(target: str) -> list[str]:
            number, knob = midi and midi.map.number_of(target), target in CONTROLLABLE
            if midi and midi.learning == target:
                return [label_of(target), "Turn a knob…" if knob else "Hit a pad…"]
            return [label_of(target), "" if number is None else f"{'CC' if knob else 'Note'} {number}"]

        if self.isVisible() and self._connection.overview and self._connection.overview.pid != self._listed_by:
            self.rescan()
        self.setEnabled(midi is not None)
        self.table.display(TARGETS, cells, self._target, _HELP.__getitem__)
        self.learn.setChecked(bool(midi and midi.learning))
        if midi:
            self.port.offer(self._ports, midi.map.port)
        problem = for_window((midi and midi.problem) or self._problem)
        heard = f"Last heard: {midi.last.rstrip('.')}." if midi and midi.last else "A program change chooses the style."
        if midi and midi.connected and sys.platform == "win32":
            heard += f" {EXCLUSIVE} Choose no input to give it back to your DAW."
        self.status.setText(problem or heard if midi else "Start the engine to use MIDI.")
        set_tone(self.status, "bad" if midi and midi.problem else "muted")
