"""The run that is being watched: how far it is, what it has to say, and at its end before and after."""

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtGui import QHideEvent, QShowEvent
from PyQt6.QtWidgets import QWidget

from retimbre.methods.registry import instant_method
from retimbre_bridge.reports import JobReport
from retimbre_gui.cures import for_window
from retimbre_gui.formatting import progress_of
from retimbre_gui.playback.ab_loop import ABLoop
from retimbre_gui.state.app_state import AppState
from retimbre_gui.state.comparison import Comparison, Pair, excerpt_of
from retimbre_gui.views.transport import Transport
from retimbre_gui.widgets.basic import Bar, Choice, Line, button, column, framed, label, panel, row, toggle
from retimbre_gui.widgets.fold import Fold
from retimbre_gui.widgets.loss_plot import LossPlot
from retimbre_gui.widgets.remarks import Remarks
from retimbre_gui.widgets.timeline import Lane, Timeline

_WAITING = "When a style has been learned, you hear it here beside the instant style, on the clip of the Try view."


class RunPanel(QWidget):
    try_pressed = pyqtSignal(str)

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, runs = app_state, app_state.runs
        self.comparison = comparison = Comparison(app_state.home, runs.folder, app_state.connection, app_state.worker())
        self.title, self.status, self.bar, self.remarks = Line("title"), label(kind="muted"), Bar(), Remarks()
        self.remarks.setAccessibleName("Remarks on this run")
        self.cancel = button("Cancel", "Stop the run. It keeps its place", runs.cancel)
        self.resume = button("Resume", "Go on from where it stopped", runs.resume)
        self.try_ = button("Try it", "Use this style on your clip", self._try, "primary")
        self.timeline = Timeline(selectable=False)
        self.transport = Transport(app_state, self.timeline, "Loop it")
        self.before = toggle("Instant", "Hear the style as it was before the run", lambda _: self._hear(learned=False))
        self.after = toggle("Learned", "Hear what was learned, just as loud", lambda _: self._hear(learned=True))
        self.clip, self.retry = Line("muted"), button("Try again", "Render the two again", comparison.retry)
        self.plot, self.steps = LossPlot(), label(kind="muted")
        self.step = Choice("The demo melody, in the style as it was at an earlier step", "Latest preview")
        self.step.setMinimumWidth(170)
        self._details = framed(column(row(self.steps, None, self.step), (self.plot, 1)))
        self.advanced = Fold("Show or hide the loss, the steps and previews of a run under way", self._details)
        listening = self.transport.button, row(self.before, self.after, gap=2), (self.clip, 1), self.retry
        watched = panel(
            row((self.title, 1), self.status, self.cancel, self.resume, self.try_),
            self.bar,
            self.remarks,
            (self.timeline, 3),
            row(*listening, self.advanced),
            (self._details, 2),
        )
        self.setLayout(row(watched))
        for signal in (runs.changed, comparison.changed, app_state.library_model.changed, self.step.activated):
            signal.connect(self._show)
        self.advanced.toggled.connect(self._want_previews)
        self._show()

    def showEvent(self, event: QShowEvent | None) -> None:
        self._want_previews()

    def hideEvent(self, event: QHideEvent | None) -> None:
        self._app_state.runs.previewing = False

    def _want_previews(self) -> None:
        self._app_state.runs.preview(self.advanced.isChecked())

    def _try(self) -> None:
        if job := self._app_state.runs.watched:
            self.try_pressed.emit(job.output or job.style)

    def _hear(self, *, learned: bool) -> None:
        if ab_loop := self.comparison.ab_loop:
            ab_loop.on_b = learned
        self._show()

    def _pair_for(self, job: JobReport | None) -> Pair | None:
        session, header = self._app_state.session, self._app_state.library_model.header(job.output if job else None)
        if not header or not header.learned or not header.clips:
            return None
        if not session.ab_loop:
            return Pair(header)
        sound = session.ab_loop.sound
        return Pair(header, session.path, excerpt_of(sound, session.region), sound.digest)

    def _show(self) -> None:
        runs, job, history = self._app_state.runs, self._app_state.runs.watched, self._app_state.runs.history
        if self.isVisible():  # or a run from a DAW would cost two renders that nobody hears
            self.comparison.want(self._pair_for(job))
        self.title.say(job.style if job else "No run yet")
        self.status.setText("" if not job else "Stopped" if job.error else progress_of(job))
        self.bar.fill(job.fraction if job else 0)
        self.remarks.display([line for line in (*job.notes, job.error) if line] if job else [])
        self.cancel.setVisible(bool(job and not job.ended))
        self.resume.setVisible(bool(job and runs.can_resume(job)))
        self.try_.setVisible(bool(job and job.state == "done"))
        last = history.losses[-1] if history.losses else None
        self.steps.setText(f"Step {last.step} of {last.iterations}" if last else "")
        self.plot.display(history.losses)
        self._show_sounds()

    def _show_sounds(self) -> None:
        comparison, history = self.comparison, self._app_state.runs.history
        pair, both = comparison.pair, comparison.ab_loop
        previews = {f"Preview at step {step}": sound for step, sound in history.previews.items()}
        self.step.offer(list(previews), self.step.chosen if self.step.chosen in previews else None)
        self.step.setVisible(bool(previews))
        title = (
            (self.step.chosen or ("" if pair else next(reversed(previews), ""))) if self.advanced.isChecked() else ""
        )
        self.step.setItemText(0, "Before and after" if pair else "Latest preview")
        if title:
            playing, both = self.transport.ab_loop, None
            self.timeline.display(Lane(title, previews[title]))
            self._load(playing if playing and playing.sound is previews[title] else ABLoop(previews[title]))
        elif pair and both and both.patch:
            unused = pair.style.settings.get("method") == instant_method().name
            self.timeline.display(
                Lane("Instant, which the style keeps using" if unused else "Instant", both.sound, lit=not both.on_b),
                Lane("Learned", both.patch.sound, lit=both.on_b),
            )
            self._load(both)
        else:
            hint = (for_window(comparison.problem) or "Rendering before and after…") if pair else _WAITING
            self.timeline.display(Lane(hint=hint))
            self._load(None)
        for side, learned in (self.before, False), (self.after, True):
            side.setEnabled(both is not None)
            side.setChecked(both is not None and both.on_b == learned)
        self.clip.say("" if not pair or title else f"on {pair.clip.name if pair.clip else 'the demo melody'}")
        self.retry.setVisible(bool(comparison.problem))

    def _load(self, ab_loop: ABLoop | None) -> None:
        if ab_loop and self.transport.ab_loop and ab_loop is not self.transport.ab_loop:
            ab_loop.seek(self.transport.ab_loop.position)
        self.transport.load(ab_loop)
