"""Choosing and trimming the recordings for a new style, and saving it or queueing its run."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QLineEdit, QWidget

from retimbre.methods.diffusion.backbones.catalog import NAMES
from retimbre.methods.registry import learners
from retimbre.request import MAX_ITERATIONS
from retimbre.styles.examples import Trimmed
from retimbre.styles.format import MAX_NAME
from retimbre_gui.formatting import span_name
from retimbre_gui.playback.ab_loop import ABLoop, Span
from retimbre_gui.playback.sound import Sound, load_sound
from retimbre_gui.state.prefs import Plan
from retimbre_gui.views.base import View
from retimbre_gui.views.transport import Transport
from retimbre_gui.widgets.basic import Choice, Line, Number, button, column, framed, label, panel, row
from retimbre_gui.widgets.files import ask_for_folder
from retimbre_gui.widgets.fold import Fold
from retimbre_gui.widgets.region import RegionFields
from retimbre_gui.widgets.table import Table
from retimbre_gui.widgets.timeline import Lane, Timeline

_LEARNERS = {learner.title: learner for learner in learners().values() if not learner.is_alias}


@dataclass(eq=False)
class Example:
    """A recording that is chosen for the new style.

    `sound` is there once it has been looked at, which a folder never is.
    """

    path: Path
    sound: Sound | None = None
    trim: Span | None = None

    @property
    def source(self) -> Path | Trimmed:
        return Trimmed(self.path, *self.trim) if self.trim else self.path


class ExamplesPanel(QWidget):
    record_pressed = pyqtSignal()
    saved = pyqtSignal(str)

    def __init__(self, view: View) -> None:
        super().__init__()
        self._app_state = app_state = view.app_state
        self._loader = app_state.worker()
        self.examples: list[Example] = []
        self._chosen: Example | None = None

        empty = "Drop recordings of a sound, or record it. A few seconds are enough."
        self.table = Table[Example]({"Recording": 240, "Part used": 0}, empty, key=id)
        add = button("Add clips", "Choose recordings of the sound (Ctrl+O)", view.browse, icon_name="plus")
        self.record = button("Record", "Record the sound from an input", self.record_pressed.emit, icon_name="record")
        self.remove = button("Remove", "Leave this recording out", lambda: self._drop([self._chosen]))
        self.timeline = Timeline()
        self.transport = Transport(app_state, self.timeline, "Loop the part that is used")
        self.trim = RegionFields(self.timeline, "Trim")
        self.name = QLineEdit()
        self.name.setPlaceholderText("Name of the style")
        self.name.setMaxLength(MAX_NAME)
        self.learner = Choice(" ".join(f"{title}: {learner.help}." for title, learner in _LEARNERS.items()))
        self.learner.offer(list(_LEARNERS), next(iter(_LEARNERS)))
        self.steps = Number(0, MAX_ITERATIONS, 0, "The most steps to take. A run ends sooner if it stops improving")
        self.steps.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self.steps.setSpecialValueText("Automatic")
        self.backbone = Choice(
            "Automatic is Riffusion if it is installed and there is a GPU, else Compact", "Automatic"
        )
        self.backbone.offer([name.title() for name in NAMES], None)
        self._source: Path | None = None
        self.source = button("Source singer", "Choose a folder of the singer to convert from", self._browse_source)
        self.source_name = Line("muted")
        options = QGridLayout()
        for index, (title, field) in enumerate(
            {"Learner": self.learner, "Steps": self.steps, "Backbone": self.backbone}.items()
        ):
            options.addWidget(label(title, "muted"), 0, index)
            options.addWidget(field, 1, index)
            options.setColumnStretch(index, 5 if field is self.learner else 3)
            field.setAccessibleName(title)
        options.setVerticalSpacing(3)
        options_box = framed(column(options, row(self.source, (self.source_name, 1))))
        self.advanced = Fold(
            "Show or hide the learner, which also makes voices, the steps and the backbone", options_box
        )
        hint = "Make a style of these recordings, and learn it. That goes on when the window is closed"
        self.learn = button("Learn", hint, self._learn, "primary")
        hint = "Make a style of these recordings at once, with no training, and try it"
        self.save = button("Save as style", hint, partial(self._make, self._tell_saved))
        self.setLayout(
            row(
                panel(
                    row(label("New style", "heading"), None, self.remove, self.record, add),
                    (self.table, 2),
                    (self.timeline, 3),
                    row(self.transport.button, None, self.trim),
                    self.advanced,
                    options_box,
                    row((self.name, 1), self.save, self.learn),
                )
            )
        )
        self.table.chosen.connect(self._choose)
        self.trim.edited.connect(self._set_trim)
        for signal in (self.learner.currentIndexChanged, self.backbone.currentIndexChanged, self.steps.valueChanged):
            signal.connect(self._show)
        self.name.textChanged.connect(self._show)
        self.name.returnPressed.connect(self.learn.click)
        self._show()

    @property
    def plan(self) -> Plan:
        backbone = self.backbone.chosen
        return Plan(
            learner=_LEARNERS[self.learner.currentText()].name,
            iterations=int(self.steps.value()) or None,
            backbone=backbone and backbone.lower(),
            source=self._source if self._is_voice else None,
        )

    @property
    def _is_voice(self) -> bool:
        return _LEARNERS[self.learner.currentText()].takes_source

    def _browse_source(self) -> None:
        if folder := ask_for_folder(self, "Recordings of the singer to convert from"):
            self._source = folder
            self._show()

    def add(self, paths: Sequence[Path]) -> None:
        self.examples += map(Example, paths)
        if not self.name.text():
            self.name.setText(paths[0].stem)
        self._choose(self.examples[-1])

    def _drop(self, unwanted: Sequence[Example | None]) -> None:
        self.examples = [example for example in self.examples if example not in unwanted]
        self._choose(self.examples[-1] if self.examples else None)

    def _choose(self, example: Example | None) -> None:
        def load(path: Path) -> Sound | None:
            return None if os.path.isdir(path) else load_sound(path, self._app_state.home)  # noqa: PTH112

        def loaded(example: Example, sound: Sound | None) -> None:
            example.sound = sound
            if sound and example is self._chosen:
                self._choose(example)

        def failed(error: BaseException) -> None:
            self._app_state.notices.fail(error)
            self._drop([example])

        self._chosen = example
        self.transport.load(ABLoop(example.sound) if example and example.sound else None)
        self._set_trim(example.trim if example else None)
        if example and not example.sound:
            self._loader.run(partial(load, example.path), partial(loaded, example), failed)

    def _set_trim(self, trim: Span | None) -> None:
        if self._chosen and self.transport.ab_loop:
            self._chosen.trim = trim
            self.transport.ab_loop.loop(trim)
        self._show()

    def _show(self) -> None:
        chosen = self._chosen
        sound, trim = (chosen.sound, chosen.trim) if chosen else (None, None)
        self.table.display(self.examples, lambda example: [example.path.name, span_name(example.trim)], chosen)
        hint = "All of it is used." if chosen else "Then drag across one here, to keep only the part with the sound."
        self.timeline.display(Lane(sound=sound, hint=hint), region=trim)
        self.trim.display(trim, sound.seconds if sound else 0)
        self.remove.setEnabled(chosen is not None)
        for part in (self.source, self.source_name):
            part.setVisible(self._is_voice)
        self.source_name.say(str(self._source or "A folder of the voice to convert from"))
        changed = sum(getattr(self.plan, name) != usual for name, usual in Plan() if name != "source")
        self.advanced.setText(f"Advanced · {changed} changed" if changed else "Advanced")
        self.backbone.setEnabled(not self._is_voice)
        self.save.setEnabled(bool(self.name.text().strip() and self.examples))
        self.learn.setEnabled(self.save.isEnabled() and bool(self._source or not self._is_voice))

    def _make(self, then: Callable[[str, list[str]], object]) -> None:
        def made(name: str, remarks: list[str]) -> None:
            self._drop(examples)
            self.name.clear()
            then(name, remarks)

        examples = list(self.examples)
        self._app_state.library_model.make(self.name.text(), [example.source for example in examples], made)

    def _tell_saved(self, name: str, remarks: list[str]) -> None:
        self.saved.emit(name)
        self._app_state.notices.say(" ".join([f"Saved “{name}” in the library. Your DAW has it too.", *remarks]))

    def _learn(self) -> None:
        """The style is saved as an instant one first, so it can be used at once, and its run resumed at any time."""

        def made(name: str, remarks: list[str]) -> None:
            app_state.runs.start(name, plan)
            app_state.notices.say(" ".join([f"Queued “{name}”. You can use it while it learns.", *remarks]))

        app_state, plan = self._app_state, self.plan
        self._make(made)
