"""The Try view's right side: the blend, the dials, what the render had to say, and the ways to keep it."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QKeySequence, QShortcut
from PyQt6.QtWidgets import QLineEdit, QWidget

from retimbre.curves import BLEND
from retimbre.settings import SETTINGS, Setting
from retimbre.styles.format import MAX_NAME
from retimbre_bridge.wording import counted
from retimbre_gui.formatting import progress_of
from retimbre_gui.state.app_state import AppState
from retimbre_gui.widgets.basic import (
    Bar,
    Choice,
    Line,
    Slider,
    button,
    column,
    framed,
    label,
    panel,
    row,
    scrolled,
    tip,
)
from retimbre_gui.widgets.dials import Dials
from retimbre_gui.widgets.remarks import Remarks


def _has_dial(setting: Setting) -> bool:
    """The timeline sets the region, and strength sets the Gram methods' weights."""
    return setting.sound or setting.name == "keep_length"


class SoundPanel(QWidget):
    named = pyqtSignal()
    """The typing of a name is over."""

    def __init__(self, app_state: AppState) -> None:
        super().__init__()
        self._app_state, session, controls = app_state, app_state.session, app_state.controls
        self._channels: int | None = None
        """Of the clip that the dials are shown for."""
        self.title, self.other = Line("title"), Choice("A second style to mix in", "nothing")
        self.reset = button("Reset", "Go back to the style's own settings", controls.reset, "flat")
        self.share, self.shares = Slider(100, "Left is the first style, and right the second"), label(kind="muted")
        self.share.setObjectName("crossfader")
        self.shares.setMinimumWidth(52)
        self.blend = framed(row((self.share, 1), self.shares))
        self.dials, self.remarks = Dials(filter(_has_dial, SETTINGS.values()), 8), Remarks()
        self.dials.advanced.setChecked(app_state.prefs.advanced)
        self.bar, self.status = Bar(), Line("muted")
        self.cancel = button("Cancel", "Stop rendering", app_state.keeper.cancel, "flat")
        self.progress = framed(column(row((self.status, 1), self.cancel), self.bar, gap=2))
        self.vary = button(
            "Vary", "Play it another way, with a new seed (Ctrl+Shift+R)", controls.vary, icon_name="dice"
        )
        self.save = button("Save as style", "Put this blend and these dials in the library (Ctrl+S)", self.ask_name)
        self.name = QLineEdit()
        self.name.setMaxLength(MAX_NAME)
        self.name.setPlaceholderText("The new style's name")
        self.name.setToolTip(tip("Enter saves it, and Esc gives up"))
        self.confirm = button("Save", "Save the style under this name", self._save)
        self.naming = framed(
            row((self.name, 1), self.confirm, button("", "Cancel", self._stop_naming, "flat", "close"))
        )
        self.naming.hide()
        self.keep = button("Keep", "Make a take of this, to drag into your DAW (Ctrl+R)", session.keep, "primary")
        self.keep.setMinimumHeight(36)
        sound = panel(
            row((self.title, 1), self.reset),
            row(label("Blend with", "muted"), (self.other, 1)),
            self.blend,
            (scrolled(self.dials, None), 1),
            self.remarks,
            self.progress,
            self.naming,
            row((self.vary, 1), (self.save, 1)),
            self.keep,
        )
        self.setLayout(row(sound))
        self.setMinimumWidth(274)

        QShortcut(QKeySequence("Esc"), self.name, self._stop_naming, context=Qt.ShortcutContext.WidgetShortcut)
        self.name.returnPressed.connect(self._save)
        self.other.activated.connect(lambda: controls.choose(None, self.other.chosen))
        self.share.valueChanged.connect(lambda percent: controls.set_share(percent / 100))
        self.dials.edited.connect(controls.set)
        self.dials.advanced.toggled.connect(lambda shown: setattr(app_state.prefs, "advanced", shown))
        for signal, show in (
            (controls.changed, self._show_settings),
            (session.changed, self._follow_clip),
            (session.changed, self._show_remarks),
            (app_state.batch.changed, self._show_remarks),
            (app_state.keeper.sending_changed, self._show_progress),
            (app_state.connection.changed, self._show_progress),
        ):
            signal.connect(show)
            show()

    def ask_name(self) -> None:
        """Side B returns from any take to the audition, since that is the sound that will be saved."""
        self._app_state.session.select(None)
        prefs = self._app_state.prefs
        self.name.setText(f"{prefs.style} + {prefs.other}" if prefs.other else f"my {prefs.style}")
        self.naming.show()
        self.name.setFocus()
        self.name.selectAll()

    def _save(self) -> None:
        self._app_state.controls.save_style(self.name.text(), self._app_state.home, self._stop_naming)

    def _stop_naming(self) -> None:
        self.named.emit()
        self.naming.hide()

    def _follow_clip(self) -> None:
        ab_loop = self._app_state.session.ab_loop
        if (channels := ab_loop.sound.channels if ab_loop else None) != self._channels:
            self._channels = channels
            self._show_settings()

    def _show_settings(self) -> None:
        prefs, controls = self._app_state.prefs, self._app_state.controls
        percent = round(prefs.share * 100)
        self.title.say(prefs.style)
        self.other.offer(self._app_state.library_model.names, prefs.other)
        self.blend.setVisible(prefs.other is not None)
        self.share.put(percent)
        self.share.setEnabled(BLEND not in controls.curves)
        self.shares.setText(f"{100 - percent} : {percent}")
        idle = controls.idle_for(self._channels)
        self.dials.display(controls.values, controls.settings_for(controls.styles), controls.methods, idle)
        self.reset.setEnabled(bool(prefs.settings))

    def _show_remarks(self) -> None:
        session = self._app_state.session
        self.remarks.display([*session.remarks, *self._app_state.batch.report])
        for needs_clip in (self.keep, self.vary):
            needs_clip.setEnabled(session.ab_loop is not None)

    def _show_progress(self) -> None:
        keeper = self._app_state.keeper
        jobs = keeper.rendering
        self.progress.setVisible(bool(jobs or keeper.sending))
        waiting = f" · {counted(len(jobs) - 1, 'more take')}" if len(jobs) > 1 else ""
        ready = jobs and self._app_state.connection.state != "loading"
        self.status.say(progress_of(jobs[0]) + waiting if ready else "Waiting for the engine…")
        self.bar.fill(jobs[0].fraction if jobs else 0)
