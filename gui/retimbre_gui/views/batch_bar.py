"""The line above the timeline while a folder is open: step through its clips, and render them all."""

from functools import partial

from PyQt6.QtWidgets import QWidget

from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import Bar, Choice, button, label, reveal, row
from retimbre_gui.widgets.files import ask_for_folder


class BatchBar(QWidget):
    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, self._batch = app_state, app_state.batch
        self.clips, self.counter, self.bar = Choice("The clip of this batch to listen to"), label(kind="muted"), Bar()
        self.earlier = button("Previous", "The clip before this one (Ctrl+Up)", partial(self.step, -1))
        self.later = button("Next", "The clip after this one (Ctrl+Down)", partial(self.step, 1))
        self.render_ = button("Render all…", "Give every clip this style, and save them in a folder", self._render)
        self.cancel = button("Cancel", "Stop rendering the batch", self._batch.cancel)
        steps = row(self.earlier, self.later, gap=2)
        self.setLayout(row(self.counter, (self.clips, 2), steps, (self.bar, 1), self.cancel, self.render_))
        self.clips.activated.connect(lambda: app_state.session.open(self._batch.clips[str(self.clips.chosen)]))
        for signal in (self._batch.changed, app_state.session.changed):
            signal.connect(self._show)
        self._show()

    def step(self, by: int) -> None:
        if 0 <= (at := self._at + by) < len(self._batch.clips):
            self._app_state.session.open(list(self._batch.clips.values())[at])

    @property
    def _at(self) -> int:
        """That of the clip that was last asked for, so that one that does not open can be stepped over."""
        asked = self._app_state.session.asked
        return next((at for at, clip in enumerate(self._batch.clips.values()) if clip == asked), 0)

    def _render(self) -> None:
        controls = self._app_state.controls
        if controls.problem:
            self._app_state.notices.warn(controls.problem)
        elif folder := ask_for_folder(self, "Choose a folder for the results"):
            styles = controls.styles
            self._batch.render(folder, styles, controls.settings_for(styles), partial(reveal, folder))

    def _show(self) -> None:
        names, fraction, at = list(self._batch.clips), self._batch.fraction, self._at
        self.setHidden(not names)
        self.clips.offer(names, names[at] if names else None)
        self.counter.setText(f"Clip {at + 1} of {len(names)}")
        self.earlier.setEnabled(at > 0)
        self.later.setEnabled(at + 1 < len(names))
        self.bar.fill(fraction or 0)
        for part in (self.bar, self.cancel):
            part.setVisible(fraction is not None)
        self.render_.setVisible(fraction is None)
