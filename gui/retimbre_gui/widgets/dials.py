"""A control for each row of the settings table: the front row first, and the rest under Advanced."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QWidget

from retimbre.front_row import FRONT_ROW, label_of
from retimbre.settings import Setting, Value, curves_in
from retimbre.system.progress import no_progress
from retimbre_gui.widgets.basic import Choice, Number, Slider, Switch, button, label, set_tone, tip, toggle
from retimbre_gui.widgets.icons import icon

_SLIDER_STEPS = 100
_TECHNICAL = ("method", "quality", "guidance", "steps", "seed")  # these come last
_MUSICAL = ("scale", "attack", "release", "formant", "room", "width")  # and these first, under Advanced


class Dials(QWidget):
    """A grid of dials. `edited` carries a setting's name and its new value, or None to let it go back."""

    edited = pyqtSignal(str, object)

    def __init__(self, settings: Iterable[Setting], spacing: int) -> None:
        super().__init__()
        self.setObjectName("dials")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(spacing)
        grid.setColumnStretch(1, 1)
        grid.setColumnMinimumWidth(3, 18)
        by_name = {setting.name: setting for setting in settings}
        front = [by_name.pop(name) for name in FRONT_ROW]
        behind = sorted(by_name.values(), key=lambda one: (one.name in _TECHNICAL, one.name not in _MUSICAL))
        self.rows = {setting.name: Dial(setting, self, grid, line) for line, setting in enumerate(front)}
        self.advanced = toggle("Advanced", "Show or hide the other settings", None, "fold")
        grid.addWidget(self.advanced, len(front), 0, 1, 4)
        self.rows |= {one.name: Dial(one, self, grid, line) for line, one in enumerate(behind, len(front) + 1)}
        self._show: Callable[[], object] = no_progress
        self.advanced.toggled.connect(lambda: self._show())

    def display(
        self,
        values: Mapping[str, Value | None],
        given: Mapping[str, Value],
        methods: Sequence[str] | None = None,
        idle: Collection[str] = (),
    ) -> None:
        """Only the dials that act on the method and are not `idle` are shown, and of the methods only those given.

        A dial that a curve overrides cannot be moved.
        """
        self._show = partial(self.display, values, given, methods, idle)
        curves, unfolded = curves_in(values.get("curve") or ""), self.advanced.isChecked()
        acting = {name for name, dial in self.rows.items() if values.get("method") in dial.setting.methods}
        acting.difference_update(idle)
        for name, dial in self.rows.items():
            shown, choices = (
                name in acting and (unfolded or name in FRONT_ROW),
                methods if name == "method" else None,
            )
            dial.display(values.get(name), name in given, choices or dial.setting.choices, shown=shown)
            for control in filter(None, (dial.slider, dial.control)):
                control.setEnabled(name not in curves)
        moved = len(acting.difference(FRONT_ROW) & given.keys())
        self.advanced.setText(f"Advanced · {moved} changed" if moved else "Advanced")
        self.advanced.setIcon(icon("down" if unfolded else "right"))


class Dial:
    """One line: a name, lit once it has been moved, its control, and a button that undoes the move."""

    def __init__(self, setting: Setting, dials: Dials, grid: QGridLayout, line: int) -> None:
        self.setting, edit = setting, partial(dials.edited.emit, setting.name)
        self._grid, self._line = grid, line
        self._first, self._last, self._step = setting.travel or (setting.low, setting.high, 0.01)
        self._decimals = 2 if setting.kind is float and self._step <= 1 else 0
        self.name = label(label_of(setting.name))
        self.name.setToolTip(tip(setting.help))
        self.reset = button("", f"Put {self.name.text().lower()} back", partial(edit, None), "flat", "close")
        self.reset.setFixedSize(18, 18)
        self.slider: Slider | None = None
        self.control: Choice | Switch | Number
        if setting.choices:
            self.control = choice = Choice(setting.help, "" if setting.default else "automatic")
            choice.activated.connect(lambda: edit(choice.chosen))
        elif setting.kind is bool:
            self.control = Switch()
            self.control.setToolTip(tip(setting.help))
            self.control.clicked.connect(edit)
        else:
            self.control = Number(setting.low, setting.high, self._decimals, setting.help)
            self.control.setSingleStep(max(self._step, self.control.singleStep()))
            self.control.valueChanged.connect(lambda value: edit(setting.parse(value)))
            if setting.travel or setting.high - setting.low <= _SLIDER_STEPS:
                self.slider = Slider(_SLIDER_STEPS, setting.help)
                self.slider.setAccessibleName(self.name.text())
                self.slider.valueChanged.connect(lambda step: edit(setting.parse(self._value_at(step))))
                self.control.setFixedWidth(54)
                grid.addWidget(self.slider, line, 1)
        self.control.setAccessibleName(self.name.text())
        grid.addWidget(self.name, line, 0)
        grid.addWidget(self.control, line, 2 if self.slider else 1, 1, 1 if self.slider else 2)
        grid.addWidget(self.reset, line, 3)

    def display(self, value: Value | None, moved: bool, choices: Sequence[str], *, shown: bool) -> None:
        setting = self.setting
        set_tone(self.name, "ink" if moved else "")
        self.reset.setVisible(moved and shown)
        self._grid.setRowMinimumHeight(self._line, 22 if shown else 0)
        for part in filter(None, (self.name, self.slider, self.control)):
            part.setVisible(shown)
        if isinstance(self.control, Choice):
            self.control.offer(choices, None if value is None else str(value))
        elif isinstance(self.control, Switch):
            self.control.setChecked(bool(value))
        else:
            lowest = "auto" if value is None else ""  # Qt shows this in place of the lowest value
            if lowest != self.control.specialValueText():  # setting it would wipe what is being typed
                self.control.setSpecialValueText(lowest)
            self.control.put(setting.low if value is None else float(value))
            if self.slider and not self.slider.isSliderDown() and self._value_at(self.slider.value()) != value:
                share = (float(value or 0) - self._first) / (self._last - self._first)
                self.slider.put(round(share * _SLIDER_STEPS))

    def _value_at(self, step: int) -> float:
        value = self._step * round((self._first + (self._last - self._first) * step / _SLIDER_STEPS) / self._step)
        return round(value, self._decimals)
